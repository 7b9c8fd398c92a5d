//! Running a command: its output, its limits, and what it leaves behind.

use std::{path::Path, time::Duration};

use nix::sys::signal::Signal;
use proptest::prelude::*;
use serde_json::json;
use tc_extend::child::{self, End, Job};

use super::rig::*;
use crate::support::*;

#[test]
fn the_result_has_both_streams_in_order_and_the_exit_code() {
    let home = Home::new();
    let mut turn = Turn::start(&home, System::AsItIs);
    assert_eq!(turn.succeeds("echo a; echo b >&2; echo c > /dev/stderr", NONE), "a\nb\nc\n");
    assert_eq!(turn.fails("printf half; exit 3", NONE), "half\n[exit 3]");
    assert_eq!(turn.succeeds("true", NONE), "[no output]");
    assert_eq!(turn.output("kill -9 0", NONE), "[killed by SIGKILL]");
    assert_eq!(turn.succeeds(r"printf 'caf\xe9'", NONE), "caf\u{fffd}");
    assert_eq!(turn.succeeds("pwd", NONE).trim(), home.workspace.to_str().unwrap());
}

#[test]
fn stdin_is_empty() {
    let home = Home::new();
    assert_eq!(Turn::start(&home, System::AsItIs).succeeds("cat; echo after", NONE), "after\n");
}

#[test]
fn a_bad_call_is_a_result_that_names_the_cause() {
    let home = Home::new();
    let mut turn = Turn::start(&home, System::AsItIs);
    assert_has(&turn.call(json!({"command": "true", "timeout_s": 0}), NONE).1, "timeout_s");
    assert_has(&turn.output(&"x".repeat(200_000), NONE), "128 KiB");
    assert_has(&turn.output("echo \0", NONE), "nul");
    assert_eq!(turn.succeeds("echo still here", NONE), "still here\n");
}

#[test]
fn long_output_keeps_its_start_and_its_end() {
    let home = Home::new();
    let output = Turn::start(&home, System::AsItIs)
        .succeeds("echo first; yes 中文 | head -n 3000000; echo last", NONE);
    assert!(output.starts_with("first\n") && output.len() < 31_000 && !output.contains('\u{fffd}'));
    for part in ["bytes left out", "last\n", "$TMPDIR"] {
        assert!(output.contains(part), "{part}");
    }
}

#[test]
fn a_cut_leaves_no_part_of_a_token() {
    let home = Home::new();
    let command = format!("printf '%14970s' ''; echo ghp_{}; seq 9000", "aB3x".repeat(9));
    assert_lacks(&Turn::start(&home, System::AsItIs).succeeds(&command, NONE), "aB3x");
}

#[test]
fn a_timeout_kills_even_what_left_the_process_group() {
    let (home, nap) = (Home::new(), unique_nap());
    home.configure(json!({"sandbox": {"timeoutSec": 1}}));
    let mut turn = Turn::start(&home, System::AsItIs);
    let command = format!(
        "trap '' TERM; setsid -w sleep {nap} & (timeout 400 sleep {nap} &); sleep {nap} | cat"
    );
    assert_has(&turn.output(&command, NONE), "timed out after 1 s");
    wait_for("all to die", || processes_with(&nap) == 0);
    assert_has(
        &turn.call(json!({"command": "yes", "timeout_s": 0.2}), NONE).1,
        "timed out after 0.2 s",
    );
}

#[test]
fn background_jobs_and_tmpdir_last_for_the_turn() {
    let (home, nap) = (Home::new(), unique_nap());
    let mut turn = Turn::start(&home, System::AsItIs);
    let job = format!(
        "(until [ -e $TMPDIR/go ]; do sleep 0.01; done; seq 100000 && touch $TMPDIR/went; sleep {nap}) &"
    );
    assert_has(&turn.succeeds(&job, NONE), "background");
    let tmp = turn.succeeds(
        "touch $TMPDIR/go; until [ -e $TMPDIR/went ]; do sleep 0.01; done; echo -n $TMPDIR",
        NONE,
    );
    wait_for("the job to go on", || naps(&nap) == 1);
    assert!(Path::new(&tmp).exists());
    turn.end();
    wait_for("the job to die", || processes_with(&nap) == 0);
    assert!(!Path::new(&tmp).exists());
}

