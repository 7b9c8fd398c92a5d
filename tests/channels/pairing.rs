//! Strangers and guests.

use serde_json::json;

use super::*;
use crate::support::*;

#[test]
fn a_guest_has_nothing_of_the_owners_and_can_be_revoked() {
    let bot =
        Bot::new([say("for the owner"), say("for the guest"), fail(400, "bad", "/secret/path")]);
    bot.home.put("../.tc/USER.md", "The owner lives at Quince Street.");
    let _gateway = bot.serve();
    bot.ask("my pin is 4711", "for the owner");
    assert_has(&bot.model.last().system(), "Quince");

    bot.chat.post(GUEST, json!({"caption": "early", "document": {"file_id": "f"}}));
    let code = bot.code(GUEST);
    assert_has(
        &bot.home.claw(&["pair"]).ok().stdout,
        &format!("telegram:2002\twaits with {code}\tUser2002"),
    );
    assert_has(
        &bot.home.claw(&["pair", "approve", "AAAAAAAA"]).exits(2).stderr,
        "nobody has the code",
    );
    bot.home.claw(&["pair", "approve", &code.to_lowercase()]).ok();
    assert_eq!((bot.model.count(), bot.chat.calls("getFile").len()), (1, 0));

    bot.chat.say(GUEST, "++model mock/small hello");
    bot.chat.hears(GUEST, "for the guest");
    let request = bot.model.last();
    ["4711", "Quince", "early"].iter().for_each(|private| assert_lacks(&request.raw, private));
    assert_eq!(request.model(), "big");
    assert!(
        request.tools().iter().all(|it| it.starts_with("web_") || it.starts_with("memory_")),
        "{:?}",
        request.tools()
    );
    bot.chat.say(GUEST, "break");
    assert_lacks(&bot.chat.hears(GUEST, "That failed").to_string(), "/secret/path");

    assert_eq!(bot.home.claw(&["pair", "list", "--json"]).ok().events()[0]["code"], json!(null));
    bot.home.claw(&["pair", "revoke", "telegram:2002"]).ok();
    bot.home.claw(&["pair", "revoke", "telegram:2002"]).exits(2);
    bot.chat.say(GUEST, "still there?");
    wait_for("a new code", || {
        bot.chat.texts(GUEST).iter().filter(|it| it.contains("pair approve")).count() == 2
    });
    assert_eq!(bot.model.count(), 3);
}

#[test]
fn codes_are_few_are_seldom_repeated_and_expire() {
    let bot = Bot::new([say("here")]);
    let _gateway = bot.serve();
    for stranger in (1..=30).flat_map(|it| [it; 3]) {
        bot.chat.say(stranger, "hello?");
    }
    bot.ask("anybody?", "here");
    assert_eq!((bot.chat.state().sent.len(), bot.model.count()), (10 + 1, 1));

    bot.sql("UPDATE senders SET told_at = told_at - 601000");
    bot.chat.say(1, "hello?");
    wait_for("the reminder", || bot.chat.texts(1).len() == 2);
    assert_eq!(bot.chat.texts(1)[0], bot.chat.texts(1)[1]);

    bot.sql("UPDATE senders SET at = at - 3601000");
    assert_has(
        &bot.home.claw(&["pair", "approve", &bot.code(1)]).exits(2).stderr,
        "its hour is over",
    );
    bot.chat.say(30, "now?");
    bot.code(30);
}

#[test]
fn a_change_of_settings_reaches_a_running_channel() {
    let bot = Bot::new([say("welcome")]);
    let _gateway = bot.serve();
    bot.pair(GUEST);
    bot.set(json!({"pairing": false, "allowFrom": ["+7"]}));
    wait_for("the new listener", || bot.chat.calls("getMe").len() == 2);
    bot.home.claw(&["pair", "revoke", "telegram/2002"]).ok();
    bot.chat.say(OWNER, "me again");
    bot.chat.say(7, "hello");
    bot.chat.hears(7, "welcome");
    assert_eq!((bot.chat.texts(OWNER).len(), bot.model.count()), (0, 1));
}

#[test]
fn the_settings_can_grant_a_guest_tools_commands_and_approvals() {
    let bot = Bot::new([call("write_file", json!({"path": "a", "content": "x"})), say("written")]);
    let guests = json!({"directives": true, "approvals": true});
    bot.home.configure(json!({"security": {"guestTools": ["write_file"]}, "guests": guests}));
    let _gateway = bot.serve();
    bot.pair(GUEST);
    for (text, answer) in [("/new", "new session"), ("write", "/approve"), ("/approve", "written")]
    {
        bot.chat.say(GUEST, text);
        bot.chat.hears(GUEST, answer);
    }
    assert_eq!(bot.home.read("a"), "x");
}
