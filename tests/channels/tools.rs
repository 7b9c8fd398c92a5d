//! The message tools.

use serde_json::json;

use super::*;
use crate::support::*;

#[test]
fn they_reach_this_chat_freely_and_others_with_leave() {
    let calls = Reply::call("message_react", json!({"emoji": "❤️", "to": "7"}))
        .and_call("message_react", json!({"emoji": "✅"}))
        .and_call("message_send", json!({"to": 7, "text": "psst"}));
    let bot = Bot::new([calls.into(), say("done")]);
    let _gateway = bot.serve();
    bot.ask("react, then tell 7", "/approve");
    let reaction =
        json!({"chat_id": OWNER, "message_id": 1, "reaction": [{"type": "emoji", "emoji": "❤"}]});
    assert_eq!(
        (bot.chat.calls("setMessageReaction"), bot.chat.texts(7).len()),
        (vec![reaction], 0)
    );
    bot.ask("/approve", "done");
    assert_eq!(bot.chat.texts(7), ["psst"]);
    assert_has(&bot.model.last().results()[1], "REACTION_INVALID");

    bot.model.play([
        call("message_send", json!({"channel": "telegram", "to": "8", "text": "by script"})),
        say("ok"),
    ]);
    bot.home.claw(&["--tools", "message_send", "--allow", "message_send", "tell 8"]).ok();
    assert_eq!(bot.chat.texts(8), ["by script"]);
}

#[test]
fn a_file_is_sent_with_leave_and_only_if_it_may_be_read() {
    let upload = |path| call("message_upload", json!({"path": path, "to": "7"}));
    let bot = Bot::new([upload("a.csv"), say("sent")]);
    bot.home.put("a.csv", "x,y");
    bot.home.put(".env", "A=b");
    let _gateway = bot.serve();
    bot.ask("the table, please", "path: a.csv");
    assert_eq!(bot.chat.calls("sendDocument").len(), 0);
    bot.ask("/approve", "sent");
    bot.home.configure(json!({"security": {"allow": ["message_upload"]}}));
    bot.model.play([upload(".env"), say("refused")]);
    let inbound =
        json!({"type": "inbound", "text": "go", "args": ["--on-confirm=deny"], "origin": origin()});
    let printed = bot.home.pipe(ndjson(&[inbound]), &["tinyclaw", "run", "--events"]).ok();
    assert_eq!(printed.of_type("tool_result")[0]["ok"], false);
    assert_eq!(
        bot.chat.calls("sendDocument"),
        [json!({"chat_id": OWNER, "document": ["a.csv", 3]})]
    );
}

#[test]
fn typing_is_shown_in_the_turns_chat() {
    let bot = Bot::new([call("message_typing", json!({})), say("ok")]);
    let inbound = json!({"type": "inbound", "text": "go", "origin": origin()});
    bot.home
        .pipe(ndjson(&[inbound]), &["tinyclaw", "run", "--events", "--tools=message_typing"])
        .ok();
    assert_eq!(bot.chat.calls("sendChatAction"), [json!({"chat_id": OWNER, "action": "typing"})]);
}

fn origin() -> serde_json::Value {
    json!({"via": "chat", "channel": "telegram", "peer": OWNER.to_string()})
}