#[test]
fn a_command_dies_with_the_tool() {
    for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP, Signal::SIGKILL] {
        for leave in [WRITE, HOST] {
            let (mut home, nap) = (Home::new(), unique_nap());
            home.set_env("TMPDIR", home.root.clone().display());
            let mut turn = Turn::start(&home, System::AsItIs);
            let command = format!(
                "trap '' INT TERM HUP; sleep {nap} & echo -n $TMPDIR > tmp; mv tmp started; sleep {nap} | cat"
            );
            turn.begin(json!({"command": command}), leave);
            wait_for("the command", || home.has("started"));
            turn.tool.signal(signal);
            turn.tool.wait().exits(128 + signal as i32);
            wait_for("the command to die", || processes_with(&nap) == 0);
            assert_eq!(home.has(home.read("started")), signal == Signal::SIGKILL);
        }
    }
}

#[test]
fn a_daemon_ends_with_its_commands_timeout_and_with_a_signal_between_commands() {
    let (home, times) = (Home::new(), [unique_nap(), unique_nap()]);
    let daemon = |n: usize| format!("(setsid sleep {} >&- 2>&- &)", times[n]);
    let mut turn = Turn::start(&home, System::AsItIs);
    let tmp = turn.succeeds(&format!("{}; echo $TMPDIR", daemon(0)), NONE);
    let late = json!({"command": format!("{}; sleep 300", daemon(1)), "timeout_s": 1});
    assert_has(&turn.call(late, NONE).1, "timed out");
    wait_for("the second daemon to die", || processes_with(&times[1]) == 0);
    wait_for("the first daemon to live on", || naps(&times[0]) == 1);

    let stage = format!("/proc/{}/status", turn.tool.pid());
    wait_for("the tool to wait for input", || home.read(&stage).contains("S (sleeping)"));
    turn.tool.signal(Signal::SIGTERM);
    // Waiting closes its input at once, as the end of the stage before it would.
    turn.tool.wait().exits(143);
    wait_for("the first daemon to die", || processes_with(&times[0]) == 0);
    assert!(!home.has(tmp.lines().next().unwrap()));
}

#[test]
fn without_landlock_a_command_runs_only_as_host() {
    let home = Home::new();
    let mut turn = Turn::start(&home, System::NoLandlock);
    assert_has(&turn.output("touch ran", WRITE), "no Landlock");
    assert!(!home.has("ran"));
    turn.succeeds("touch ran", HOST);
}

#[test]
fn a_child_gets_its_input_while_it_writes_and_may_tidy_up() {
    let (home, input) = (Home::new(), "line\n".repeat(200_000));
    let sh = |script| {
        let mut command = std::process::Command::new("sh");
        command.args(["-c", script]).current_dir(&home.workspace);
        command
    };
    let job = Job { stdin: input.as_bytes(), cap: input.len(), ..Job::default() };
    let echoed = child::run(sh("cat; echo aside >&2"), job).unwrap();
    assert!(echoed.ok() && echoed.stdout.text() == input && echoed.stderr.text() == "aside\n");
    assert!(child::run(sh("true"), job).unwrap().ok());

    let job = Job { timeout: Some(Duration::from_secs(2)), polite: true, ..Job::default() };
    let stopped = child::run(sh("trap 'echo bye; exit' TERM; sleep 300 & wait"), job).unwrap();
    assert_eq!((stopped.end, stopped.stdout.text().as_str()), (End::TimedOut, "bye\n"));
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn a_cut_accounts_for_every_byte_and_splits_no_character(text in "[aé中🦀]{0,60}", half in 4..60usize) {
        let job = Job { stdin: text.as_bytes(), cap: 2 * half, ..Job::default() };
        let kept = child::run(std::process::Command::new("cat"), job).unwrap().stdout.text();
        match kept.split('\n').collect::<Vec<_>>()[..] {
            [head, mark, tail] => {
                prop_assert!(text.len() > 2 * half && text.starts_with(head) && text.ends_with(tail));
                prop_assert_eq!(mark, format!("[... {} bytes left out ...]", text.len() - head.len() - tail.len()));
            }
            _ => prop_assert!(kept == text && text.len() <= 2 * half),
        }
    }
}
