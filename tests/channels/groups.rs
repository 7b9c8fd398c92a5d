//! Chats that several people read.

use serde_json::{Value, json};

use super::{mock::me, *};
use crate::support::*;

fn in_group(bot: &Bot, user: i64, text: &str, mut more: Value) -> Value {
    (more["chat"], more["text"]) = (json!({"id": GROUP, "type": "supergroup"}), json!(text));
    bot.chat.post(user, more)["message"]["message_id"].clone()
}

#[test]
fn it_answers_when_addressed_and_with_the_askers_leave() {
    let bot = Bot::new([
        call("read_file", json!({"path": "diary"})),
        say("to the owner"),
        say("to the guest"),
    ]);
    bot.home.put("diary", "dear diary");
    let _gateway = bot.serve();
    bot.pair(GUEST);
    in_group(&bot, GUEST, "lunch at noon", json!({}));
    in_group(&bot, 3003, "a stranger's chatter", json!({}));
    in_group(&bot, OWNER, "write to me@claw_bot.example or @claw_bot_two", json!({}));
    in_group(&bot, OWNER, "/new@other_bot", json!({}));
    in_group(&bot, OWNER, "@claw_bot an echo", json!({"from": me()}));
    in_group(&bot, OWNER, "@claw_bot from nobody", json!({"sender_chat": {"id": GROUP}}));
    let asked = in_group(&bot, OWNER, "😀 @Claw_Bot when is lunch?", json!({}));
    assert_eq!(bot.chat.hears(GROUP, "to the owner")["reply_parameters"]["message_id"], asked);
    assert_has(&bot.told(), "User1001 (1001): 😀  when is lunch?");
    assert_has(&bot.told(), "User2002 (2002): lunch at noon");
    ["stranger's", "an echo", "from nobody"].iter().for_each(|it| assert_lacks(&bot.told(), it));
    assert_eq!(bot.model.last().results(), ["dear diary"]);

    in_group(
        &bot,
        GUEST,
        "what else?",
        json!({"reply_to_message": {"from": me(), "text": "to the owner"}}),
    );
    bot.chat.hears(GROUP, "to the guest");
    assert_has(&bot.told(), "when is lunch?");
    assert_has(&bot.told(), "to the owner");
    assert_lacks(&bot.model.last().raw, "dear diary");
    assert!(!bot.model.last().tools().contains(&"read_file".into()));
    assert_eq!((bot.model.count(), bot.chat.texts(GROUP).len()), (3, 2));
}

#[test]
fn a_guest_cannot_approve_the_owners_call() {
    let bot = Bot::new([call("write_file", json!({"path": "a", "content": "x"})), say("written")]);
    let _gateway = bot.serve();
    bot.pair(GUEST);
    in_group(&bot, OWNER, "@claw_bot write", json!({}));
    bot.chat.hears(GROUP, "Mention me with /approve");
    in_group(&bot, GUEST, "/approve", json!({}));
    bot.chat.hears(GROUP, "No call was waiting");
    assert!(!bot.home.has("a"));
    in_group(&bot, OWNER, "/approve", json!({}));
    bot.chat.hears(GROUP, "written");
}

#[test]
fn a_command_from_the_menu_is_answered_in_its_topic() {
    let bot = Bot::new([say("in general")]);
    let _gateway = bot.serve();
    let topic = |id| {
        let first = json!({"from": me(), "forum_topic_created": {"name": "Plans"}});
        json!({"is_topic_message": true, "message_thread_id": id, "reply_to_message": first})
    };
    in_group(&bot, OWNER, "not for the bot", topic(7));
    in_group(&bot, OWNER, "/new@claw_bot", topic(7));
    assert_eq!(bot.chat.hears(GROUP, "new session")["message_thread_id"], 7);
    assert_eq!(bot.model.count(), 0);

    in_group(&bot, OWNER, "@claw_bot hello", topic(1));
    assert_eq!(bot.chat.hears(GROUP, "in general")["message_thread_id"], json!(null));
    assert_lacks(&bot.told(), "not for the bot");
}

#[test]
fn the_group_policy_can_be_all_or_nothing() {
    for (policy, answers) in [("reply-all", 1), ("off", 0)] {
        let bot = Bot::new([say("heard")]);
        bot.set(json!({"groupPolicy": policy}));
        let _gateway = bot.serve();
        in_group(&bot, OWNER, if answers == 0 { "@claw_bot hello" } else { "hello" }, json!({}));
        bot.ask("and in private", "heard");
        wait_for("the group's answer", || bot.chat.texts(GROUP).len() == answers);
        assert_eq!(bot.model.count(), 1 + answers);
    }
}
