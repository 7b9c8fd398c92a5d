//! `apply_patch`.

use proptest::prelude::*;

use super::*;

#[test]
fn what_git_diff_prints_applies_and_can_be_undone() {
    let home = Home::new();
    home.put("edited", (1..=40).map(|n| format!("-- {n}\n")).collect::<String>());
    for name in ["deleted", "moved", "script", "naïve name", "unended"] {
        home.put(name, format!("{name}\n"));
    }
    let git = "export GIT_DIR=../git GIT_WORK_TREE=.; git";
    home.sh(&format!("{git} init -q; git add -A; git write-tree > ../tree")).ok();
    let before = snapshot(&home);
    let change =
        "sed -i '2d; 30s/-- /++ /' edited; rm deleted; mkdir d; mv moved d/; chmod +x script
        echo more >> 'naïve name'; printf x >> unended; echo new > d/new; touch empty";
    let patch =
        home.sh(&format!("{change}; {git} add -A; git diff --cached $(< ../tree)")).ok().stdout;
    let after = snapshot(&home);
    home.sh(&format!("{git} read-tree -u --reset $(< ../tree)")).ok();
    assert_eq!(snapshot(&home), before);

    let provider = home.serve([call("apply_patch", json!({"patch": patch})), say("ok")]);
    home.claw(&["-s", "s", "--tools", "apply_patch", "--allow", "write", "go"]).ok();
    assert_eq!(snapshot(&home), after, "{:?}", provider.last().results());
    home.claw(&["undo", "-s", "s"]).ok();
    assert_eq!(snapshot(&home), before);
}

#[test]
fn a_models_miscounted_patch_applies_and_keeps_the_files_form() {
    let home = Home::new();
    home.put("sub/a", "\u{feff}one\r\n\r\ntwo\r\nthree");
    let patch =
        "```diff\n--- a\n+++ a\n@@ -7,2 +7,9 @@\n one\n\n-two\n+2\n+II\n@@\n-three\n+3\n\n```";
    assert_eq!(
        gives(&home, "apply_patch", json!({"patch": patch, "path": "sub"})),
        "Edited sub/a.\n"
    );
    assert_eq!(home.read("sub/a"), "\u{feff}one\r\n\r\n2\r\nII\r\n3");
}

#[test]
fn all_of_a_patch_applies_or_none() {
    let home = Home::new();
    home.put("a", "one\n");
    home.put("b", "x\nx\n");
    let before = snapshot(&home);
    let create = |name| format!("--- /dev/null\n+++ {name}\n@@ -0,0 +1 @@\n+x\n");
    for (second, cause) in [
        ("--- b\n+++ b\n@@ -1 +1 @@\n-y\n+z\n".into(), "b: hunk 1 does not match"),
        ("--- b\n+++ b\n@@\n-x\n+z\n".into(), "more than one place"),
        ("--- b\n+++ b\n@@ -1,2 +1,2 @@\n-x\nx\n+z\n".into(), "must start with a space"),
        ("--- b\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n".into(), "does not delete"),
        (create("b"), "exists"),
        (create("../outside"), "outside the workspace"),
        (create(".git/hooks/pre-commit"), "runs later"),
        (create(".env"), "secret"),
        // Only writing the first shows that the second cannot be.
        (create("new/c") + &create("new/c/d"), "Not a directory"),
    ] {
        let patch = format!("--- a\n+++ a\n@@ -1 +1 @@\n-one\n+1\n{second}");
        let why = attempt(&home, "apply_patch", json!({"patch": patch})).unwrap_err();
        assert!(why.contains(cause) && why.ends_with("Nothing was changed."), "{why}");
        assert_eq!(snapshot(&home), before);
    }
    refuses(&home, "apply_patch", json!({"patch": "change one to 1"}), "no unified diff");
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn a_diff_of_two_texts_makes_the_second(old in "([ab]?\n){0,14}c?", new in "([abd]?\n){0,14}c?", context in 0..3usize) {
        prop_assume!(old != new);
        let (home, diff) = (Home::new(), similar::TextDiff::from_lines(&old, &new));
        home.put("a", &old);
        let patch = diff.unified_diff().context_radius(context).header("a", "a").to_string();
        gives(&home, "apply_patch", json!({"patch": patch}));
        prop_assert_eq!(home.read("a"), new, "{}", patch);
    }
}
