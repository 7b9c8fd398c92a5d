//! An owner's chat with the agent.

use std::{io::BufReader, io::Write, thread, time::Duration};

use serde_json::json;

use super::*;
use crate::support::*;

#[test]
fn quick_messages_are_one_turn_and_a_command_is_its_own() {
    let bot = Bot::new([say("noted")]);
    bot.home.configure(json!({"pipeline": {"collectWindowMs": 60_000, "collectMaxMs": 60_000}}));
    let _gateway = bot.serve();
    for text in ["one", "two", "three", "/status"] {
        bot.chat.say(OWNER, text);
        bot.chat.confirmed();
    }
    wait_for("both answers", || bot.chat.texts(OWNER).len() == 2);
    assert_eq!((bot.model.count(), bot.chat.texts(OWNER)[0].as_str()), (1, "noted"));
    assert_has(&bot.told(), "one\ntwo\nthree");
    assert_lacks(&bot.told(), "/status");
}

#[test]
fn collecting_has_an_upper_bound() {
    let bot = Bot::new([say("at last")]);
    bot.home.configure(json!({"pipeline": {"collectWindowMs": 600_000, "collectMaxMs": 200}}));
    let _gateway = bot.serve();
    bot.ask("hello", "at last");
}

#[test]
fn messages_during_a_turn_wait_for_the_next_and_other_chats_do_not() {
    let gate = Gate::default();
    let bot = Bot::new([gate.before(say("first answer")), say("elsewhere"), say("second answer")]);
    bot.set(json!({"allowFrom": [OWNER, "7"]}));
    let _gateway = bot.serve();
    bot.chat.say(OWNER, "slow question");
    wait_for("the turn", || bot.model.count() == 1);
    bot.chat.say(OWNER, "also this");
    bot.chat.say(OWNER, "and this");
    bot.chat.say(7, "quick question");
    bot.chat.hears(7, "elsewhere");
    wait_for("typing", || bot.chat.calls("sendChatAction").iter().any(|it| it["chat_id"] == OWNER));
    gate.open();
    bot.chat.hears(OWNER, "second answer");
    assert_eq!(bot.chat.texts(OWNER), ["first answer", "second answer"]);
    assert_has(&bot.told(), "also this\nand this");
    assert_lacks(&bot.told(), "quick question");
}

#[test]
fn stop_ends_the_turn_and_a_failure_is_told() {
    let never = Gate::default();
    let bot = Bot::new([
        never.before(say("late")),
        fail(400, "invalid_request_error", "no such option"),
        say("fine"),
    ]);
    let _gateway = bot.serve();
    bot.chat.say(OWNER, "think for ever");
    wait_for("the turn", || bot.model.count() == 1);
    bot.ask("/stop", "Stopped.");
    bot.ask("/stop", "Nothing is running.");
    bot.ask("break", "no such option");
    bot.ask("again", "fine");
    assert_eq!((bot.model.count(), bot.chat.texts(OWNER).len()), (3, 4));
}

#[test]
fn an_answer_that_is_cut_off_is_sent_and_says_so() {
    let bot = Bot::new([Reply { truncated: true, ..Reply::text("half an answ") }.into()]);
    let _gateway = bot.serve();
    assert_has(bot.ask("go", "half an answ")["text"].as_str().unwrap(), "cut off");
}

#[test]
fn a_session_starts_afresh_by_command_by_quiet_and_by_day() {
    let bot = Bot::new((1..).take(6).map(|n| say(&format!("answer {n}"))));
    let age = |hours: u32| {
        bot.sql(&format!("UPDATE lanes SET body = json_set(body, '$.active_at', (body ->> 'active_at') - {hours} * 3600000)"))
    };
    let remembered = |text: &str, answer: &str| {
        bot.ask(text, answer);
        bot.model.last().said().len()
    };
    bot.home.configure(json!({"pipeline": {"resetIdleMinutes": 120}}));
    let gateway = bot.serve();
    assert_eq!(remembered("a", "answer 1"), 1);
    bot.ask("/new", "new session");
    assert_eq!(remembered("b", "answer 2"), 1);
    age(1);
    assert_eq!(remembered("c", "answer 3"), 2);
    age(3);
    assert_eq!(remembered("d", "answer 4"), 1);
    gateway.signal(nix::sys::signal::SIGTERM);
    gateway.wait().ok();

    // The day began five to six hours ago.
    let hour = (jiff::Timestamp::now().as_second() / 3600 - 5) % 24;
    let pipeline = json!({"resetIdleMinutes": null, "resetAtHour": hour});
    bot.home.configure(json!({"agent": {"timezone": "UTC"}, "pipeline": pipeline}));
    let _gateway = bot.serve();
    age(4);
    assert_eq!(remembered("e", "answer 5"), 2);
    age(7);
    assert_eq!(remembered("f", "answer 6"), 1);
}

