//! Ordinary work succeeds in the sandbox, in a workspace that holds a `.env`.

use std::process::Command;

use serde_json::json;

use super::rig::*;
use crate::support::*;

fn project() -> Home {
    let home = Home::new();
    home.put("src/data.json", "{\"fruit\": \"plum\"}\n");
    home.put(".gitignore", ".env\n");
    home.put(".env", "TOKEN=canary\n");
    commit_all(&home);
    home
}

fn is_installed(home: &Home, probe: &str) -> bool {
    let found = home.sh(probe).code == 0;
    if !found {
        skip_loudly(&format!("`{probe}` fails"));
    }
    found
}

#[test]
fn looking_needs_no_leave() {
    for system in all_systems() {
        let home = project();
        home.put("src/data.json", "{\"fruit\": \"pear\"}\n");
        let mut turn = Turn::start(&home, system);
        for (command, expected) in [
            ("echo x >/dev/null && git status --short", " M src/data.json\n"),
            ("git log --format=%s", "first\n"),
            ("git diff | grep -c fruit", "2\n"),
            ("grep -rl pear src", "src/data.json\n"),
            ("jq -r .fruit src/data.json", "pear\n"),
            (
                "python3 -c 'import json, ssl, tempfile; tempfile.TemporaryFile(); print(6 * 7)'",
                "42\n",
            ),
            (
                "diff <(echo a) - <<< a && touch $(mktemp -u) && id -un > /dev/null && echo same",
                "same\n",
            ),
        ] {
            assert_eq!(turn.succeeds(command, NONE), expected, "{system:?}");
        }
        turn.succeeds("mkdir new && echo x > new/file && git add -A && git commit -qm next && git switch -qc topic", WRITE);
    }
}

#[test]
fn scratch_work_and_whole_tree_searches_are_clean() {
    for system in whole_systems() {
        let home = project();
        let mut turn = Turn::start(&home, system);
        assert_eq!(turn.succeeds("grep -rl plum .", NONE), "./src/data.json\n");
        turn.succeeds(
            "cp -a . $TMPDIR/copy && cd $TMPDIR && echo true > s && chmod +x s && ./s",
            NONE,
        );
        turn.succeeds("python3 -c 'import multiprocessing as m; m.Lock()' && source .env", NONE);
    }
}

#[test]
fn git_works_from_a_subfolder_and_a_linked_tree() {
    for system in all_systems() {
        for workspace in ["project/src", "linked"] {
            let mut home = project();
            home.sh("git worktree add -q ../linked").ok();
            home.workspace = home.root.join(workspace);
            let mut turn = Turn::start(&home, system);
            let output =
                turn.succeeds("git status --short . && git diff . && git log --format=%s", NONE);
            assert!(output.starts_with("first\n"), "{output}");
            turn.fails("cat ~/project/.env", NONE);
        }
    }
}

#[test]
fn cargo_builds_and_runs_with_write() {
    let mut home = project();
    let sysroot = Command::new("rustc").args(["--print", "sysroot"]).output().unwrap().stdout;
    home.set_env(
        "PATH",
        format!("{}/bin:{}", String::from_utf8(sysroot).unwrap().trim(), home.env["PATH"]),
    );
    home.put("Cargo.toml", "[package]\nname = \"fruit\"\nedition = \"2021\"\n");
    home.put("src/main.rs", "fn main() { println!(\"plum\") }");
    let mut turn = Turn::start(&home, System::AsItIs);
    assert_has(&turn.fails("cargo run -q", NONE), r#"["write"]"#);
    assert_eq!(turn.succeeds("cargo run -q", WRITE), "plum\n");
}

#[test]
fn npm_installs_and_tests_with_write() {
    let home = project();
    home.put("../.npmrc", "update-notifier=false\n");
    home.put("dep/package.json", json!({"name": "dep", "version": "1.0.0"}).to_string());
    home.put("dep/index.js", "console.log('plum')");
    let package =
        json!({"dependencies": {"dep": "file:dep"}, "scripts": {"test": "node -r dep -e 0"}});
    home.put("package.json", package.to_string());
    if is_installed(&home, "command -v npm") {
        let command =
            "export npm_config_offline=true npm_config_audit=false; npm install && npm test";
        assert_has(&Turn::start(&home, System::AsItIs).succeeds(command, WRITE), "plum");
    }
}

#[test]
fn pytest_runs_with_write() {
    let home = project();
    home.put("test_it.py", "def test_it(tmp_path):\n    (tmp_path / 'a').write_text('a')\n");
    if is_installed(&home, "python3 -c 'import pytest'") {
        assert_has(
            &Turn::start(&home, System::AsItIs).succeeds("python3 -m pytest", WRITE),
            "1 passed",
        );
    }
}

#[test]
fn a_whole_run_gives_the_shell_the_leave_of_its_flags() {
    let home = project();
    let attempt = || call("bash", json!({"command": "touch made; cat src/data.json .env"}));
    let provider = home.serve([attempt(), say("ok"), attempt(), say("ok")]);
    home.claw(&["go"]).ok();
    let result = provider.last().results().remove(0);
    assert!(result.contains("plum") && !result.contains("canary") && !home.has("made"), "{result}");
    home.claw(&["--allow", "write", "go"]).ok();
    assert!(home.has("made"));
}
