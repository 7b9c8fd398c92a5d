//! `scripts/agent.sh`, which must agree with the driver.

use nix::sys::signal::Signal;
use serde_json::json;

use super::cron::{long_command, wait_until_the_command_is_dead};
use crate::support::*;

fn agent(home: &Home, args: &[&str]) -> Running {
    home.start(&[&[repo("scripts/agent.sh").to_str().unwrap()], args].concat())
}

#[test]
fn the_script_and_the_driver_store_the_same_events() {
    let home = Home::new();
    home.put("a.txt", "pelican\n");
    let calls = Reply::call("read_file", json!({"path": "a.txt"}))
        .and_call("write_file", json!({"path": "b", "content": "x"}));
    let _provider = home.serve([decide(move |it| {
        if it.results().is_empty() { calls.clone().into() } else { say("a bird") }
    })]);
    home.claw(&["-s", "one", "--allow", "write", "look"]).ok();
    home.sh("rm b").ok();
    assert_has(
        &agent(&home, &["-s", "two", "--allow", "write", "look"]).wait().ok().stdout,
        "a bird",
    );
    let (one, two) = (home.session("one"), home.session("two"));
    assert_eq!(field(&one, "type"), field(&two, "type"));
    assert_eq!(field(&one, "seq"), field(&two, "seq"));
}

#[test]
fn the_script_gives_its_turns_exit_code_and_says_why_once() {
    let home = Home::new();
    let provider = home.serve([
        fail(401, "authentication_error", "unheard-of key"),
        call("write_file", json!({"path": "b", "content": "x"})),
    ]);
    let stderr = agent(&home, &["-s", "s", "go"]).wait().exits(77).stderr;
    assert_eq!(stderr.matches("unheard-of key").count(), 1, "{stderr}");
    assert_has(&agent(&home, &["-s", "s", "go"]).wait().exits(4).stderr, "resume -s s --approve");
    agent(&home, &["-s", "new", "--tools", "no_such_tool", "go"]).wait().exits(2);
    assert_eq!(provider.count(), 2);
    assert!(!home.session_file("new").exists());
}

#[test]
fn settings_options_reach_the_scripts_stages() {
    let home = Home::new();
    let (configured, other) = (home.serve([say("no")]), Provider::start([say("from the other")]));
    let url = format!("--api-url={}/responses", other.url);
    assert_has(
        &agent(&home, &["-s", "s", &url, "--set", "agent.model=tiny", "go"]).wait().ok().stdout,
        "from the other",
    );
    assert_eq!((configured.count(), other.last().model()), (0, "tiny"));
}

#[test]
fn a_signal_or_a_deadline_stops_the_scripts_stages_and_stores_done() {
    let home = Home::new();
    let _provider = home.serve([long_command()]);
    let run = agent(&home, &["-s", "s", "--allow", "write", "go"]);
    wait_for("the command", || home.has("pid"));
    run.signal(Signal::SIGTERM);
    run.wait().exits(143);
    wait_until_the_command_is_dead(&home);
    assert_eq!(home.session("s").pop().unwrap()["exit"], 143);

    agent(&home, &["-s", "s", "--allow", "write", "--timeout", "3", "go"]).wait().exits(3);
    assert_eq!(home.session("s").pop().unwrap()["exit"], 3);
}

#[test]
fn a_crashed_stage_ends_the_scripts_turn_and_is_not_run_again() {
    let mut home = Home::new();
    let _provider = home.serve([say("unused")]);
    home.script(home.root.join("bin/tc-model"), "cat > /dev/null; echo >> starts; exit 9");
    home.set_env("PATH", format!("{}/bin:{}", home.root.display(), home.env["PATH"]));
    agent(&home, &["-s", "s", "go"]).wait().exits(1);
    assert_eq!(home.read("starts"), "\n");
}
