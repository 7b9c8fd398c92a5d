//! What a run may do, what it leaves, and how schedulers share the jobs.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use nix::sys::signal::Signal;

use super::*;

const SEVEN: &str = "2027-03-26T07:00:00Z";
const EIGHT: &str = "2027-03-26T08:00:00Z";

/// A provider that answers nothing until the flag is set.
fn gated(home: &Home) -> (Provider, Arc<AtomicBool>) {
    let open = Arc::new(AtomicBool::new(false));
    let gate = open.clone();
    let provider = home.serve([decide(move |_| {
        wait_for("the gate", || gate.load(Ordering::Relaxed));
        say("ok")
    })]);
    (provider, open)
}

#[test]
fn a_run_leaves_an_exit_code_and_a_transcript() {
    let home = berlin();
    let provider = home.serve([say("All well"), fail(400, "invalid_request_error", "no good")]);
    home.put("sub/AGENTS.md", "marker-of-sub");
    add(
        &home,
        FRIDAY,
        &["--id=check", "-C", "sub", "-m", "mock/small", "0 * * * *", "++think high"],
    );
    assert_eq!(home.claw(&["cron", "run", "check"]).ok().stdout, "All well\n");
    let request = provider.last();
    assert_eq!(request.model(), "small");
    assert_has(&request.system(), "marker-of-sub");
    assert_has(&request.said().concat(), "++think high");
    assert_has(&cron(&home, SEVEN, &["tick"]).exits(1).stderr, "no good");

    let runs = log(&home);
    assert_eq!(field(&runs, "exit"), [0, 1]);
    for run in &runs {
        let transcript = home.session(run["session"].as_str().unwrap());
        assert_eq!(transcript.last().unwrap()["exit"], run["exit"]);
    }
    assert_eq!(jobs(&home)[0]["lastExit"], 1);
    assert_has(
        &home.claw(&["cron", "log", "check", "-n1"]).ok().stdout,
        "08:00 CET  check  failed  exit 1",
    );
}

#[test]
fn a_run_that_is_refused_leaves_a_transcript_too() {
    let home = berlin();
    let provider = home.serve([say("ok")]);
    home.put("gone/file", "");
    add(&home, FRIDAY, &["--id=a", "-C", "gone", "1h", "tidy up"]);
    std::fs::remove_dir_all(home.workspace.join("gone")).unwrap();
    assert_has(&home.claw(&["cron", "run", "a"]).exits(2).stderr, "gone");
    let transcript = home.session(log(&home)[0]["session"].as_str().unwrap());
    assert_eq!(field(&transcript, "type"), ["session", "turn", "user", "error", "done"]);
    assert_has(&transcript[3].to_string(), "gone");
    assert_eq!((&transcript[4]["exit"], provider.count()), (&json!(2), 0));
}

#[test]
fn a_job_has_only_the_leave_that_it_was_given() {
    let home = berlin();
    let write = decide(|request| match request.results().is_empty() {
        true => call("write_file", json!({"path": "made", "content": "x"})),
        false => say("done"),
    });
    let _provider = home.serve([write]);
    add(&home, FRIDAY, &["--id=a", "-s", "nightly", "1h", "write"]);
    let parked = home.claw(&["cron", "run", "a"]).exits(4);
    assert_has(&parked.stderr, "tinyclaw resume -s nightly --approve");
    assert!(!home.has("made"));
    add(&home, FRIDAY, &["--id=a", "--allow", "write", "1h", "write"]);
    home.claw(&["cron", "run", "a"]).ok();
    assert!(home.has("made"));
    assert_eq!(jobs(&home).len(), 1);
}

#[test]
fn a_quiet_job_prints_nothing_and_a_slow_one_is_stopped() {
    let home = berlin();
    let _quiet = home.serve([say("NOTHING_TO_REPORT")]);
    add(&home, FRIDAY, &["--id=a", "--quiet-ok", "0 * * * *", "check"]);
    let printed = cron(&home, SEVEN, &["tick"]).ok();
    assert_eq!(printed.stdout + &printed.stderr, "");
    let (_provider, open) = gated(&home);
    home.configure(json!({"cron": {"timeoutSec": 1}}));
    assert_has(&cron(&home, EIGHT, &["tick"]).exits(3).stderr, "--timeout");
    open.store(true, Ordering::Relaxed);
}

