//! `list_files`, `glob` and `grep`.

use super::*;

fn project() -> Home {
    let home = Home::new();
    for name in [
        "top.rs",
        "src/a.rs",
        "src/deep/b.rs",
        "src/c.txt",
        "src/gen.log",
        ".ci/run",
        "target/out.rs",
    ] {
        home.put(name, "plum\n");
    }
    home.put(".gitignore", "\u{feff}target\r\n*.log\r\n");
    // As people who keep their home folder in git have.
    home.put("../.gitignore", "*\n");
    home
}

#[test]
fn ignore_files_count_with_a_repository_or_without() {
    let home = project();
    for _ in 0..2 {
        let all = ".ci/run:1:plum\nsrc/a.rs:1:plum\nsrc/c.txt:1:plum\nsrc/deep/b.rs:1:plum\ntop.rs:1:plum\n";
        assert_eq!(gives(&home, "grep", json!({"pattern": "plum|repositoryformat"})), all);
        let listed = gives(&home, "list_files", json!({"path": "src", "recursive": true}));
        assert_eq!(listed, "src/a.rs\nsrc/c.txt\nsrc/deep/\nsrc/deep/b.rs\n");
        assert_eq!(
            gives(&home, "grep", json!({"pattern": "plum", "path": "target"})),
            "target/out.rs:1:plum\n"
        );
        assert_eq!(
            gives(&home, "grep", json!({"pattern": "plum", "path": "src/gen.log"})),
            "src/gen.log:1:plum\n"
        );
        home.sh("git init -q").ok();
    }
    assert_eq!(
        gives(&home, "list_files", json!({})),
        ".ci/\n.git/\n.gitignore\nsrc/\ntarget/\ntop.rs\n"
    );
}

#[test]
fn globs_match_as_people_write_them() {
    let home = project();
    let absolute = format!("{}/src/*.rs", home.workspace.display());
    for (pattern, found) in [
        ("*.rs", "src/a.rs\nsrc/deep/b.rs\ntop.rs\n"),
        ("./*.rs", "top.rs\n"),
        ("src/*.{rs,txt}", "src/a.rs\nsrc/c.txt\n"),
        ("src/**/*.rs", "src/a.rs\nsrc/deep/b.rs\n"),
        ("**/deep/*", "src/deep/b.rs\n"),
        ("src/deep/b.rs", "src/deep/b.rs\n"),
        ("target/*", "target/out.rs\n"),
        (&absolute, "src/a.rs\n"),
        ("gone/*", "[no files match]"),
    ] {
        assert_eq!(gives(&home, "glob", json!({"pattern": pattern})), found, "{pattern}");
    }
    assert_eq!(
        gives(&home, "glob", json!({"pattern": "*.rs", "path": "src/deep"})),
        "src/deep/b.rs\n"
    );
    for include in ["*.txt", "src/*.txt"] {
        let args = json!({"pattern": "p", "path": "src", "include": include});
        assert_eq!(gives(&home, "grep", args), "src/c.txt:1:plum\n");
    }
    refuses(&home, "glob", json!({"pattern": "[a"}), "`pattern` is no glob");
    refuses(&home, "glob", json!({"pattern": "../*"}), "outside the workspace");
    refuses(&home, "grep", json!({"pattern": "(a"}), "`pattern` is no regex");
    refuses(&home, "grep", json!({"pattern": "a", "path": "gone"}), "No such file");
}

#[test]
fn long_results_are_the_first_in_order_and_say_that_there_is_more() {
    let home = Home::new();
    (0..1100).for_each(|n| drop(home.put(format!("{n:04}"), "plum\n")));
    let first: String = (0..200).map(|n| format!("{n:04}:1:plum\n")).collect();
    let found = gives(&home, "grep", json!({"pattern": "plum"}));
    assert_has(found.strip_prefix(&first).unwrap(), "more than these 200: narrow");
    assert_has(
        &gives(&home, "glob", json!({"pattern": "*"})),
        "0999\n[there are more than these 1000",
    );
    assert_eq!(gives(&home, "grep", json!({"pattern": "pear"})), "[no matches]\n");
}

#[test]
fn a_long_line_is_shown_around_its_match() {
    let home = Home::new();
    home.put("min.js", format!("{0} needle {0}", "中".repeat(100_000)));
    home.put("blob", "\0needle");
    let found = gives(&home, "grep", json!({"pattern": "needle"}));
    assert!(found.starts_with("min.js:1:[from column 2999") && found.len() < 500, "{found}");
    assert_has(&found, "中 needle 中");
}

#[test]
fn a_stray_nul_hides_nothing() {
    let home = Home::new();
    home.put("log", format!("{}\0\nneedle\n", "line\n".repeat(2000)));
    home.put("blob", "\0\nneedle\n");
    assert_eq!(gives(&home, "grep", json!({"pattern": "needle"})), "log:2002:needle\n");
    assert_eq!(
        gives(&home, "grep", json!({"pattern": "needle", "path": "blob"})),
        "blob:2:needle\n"
    );
}

#[test]
fn a_listing_takes_a_pattern() {
    let listed = gives(&project(), "list_files", json!({"path": "src", "pattern": "*.txt"}));
    assert_eq!(listed, "src/c.txt\n");
}

#[test]
fn a_part_of_a_private_key_is_redacted_and_a_hash_after_it_is_not() {
    let (home, line, hash) = (Home::new(), "MIIE+aB3".repeat(8), "3f78".repeat(16));
    for (start, end) in [("", "\n"), ("\u{feff}", "\r\n")] {
        let key = format!(
            "-----BEGIN {0}-----\n{line}\n{line}\n{line}\nAb==\n-----END {0}-----",
            "PRIVATE KEY"
        );
        home.put("a.yml", format!("{start}{key}\n{hash}\n").replace('\n', end));
        for (tool, args) in [
            ("grep", json!({"pattern": "MIIE"})),
            ("read_file", json!({"path": "a.yml", "offset": 3, "limit": 1})),
            ("read_file", json!({"path": "a.yml", "offset": 2, "column": 9, "limit": 1})),
            ("bash", json!({"command": "tail -n 5 a.yml"})),
        ] {
            let output = gives(&home, tool, args);
            assert!(output.contains("[REDACTED]") && !output.contains("aB3"), "{tool}: {output}");
        }
        assert_has(&gives(&home, "grep", json!({"pattern": "3f78"})), &hash);
        assert_has(&gives(&home, "read_file", json!({"path": "a.yml", "offset": 7})), &hash);
    }
}
