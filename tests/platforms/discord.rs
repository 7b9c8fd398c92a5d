//! Discord.

use std::time::Instant;

use serde_json::json;

use super::{
    bot::Bot,
    mock::{discord::*, *},
};
use crate::support::*;

pub fn bot() -> Bot {
    Bot::new(RULES, json!({"token": "${BOT}", "allowFrom": [OWNER]}))
}

#[test]
fn it_outlasts_a_dropped_connection_a_redelivery_and_a_rate_limit() {
    let (bot, none) = (bot(), json!({}));
    let chat = &bot.chat;
    bot.model.play([chat.after_typing(say("**first** @everyone")), say("second")]);
    chat.spoil("/messages", rate_limit());
    chat.spoil("/messages", Trouble::LostAnswer);
    let _gateway = bot.serve();
    chat.await_session(1);
    let file =
        json!({"filename": "dot.png", "url": format!("{}/attachments/dot.png?ex=1", chat.url)});
    let hello = message(1, DIRECT, "hello", json!({"attachments": [file]}));
    chat.push(hello.clone());
    wait_for("the lost answer's retry", || chat.calls("/messages").len() == 3);
    assert_eq!(chat.texts(DIRECT), ["**first** @\u{200b}everyone"]);
    assert_has(&bot.model.last().raw, "data:image/png");

    chat.order(Order::Drop);
    chat.push(hello);
    chat.push(message(2, ROOM, "among ourselves", none));
    chat.push(message(3, ROOM, "<@900> and you?", json!({"mentions": [user(BOT)]})));
    let reply = chat.hears(ROOM, "second");
    assert_eq!(reply["message_reference"]["message_id"], "3");
    assert_eq!(reply["allowed_mentions"], json!({"parse": []}));
    assert_has(&bot.model.last().raw, "user1001 (1001): and you?");
    assert_eq!((bot.model.count(), chat.ops(2).len(), chat.texts(DIRECT).len()), (2, 1, 1));
    assert_has(&bot.complaints(), "connecting again");
}

#[test]
fn only_people_are_heard_and_it_knows_when_it_is_meant() {
    let bot = bot();
    let _listener = bot.listen();
    bot.chat.await_session(1);
    let answer = message(0, ROOM, "an answer", json!({"author": user(BOT)}))["d"].take();
    let events = [
        ("itself", json!({"author": {"id": BOT}})),
        ("a bot", json!({"author": {"id": "8", "bot": true}})),
        ("a webhook", json!({"webhook_id": "9"})),
        ("a pin", json!({"type": 6})),
        ("@everyone", json!({"mention_everyone": true})),
        ("<@&70> others", json!({"mention_roles": ["70"]})),
        ("<@&71> by role", json!({"mention_roles": ["71"]})),
        ("", json!({"message_snapshots": [{"message": {"content": "/new"}}]})),
        ("a reply", json!({"type": 19, "referenced_message": answer})),
    ];
    bot.chat.push(with(message(99, ROOM, "an edit", json!({})), json!({"t": "MESSAGE_UPDATE"})));
    for (id, (content, more)) in events.into_iter().enumerate() {
        bot.chat.push(message(id, ROOM, content, more));
    }
    let heard = bot.heard("a reply");
    assert_eq!(field(&heard, "text"), ["@everyone", "<@&70> others", "by role", "", "a reply"]);
    assert_eq!(json!(field(&heard, "mentioned")), json!([null, null, true, null, true]));
    assert_eq!(field(&heard[3..], "quote"), ["/new", "an answer"]);
}

#[test]
fn a_draft_grows_into_a_long_answer_that_pings_nobody() {
    let bot = bot();
    bot.stream(ROOM, "So far", &"😀".repeat(2500));
    assert_eq!(bot.chat.texts(ROOM), ["😀".repeat(2000), "😀".repeat(500)]);
    assert_eq!(bot.chat.calls("/messages/5000")[0]["allowed_mentions"], json!({"parse": []}));
}

#[test]
fn it_reacts_sends_files_and_reaches_people_and_threads() {
    let bot = bot();
    bot.deliver(json!({"act": "react", "text": "👍", "to": {"peer": ROOM, "message": "3"}}));
    assert_eq!(bot.chat.calls("/3/reactions/%F0%9F%91%8D/@me").len(), 1);
    bot.deliver(json!({"text": "blind", "to": {"peer": BLIND, "group": true, "message": "3"}}));
    assert_eq!(bot.chat.texts(BLIND), ["blind"]);

    bot.home.put("notes.txt", "buy quinces");
    bot.send("see this", OWNER, &["-a", "notes.txt"]).ok();
    let file = &bot.chat.messages(DIRECT)[1]["params"]["file"];
    assert_eq!(*file, json!({"name": "notes.txt", "text": "buy quinces"}));

    bot.chat.spoil("/messages", rate_limit());
    let began = Instant::now();
    bot.send("threaded", "1", &["--thread", ROOM]).ok();
    assert!(began.elapsed().as_millis() >= 1500);
    assert_eq!(bot.chat.texts(ROOM), ["threaded"]);
    assert_has(&bot.send("astray", "../guilds/7?", &[]).exits(1).stderr, "Unknown Channel");
}

#[test]
fn a_refused_intent_or_token_stops_it() {
    let mut bot = bot();
    bot.home.configure(json!({"channels": {"discord": {"messageContent": true}}}));
    assert_has(&bot.home.run(&["tc-channel", "discord"]).exits(2).stderr, "developer portal");
    bot.refuses("BOT", "tc-channel discord", "channels.discord.token");
}
