//! A thousand turns against a provider that fails at random in every way, with random kills.

use std::{
    collections::HashSet,
    io::{BufRead, BufReader, Write},
    process::{ChildStdout, Stdio},
    sync::{Arc, Mutex},
    thread,
};

use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};

use super::*;

const TURNS: usize = 1000;
const TURNS_A_SESSION: usize = 25;
const WINDOW: usize = 1500;

/// What the provider has done in this turn, and whom it may kill.
struct World {
    random: fastrand::Rng,
    /// The exit code that each of its responses would give, if it were the turn's last.
    outcomes: Vec<u64>,
    calls: usize,
    driver: Option<Pid>,
}

fn misbehave(world: &Mutex<World>, request: &Request) -> Step {
    let mut world = world.lock().unwrap();
    let (tokens, roll) = (request.raw.len() / 4, world.random.u8(..100));
    let reply = |reply| Reply { usage: Some((tokens as u64, 10)), thinking: "hm".into(), ..reply };
    let words = Reply::text(&"word ".repeat(world.random.usize(1..120)));
    world.calls += 1;
    let mark = Reply::call(
        "edit_file",
        json!({"path": "marks", "old": "END", "new": format!("{}\nEND", world.calls)}),
    );
    let (outcome, step) = match roll {
        _ if tokens > WINDOW => {
            (1, fail(400, "", &format!("prompt is too long: {tokens} tokens > {WINDOW} maximum")))
        }
        0 => (77, fail(401, "authentication_error", "no")),
        1 => (77, fail(429, "insufficient_quota", "no")),
        2 => (1, fail(400, "invalid_request_error", "no")),
        3 => (1, fail(418, "", "no")),
        4..8 => (75, rate_limit("0")),
        8..11 => (75, fail(529, "overloaded_error", "no")),
        11 => (75, fail(504, "timeout_error", "no")),
        12 => (
            75,
            sse("data: {\"type\":\"error\",\"error\":{\"type\":\"overloaded_error\"}}\n\n").into(),
        ),
        13 => (75, sse("data: {\"garbled\n\n").into()),
        14..17 => (75, Reply { cut: true, ..reply(mark) }.into()),
        17 => (3, Reply { truncated: true, ..reply(words) }.into()),
        18..42 if !request.tools().is_empty() => (0, reply(mark).into()),
        _ => (0, reply(words).into()),
    };
    world.outcomes.push(outcome);
    if world.random.u8(..100) < 2
        && let Some(driver) = world.driver.take()
    {
        // Some time later, so that it strikes while a call is stored, judged or run.
        let delay = std::time::Duration::from_micros(world.random.u64(..6000));
        thread::spawn(move || {
            thread::sleep(delay);
            killpg(driver, Signal::SIGKILL)
        });
    }
    step
}

struct Driver(Running, BufReader<ChildStdout>);

impl Driver {
    fn start(home: &Home) -> Self {
        let argv =
            ["tinyclaw", "run", "--events", "--bare", "--tools", "edit_file", "--allow", "write"];
        let mut running = Running::interactive(home.command(&argv).stdin(Stdio::piped()));
        let stdout = BufReader::new(running.child.stdout.take().unwrap());
        Self(running, stdout)
    }

    /// The turn's events; `None` if it was killed.
    fn turn(&mut self, message: Value) -> Option<Vec<Value>> {
        self.0.child.stdin.as_mut()?.write_all(ndjson(&[message]).as_bytes()).ok()?;
        let mut seen: Vec<Value> = Vec::new();
        while seen.last().is_none_or(|event| event["type"] != "done") {
            seen.push(serde_json::from_str(&(&mut self.1).lines().next()?.ok()?).ok()?);
        }
        Some(seen)
    }
}

#[test]
fn a_thousand_turns_end_rightly_with_no_rejected_request_and_no_call_run_twice() {
    let home = home();
    home.put("marks", "END");
    let world =
        World { random: fastrand::Rng::with_seed(3), outcomes: Vec::new(), calls: 0, driver: None };
    let world = Arc::new(Mutex::new(world));
    let shared = world.clone();
    let provider = Provider::start([decide(move |request| misbehave(&shared, request))]);
    for api in APIS {
        let entry =
            json!({"api": api.setting(), "baseUrl": provider.url, "defaults": {"maxTokens": 100}});
        home.configure(json!({"models": {"retries": 1, "providers": {api.setting(): entry}}}));
    }
    let (mut driver, mut kills, mut exits) = (None, 0, HashSet::new());
    for turn in 0..TURNS {
        let session = turn / TURNS_A_SESSION;
        if turn % TURNS_A_SESSION == 0 {
            let [first, second] =
                [session, session + 1].map(|at| format!("{}/m", APIS[at % 3].setting()));
            let (fallbacks, keys) = if session.is_multiple_of(2) {
                (vec![second], vec!["key-a", "key-b"])
            } else {
                (vec![], vec!["key-a"])
            };
            let providers = json!({APIS[session % 3].setting(): {"apiKeys": keys}});
            home.configure(json!({"agent": {"model": first, "fallbacks": fallbacks}, "models": {"providers": providers}}));
        }
        let running = driver.get_or_insert_with(|| {
            let started = Driver::start(&home);
            world.lock().unwrap().driver = Some(started.0.pid());
            started
        });
        world.lock().unwrap().outcomes.clear();
        let Some(seen) = running
            .turn(json!({"type": "inbound", "session": format!("s{session}"), "text": "go"}))
        else {
            assert!(
                world.lock().unwrap().driver.is_none(),
                "turn {turn}: the driver died by itself"
            );
            (driver, kills) = (None, kills + 1);
            continue;
        };
        let (exit, outcomes) = (
            seen.last().unwrap()["exit"].as_u64().unwrap(),
            world.lock().unwrap().outcomes.clone(),
        );
        // A turn that fails on several models has the exit code of one of them.
        let is_right = match exit {
            0 | 3 => outcomes.last() == Some(&exit),
            _ => outcomes.contains(&exit) && outcomes.last() != Some(&0),
        };
        assert!(
            is_right,
            "turn {turn} gave {exit} after {outcomes:?}: {:?}",
            of_type(&seen, "error")
        );
        exits.insert(exit);
    }
    assert_eq!(exits, HashSet::from([0, 1, 3, 75, 77]));
    assert!(kills > 10, "{kills} kills");

    let all: Vec<_> =
        (0..TURNS / TURNS_A_SESSION).flat_map(|n| home.session(&format!("s{n}"))).collect();
    assert!(of_type(&all, "compaction").len() > 20);
    let marks = home.read("marks");
    let distinct: HashSet<_> = marks.lines().collect();
    assert_eq!(distinct.len(), marks.lines().count(), "a call ran twice");
    let stored: HashSet<_> = of_type(&all, "tool_call")
        .iter()
        .map(|it| it["args"]["new"].as_str().unwrap().replace("\nEND", ""))
        .collect();
    assert!(
        distinct.len() > 200
            && distinct.iter().all(|mark| *mark == "END" || stored.contains(*mark)),
        "a call ran unrecorded"
    );
}
