//! Rules for shell commands.

use std::cell::RefCell;

use proptest::{collection::vec, sample::select, test_runner::TestRunner};
use serde_json::json;

use super::*;

#[track_caller]
fn all(decision: &str, home: &Home, flags: &[&str], commands: &[&str]) {
    let cases: Vec<_> = commands.iter().map(|command| (bash(command), decision)).collect();
    expect(home, flags, &[], &cases);
}

fn interactive(allow: &[&str]) -> Home {
    let home = Home::new();
    home.configure(json!({"security": {"execApproval": "interactive", "allow": allow}}));
    home
}

#[test]
fn a_rule_that_allows_covers_plain_commands_only() {
    let home = interactive(&["bash(git status *)", "bash(wc -l)", "bash(echo *)"]);
    all(
        "allow",
        &home,
        &[],
        &[
            "git status",
            "  git   'status' \"-s\" ",
            "git status -s | wc -l",
            "git status && echo 'a; b' || echo \"c | d\"\necho e;",
            "git status 2>&1 >/dev/null",
            "git status \\\n -s",
            "echo *.rs",
        ],
    );
    all(
        "confirm",
        &home,
        &[],
        &[
            "",
            "git statusx",
            "git 'status -s'",
            "wc -l x",
            "./git status",
            "git status; touch x",
            "git status\ntouch x",
            "git status | sh",
            "git status & touch x",
            "git status `touch x`",
            "echo \"$(touch x)\"",
            "echo <(touch x)",
            "echo ${x:=1}",
            "git status >> x",
            "git status <<< x",
            "PAGER=x git status",
            "(git status)",
            "echo() { touch x; }; echo",
            "git sta\\\ntus",
            "git status 'unclosed",
            "git status\rtouch x",
        ],
    );
}

#[test]
fn a_rule_that_denies_finds_its_command_or_asks() {
    let (home, flags) = (Home::new(), ["--deny", "bash(git push *)"]);
    all(
        "deny",
        &home,
        &flags,
        &[
            "git push",
            "/usr/bin/git 'push' -f",
            "g\\it pu\"sh\"",
            "ls && git push origin",
            "echo $(git push)",
            "for n in 1; do git push; done",
            "A=1 git push",
            "env git push",
            "timeout 5 git push",
        ],
    );
    all(
        "confirm",
        &home,
        &flags,
        &[
            "git -C . push",
            "git $verb",
            "$program push",
            "git pu{s,}h",
            "sh -c 'git push'",
            "echo push | xargs git",
            "eval \"$x\"",
            "git >log push",
        ],
    );
    all(
        "allow",
        &home,
        &flags,
        &["git status", "echo git push", "grep -r \"$x\" . > $TMPDIR/found"],
    );
}

#[test]
fn leave_holds_for_every_command_and_needs_only_asks_for_more() {
    let home = Home::new();
    let judge = |flags: &[&str], command: &str, needs| {
        let call = tool_call("bash", json!({"command": command, "needs": needs}));
        let verdict = verdict(&home, flags, &[call]);
        format!("{} {}", verdict["decision"], verdict["leave"]).replace('"', "")
    };
    let status = ["--allow", "host(systemctl status *)"];
    assert_eq!(judge(&[], "ls", json!([])), "allow []");
    assert_eq!(judge(&["--allow", "write"], "ls", json!(null)), "allow [write]");
    assert_eq!(judge(&["--allow", "write"], "ls", json!(["net"])), "confirm [write,net]");
    assert_eq!(judge(&[], "ls", json!("write")), "confirm [write]");
    assert_eq!(judge(&["--allow", "host"], "ls", json!(["net"])), "allow [host]");
    assert_eq!(judge(&["--allow", "host", "--deny", "net"], "ls", json!(null)), "allow [write]");
    assert_eq!(judge(&["--deny", "net"], "ls", json!(["host"])), "deny []");
    assert_eq!(judge(&status, "systemctl status x", json!(null)), "allow [host]");
    assert_eq!(judge(&status, "systemctl status x; id", json!(null)), "allow []");
    assert_eq!(judge(&status, "systemctl status x; id", json!(["host"])), "confirm [host]");
    assert_eq!(judge(&["--allow", "net(git pull *)"], "git pull", json!(["net"])), "allow [net]");
}

#[test]
fn a_deep_or_huge_command_is_asked_about_and_crashes_nothing() {
    let deep = format!("echo {}x{}", "$(echo ".repeat(3000), ")".repeat(3000));
    all("confirm", &interactive(&["bash(echo *)"]), &[], &[&deep, &"echo a;".repeat(30_000)]);
}

/// The oracle is bash itself, with two programs that only say that they ran.
#[test]
fn whatever_a_rule_lets_through_runs_nothing_else_in_bash() {
    let pieces = [
        "good", "good ", "good ", "bad", " bad", " ", " ", ";", "&&", "|", "&", "\n", "\\\n", "\\",
        "'", "\"", "`", "$(", "$", "(", ")", "{ ", "}", "#", "<", "2>&1", "<<", "!", "=", "\t",
    ];
    let scripts = RefCell::new(Vec::new());
    let collect = |parts: Vec<&str>| {
        scripts.borrow_mut().push(format!("good {}", parts.concat()));
        Ok(())
    };
    TestRunner::new(seeded(1500)).run(&vec(select(pieces.to_vec()), 1..7), collect).unwrap();
    let scripts = scripts.into_inner();
    let calls: Vec<_> = scripts.iter().map(|script| bash(script)).collect();

    let by_allow = (interactive(&["bash(good *)"]), vec![]);
    for (home, flags) in [by_allow, (Home::new(), vec!["--deny", "bash(bad *)"])] {
        let judged = scripts.iter().zip(verdicts(&home, &flags, &calls));
        let passed = judged.filter(|(_, verdict)| verdict["decision"] == "allow");
        let passed: Vec<String> = passed.map(|(script, _)| format!("{script}\0")).collect();
        assert!(passed.len() > 100, "only {} were allowed", passed.len());
        // The last is sure to run it, which shows that the oracle works.
        home.put("scripts", passed.concat() + "good; bad\0");
        let oracle = r#"PATH=; good() { :; }; bad() { echo "$script" >&3; }
            while IFS= read -rd '' script; do (eval "$script"; wait) </dev/null; done <scripts 3>&1 >&2; :"#;
        assert_eq!(home.sh(oracle).ok().stdout, "good; bad\n", "{flags:?}");
    }
}
