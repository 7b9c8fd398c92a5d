//! Questions at a real terminal, and what is remembered of the answers.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::json;

use crate::support::*;

const QUESTION: &str = "Allow? ";

fn writes(command: &str) -> Step {
    call("bash", json!({"command": command, "needs": ["write"]}))
}

fn write_file(path: &str) -> Step {
    call("write_file", json!({"path": path, "content": "x"}))
}

/// Runs a turn at a terminal, which must ask just as many questions, and gives the screen.
#[track_caller]
fn answer(home: &Home, flags: &[&str], answers: &[&str]) -> String {
    let pty = Pty::start(home, &[&["tinyclaw", "go"], flags].concat(), (200, 50), false);
    for (asked, answer) in answers.iter().enumerate() {
        pty.wait_until("a question", |text| text.matches(QUESTION).count() > asked);
        pty.press(&format!("{answer}\r"));
    }
    let is_over =
        |text: &str| text.contains("finished") || text.matches(QUESTION).count() > answers.len();
    pty.wait_until("the end", is_over);
    assert_eq!(pty.text().matches(QUESTION).count(), answers.len(), "{}", pty.text());
    pty.finish(0).text()
}

fn listed(home: &Home) -> String {
    home.claw(&["approvals"]).ok().stdout
}

#[test]
fn a_change_is_shown_as_a_diff_and_once_means_once() {
    let home = Home::new();
    home.put("a.txt", "one\ntwo\n");
    let edit = call("edit_file", json!({"path": "a.txt", "old": "two", "new": "three"}));
    let provider = home.serve([edit, write_file("b.txt"), say("finished")]);
    let screen = answer(&home, &[], &["y", "perhaps", "n use a.txt instead"]);
    assert_has(&screen, "  |  one\n  | -two\n  | +three\n");
    assert_eq!((home.read("a.txt").as_str(), home.has("b.txt")), ("one\nthree\n", false));
    assert_has(&provider.last().results()[1], "the user refused it: use a.txt instead");
    assert_eq!(listed(&home), "");
}

#[test]
fn a_command_is_shown_whole_and_cannot_steer_the_terminal() {
    let home = Home::new();
    let _provider = home.serve([writes("touch a #\r\x1b[2Kls\nrm b"), say("finished")]);
    assert_has(&answer(&home, &[], &["n"]), "  | touch a #\\r\\u{1b}[2Kls\n  | rm b\n");
}

#[test]
fn always_holds_for_this_workspace_while_a_person_is_there_until_it_is_revoked() {
    let home = Home::new();
    let provider = home.serve([write_file("a"), write_file("b"), say("finished")]);
    assert_has(&answer(&home, &[], &["a"]), "Always allowed here");
    provider.play([write_file("c"), say("finished")]);
    answer(&home, &[], &[]);
    assert!(home.has("b") && home.has("c"));

    provider.play([write_file("d")]);
    home.claw(&["as cron would"]).exits(4);
    home.put("other/file", "");
    for flags in [&["-C", "other"][..], &["--safe-mode"]] {
        provider.play([write_file("d"), say("finished")]);
        answer(&home, flags, &["n"]);
    }

    let list = listed(&home);
    assert_has(&list, "write for the file tools");
    assert_has(&home.claw(&["approvals", "list", "--all"]).ok().stdout, &list);
    home.claw(&["approvals", "revoke", "unknown"]).exits(2);
    home.claw(&["approvals", "revoke", &list[..8]]).ok();
    provider.play([write_file("d"), say("finished")]);
    answer(&home, &[], &["n"]);
}

#[test]
fn three_approvals_of_a_safe_prefix_count_as_always_for_it_alone() {
    let home = Home::new();
    let commands = ["touch a", "touch b", "touch c", "touch d", "touch e; rm a"];
    let _provider = home.serve(commands.map(writes).into_iter().chain([say("finished")]));
    let screen = answer(&home, &[], &["y", "y", "y", "n"]);
    assert_has(&screen, "That makes three approvals");
    assert!(home.has("a") && home.has("d") && !home.has("e"));
    assert_has(&listed(&home), "write for `touch *`");
}

#[test]
fn interpreters_wrappers_and_destructive_commands_never_add_up_nor_do_mixed_answers() {
    let home = Home::new();
    let commands = ["sh -c true", "env touch a", "rm -f a"].map(|it| [it; 3]).concat();
    let steps =
        commands.into_iter().chain(["touch b", "touch c", "touch d", "touch e"]).map(writes);
    let _provider = home.serve(steps.chain([say("finished")]));
    answer(&home, &[], &[&["y"; 11][..], &["n", "y"]].concat());
    assert_eq!(listed(&home), "");
}

#[test]
fn always_for_another_command_is_for_its_exact_text() {
    let home = Home::new();
    let _provider =
        home.serve([writes("rm -f a"), writes("rm -f a"), writes("rm -f a b"), say("finished")]);
    answer(&home, &[], &["a", "n"]);
    assert_has(&listed(&home), "exactly \"rm -f a\"");

    let mut files =
        fs::read_dir(home.state.join("approvals")).unwrap().map(|it| it.unwrap().path());
    let file = files.find(|path| path.extension().is_some()).unwrap();
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let newer = home.read(&file).replace("\"v\": 1", "\"v\": 2");
    home.put(&file, &newer);
    assert_has(&home.claw(&["approvals", "revoke", "--all"]).exits(2).stderr, "newer");
    assert_eq!(home.read(&file), newer);
}

#[test]
fn piped_input_cannot_answer_and_no_answer_leaves_the_call_parked() {
    let home = Home::new();
    let _provider = home.serve([write_file("a"), say("finished")]);
    let pty = Pty::start(&home, &["sh", "-c", "echo y | tinyclaw -s s go"], (200, 50), false);
    pty.wait_for(QUESTION);
    pty.press("\x04");
    assert_has(&pty.finish(4).text(), "tinyclaw resume -s s");
    assert!(!home.has("a"));
}

#[test]
fn a_sub_agents_call_is_the_one_that_is_shown_and_always_reaches_it() {
    let home = Home::new();
    let task = call("task", json!({"prompt": "make them"}));
    let _provider =
        home.serve([task, write_file("a"), write_file("b"), say("made"), say("finished")]);
    assert_has(&answer(&home, &[], &["a"]), "  | +x\n");
    assert!(home.has("a") && home.has("b"));
}

#[test]
fn the_model_can_ask_a_question() {
    let home = Home::new();
    let provider = home.serve([call("ask_user", json!({"question": "Which port?"})), say("ok")]);
    let pty = Pty::start(&home, &["tinyclaw", "--tools", "ask_user", "go"], (200, 50), false);
    pty.wait_for("  | Which port?\nYour answer:");
    pty.press("7443\r");
    pty.finish(0);
    assert_eq!(provider.last().results(), ["7443"]);
}
