//! Calls that wait for a person.

use serde_json::json;

use crate::support::*;

fn write_then_read() -> Step {
    Reply::call("write_file", json!({"path": "made", "content": "pelican"}))
        .and_call("read_file", json!({"path": "made"}))
        .into()
}

#[test]
fn a_parked_call_and_those_behind_it_run_once_it_is_approved() {
    let home = Home::new();
    let provider = home.serve([write_then_read(), say("done")]);
    let stderr = home.claw(&["-s", "s", "go"]).exits(4).stderr;
    assert_has(&stderr, "--allow write");
    assert_has(&stderr, "tinyclaw resume -s s --approve");
    assert_eq!(of_type(&home.session("s"), "verdict").len(), 1);
    home.claw(&["resume", "-s", "s"]).exits(4);
    assert!(!home.has("made"));

    assert_eq!(home.claw(&["resume", "-s", "s", "--approve"]).ok().stdout, "done\n");
    assert_has(&provider.last().results()[1], "pelican");
    assert_eq!(provider.count(), 2);
}

#[test]
fn leave_given_at_resume_counts_and_the_workspace_is_the_recorded_one() {
    let home = Home::new();
    let _provider = home.serve([write_then_read(), say("done")]);
    home.claw(&["-s", "s", "go"]).exits(4);
    home.sh("cd / && tinyclaw resume -s s --allow write").ok();
    assert_eq!(home.read("made"), "pelican");
}

#[test]
fn a_refusal_and_a_new_prompt_both_leave_the_call_unrun() {
    let home = Home::new();
    let provider = home.serve([write_then_read(), say("ok"), write_then_read(), say("ok")]);
    home.claw(&["-s", "s", "go"]).exits(4);
    home.claw(&["resume", "-s", "s", "--deny-pending"]).ok();
    home.claw(&["-s", "s", "try again"]).exits(4);
    home.claw(&["-s", "s", "--allow", "write", "never mind"]).ok();
    assert_has(&provider.last().results()[2], "Not run");
    assert!(!home.has("made"));
}

#[test]
fn approvals_buy_no_extra_rounds() {
    let home = Home::new();
    let provider = home.serve([decide(|it| {
        call("write_file", json!({"path": it.results().len().to_string(), "content": "x"}))
    })]);
    home.claw(&["-s", "s", "--max-rounds", "2", "go"]).exits(4);
    home.claw(&["resume", "-s", "s", "--approve"]).exits(4);
    home.claw(&["resume", "-s", "s", "--approve"]).exits(3);
    assert_eq!(provider.count(), 2);
}

#[test]
fn a_transcript_piped_to_the_tool_stage_runs_nothing() {
    let home = Home::new();
    let _provider = home.serve([write_then_read(), say("done")]);
    home.claw(&["-s", "s", "--allow", "write", "go"]).ok();
    home.sh("rm made; tc-session show s | tc-tool; tc-session show s | tc-policy | tc-tool").ok();
    assert!(!home.has("made"));
}
