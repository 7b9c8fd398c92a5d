//! Git tells the truth in the sandbox, though it cannot read every file that it tracks.

use proptest::prelude::*;

use super::rig::*;
use crate::support::*;

/// A repository with a submodule and two tracked secrets, whose index git cannot trust by times.
fn fresh_clone(init: &str) -> Home {
    let home = Home::new();
    let deep = format!("{}/file", "d".repeat(200));
    for name in
        [".env.development", "app/test.key", "app/main", "docs/page", "docs/.gitignore", &deep]
    {
        home.put(name, "built\n");
    }
    home.sh(&format!(
        "git config --global user.name Test; git config --global user.email test@example.com
         {init} ../lib; git -C ../lib commit -qm lib --allow-empty; {init} .
         git -c protocol.file.allow=always submodule -q add ../lib lib
         git add -A && git commit -qm first && touch -d 2020-01-01 .git/index && touch docs/built"
    ))
    .ok();
    home.put("app/main", "changed\n");
    home
}

#[test]
fn a_tracked_secret_neither_shows_as_changed_nor_stops_a_diff() {
    let inits = ["git init -q", "export GIT_INDEX_VERSION=4; git init -q --object-format=sha256"];
    for (system, init) in whole_systems().into_iter().zip(inits) {
        let home = fresh_clone(init);
        let mut turn = Turn::start(&home, system);
        assert_eq!(turn.succeeds("git status -s", NONE), " M app/main\n");
        assert_eq!(turn.succeeds("grep -r built app .env*; echo $?", NONE), "1\n");
        turn.succeeds("git commit -qam next", WRITE);
        assert_eq!(turn.succeeds("git status -s", NONE), "[no output]");

        std::fs::write(home.workspace.join(".env.development"), "canary\n").unwrap();
        assert_has(&turn.succeeds("git diff", NONE), "[git sees no unstaged changes to secrets");
        assert_lacks(&turn.output("git ls-files -v", HOST), "h ");
    }
}

#[test]
fn from_a_subfolder_git_reports_on_that_folder_and_says_so() {
    for system in whole_systems() {
        let mut home = fresh_clone("git init -q");
        home.put("docs/page", "canary\n");
        home.workspace = home.workspace.join("app");
        let output =
            Turn::start(&home, system).succeeds("git status -s && git diff --name-only", NONE);
        assert!(output.starts_with(" M main\napp/main\n[git sees no unstaged"), "{output}");
    }
}

#[test]
fn a_linked_tree_commits_with_leave_for_the_git_folder_whose_hooks_stay_shut() {
    for system in whole_systems() {
        let mut home = fresh_clone("git init -q");
        home.sh("git worktree add -qb topic '../my tree'").ok();
        let leave = ["write", &format!("write({}/.git)", home.workspace.display())];
        home.workspace = home.root.join("my tree");
        let mut turn = Turn::start(&home, system);
        turn.succeeds("echo x > new && git add -A && git commit -qm next", &leave);
        turn.fails("touch ../project/.git/hooks/pre-commit", &leave);
    }
}

#[path = "../../bins/tc-tool/shell/index.rs"]
#[allow(dead_code)]
mod index;

#[test]
fn no_damage_to_an_index_makes_its_reader_panic() {
    let home = fresh_clone("git init -q");
    for version in [2, 4] {
        home.sh(&format!("git update-index --index-version {version}")).ok();
        let whole = std::fs::read(home.workspace.join(".git/index")).unwrap();
        assert_eq!(index::Index::parse(whole.clone()).unwrap().find("app".as_ref()).len(), 2);
        let damage = (0..whole.len(), any::<u8>(), 0..2 * whole.len());
        proptest!(seeded(1000), |((at, byte, length) in damage)| {
            let mut bytes = whole.clone();
            bytes[at] = byte;
            bytes.truncate(length);
            if let Some(index) = index::Index::parse(bytes.clone()) {
                prop_assert_eq!(index.assuming_unchanged(index.find("".as_ref())).len(), bytes.len());
            }
        });
    }
}