/// A model that stops after `start`, until the gate opens.
fn stalling_model(bot: &Bot, start: &'static str, gate: &Gate) -> Server {
    let gate = gate.clone();
    let server = Server::raw(move |mut stream| {
        HttpRequest::read_from(&mut BufReader::new(&stream));
        let chunk = |text: &str, stop: Option<&str>| {
            format!(
                "data: {}\n\n",
                json!({"choices": [{"delta": {"content": text}, "finish_reason": stop}]})
            )
        };
        let head =
            "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n";
        let _ = write!(stream, "{head}{}", chunk(start, None));
        gate.pass();
        let _ = write!(stream, "{}data: [DONE]\n\n", chunk("ly the end.", Some("stop")));
    });
    bot.home.configure(json!({"models": {"providers": {"mock": {"baseUrl": server.url}}}}));
    server
}

#[test]
fn a_slow_answer_grows_in_one_message() {
    let (bot, gate) = (Bot::new([say("unused")]), Gate::default());
    let _model = stalling_model(&bot, "**First** this, final", &gate);
    let _gateway = bot.serve();
    assert_eq!(bot.ask("go", "First")["html"], "<b>First</b> this,");
    gate.open();
    bot.chat.hears(OWNER, "the end.");
    assert_eq!(bot.chat.texts(OWNER), ["First this, finally the end."]);
}

#[test]
fn without_streaming_a_slow_answer_comes_whole() {
    let (bot, gate) = (Bot::new([say("unused")]), Gate::default());
    bot.set(json!({"streaming": false}));
    let _model = stalling_model(&bot, "First this, final", &gate);
    let _gateway = bot.serve();
    bot.chat.say(OWNER, "go");
    wait_for("typing", || !bot.chat.calls("sendChatAction").is_empty());
    // Long enough for a draft, if there were to be one.
    thread::sleep(Duration::from_secs(2));
    gate.open();
    assert_eq!(bot.chat.hears(OWNER, "First")["text"], "First this, finally the end.");
}

#[test]
fn hooks_see_connections_and_every_reply_before_the_chat_does() {
    let (bot, gate) = (Bot::new([say("unused")]), Gate::default());
    let _model = stalling_model(&bot, "The password is swordfish, real", &gate);
    let log = bot.home.script("../log", "cat >> ~/events");
    let censor = r#"jq -c 'if .text | test("forbidden") then {abort: "no"} else {transform: {text: (.text | sub("swordfish"; "hidden"))}} end'"#;
    bot.home.configure(json!({"hooks": [
        {"event": "channel_connect", "run": [log]}, {"event": "channel_disconnect", "run": [log]},
        {"event": "message_outbound", "run": [bot.home.script("../censor", censor)]},
    ]}));
    let gateway = bot.serve();
    bot.chat.say(OWNER, "go");
    wait_for("typing", || !bot.chat.calls("sendChatAction").is_empty());
    // Long enough for a draft, if there were to be one.
    thread::sleep(Duration::from_secs(2));
    gate.open();
    bot.chat.hears(OWNER, "The password is hidden, really");
    assert_has(
        &bot.home.pipe("forbidden", &["tinyclaw", "send", "telegram:1001"]).exits(1).stderr,
        "a hook stopped",
    );
    assert_eq!(bot.chat.calls("sendMessage").len() + bot.chat.calls("editMessageText").len(), 1);

    gateway.signal(nix::sys::signal::SIGTERM);
    gateway.wait().ok();
    let fired = events(&bot.home.read("../events"));
    assert_eq!(field(&fired, "event"), ["channel_connect", "channel_disconnect"]);
    assert_eq!(fired[0]["channel"], "telegram");
}
