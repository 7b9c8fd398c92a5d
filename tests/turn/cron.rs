//! Unattended runs: signals, deadlines, limits and silence.

use std::{fs, process::Stdio};

use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::*;

/// A command that notes the process id of its child, and outlasts any test.
pub fn long_command() -> Step {
    call(
        "bash",
        json!({"command": "sleep 600 & echo $! > pid.new; mv pid.new pid; wait", "needs": ["write"]}),
    )
}

pub fn wait_until_the_command_is_dead(home: &Home) {
    let stat = format!("/proc/{}/stat", home.read("pid").trim());
    wait_for("the command's child to die", || {
        fs::read_to_string(&stat).map_or(true, |it| it.contains(") Z "))
    });
    fs::remove_file(home.workspace.join("pid")).unwrap();
}

#[test]
fn a_signal_ends_the_run_and_its_descendants_and_stores_done() {
    let home = Home::new();
    let provider = home.serve([long_command()]);
    for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP] {
        for send in [Running::signal, Running::signal_group] {
            let run = home.start(&["tinyclaw", "-s", "s", "--allow", "write", "go"]);
            wait_for("the command", || home.has("pid"));
            send(&run, signal);
            run.wait().exits(128 + signal as i32);
            let done = home.session("s").pop().unwrap();
            assert_eq!(
                (&done["type"], &done["exit"]),
                (&json!("done"), &json!(128 + signal as i32))
            );
            wait_until_the_command_is_dead(&home);
        }
    }
    provider.play([say("fine")]);
    assert_eq!(home.claw(&["resume", "-s", "s"]).ok().stdout, "fine\n");
}

#[test]
fn when_the_driver_alone_is_killed_the_rest_die_and_the_call_never_runs_again() {
    let home = Home::new();
    let provider = home.serve([long_command(), say("recovered")]);
    let run = home.start(&["tinyclaw", "-s", "s", "--allow", "write", "go"]);
    wait_for("the command", || home.has("pid"));
    run.signal(Signal::SIGKILL);
    run.wait().exits(137);
    wait_until_the_command_is_dead(&home);
    assert_eq!(home.claw(&["resume", "-s", "s"]).ok().stdout, "recovered\n");
    assert_has(&provider.last().results()[0], "outcome is unknown");
    assert_eq!(field(&of_type(&home.session("s"), "done"), "exit"), [137, 0]);
    assert!(!home.has("pid"));
}

#[test]
fn a_hangup_under_nohup_changes_nothing() {
    let home = Home::new();
    let wait = json!({"command": "touch started; until [ -e go ]; do sleep 0.02; done", "needs": ["write"]});
    let _provider = home.serve([call("bash", wait), say("finished")]);
    let run = home.start(&["nohup", "tinyclaw", "--allow", "write", "go"]);
    wait_for("the command", || home.has("started"));
    run.signal(Signal::SIGHUP);
    home.put("go", "");
    assert_eq!(run.wait().ok().stdout, "finished\n");
}

#[test]
fn a_deadline_ends_a_request_that_hangs() {
    let home = Home::new();
    let _provider =
        home.serve([
            Reply { delay: std::time::Duration::from_secs(600), ..Reply::text("late") }.into()
        ]);
    assert_has(&home.claw(&["-s", "s", "--timeout", "2", "go"]).exits(3).stderr, "--timeout");
    assert_eq!(home.session("s").pop().unwrap()["status"], "limit");
}

#[test]
fn a_silent_pipe_gets_a_note_and_counts_against_the_deadline() {
    let home = Home::new();
    let provider = home.serve([say("ok")]);
    let mut run =
        Running::start(home.command(&["tinyclaw", "--timeout", "3.5", "go"]).stdin(Stdio::piped()));
    let _open_pipe = run.child.stdin.take();
    assert_has(&run.wait().exits(3).stderr, "pass -n");
    assert_eq!(provider.count(), 0);
}

#[test]
fn resume_carries_on_past_the_round_limit() {
    let home = Home::new();
    let provider = home.serve([decide(|request| match request.results().len() {
        3 => say("at last"),
        n => call("glob", json!({"pattern": format!("*.{n}")})),
    })]);
    assert_has(
        &home.claw(&["-s", "s", "--max-rounds", "2", "go"]).exits(3).stderr,
        "tinyclaw resume -s s",
    );
    assert_eq!(provider.count(), 2);
    assert_eq!(home.claw(&["resume", "-s", "s"]).ok().stdout, "at last\n");
    home.claw(&["resume", "-s", "s"]).exits(2);
    assert_eq!(provider.count(), 4);
}

#[test]
fn unchanged_input_costs_nothing_and_a_failed_run_does_not_count_as_seen() {
    let home = Home::new();
    let provider = home.serve([fail(400, "invalid_request_error", "no"), say("report")]);
    let run = |input: &str| home.pipe(input, &["tinyclaw", "--if-changed", "nightly", "triage"]);
    run("a").exits(1);
    let outputs = ["a", "a", "", "b"].map(|input| run(input).ok().stdout);
    assert_eq!(outputs, ["report\n", "", "", "report\n"]);
    assert_eq!(provider.count(), 3);
    assert_eq!(home.run(&["tc-session", "list"]).ok().stdout.lines().count(), 3);
}

#[test]
fn nothing_to_report_is_silent_only_when_allowed() {
    let home = Home::new();
    let provider = home.serve([say("NOTHING_TO_REPORT\n")]);
    for flags in [&["--quiet-ok"][..], &["--quiet-ok", "--stream"]] {
        let printed = home.claw(&[flags, &["check"]].concat()).ok();
        assert_eq!((printed.stdout.as_str(), printed.stderr.as_str()), ("", ""));
    }
    assert_has(&provider.last().raw, "NOTHING_TO_REPORT");
    assert_eq!(home.claw(&["check"]).ok().stdout, "NOTHING_TO_REPORT\n");
}

#[test]
fn a_signal_during_the_first_hook_still_stores_done() {
    let home = Home::new();
    let provider = home.serve([say("ok")]);
    // It outlasts the driver's patience with a session that has stored nothing.
    let hook =
        home.script("hook", "touch ~/began; until [ -e ~/go ]; do sleep 0.01; done; sleep 1");
    home.configure(json!({"hooks": [{"event": "session_start", "run": [hook]}]}));
    let run = home.start(&["tinyclaw", "-s", "s", "hi"]);
    wait_for("the hook", || home.has(home.root.join("began")));
    run.signal(Signal::SIGTERM);
    home.put(home.root.join("go"), "");
    run.wait().exits(143);
    assert_eq!(field(&of_type(&home.session("s"), "done"), "exit"), [143]);
    assert_eq!(provider.count(), 0);
}
