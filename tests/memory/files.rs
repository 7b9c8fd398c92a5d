//! `index`: Markdown files as memories.

use std::os::unix::fs::symlink;

use proptest::{collection::vec, prelude::*};

use super::*;

const NOTES: &str = "# Hosts\n\n## Staging\n\n- port 7443\n  - behind the proxy\n- runs on arm\n\n\
                     ```\n# no heading\n\nuptime\n```\n\n# Call the plumber\n";

#[test]
fn each_block_is_a_memory_under_its_headings_however_the_file_was_saved() {
    let utf16 = format!("\u{feff}{NOTES}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in
        [NOTES.into(), format!("\u{feff}{}", NOTES.replace('\n', "\r\n")).into_bytes(), utf16]
    {
        let home = Home::new();
        let path = home.put("MEMORY.md", bytes);
        memory(&home, &["index"]).ok();
        assert_eq!(
            texts(&home, &["list"]),
            [
                "Hosts > Staging\n- port 7443\n  - behind the proxy",
                "Hosts > Staging\n- runs on arm",
                "Hosts > Staging\n```\n# no heading\n\nuptime\n```",
                "# Call the plumber",
            ]
        );
        let hits = memory(&home, &["search", "arm"]).ok().events();
        assert_eq!(hits[0]["source"], format!("{}:7", path.display()));
    }
}

#[test]
fn a_search_sees_files_that_were_changed_added_or_removed() {
    let home = Home::new();
    home.put("memory/2031-04-09.md", "first\n\nthe lid is green\n");
    let doomed = home.put("memory/deep/old.md", "walrus");
    home.put("memory/data.csv", "ignored");
    memory(&home, &["index"]).ok();
    assert_eq!(found(&home, "walrus ignored"), ["walrus"]);

    home.put("memory/2031-04-09.md", "first\n\nthe lid is mauve now\n");
    home.put("memory/new.md", "heron");
    fs::remove_file(doomed).unwrap();
    assert_eq!(found(&home, "green walrus heron"), ["heron"]);
    let all = memory(&home, &["list"]).ok().events();
    assert_eq!(field(&all, "text"), ["first", "the lid is mauve now", "heron"]);
    assert_eq!((&all[0]["id"], &all[0]["at"]), (&json!(1), &json!("2031-04-09")));

    assert_has(&memory(&home, &["forget", "1"]).exits(2).stderr, "2031-04-09.md");
    assert_has(&memory(&home, &["index", "--list"]).ok().stdout, "project/memory\n");
    memory(&home, &["index", "--remove", "memory"]).ok();
    assert_eq!(texts(&home, &["list"]), [""; 0]);
}

#[test]
fn a_long_paragraph_is_cut_with_overlap() {
    let home = Home::new();
    home.configure(json!({"memory": {"chunkSize": 4, "chunkOverlap": 1}}));
    home.put("long.txt", "a b c d e f g h\n\n一二三四五");
    memory(&home, &["index", "long.txt"]).ok();
    assert_eq!(texts(&home, &["list"]), ["a b c d", "d e f g", "g h", "一二三四", "四五"]);
}

#[test]
fn links_are_not_followed_out_of_what_was_indexed() {
    let home = Home::new();
    let private = home.put(home.root.join("private.md"), "private words");
    let notes = home.put("MEMORY.md", "notes");
    home.put("memory/a.md", "more");
    memory(&home, &["index"]).ok();
    fs::remove_file(&notes).unwrap();
    symlink(&private, &notes).unwrap();
    symlink(&private, home.workspace.join("memory/b.md")).unwrap();
    let searched = memory(&home, &["search", "private"]).ok();
    assert_eq!(searched.stdout, "");
    assert_has(&searched.stderr, "MEMORY.md is gone or is now a link");
}

#[test]
fn what_cannot_be_indexed_is_named() {
    let home = Home::new();
    assert_has(&memory(&home, &["index"]).exits(2).stderr, "MEMORY.md");
    assert_has(&memory(&home, &["index", "absent"]).exits(2).stderr, "absent");
    home.put("docs/binary.md", b"\0\x01");
    home.put("docs/fine.md", "fine");
    assert_has(&memory(&home, &["index", "docs"]).ok().stderr, "binary.md");
    assert_eq!(texts(&home, &["list"]), ["fine"]);
}

#[test]
fn exported_pieces_are_not_doubled_by_indexing_again() {
    let home = Home::new();
    home.put("MEMORY.md", "one\n\ntwo");
    home.sh("set -e; tc-memory index; tc-memory export > all; tc-memory forget --all").ok();
    home.sh("set -e; tc-memory add < all; tc-memory index").ok();
    assert_eq!(texts(&home, &["list"]), ["one", "two"]);
}

proptest! {
    #![proptest_config(seeded(3))]

    #[test]
    fn no_word_of_any_markdown_is_lost(
        starts in vec(r"(# |## |- |1\. |> |```|---|===|<div>|\||    |\n|\n\n|\r\n|[a é猫*]){0,12}", 100),
    ) {
        let home = Home::new();
        for (n, start) in starts.iter().enumerate() {
            home.put(format!("memory/{n}.md"), format!("{start}word{n}.\n{start}end"));
        }
        memory(&home, &["index"]).ok();
        let all = texts(&home, &["list"]).concat();
        for (n, start) in starts.iter().enumerate() {
            prop_assert!(all.contains(&format!("word{n}.")), "{:?}", start);
        }
    }
}
