//! `tinyclaw send`, which needs no model and no daemon.

use serde_json::json;

use super::{mock::*, *};
use crate::support::*;

fn send(bot: &Bot, input: impl AsRef<[u8]>, args: &[&str]) -> Ran {
    bot.home.pipe(input, &[&["tinyclaw", "send"], args].concat())
}

#[test]
fn it_delivers_stdin_however_that_was_saved_and_nothing_for_none() {
    let bot = Bot::new([say("unused")]);
    for empty in ["", " \r\n\n", "\u{feff}"] {
        send(&bot, empty, &["telegram:1"]).ok();
    }
    bot.home.claw(&["send", "telegram:1"]).ok();
    assert_eq!(bot.chat.state().calls.len(), 0);

    let utf16: Vec<u8> =
        "\u{feff}# Disk\r\n\r\n*full*".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for text in [&b"# Disk\n\n*full*\n"[..], "\u{feff}# Disk\r\n\r\n*full*".as_bytes(), &utf16] {
        assert_eq!(send(&bot, text, &["telegram:1"]).ok().stderr, "");
    }
    assert_eq!(field(&bot.chat.messages(1), "html"), ["<b>Disk</b>\n\n<i>full</i>"; 3]);

    send(&bot, format!("# __init__ {KEY}\n  <b>"), &["telegram:2", "--plain", "--thread=9"]).ok();
    assert_eq!(bot.chat.hears(2, "# __init__ [REDACTED]\n  <b>")["message_thread_id"], 9);
    assert_eq!(bot.model.count(), 0);
}

#[test]
fn files_go_as_what_they_are() {
    let bot = Bot::new([say("unused")]);
    let files: [(_, &[u8]); 3] =
        [("a.png", b"\x89PNG\r\n--"), ("b.ogg", b"OggS"), ("c \"1\".csv", b"x,y")];
    for (name, bytes) in files {
        bot.home.put(name, bytes);
        send(&bot, "not read", &["telegram:1", "-na", name]).ok();
    }
    assert_eq!(bot.chat.texts(1).len(), 0);
    assert_eq!(bot.chat.calls("sendPhoto"), [json!({"chat_id": 1, "photo": ["a.png", 8]})]);
    assert_eq!(bot.chat.calls("sendVoice")[0]["voice"], json!(["b.ogg", 4]));
    assert_eq!(bot.chat.calls("sendDocument")[0]["document"], json!(["c _1_.csv", 3]));
}

#[test]
fn mistakes_are_named_and_send_nothing() {
    let bot = Bot::new([say("unused")]);
    let cases: [(&[&str], _); 4] = [
        (&["telegram"], "CHANNEL:PEER"),
        (&["telegram:"], "CHANNEL:PEER"),
        (&["telegarm:1"], "there is: telegram, cli"),
        (&["telegram:1", "-a", "missing"], "cannot send missing"),
    ];
    for (args, cause) in cases {
        assert_has(&send(&bot, "hello", args).exits(2).stderr, cause);
    }
    assert_has(&send(&bot, "x".repeat(2 << 20), &["telegram:1"]).exits(2).stderr, "1 MiB");
    for (setting, cause) in
        [("channels.telegram.allowfrom=[]", "allowfrom"), ("pipeline.resetAtHour=24", "0 to 23")]
    {
        assert_has(&send(&bot, "hello", &["telegram:1", "--set", setting]).exits(2).stderr, cause);
    }
    bot.set(json!({"enabled": false}));
    send(&bot, "hello", &["telegram:1"]).exits(2);
    assert_eq!(bot.chat.state().calls.len(), 0);
}

#[test]
fn an_outage_keeps_the_message_and_a_refusal_does_not() {
    let bot = Bot::new([say("unused")]);
    bot.chat
        .fail("sendMessage", [refusal(403, "Forbidden: bot was blocked by the user", json!({}))]);
    assert_has(&send(&bot, "refused", &["telegram:1"]).exits(1).stderr, "blocked");

    // It lasts until it is ended below: on a slow disk, a pause is over by the time it is stored.
    bot.chat.fail("sendMessage", vec![dropped(); 100]);
    for text in ["first", "second", "second"] {
        assert_has(
            &send(&bot, text, &["telegram:1", "--timeout=0.1"]).exits(75).stderr,
            "stays in the outbox",
        );
    }
    bot.chat.fail("sendMessage", []);
    send(&bot, "third", &["telegram:1"]).ok();
    assert_eq!(bot.chat.texts(1), ["first", "second", "third"]);
}

#[test]
fn the_gateway_takes_over_what_must_wait() {
    let bot = Bot::new([say("up")]);
    let _gateway = bot.serve();
    bot.ask("there?", "up");
    bot.chat.fail("sendMessage", [rate_limit(2)]);
    send(&bot, "patience", &["telegram:1", "--timeout=0.1"]).ok();
    bot.chat.hears(1, "patience");
}

#[test]
fn a_store_of_a_newer_format_is_left_alone() {
    let bot = Bot::new([say("unused")]);
    send(&bot, "hello", &["telegram:1"]).ok();
    bot.sql("PRAGMA user_version = 2");
    let bytes = || std::fs::read(bot.home.state.join("chats/telegram.db")).unwrap();
    let before = bytes();
    assert_has(&send(&bot, "hello", &["telegram:1"]).exits(2).stderr, "upgrade TinyClaw");
    assert!(bytes() == before);
}
