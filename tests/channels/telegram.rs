//! What is Telegram's own: polling, webhooks, files, and its ways of failing.

use std::fs;

use serde_json::json;

use super::{mock::*, *};
use crate::support::*;

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n and so on";

#[test]
fn it_outlasts_a_dropped_connection_a_redelivery_and_a_rate_limit() {
    let bot = Bot::new([say("first"), say("meanwhile"), say("second")]);
    bot.set(json!({"allowFrom": [OWNER, 7]}));
    bot.chat.state().webhook = Some(json!({"url": "left over"}));
    bot.chat.fail("getUpdates", [dropped()]);
    bot.chat.fail(
        "sendMessage 1001",
        [rate_limit(3), HttpResponse::new(502, "text/html", "Bad Gateway")],
    );
    let _gateway = bot.serve();
    let update = bot.chat.say(OWNER, "hello");
    let left = || bot.chat.state().faults["sendMessage 1001"].len();
    wait_for("the request", || bot.model.count() == 1);
    let before_the_limit = bot.model.last().at;
    wait_for("the rate limit", || left() < 2);
    bot.chat.say(7, "me too");
    bot.chat.hears(7, "meanwhile");
    bot.chat.hears(OWNER, "first");
    assert!(before_the_limit.elapsed().as_secs() >= 3);

    bot.chat.deliver([
        update,
        json!({"update_id": bot.chat.update(7, json!({}))["update_id"], "poll": {}}),
    ]);
    bot.chat.confirmed();
    bot.ask("again", "second");
    assert_eq!((bot.chat.texts(OWNER).len(), bot.model.count()), (2, 3));
    let logs = fs::read_dir(bot.home.state.join("logs"))
        .unwrap()
        .map(|it| bot.home.read(it.unwrap().path()));
    let said = bot.home.read("../stderr") + &logs.collect::<String>();
    assert_has(&said, "connecting again");
    assert_lacks(&said, TOKEN);
}

#[test]
fn a_wrong_token_stops_it_and_is_not_shown() {
    let mut bot = Bot::new([say("unused")]);
    bot.home.set_env("BOT", "999:wrong-token-canary");
    for argv in [&["tc-channel", "telegram"][..], &["tinyclaw", "send", "telegram:1"]] {
        let stderr = bot.home.pipe("hello", argv).exits(77).stderr;
        assert_has(&stderr, "channels.telegram.token");
        assert_lacks(&stderr, "canary");
    }
    bot.home.set_env("BOT", TOKEN);
    bot.home.pipe("again", &["tinyclaw", "send", "telegram:1"]).ok();
    assert_eq!(bot.chat.texts(1), ["again"]);
}

#[test]
fn a_webhook_needs_its_secret_and_is_on_disk_when_it_is_answered() {
    let bot = Bot::new([Gate::default().before(say("never")), say("by webhook")]);
    bot.set(json!({"webhookUrl": "https://bot.example/webhook/telegram"}));
    let gateway = bot.serve();
    wait_for("setWebhook", || bot.chat.state().webhook.is_some());
    let hook = bot.chat.state().webhook.clone().unwrap();
    assert_eq!(hook["url"], "https://bot.example/webhook/telegram");
    let said = bot.home.read("../stderr");
    let base = said.split_whitespace().find(|word| word.starts_with("http://")).unwrap();
    let agent: ureq::Agent =
        ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().into();
    let post = |channel: &str, secret: &str, body: &str| {
        let request = agent.post(format!("{base}/webhook/{channel}"));
        request.header("X-Telegram-Bot-Api-Secret-Token", secret).send(body).unwrap().status()
    };
    let secret = hook["secret_token"].as_str().unwrap();
    let [forged, update] =
        ["forged", "genuine"].map(|it| bot.chat.update(OWNER, json!({"text": it})).to_string());
    assert_eq!(
        [post("telegram", "", &forged), post("telegram", &secret[1..], &forged)],
        [401, 401]
    );
    assert_eq!([post("telegram", secret, "{"), post("slack", secret, &forged)], [400, 401]);
    assert_eq!([post("telegram", secret, &update), post("telegram", secret, &update)], [200, 200]);
    wait_for("the turn", || bot.model.count() == 1);
    drop(gateway);

    let _gateway = bot.serve();
    bot.chat.hears(OWNER, "by webhook");
    assert_eq!(bot.told().matches("genuine").count(), 1);
    assert_lacks(&bot.told(), "forged");
    assert_eq!(bot.chat.calls("getUpdates").len(), 0);
}

