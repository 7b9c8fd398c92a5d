//! Slack.

use serde_json::json;

use super::{
    bot::Bot,
    mock::{slack::*, *},
};
use crate::support::*;

fn bot() -> Bot {
    Bot::new(RULES, json!({"token": "${BOT}", "appToken": "${APP}", "allowFrom": [OWNER]}))
}

#[test]
fn it_outlasts_a_dropped_connection_a_redelivery_and_a_rate_limit() {
    let bot = bot();
    let chat = &bot.chat;
    bot.model.play([chat.after_typing(say("**first** <!channel>")), say("second")]);
    chat.spoil("chat.postMessage", rate_limit());
    chat.spoil("chat.postMessage", Trouble::Answer(error("internal_error")));
    let file = json!({"name": "dot.png", "url_private_download": format!("{}/dot.png", chat.url)});
    let hello = message("1.1", DIRECT, "hello", json!({"subtype": "file_share", "files": [file]}));
    chat.push(hello.clone());
    let _gateway = bot.serve();
    assert_eq!(chat.hears(DIRECT, "*first* &lt;!channel&gt;")["thread_ts"], json!(null));
    assert_has(&bot.model.last().raw, "data:image/png");
    let receipt = json!({"channel": DIRECT, "timestamp": "1.1", "name": "eyes"});
    assert_eq!(chat.calls("reactions.add"), [receipt]);

    chat.order(Order::Drop);
    chat.push(hello);
    chat.push(message("2.1", ROOM, "among ourselves", json!({})));
    for kind in [json!({"type": "app_mention", "channel_type": null}), json!({})] {
        chat.push(message("3.1", ROOM, "<@U900> and you?", kind));
    }
    assert_eq!(chat.hears(ROOM, "second")["thread_ts"], "3.1");
    chat.await_acks();
    assert_eq!((bot.model.count(), chat.texts(DIRECT).len(), chat.texts(ROOM).len()), (2, 1, 1));
    assert_has(&bot.complaints(), "connecting again");
}

#[test]
fn only_people_are_heard_and_as_they_typed() {
    let bot = bot();
    let events = [
        ("itself", json!({"user": BOT})),
        ("a bot", json!({"bot_id": "B2"})),
        ("an edit", json!({"subtype": "message_changed"})),
        (
            "<!here> 1 &lt; 2 &amp;lt; <#C1|dev> <http://a.example|a.example> <http://b.example/B|B>",
            json!({}),
        ),
        ("shared", json!({"attachments": [{"is_share": true, "text": "/new"}]})),
        ("a reply", json!({"thread_ts": "0.5", "parent_user_id": BOT})),
    ];
    for (at, (text, more)) in events.into_iter().enumerate() {
        bot.chat.push(message(&format!("{at}.1"), ROOM, text, more));
    }
    let _listener = bot.listen();
    let heard = bot.heard("a reply");
    let typed = "!here 1 < 2 &lt; #dev a.example B (http://b.example/B)";
    assert_eq!(field(&heard, "text"), [typed, "shared", "a reply"]);
    assert_eq!(json!(field(&heard, "mentioned")), json!([null, null, true]));
    assert_eq!((text(&heard[1]["quote"]), text(&heard[2]["chat"]["thread"])), ("/new", "0.5"));
}

#[test]
fn it_replaces_an_ageing_or_dead_socket_and_stops_when_switched_off() {
    let bot = bot();
    let disconnect = |reason| Order::Send(json!({"type": "disconnect", "reason": reason}));
    let listener = bot.listen();
    bot.chat.order(disconnect("warning"));
    wait_for("the replacement", || bot.chat.state().sockets == 2);
    assert_lacks(&bot.home.read("../heard"), "disconnected");

    bot.chat.order(Order::Mute);
    wait_for("the silence", || bot.chat.state().orders.is_empty());
    bot.chat.push(message("1.1", DIRECT, "still there?", json!({})));
    bot.heard("still there?");
    bot.chat.order(disconnect("too_many_websockets"));
    wait_for("a pause", || bot.complaints().contains("too_many_websockets; connecting again"));
    bot.chat.order(disconnect("link_disabled"));
    listener.wait().exits(2);
    ["no answer to a ping", "switched off"].iter().for_each(|it| assert_has(&bot.complaints(), it));
}

#[test]
fn a_draft_grows_into_a_long_answer_within_the_bytes_of_an_edit() {
    let (bot, whole) = (bot(), "é<".repeat(1000));
    bot.stream(ROOM, "So far", &whole);
    assert_eq!(bot.chat.texts(ROOM).concat(), whole.replace('<', "&lt;"));
    assert_eq!(bot.chat.calls("chat.update").len(), 1);
}

#[test]
fn it_reacts_and_sends_files() {
    let bot = bot();
    for emoji in ["❤️", ":melon:"] {
        bot.deliver(json!({"act": "react", "text": emoji, "to": {"peer": ROOM, "message": "3.1"}}));
    }
    assert_eq!(field(&bot.chat.calls("reactions.add"), "name"), ["heart", "melon"]);
    bot.home.put("notes.txt", "buy quinces");
    bot.send("", ROOM, &["-a", "notes.txt", "--thread", "3.1"]).ok();
    assert_eq!(bot.chat.calls("URLExternal"), [json!({"filename": "notes.txt", "length": "11"})]);
    assert_eq!(bot.chat.calls("/upload")[0]["file"]["text"], "buy quinces");
    let files = json!([{"id": "F1", "title": "notes.txt"}]);
    let shared = json!({"files": files, "channel_id": ROOM, "thread_ts": "3.1"});
    assert_eq!(bot.chat.calls("completeUploadExternal"), [shared]);
    assert_has(&bot.send("astray", "C0", &[]).exits(1).stderr, "channel_not_found");
}

#[test]
fn its_tokens_go_to_slack_alone() {
    let mut bot = bot();
    let other = Server::start(|_| HttpResponse::new(200, "text/plain", "thanks"));
    for (host, cause) in [(&other.url, "outside Slack"), (&bot.chat.url, "files:read")] {
        let ran = bot.home.run(&["tc-channel", "fetch", "slack", &format!("{host}/locked.txt")]);
        assert_eq!(ran.stdout, "");
        assert_has(&ran.stderr, cause);
    }
    assert_eq!(other.connections(), 0);
    bot.refuses("APP", "tc-channel slack", "channels.slack.appToken");
    bot.refuses("BOT", "tc-channel slack", "channels.slack.token");
}
