//! `write_file`, `edit_file` and `delete_file`.

use std::os::unix::fs::MetadataExt;

use proptest::prelude::*;

use super::*;

fn edit(old: &str, new: &str) -> Value {
    json!({"path": "a", "old": old, "new": new})
}

fn overwrite(content: &str) -> Value {
    json!({"path": "a", "content": content, "overwrite": true})
}

#[test]
fn an_edit_changes_no_other_byte() {
    let home = Home::new();
    let cases: [(&[u8], &str, &str, &[u8]); 7] = [
        (b"\xef\xbb\xbfa=1\nb=2", "a=1", "a=2", b"\xef\xbb\xbfa=2\nb=2"),
        (b"caf\xe9\nx\n", "x", "y", b"caf\xe9\ny\n"),
        (b"a\r\nb\nc\r\n", "b\n", "1\n2\n", b"a\r\n1\n2\nc\r\n"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a\r\nb\r\nc\r\n", "\nb", "", b"a\r\nc\r\n"),
        (b"a\nb\n", "a\r\nb", "c\r\nd", b"c\nd\n"),
        (&utf16("é\r\nb\r\n"), "é\nb", "中\nb", &utf16("中\r\nb\r\n")),
    ];
    for (before, old, new, after) in cases {
        home.put("a", before);
        gives(&home, "edit_file", edit(old, new));
        assert_eq!(bytes(&home, "a").escape_ascii().to_string(), after.escape_ascii().to_string());
    }
}

#[test]
fn an_edit_that_is_unclear_says_why_and_changes_nothing() {
    let home = Home::new();
    home.put("a", "one\n  two\naaa\none\n");
    refuses(&home, "edit_file", edit("one", "1"), "lines 1 and 4");
    refuses(&home, "edit_file", edit("aa", "b"), "more than once");
    refuses(&home, "edit_file", edit("\ttwo", "2"), "at line 2");
    refuses(&home, "edit_file", edit("", "x"), "`old` is empty");
    refuses(&home, "edit_file", json!({"path": "a", "old": "two"}), "`new` is missing");
    refuses(&home, "write_file", json!({"path": "a", "content": "x"}), "overwrite");
    refuses(&home, "write_file", json!({"path": "a/b", "content": "x"}), "Not a directory");
    assert_eq!(home.read("a"), "one\n  two\naaa\none\n");
    let all = json!({"path": "a", "old": "one", "new": "1", "all": "True"});
    assert_eq!(gives(&home, "edit_file", all), "Edited a in 2 places.");
}

#[test]
fn a_file_is_replaced_whole_and_keeps_its_mode_and_its_links() {
    let home = Home::new();
    home.sh("echo old > real; chmod 751 real; ln -s real a").ok();
    let reader = std::fs::File::open(home.workspace.join("real")).unwrap();
    gives(&home, "edit_file", edit("old", "new"));
    assert_eq!(std::io::read_to_string(reader).unwrap(), "old\n");
    assert_eq!(
        home.sh("stat -c '%n %a %F' *; ls -A | wc -l; cat real").ok().stdout,
        "a 777 symbolic link\nreal 751 regular file\n2\nnew\n"
    );
    if nix::unistd::geteuid().is_root() {
        home.sh("chown 65534:65534 real").ok();
        gives(&home, "write_file", overwrite("again"));
        assert_eq!(home.workspace.join("real").metadata().unwrap().uid(), 65534);
    }
}

#[test]
fn an_edit_keeps_extended_attributes() {
    let home = Home::new();
    home.put("a", "old");
    if home.sh(r#"python3 -c 'import os; os.setxattr("a", "user.tag", b"plum")'"#).code != 0 {
        return skip_loudly("this file system has no extended attributes");
    }
    gives(&home, "edit_file", edit("old", "new"));
    let tag = home.sh(r#"python3 -c 'import os; print(os.getxattr("a", "user.tag"))'"#);
    assert_eq!(tag.ok().stdout, "b'plum'\n");
}

#[test]
fn a_change_that_a_signal_cuts_short_is_taken_back_or_has_its_diff() {
    let home = Home::new();
    let part = |n| format!("--- /dev/null\n+++ f{n:03}\n@@ -0,0 +1 @@\n+x\n");
    let patch: String = (0..200).map(part).collect();
    home.put("../call", ndjson(&[allowed("apply_patch", json!({"patch": patch}), &["write"])]));
    let tool = home.start(&["sh", "-c", "exec tc-tool < ../call"]);
    wait_for("the first file", || home.has("f000"));
    tool.signal(nix::sys::signal::Signal::SIGTERM);
    let diffs = tool.wait().stdout.matches(r#""type":"diff""#).count();
    assert_eq!(std::fs::read_dir(&home.workspace).unwrap().count(), diffs);
}

#[test]
fn a_write_that_fails_leaves_the_old_file_and_no_draft() {
    let home = Home::new();
    home.put("a", "old\n");
    home.put("../call", ndjson(&[allowed("write_file", overwrite(&"x".repeat(9000)), &["write"])]));
    let printed = home.sh("trap '' XFSZ; ulimit -f 4; tc-tool < ../call").ok();
    assert_has(&printed.stdout, "File too large");
    assert_eq!(
        (home.sh("ls -A; cat a").ok().stdout.as_str(), printed.of_type("diff").len()),
        ("a\nold\n", 0)
    );
}

#[test]
fn overwriting_keeps_what_the_model_was_not_shown() {
    let home = Home::new();
    home.put("a", "\u{feff}one\r\ntwo\r\n");
    assert_has(&gives(&home, "write_file", overwrite("1\n2\n")), "CRLF");
    assert_eq!(home.read("a"), "\u{feff}1\r\n2\r\n");
    home.put("a", b"caf\xe9\n");
    refuses(&home, "write_file", overwrite("caf\u{fffd}!\n"), "edit_file");
}

#[test]
fn a_secret_is_never_replaced_by_its_mark() {
    let token = format!("ghp_{}", "aB3x".repeat(9));
    for secret in [KEY, &token] {
        let home = Home::new();
        let _provider = home.serve([]);
        let original = format!("key={secret}\nport=1\n");
        home.put("a", &original);
        let seen = gives(&home, "read_file", json!({"path": "a"}));
        assert_eq!(seen, "key=[REDACTED]\nport=1\n");
        refuses(&home, "write_file", overwrite(&seen.replace('1', "2")), "edit_file");
        refuses(&home, "edit_file", edit("key=[REDACTED]", "k=[REDACTED]"), "stands for a secret");

        let copy = allowed("write_file", json!({"path": "b", "content": seen}), &["write"]);
        let shell = allowed("bash", json!({"command": format!("echo '{seen}' > a")}), &["write"]);
        let good = allowed("edit_file", edit("port=1", "port=2"), &["write"]);
        let output =
            stage(&home, &[allowed("read_file", json!({"path": "a"}), &[]), copy, shell, good]);
        assert_eq!(field(&of_type(&output, "tool_result"), "ok"), [true, false, false, true]);
        assert_lacks(&ndjson(&output), secret);
        assert_eq!(home.read("a"), original.replace("port=1", "port=2"));
        // Where nothing was hidden, they are only words.
        gives(&home, "write_file", json!({"path": "guide", "content": "Logs show [REDACTED]."}));
    }
}

#[test]
fn a_later_run_of_the_session_does_not_write_the_mark_either() {
    let home = Home::new();
    home.put("a", KEY);
    let copy = call("write_file", json!({"path": "b", "content": "[REDACTED]"}));
    let provider = home.serve([call("read_file", json!({"path": "a"})), copy, say("ok")]);
    home.claw(&["-s", "s", "copy a to b"]).exits(4);
    home.claw(&["resume", "-s", "s", "--approve"]).ok();
    assert_has(&provider.last().results()[1], "stands for a secret");
    assert!(!home.has("b"));
}

#[test]
fn a_read_only_file_is_not_replaced() {
    let home = Home::new();
    home.put("../call", ndjson(&[allowed("write_file", overwrite("new"), &["write"])]));
    let user =
        if nix::unistd::geteuid().is_root() { "setpriv --bounding-set=-dac_override" } else { "" };
    let printed = home.sh(&format!("echo old > a; chmod 444 a; {user} tc-tool < ../call")).ok();
    assert_has(&printed.stdout, "a: Permission denied");
    assert_eq!(home.read("a"), "old\n");
}

#[test]
fn a_diff_has_the_true_line_numbers_and_applies() {
    let home = Home::new();
    let text: String = (1..=5000).map(|n| format!("line {n}\n")).collect();
    home.put("../old/a", &text);
    home.put("a", &text);
    let args = json!({"path": "a", "old": "000\n", "new": "000\nmore\n", "all": true});
    let diff = stage(&home, &[allowed("edit_file", args, &["write"])]).remove(0);
    let patch = diff["patch"].as_str().unwrap();
    assert_has(patch, "--- a/a\n+++ b/a\n@@ -998,6 +998,7 @@\n line 998\n");
    home.pipe(patch, &["git", "-C", "../old", "apply"]).ok();
    assert_eq!(home.read("../old/a"), home.read("a"));
}

#[test]
fn a_hard_link_is_never_written_through_and_the_result_says_so() {
    let home = Home::new();
    home.put("../outside", "one\n");
    for (tool, args) in [
        ("edit_file", edit("one", "two")),
        ("write_file", json!({"path": "a", "content": "two\n", "overwrite": true})),
        ("apply_patch", json!({"patch": "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-one\n+two\n"})),
    ] {
        home.sh("ln -f ../outside a").ok();
        assert_has(&gives(&home, tool, args), "its other names keep the old content");
        assert_eq!([home.read("a"), home.read("../outside")], ["two\n", "one\n"]);
    }
    assert_eq!(gives(&home, "edit_file", edit("two", "three")), "Edited a.");

    home.sh("ln -f ../outside a").ok();
    let same = json!({"path": "a", "content": "one\n", "overwrite": true});
    assert_eq!(gives(&home, "write_file", same), "Replaced a.");
    home.sh("test a -ef ../outside").ok();
}

#[test]
fn deleting_takes_a_link_itself_and_a_folder_only_when_told() {
    let home = Home::new();
    home.put("../outside/kept", "");
    home.put("d/e/f", "");
    home.sh(
        "ln -s ../outside link; ln -s ../../outside d/link; mkdir many; cd many; touch {0..1000}",
    )
    .ok();
    refuses(&home, "delete_file", json!({"path": "d"}), "recursive");
    refuses(&home, "delete_file", json!({"path": "gone"}), "No such file");
    refuses(&home, "delete_file", json!({"path": "many", "recursive": true}), "use bash");
    for path in [".", "", "d/.."] {
        refuses(&home, "delete_file", json!({"path": path, "recursive": true}), "whole workspace");
    }
    gives(&home, "delete_file", json!({"path": "link/", "recursive": true}));
    assert_eq!(
        gives(&home, "delete_file", json!({"path": "d", "recursive": true})),
        "Deleted d, and 3 in it."
    );
    assert_eq!(
        home.sh("ls . ../outside; ls many | wc -l").ok().stdout,
        ".:\nmany\n\n../outside:\nkept\n1001\n"
    );
}

proptest! {
    #![proptest_config(seeded(30))]

    #[test]
    fn an_edit_of_crlf_is_that_of_lf(head in "[ab\n]{0,8}", old in "\n?[xy][ab\n]{0,3}", new in "[cd\n]{0,5}", tail in "[ab\n]{0,8}") {
        let (home, crlf) = (Home::new(), |text: String| text.replace('\n', "\r\n"));
        home.put("a", crlf(format!("{head}{old}{tail}\n")));
        gives(&home, "edit_file", edit(&old, &new));
        prop_assert_eq!(home.read("a"), crlf(format!("{head}{new}{tail}\n")));
    }
}
