use std::{
    env,
    io::{BufRead, BufReader},
};

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::support::*;

#[test]
fn failures_and_provider_calls_are_logged_without_secrets() {
    let home = Home::new();
    let _provider = home.serve([fail(401, "authentication_error", &format!("{KEY} is wrong"))]);
    home.claw(&["-s", "s", "hello"]).exits(77);
    let (main, access) = (home.claw(&["logs"]).ok(), home.claw(&["logs", "--access"]).ok());
    assert_has(&main.stdout, "ERROR");
    assert_has(&access.stdout, " 401 ");
    assert_lacks(&(main.stdout + &access.stdout), KEY);
}

#[test]
fn the_level_decides_whether_timings_are_logged() {
    let home = Home::new();
    home.put("a.txt", "a");
    let _provider =
        home.serve([say("one"), call("read_file", json!({"path": "a.txt"})), say("two")]);
    home.claw(&["hello"]).ok();
    assert_eq!(home.claw(&["logs"]).ok().stdout, "");
    assert_eq!(home.claw(&["--log-level", "debug", "hello"]).ok().stderr, "");
    assert_has(&home.claw(&["logs"]).ok().stdout, "read_file succeeded");
    let last = home.claw(&["logs", "-n", "1"]).ok().stdout;
    assert_eq!(last.lines().count(), 1);
    assert_has(&last, "exit 0 after");
}

#[test]
fn a_week_is_kept_and_many_processes_write_whole_lines() {
    let home = Home::new();
    let _provider = home.serve([say("hi")]);
    let [stale, recent] = [9, 5].map(|days| {
        let day = (Timestamp::now() - SignedDuration::from_hours(24 * days)).strftime("%F");
        home.put(home.state.join(format!("logs/{day}.access.log")), "old\n")
    });
    let runs: Vec<_> = (0..12).map(|_| home.start(&["tinyclaw", "hello"])).collect();
    runs.into_iter().for_each(|run| drop(run.wait().ok()));
    assert!(!stale.exists() && recent.exists());
    let printed = home.claw(&["logs", "--access"]).ok().stdout;
    assert_eq!(printed.lines().filter(|line| line.ends_with(" ms")).count(), 12);
    assert_eq!(printed.lines().count(), 13);
}

#[test]
fn follow_prints_what_is_added() {
    let home = Home::new();
    let _provider = home.serve([say("hi")]);
    home.claw(&["-s", "first", "hello"]).ok();
    let mut follow =
        Running::interactive(&mut home.command(&["tinyclaw", "logs", "--access", "-f"]));
    let mut lines = BufReader::new(follow.child.stdout.take().unwrap()).lines();
    assert_has(&lines.next().unwrap().unwrap(), "first");
    home.claw(&["-s", "second", "hello"]).ok();
    assert_has(&lines.next().unwrap().unwrap(), "second");
}

/// No input makes a program panic, so this test runs itself as one that does.
#[test]
fn a_panic_leaves_its_backtrace_in_the_log_and_one_line_on_stderr() {
    if env::var_os("PANIC_NOW").is_some() {
        tc_config::program::main(|| panic!("broken with {KEY}"));
    }
    let mut home = Home::new();
    home.set_env("PANIC_NOW", 1);
    home.set_env("TINYCLAW_API_KEY", KEY);
    let (tests, name) = (env::current_exe().unwrap(), std::thread::current());
    let printed = home.run(&[tests.to_str().unwrap(), "--exact", name.name().unwrap()]).exits(1);
    assert_eq!(printed.stderr.lines().count(), 1);
    let log = home.claw(&["logs", "-n", "500"]).ok().stdout;
    assert_has(&log, "broken with [REDACTED]");
    assert_has(&log, "catch_panics");
}
