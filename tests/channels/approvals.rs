//! Parked calls, answered from a chat.

use serde_json::json;

use super::*;
use crate::support::*;

#[test]
fn an_owner_approves_only_a_call_that_was_shown() {
    let gate = Gate::default();
    let write = |path| call("write_file", json!({"path": path, "content": "[x](y) **z**"}));
    let bot =
        Bot::new([gate.before(write("a.txt")), say("written"), write("b.txt"), say("left alone")]);
    let _gateway = bot.serve();
    bot.chat.say(OWNER, "write it");
    wait_for("the turn", || bot.model.count() == 1);
    bot.chat.say(OWNER, "/approve");
    bot.chat.confirmed();
    gate.open();
    bot.chat.hears(OWNER, "content: [x](y) **z**");
    wait_for("the question again", || bot.chat.texts(OWNER).len() == 2);
    assert_has(&bot.chat.texts(OWNER)[1], "Allow write_file?");
    assert!(!bot.home.has("a.txt"));

    bot.ask("/approve", "written");
    assert!(bot.home.has("a.txt"));
    bot.ask("another", "path: b.txt");
    bot.ask("!deny not that one", "left alone");
    assert!(!bot.home.has("b.txt"));
    assert_has(&bot.model.last().results().join("\n"), "not that one");
    let approvals = of_type(&bot.home.session("telegram:1001"), "approval");
    assert_eq!(field(&approvals, "by"), ["1001", "1001"]);
}

#[test]
fn an_owner_is_shown_a_scheduled_jobs_call_and_approves_it() {
    let write = call("write_file", json!({"path": "a.txt", "content": "by the job"}));
    let bot = Bot::new([write, say("hello"), say("written"), say("still here")]);
    bot.home.claw(&["cron", "add", "--id=j", "--to=telegram:1001", "every 1d", "write"]).ok();
    bot.home.claw(&["cron", "run", "j"]).exits(4);
    let _gateway = bot.serve();
    bot.ask("the word is quince", "hello");
    bot.chat.post(OWNER, json!({"text": "/approve", "chat": {"id": GROUP, "type": "supergroup"}}));
    bot.chat.hears(GROUP, "No call was waiting");
    bot.ask("/approve", "content: by the job");
    assert!(!bot.home.has("a.txt"));
    bot.ask("/approve", "written");
    assert_eq!(bot.home.read("a.txt"), "by the job");
    bot.ask("/approve", "No call was waiting");
    bot.ask("and you?", "still here");
    assert_has(&bot.told(), "quince");
}

#[test]
fn a_sub_agents_call_is_shown_in_place_of_its_task() {
    let write = call("write_file", json!({"path": "a.txt", "content": "the real thing"}));
    let bot =
        Bot::new([call("task", json!({"prompt": "tidy"})), write, say("done"), say("tidied")]);
    let _gateway = bot.serve();
    bot.ask("go", "content: the real thing");
    bot.ask("/approve", "tidied");
    assert!(bot.home.has("a.txt"));
}

#[test]
fn the_next_message_answers_the_models_question() {
    let bot = Bot::new([call("ask_user", json!({"question": "Which colour?"})), say("painted")]);
    let _gateway = bot.serve();
    bot.ask("paint it", "Which colour?");
    bot.ask("teal", "painted");
    assert_has(&bot.model.last().results()[0], "teal");
}