#[test]
fn files_reach_the_model_and_one_that_cannot_is_explained() {
    let bot = Bot::new([say("seen"), say("forwarded")]);
    bot.home.configure(json!({"pipeline": {"collectWindowMs": 60_000}}));
    let files = [("large", PNG), ("notes", b"buy quinces"), ("zip", b"PK\x03\x04\0\0\0\x01")];
    bot.chat.state().files =
        files.into_iter().map(|(id, bytes)| (id.into(), bytes.into())).collect();
    let _gateway = bot.serve();
    bot.chat.post(
        OWNER,
        json!({"caption": "look", "photo": [{"file_id": "small"}, {"file_id": "large"}]}),
    );
    for (id, name) in [("notes", "../../notes.txt"), ("zip", "all.zip"), ("gone", "film.mkv")] {
        bot.chat.post(OWNER, json!({"document": {"file_id": id, "file_name": name}}));
    }
    bot.chat.say(OWNER, "/help");
    bot.chat.hears(OWNER, "seen");
    let raw = bot.model.last().raw;
    ["look", "data:image/png", "buy quinces", "all.zip", "film.mkv", "file is too big"]
        .iter()
        .for_each(|it| assert_has(&raw, it));
    assert_lacks(&raw, TOKEN);
    wait_for("the files to go", || {
        fs::read_dir(bot.home.state.join("chats/files")).unwrap().count() == 0
    });

    bot.chat.post(OWNER, json!({"text": "/new", "forward_origin": {"type": "hidden_user"}}));
    bot.chat.say(OWNER, "/help");
    bot.chat.hears(OWNER, "forwarded");
    assert_has(&bot.told(), "look");
}

#[test]
fn refused_markup_goes_as_plain_text_and_a_moved_group_is_followed() {
    let bot = Bot::new([say("unused")]);
    let moved =
        refusal(400, "Bad Request: group chat was upgraded", json!({"migrate_to_chat_id": GROUP}));
    bot.chat.fail("sendMessage -5", [moved.clone(), moved]);
    bot.chat.fail(
        &format!("sendMessage {GROUP}"),
        [refusal(400, "Bad Request: can't parse entities", json!({}))],
    );
    bot.home.pipe("**a < b**", &["tinyclaw", "send", "telegram:-5"]).ok();
    assert_eq!(field(&bot.chat.messages(GROUP), "html"), ["a < b"]);
}

#[test]
fn a_voice_note_is_transcribed_if_that_is_set_up() {
    let bot = Bot::new([say("deaf"), say("heard")]);
    bot.chat.state().files.insert("v".into(), b"OggS\0\x02 sounds".into());
    let speak = |answer| {
        let _gateway = bot.serve();
        bot.chat.post(OWNER, json!({"voice": {"file_id": "v"}}));
        bot.chat.hears(OWNER, answer);
        bot.model.last().raw
    };
    assert_has(&speak("deaf"), "speech.transcription");
    let command = [bot.home.script("../listen", "echo water the quinces")];
    bot.home.configure(json!({"speech": {"transcription": {"command": command}}}));
    assert_has(&speak("heard"), "water the quinces");
}

#[test]
fn a_message_that_was_stored_and_never_told_of_is_found_at_the_next_connection() {
    let bot = Bot::new([say("first"), say("found")]);
    let _gateway = bot.serve();
    bot.ask("hello", "first");
    let body = json!({"id": "x", "text": "lost?", "sender": "1001", "chat": {"peer": "1001"}});
    bot.sql(&format!("INSERT INTO messages (id, at, body) VALUES ('x', 0, '{body}')"));
    bot.chat.fail("getUpdates", [dropped()]);
    bot.chat.hears(OWNER, "found");
}
