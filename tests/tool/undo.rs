//! `tinyclaw undo`.

use proptest::prelude::*;

use super::*;

/// Runs a turn of session `s` that makes these calls.
fn turn(home: &Home, calls: Vec<(&str, Value)>) {
    let calls = calls.into_iter().map(|(name, args)| (name.into(), args)).collect();
    let _provider = home.serve([Reply { calls, ..Reply::default() }.into(), say("ok")]);
    home.claw(&["-s", "s", "--allow", "write", "go"]).ok();
}

fn put(path: &str, content: &str) -> (&'static str, Value) {
    ("write_file", json!({"path": path, "content": content, "overwrite": true}))
}

fn delete(path: &str) -> (&'static str, Value) {
    ("delete_file", json!({"path": path, "recursive": true}))
}

#[test]
fn it_does_not_write_through_a_hard_link() {
    let home = Home::new();
    home.put("a", "old");
    turn(&home, vec![put("a", "new")]);
    home.sh("ln a ../backup; tinyclaw undo -s s").ok();
    assert_eq!([home.read("a"), home.read("../backup")], ["old", "new"]);
}

#[test]
fn it_restores_bytes_modes_links_and_folders_of_the_last_turn_alone() {
    let home = Home::new();
    home.put("d/e/blob", b"\0\xff");
    home.put("twice", "one two\r\n");
    home.sh("chmod 750 d/e d/e/blob; ln -s nowhere d/link; mkdir d/empty").ok();
    turn(&home, vec![put("earlier", "x")]);
    let before = snapshot(&home);
    let edit = |old, new| ("edit_file", json!({"path": "twice", "old": old, "new": new}));
    turn(
        &home,
        vec![
            edit("one", "1"),
            delete("d"),
            put("new/deep/a", "x"),
            edit("two", "2"),
            put("d", "now a file"),
        ],
    );
    let printed = home.claw(&["undo", "-s", "s"]).ok();
    assert_eq!((snapshot(&home), printed.stderr), (before.clone(), String::new()));
    assert_has(&printed.stdout, &format!("restored {}/twice\n", home.workspace.display()));
    assert_lacks(&home.claw(&["undo", "-s", "s"]).ok().stdout, "restored");
    assert_eq!(snapshot(&home), before);
}

#[test]
fn it_leaves_a_file_that_has_changed_since() {
    let home = Home::new();
    for name in ["edited", "deleted", "untouched"] {
        home.put(name, "old");
    }
    turn(
        &home,
        vec![put("edited", "new"), put("made", "new"), delete("deleted"), put("untouched", "new")],
    );
    for name in ["edited", "made", "deleted"] {
        home.put(name, "mine");
    }
    let stderr = home.claw(&["undo", "-s", "s"]).exits(1).stderr;
    assert_eq!(stderr.matches("it has changed since").count(), 3);
    assert_eq!(home.sh("cat *").ok().stdout, "mine".repeat(3) + "old");
}

#[test]
fn it_names_the_commands_that_it_cannot_undo() {
    let home = Home::new();
    turn(&home, vec![("bash", json!({"command": "touch made"}))]);
    let printed = home.claw(&["undo", "-s", "s"]).ok();
    assert_has(&printed.stderr, "cannot undo a shell command that had leave to write: touch made");
    assert_has(&printed.stdout, "changed nothing");
    assert_has(&home.claw(&["undo", "-s", "other"]).exits(2).stderr, "no session other");
}

#[test]
fn it_touches_nothing_while_the_session_runs_or_when_the_saved_bytes_are_bad() {
    let home = Home::new();
    home.put("a", "old");
    turn(&home, vec![put("a", "new")]);
    home.run(&["flock", "../.tc/sessions/s.jsonl", "tinyclaw", "undo", "-s", "s"]).exits(75);
    home.sh("for blob in ../.tc/blobs/*; do echo junk > $blob; done").ok();
    assert_has(&home.claw(&["undo", "-s", "s"]).exits(1).stderr, "damaged");
    home.sh(r#"sed -i '1s/"v":1/"v":99/' ../.tc/sessions/s.jsonl"#).ok();
    assert_has(&home.claw(&["undo", "-s", "s"]).exits(2).stderr, "newer");
    assert_eq!(home.read("a"), "new");
}

proptest! {
    #![proptest_config(seeded(25))]

    #[test]
    fn any_run_of_changes_is_undone(steps in prop::collection::vec(("[ab](/[ab]){0,2}", prop::option::of("[xy]{0,3}")), 1..9)) {
        let home = Home::new();
        home.put("a/a", "xy");
        home.put("a/b/a", "yx");
        let before = snapshot(&home);
        turn(&home, steps.iter().map(|(path, text)| text.as_ref().map_or(delete(path), |text| put(path, text))).collect());
        home.claw(&["undo", "-s", "s"]).ok();
        prop_assert_eq!(snapshot(&home), before);
    }
}