#[test]
fn many_schedulers_run_a_job_once_and_it_never_overlaps_itself() {
    let home = berlin();
    let (provider, open) = gated(&home);
    add(&home, FRIDAY, &["--id=a", "0 * * * *", "hi"]);
    let ticks: Vec<_> = (0..6).map(|_| start(&home, SEVEN, &["tick"])).collect();
    wait_for("the run", || provider.count() == 1);
    assert_eq!(tick(&home, EIGHT), ["skipped"]);
    assert_has(&home.claw(&["cron", "run", "a"]).exits(75).stderr, "running already");
    open.store(true, Ordering::Relaxed);
    assert_eq!(ticks.into_iter().map(|tick| tick.wait().ok().stdout).collect::<String>(), "ok\n");
    assert_eq!(provider.count(), 1);
}

#[test]
fn a_signal_records_the_run_and_gives_back_the_job_that_waited_for_a_place() {
    let home = berlin();
    let (provider, open) = gated(&home);
    home.configure(json!({"cron": {"maxConcurrentRuns": 1}}));
    add(&home, FRIDAY, &["08:00", "one"]);
    add(&home, FRIDAY, &["08:00", "two"]);
    let running = start(&home, SEVEN, &["tick", "--json"]);
    wait_for("the first run", || provider.count() == 1);
    running.signal(Signal::SIGTERM);
    assert_eq!(field(&running.wait().exits(143).events(), "status"), ["interrupted"]);
    open.store(true, Ordering::Relaxed);
    assert_eq!(tick(&home, "2027-03-26T07:05:00Z"), ["ok"]);
    assert_eq!((provider.count(), jobs(&home).len()), (2, 0));
}

#[test]
fn a_run_whose_scheduler_was_killed_is_reported_and_not_repeated() {
    let home = berlin();
    let (provider, open) = gated(&home);
    add(&home, FRIDAY, &["-s", "s", "08:00", "pay the rent"]);
    let running = start(&home, SEVEN, &["tick"]);
    wait_for("the run", || provider.count() == 1);
    assert_eq!(next(&home, SEVEN), "");
    running.signal(Signal::SIGKILL);
    // The wait ends only once the driver, which shares its stderr, has gone too.
    running.wait().exits(137);
    open.store(true, Ordering::Relaxed);
    assert_has(&next(&home, EIGHT), "2027-03-26T07:0");
    assert_has(&cron(&home, EIGHT, &["tick"]).exits(137).stderr, "pay the rent");
    assert_eq!((provider.count(), jobs(&home).len()), (1, 0));
    wait_for("the turn's end", || home.session("s").last().unwrap()["type"] == "done");
    assert_eq!(home.session("s").last().unwrap()["status"], "interrupted");
}

#[test]
fn jobs_added_at_once_are_all_kept_without_keys_and_can_be_removed() {
    let home = berlin();
    let _provider = home.serve([say("ok")]);
    let prompt = format!("use {KEY} \u{1b}[2J");
    let adding: Vec<_> = (0..8)
        .map(|n| start(&home, FRIDAY, &["add", &format!("--id=j{n}"), "1h", &prompt]))
        .collect();
    adding.into_iter().for_each(|add| assert_lacks(&add.wait().ok().stdout, "\u{1b}"));
    assert_lacks(&home.read(home.state.join("cron/jobs.json")), KEY);
    home.claw(&["cron", "remove", "j3"]).ok();
    assert_has(&home.claw(&["cron", "remove", "j3"]).exits(2).stderr, "no job");
    assert_eq!(
        home.claw(&["cron", "remove", "--json", "j3"]).ok().events(),
        [json!({"deleted": false})]
    );
    assert_eq!(jobs(&home).len(), 7);
}

#[test]
fn a_newer_or_damaged_file_is_refused_and_left_alone() {
    let home = berlin();
    for (content, cause) in [(r#"{"v": 2, "tasks": 1}"#, "newer version"), ("{", "damaged")] {
        let file = home.put(home.state.join("cron/jobs.json"), content);
        assert_has(&cron(&home, FRIDAY, &["add", "1h", "hi"]).exits(2).stderr, cause);
        assert_has(&cron(&home, FRIDAY, &["tick"]).exits(2).stderr, cause);
        assert_eq!(home.read(file), content);
    }
}
