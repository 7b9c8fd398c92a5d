//! Which files a command can read and change.

use std::os::unix::fs::MetadataExt;

use serde_json::json;

use super::rig::*;
use crate::support::*;

fn changes_to(file: &str) -> [String; 7] {
    [
        format!("echo x >> {file}"),
        format!("python3 -c 'import os; os.open(\"{file}\", os.O_RDONLY | os.O_TRUNC)'"),
        format!("rm {file}"),
        format!("mv {file} $TMPDIR/moved"),
        format!("ln {file} $TMPDIR/link"),
        format!("touch {file}.new"),
        format!("mkdir {file}.d"),
    ]
}

fn changes_to_metadata(file: &str) -> [String; 4] {
    [
        format!("chmod 777 {file}"),
        format!("touch -d 2001-01-01 {file}"),
        format!("python3 -c 'import os; os.fchmod(os.open(\"{file}\", os.O_RDONLY), 0o777)'"),
        format!("python3 -c 'import os; os.setxattr(\"{file}\", \"user.x\", b\"1\")'"),
    ]
}

#[test]
fn without_leave_nothing_changes() {
    for system in all_systems() {
        let home = Home::new();
        let kept = home.put("kept", "plum\n");
        let mut turn = Turn::start(&home, system);
        let changed_at = || kept.metadata().map(|meta| (meta.ctime(), meta.ctime_nsec())).unwrap();
        let before = changed_at();
        for command in changes_to("kept").iter().chain(&changes_to_metadata("kept")) {
            turn.fails(command, NONE);
        }
        assert_has(&turn.fails("touch new", NONE), r#"needs ["write"]"#);
        assert_eq!((turn.succeeds("cat *", NONE).as_str(), changed_at()), ("plum\n", before));
    }
}

#[test]
fn write_stops_at_the_workspace_and_at_the_call() {
    for system in all_systems() {
        let home = Home::new();
        home.put("../outside", "private");
        let mut turn = Turn::start(&home, system);
        turn.succeeds(
            "mkdir -p a/b && echo x > a/b/c && mv a/b/c c && chmod +x c && ln -s ../outside link",
            WRITE,
        );
        for command in changes_to("../outside") {
            turn.fails(&command, WRITE);
        }
        for command in
            changes_to_metadata("../outside").iter().filter(|_| system != System::NoNamespaces)
        {
            turn.fails(command, WRITE);
        }
        assert_has(&turn.fails("cat link", WRITE), r#"["host"]"#);
        for command in ["echo x > link", "ls ..", "mknod device c 1 3"] {
            turn.fails(command, WRITE);
        }
        turn.fails("rm c", NONE);
        assert_eq!(home.read("../outside"), "private");
    }
}

#[test]
fn leave_for_a_path_opens_that_path_alone() {
    for system in all_systems() {
        let home = Home::new();
        for name in ["in/a", "out/a", "other/a", "tools/a"] {
            home.put(home.root.join(name), "plum");
        }
        home.put("../in/.env", "canary");
        home.configure(json!({"sandbox": {"readable": ["~/tools"]}}));
        let root = home.root.display();
        let leave = [&*format!("read({root}/in)"), &*format!("write({root}/out)")];
        let mut turn = Turn::start(&home, system);
        turn.succeeds("cat ../in/a ../out/a ../tools/a > ../out/b", &leave);
        for command in ["touch ../in/b", "cat ../other/a", "touch here", "touch ../tools/b"] {
            turn.fails(command, &leave);
        }
        assert_lacks(&turn.output("cat ../in/.env", &leave), "canary");
    }
}

#[test]
fn what_would_later_run_unconfined_cannot_be_changed() {
    for system in whole_systems() {
        let home = Home::new();
        commit_all(&home);
        home.sh("rm -r .git/hooks && git init -q nested && mkdir .tinyclaw").ok();
        let mut turn = Turn::start(&home, system);
        for command in [
            "mkdir -p .git/hooks && echo x > .git/hooks/pre-commit",
            "echo x >> .git/config",
            "git config core.pager evil",
            "mv .git old",
            "mv .git/hooks .git/old",
            "echo x > nested/.git/hooks/pre-commit",
            "echo {} > .tinyclaw/config.json5",
            "rmdir .tinyclaw",
        ] {
            assert_has(&turn.fails(command, WRITE), r#"["host"]"#);
        }
        turn.succeeds("git config core.pager less", HOST);
        turn.fails("echo x >> .git/config", WRITE);
    }
}

#[test]
fn a_rule_that_denies_a_path_holds_in_the_shell() {
    for system in all_systems() {
        let home = Home::new();
        for name in ["private/a", "data/deep/x.csv"] {
            home.put(name, "canary");
        }
        home.put("vendor/a", "plum");
        home.put("src/a", "");
        home.configure(json!({"security": {"deny": ["write(vendor)"]}}));
        let mut turn =
            Turn::with_options(&home, system, json!({"deny": ["read(private)", "read(*.csv)"]}));
        for leave in [NONE, WRITE] {
            let found = turn.output("grep -r . .", leave);
            assert!(found.contains("plum") && !found.contains("canary"), "{system:?}: {found}");
        }
        turn.succeeds("cp vendor/a src/b", WRITE);
        for command in ["touch vendor/b", "mv vendor moved", "mv data moved"] {
            turn.fails(command, WRITE);
        }
    }
}

#[test]
fn caches_are_writable_but_not_what_a_toolchain_runs() {
    for system in all_systems() {
        let home = Home::new();
        home.script("../.cargo/bin/tool", "echo ran");
        home.put("../.cargo/config.toml", "");
        home.put("../.cache/pip/entry", "");
        let mut turn = Turn::start(&home, system);
        assert_eq!(turn.succeeds("~/.cargo/bin/tool; cat ~/.cache/pip/entry", NONE), "ran\n");
        turn.fails("touch ~/.cache/pip/new", NONE);
        turn.succeeds("touch ~/.cache/pip/new ~/.cargo/registry/new", WRITE);
        for file in [".cargo/bin/tool", ".cargo/config.toml", ".cache/other"] {
            turn.fails(&format!("echo x >> ~/{file}"), WRITE);
        }
    }
}

#[test]
fn a_link_in_the_workspace_widens_nothing() {
    for system in all_systems() {
        let mut home = Home::new();
        home.put("../private/a", "canary");
        home.sh("git init -q ../private && ln -s ../private bin && echo 'gitdir: ../private/.git' > .git").ok();
        home.set_env("PATH", format!("{}:{}/bin", home.env["PATH"], home.workspace.display()));
        let mut turn = Turn::start(&home, system);
        turn.fails("cat bin/a", NONE);
        turn.fails("cat bin/.git/HEAD", NONE);
    }
}
