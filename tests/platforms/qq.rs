//! QQ.

use serde_json::json;

use super::{
    bot::Bot,
    mock::{qq::*, *},
};
use crate::support::*;

fn bot() -> Bot {
    Bot::new(RULES, json!({"appId": APP, "appSecret": "${APP}", "allowFrom": [OWNER]}))
}

#[test]
fn it_outlasts_a_dropped_connection_a_redelivery_a_rate_limit_and_its_token() {
    let bot = bot();
    let chat = &bot.chat;
    bot.model.play([chat.after_typing(say("**first** <qqbot-at-everyone />")), say("second")]);
    chat.spoil("/messages", Trouble::Answer(error(400, 40_034_100)));
    chat.spoil("/messages", Trouble::LostAnswer);
    let _gateway = bot.serve();
    chat.await_session(1);
    let file = json!({"filename": "dot.png", "url": format!("{}/dot.png", chat.url)});
    let hello = message("C2C", "m1", "hello", json!({"attachments": [file]}));
    chat.push(hello.clone());
    wait_for("the lost answer's retry", || chat.calls("/messages").len() == 4);
    assert_eq!(field(&chat.calls("/messages"), "msg_seq"), [1, 2, 2, 2]);
    assert_lacks(&chat.hears(OWNER, "**first**").to_string(), "<qqbot-");
    assert_has(&bot.model.last().raw, "data:image/png");

    chat.state().epoch += 1;
    chat.order(Order::Close(4009));
    chat.push(hello);
    chat.push(message("GROUP_AT", "m2", " and you? ", json!({})));
    assert_eq!(chat.hears(ROOM, "second")["msg_id"], "m2");
    assert_eq!((bot.model.count(), chat.ops(2).len(), chat.texts(OWNER).len()), (2, 1, 1));
    assert_has(&bot.complaints(), "code 4009");
    assert_lacks(&bot.complaints(), "40054005");
}

#[test]
fn only_people_are_heard_and_it_knows_when_it_is_meant() {
    let bot = bot();
    let listener = bot.listen();
    bot.chat.await_session(1);
    let quoted = json!({"content": "an answer", "author": {"bot": true, "username": "claw"}});
    let voice = json!({"url": "a.silk", "voice_wav_url": "a.wav"});
    let events = [
        ("a bot", json!({"author": {"member_openid": "A2", "bot": true}})),
        ("all", json!({"mentions": [{"scope": "all", "is_you": true}]})),
        ("<@A9> you", json!({"mentions": [{"scope": "single", "is_you": true, "id": "A9"}]})),
        ("", json!({"attachments": [with(voice.clone(), json!({"asr_refer_text": "spoken"}))]})),
        ("", json!({"attachments": [voice]})),
        ("a reply", json!({"message_type": 103, "msg_elements": [quoted]})),
    ];
    for (id, (content, more)) in events.into_iter().enumerate() {
        bot.chat.push(message("GROUP", &id.to_string(), content, more));
    }
    let heard = bot.heard("a reply");
    assert_eq!(field(&heard, "text"), ["all", "you", "spoken", "", "a reply"]);
    assert_eq!(json!(field(&heard, "mentioned")), json!([null, true, null, null, true]));
    assert_eq!(heard[3]["files"], json!([{"name": "voice.wav", "source": "a.wav"}]));

    bot.chat.order(Order::Close(4004));
    wait_for("a new token", || bot.chat.calls("getAppAccessToken").len() == 2);
    bot.chat.order(Order::Close(4915));
    listener.wait().exits(77);
}

#[test]
fn past_the_last_reply_the_rest_goes_unprompted() {
    let (bot, whole) = (bot(), "字".repeat(4000 * 4 + 1));
    bot.deliver(json!({"text": whole, "to": {"peer": OWNER, "message": "m1"}}));
    assert_eq!(bot.chat.texts(OWNER).concat(), whole);
    let sent = field(&bot.chat.messages(OWNER), "params");
    assert_eq!(json!(field(&sent, "msg_seq")), json!([1, 2, 3, 4, null]));
}

#[test]
fn it_sends_plain_text_and_files_and_gives_up_what_is_refused() {
    let mut bot = bot();
    bot.chat.spoil("/messages", Trouble::Answer(error(400, 40_034_127)));
    bot.deliver(
        json!({"text": "**plain**", "to": {"peer": format!("group:{ROOM}"), "message": "m1"}}),
    );
    assert_eq!(field(&bot.chat.calls("/messages"), "msg_seq"), [1, 2]);
    assert_eq!(bot.chat.texts(ROOM), ["plain"]);
    bot.home.put("dot.png", PNG);
    bot.home.put("notes.txt", "buy");
    bot.send("", OWNER, &["-a", "dot.png", "-a", "notes.txt"]).ok();
    let files = bot.chat.calls("/files");
    assert_eq!(field(&files, "file_type"), [1, 4]);
    assert_eq!((text(&files[1]["file_data"]), bot.chat.texts(OWNER).len()), ("YnV5", 2));

    bot.chat.spoil("/messages", Trouble::Answer(error(500, 40_034_006)));
    assert_has(&bot.send("moderated", OWNER, &[]).exits(1).stderr, "40034006");
    bot.refuses("APP", "tc-channel qq", "appSecret");
}
