//! Every message gets its answer, whenever the gateway is ended.

use std::{collections::BTreeSet, fs, thread, time::Duration};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use regex::Regex;
use serde_json::json;

use super::*;
use crate::support::*;

#[test]
fn a_turn_that_finished_unseen_is_not_run_again() {
    let gate = Gate::default();
    let bot = Bot::new([gate.before(say("the answer"))]);
    // Nothing follows the driver, so its `done` reaches only the transcript.
    let half = bot.home.start(&[
        "sh",
        "-c",
        "tc-channel telegram | tc-inbox telegram | tinyclaw run --events",
    ]);
    let update = bot.chat.say(OWNER, "the question");
    gate.open();
    let transcript = bot.home.session_file("telegram:1001");
    wait_for("the turn's end", || {
        fs::read_to_string(&transcript).is_ok_and(|it| it.contains(r#""type":"done""#))
    });
    drop(half);

    bot.chat.deliver([update]);
    let _gateway = bot.serve();
    bot.chat.hears(OWNER, "the answer");
    bot.ask("/stop", "Nothing is running");
    assert_eq!((bot.model.count(), bot.chat.texts(OWNER).len()), (1, 2));
}

#[test]
fn a_turn_goes_on_from_its_last_call() {
    let append = call("bash", json!({"command": "echo ran >> count"}));
    let bot = Bot::new([append, Gate::default().before(say("never")), say("finished")]);
    bot.home.configure(json!({"security": {"allow": ["host"]}, "gateway": {"drainSec": 0}}));
    let gateway = bot.serve();
    bot.chat.say(OWNER, "count");
    wait_for("the second request", || bot.model.count() == 2);
    gateway.signal(Signal::SIGTERM);
    gateway.wait().ok();

    let _gateway = bot.serve();
    bot.chat.hears(OWNER, "finished");
    assert_eq!((bot.home.read("count").as_str(), bot.chat.texts(OWNER).len()), ("ran\n", 1));
    assert_eq!(bot.model.last().said().len(), 1);
}

#[test]
fn a_shutdown_waits_for_the_turn_and_its_reply() {
    let gate = Gate::default();
    let bot = Bot::new([gate.before(say("last words"))]);
    let gateway = bot.serve();
    bot.chat.say(OWNER, "hello");
    wait_for("the turn", || bot.model.count() == 1);
    gateway.signal(Signal::SIGTERM);
    wait_for("the shutdown", || bot.home.claw(&["logs"]).ok().stdout.contains("shutting down"));
    gate.open();
    gateway.wait().ok();
    assert_eq!(bot.chat.texts(OWNER), ["last words"]);
}

#[test]
fn a_guests_turn_goes_on_as_a_guests() {
    let bot = Bot::new([Gate::default().before(say("never")), say("for the guest")]);
    let gateway = bot.serve();
    bot.pair(GUEST);
    bot.chat.say(GUEST, "hello");
    wait_for("the turn", || bot.model.count() == 1);
    drop(gateway);

    let _gateway = bot.serve();
    bot.chat.hears(GUEST, "for the guest");
    assert_eq!(bot.chat.texts(GUEST)[2..], ["for the guest"]);
    assert_eq!(bot.model.last().tools(), bot.model.requests()[0].tools());
}

/// A process, then all that descend from it.
fn family(ancestor: Pid) -> Vec<Pid> {
    let with_parent = |entry: fs::DirEntry| {
        let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
        let ids = [stat.split(' ').next()?, stat.rsplit_once(") ")?.1.split(' ').nth(1)?];
        Some(ids.map(|id| Pid::from_raw(id.parse().unwrap())))
    };
    let all: Vec<_> = fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .filter(|it| it.file_name().to_string_lossy().parse::<u32>().is_ok())
        .filter_map(with_parent)
        .collect();
    let (mut family, mut next) = (vec![ancestor], 0);
    while let Some(&member) = family.get(next) {
        family.extend(all.iter().filter(|[_, parent]| *parent == member).map(|[pid, _]| *pid));
        next += 1;
    }
    family
}

#[test]
fn a_thousand_messages_from_fifty_chats_outlast_twenty_kills() {
    const KILLS: usize = 20;
    let tag = Regex::new(r"m\d{4}").unwrap();
    let tags =
        move |text: &str| tag.find_iter(text).map(|it| it.as_str().to_owned()).collect::<Vec<_>>();
    let echo = tags.clone();
    let bot =
        Bot::new([decide(move |request| say(&echo(request.said().last().unwrap()).join(" ")))]);
    let chats: Vec<i64> = (1..=50).collect();
    bot.set(json!({"allowFrom": chats}));
    bot.home.configure(json!({"pipeline": {"collectWindowMs": 20}}));

    let (mut random, mut asked) =
        (fastrand::Rng::with_seed(11), vec![BTreeSet::new(); chats.len() + 1]);
    for life in 0..KILLS {
        let (gateway, calls) = (bot.serve(), bot.chat.state().calls.len());
        for number in 50 * life..50 * (life + 1) {
            let (chat, text) = (random.i64(1..=50), format!("m{number:04}"));
            bot.chat.say(chat, &text);
            asked[chat as usize].insert(text);
        }
        // By work done and not by the clock, so that a slow machine is killed in as many places.
        let deeds = random.usize(1..30);
        wait_for("some work", || bot.chat.state().calls.len() >= calls + deeds);
        thread::sleep(Duration::from_millis(random.u64(..30)));
        // Every other time as a power cut would, so that none of its programs can tidy up.
        if life % 2 == 1 {
            family(gateway.pid()).into_iter().for_each(|pid| _ = kill(pid, Signal::SIGKILL));
        }
    }
    let _gateway = bot.serve();
    let answered =
        |chat: i64| tags(&bot.chat.texts(chat).join(" ")).into_iter().collect::<BTreeSet<_>>();
    let mut turns = 0;
    for chat in chats {
        wait_for(&format!("the answers in chat {chat}"), || answered(chat) == asked[chat as usize]);
        let transcript = bot.home.session(&format!("telegram:{chat}"));
        let texts = |kind| tags(&json!(field(&of_type(&transcript, kind), "text")).to_string());
        assert_eq!(
            texts("user"),
            Vec::from_iter(asked[chat as usize].clone()),
            "each once, in order"
        );
        turns += of_type(&transcript, "user").len();
        assert_eq!(
            of_type(&transcript, "usage").len(),
            of_type(&transcript, "user").len(),
            "one answer a turn"
        );
    }
    // Telegram cannot be asked whether a message arrived, so a kill may repeat the one on its way.
    let replies = bot.chat.state().sent.len();
    assert!((turns..=turns + KILLS).contains(&replies), "{replies} replies to {turns} turns");
    println!("{turns} turns, {} requests, {replies} replies", bot.model.count());
}
