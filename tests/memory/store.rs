//! Adding, listing, forgetting and exporting; scopes, tags and the file itself.

use std::os::unix::fs::PermissionsExt;

use proptest::prelude::*;

use super::*;

#[test]
fn export_then_add_loses_nothing() {
    let (old, new) = (Home::new(), Home::new());
    let full = json!({
        "text": "two\nlines, \"quoted\"", "author": "ops", "thread": "t", "at": "2031-04-09T23:30:00-05:00",
        "source": "pager", "tags": ["a b", "c"], "ticket": {"number": 7},
    });
    add(&old, &[full.clone(), json!({"text": "again"}), json!({"text": "again"})]);
    memory(&old, &["add", "--scope", "guest", "a guest's note"]).ok();

    let exported = memory(&old, &["export"]).ok();
    assert_eq!(exported.events()[0], full);
    assert_eq!(exported.events().len(), 4);
    new.pipe(&exported.stdout, &["tc-memory", "add"]).ok();
    assert_eq!(memory(&new, &["export"]).ok().stdout, exported.stdout);
    assert_eq!(texts(&new, &["export", "--scope", "guest"]), ["a guest's note"]);
}

#[test]
fn a_scope_neither_finds_nor_changes_nor_senses_another() {
    let home = Home::new();
    memory(&home, &["add", "--scope", "guest", "the door code is 1111"]).ok();
    let search = || memory(&home, &["search", "--scope", "guest", "door code"]).ok().stdout;
    let before = search();
    add_texts(&home, &["the door code is 2222", "the door is red"]);
    assert_eq!(search(), before);

    assert_eq!(texts(&home, &["search", "--scope", "other", "door"]), [""; 0]);
    assert_has(&memory(&home, &["forget", "--scope", "guest", "2"]).exits(2).stderr, "no memory 2");
    let planted = ndjson(&[json!({"text": "planted", "scope": "default"})]);
    home.pipe(planted, &["tc-memory", "add", "--scope", "guest"]).ok();
    assert_eq!(texts(&home, &["list", "--scope", "guest"]).len(), 2);
    memory(&home, &["forget", "--scope", "guest", "--all"]).ok();
    assert_eq!(texts(&home, &["export"]), ["the door code is 2222", "the door is red"]);
}

#[test]
fn tags_narrow_a_search_a_list_and_a_forget() {
    let home = Home::new();
    add(&home, &[json!({"text": "port 1", "thread": "t"})]);
    let tagged = ndjson(&[json!({"text": "port 2", "thread": "t", "tags": ["on \"call\""]})]);
    home.pipe(tagged, &["tc-memory", "add", "--tag", "work"]).ok();
    memory(&home, &["add", "--tag", "work", "port", "3"]).ok();

    assert_eq!(texts(&home, &["search", "--tag", "on \"call\"", "port"]), ["port 2"]);
    assert_eq!(texts(&home, &["list", "--tag", "work"]), ["port 2", "port 3"]);
    memory(&home, &["forget", "--tag", "work"]).ok();
    assert_eq!(texts(&home, &[]), ["port 1"]);
}

#[test]
fn what_is_forgotten_leaves_the_disk_and_its_id_is_not_reused() {
    // One is cut out of the index; many have it rewritten.
    for count in [1, 300] {
        let home = Home::new();
        add_texts(&home, &["a note that stays"]);
        add(&home, &vec![json!({"text": "a note on zanzibar", "tags": ["old"]}); count]);
        assert_has(&on_disk(&home), "zanzibar");
        memory(&home, &["forget", "--tag", "old"]).ok();
        assert_lacks(&on_disk(&home), "anzibar");

        add_texts(&home, &["a later note"]);
        let hits = memory(&home, &["search", "note on zanzibar"]).ok().events();
        assert_eq!(field(&hits, "id"), [json!(count + 2), json!(1)]);
    }
}

#[test]
fn one_unknown_id_forgets_nothing() {
    let home = Home::new();
    add_texts(&home, &["one", "two"]);
    memory(&home, &["forget", "1", "9"]).exits(2);
    memory(&home, &["forget"]).exits(2);
    memory(&home, &["forget", "2", "2"]).ok();
    assert_eq!(texts(&home, &["list"]), ["one"]);
}

#[test]
fn a_bad_line_is_named_and_adds_nothing() {
    let home = Home::new();
    for (line, cause) in [
        ("plain words", "JSON object"),
        (r#"{"txt":"x"}"#, "`text`"),
        (r#"{"text":" "}"#, "empty"),
        (r#"{"text":"x","tags":"y"}"#, "`tags`"),
        (r#"{"text":"x","scope":""}"#, "`scope`"),
        (r#"{"text":"x","at":"04/09/2031"}"#, "04/09/2031"),
    ] {
        let refused = home.pipe(format!("{{\"text\":\"good\"}}\n{line}\n"), &["tc-memory", "add"]);
        let stderr = refused.exits(2).stderr;
        assert_has(&stderr, "line 2");
        assert_has(&stderr, cause);
    }
    let as_saved = "\u{feff}{\"text\":\"one\",\"author\":null,\"tags\":null,\"thread\":7}\r\n\r\n{\"text\":\"two\"}";
    home.pipe(as_saved, &["tc-memory", "add"]).ok();
    assert_eq!(texts(&home, &["list"]), ["one", "two"]);
}

#[test]
fn known_texts_can_be_skipped() {
    let home = Home::new();
    add_texts(&home, &["likes tea", "?!"]);
    let again = ["likes tea", "?!", "likes teas", "likes teas"].map(|text| json!({"text": text}));
    home.pipe(ndjson(&again), &["tc-memory", "add", "--skip-known"]).ok();
    assert_eq!(texts(&home, &["list"]), ["likes tea", "?!", "likes teas"]);
}

#[test]
fn writers_and_readers_start_together_on_a_new_home() {
    let home = Home::new();
    let start = |number| {
        let note = format!("parallel note {number}");
        [home.start(&["tc-memory", "add", &note]), home.start(&["tc-memory", "search", "note"])]
    };
    let running: Vec<Running> = (0..8).flat_map(start).collect();
    running.into_iter().for_each(|it| assert_eq!(it.wait().ok().stderr, ""));
    assert_eq!(found(&home, "parallel").len(), 8);
}

#[test]
fn a_newer_or_foreign_file_is_refused_untouched() {
    const USER_VERSION: usize = 63;
    const APPLICATION_ID: usize = 71;
    for (byte, cause) in
        [(USER_VERSION, "newer"), (APPLICATION_ID, "not a file"), (0, "not a database")]
    {
        let home = Home::new();
        add_texts(&home, &["note"]);
        let path = home.state.join("memory.db");
        let mut bytes = fs::read(&path).unwrap();
        bytes[byte] += 1;
        fs::write(&path, &bytes).unwrap();
        for args in [["add", "more"], ["search", "note"], ["forget", "--all"]] {
            let refused = memory(&home, &args);
            assert_ne!(refused.code, 0);
            assert_has(&refused.stderr, cause);
        }
        assert!(fs::read(&path).unwrap() == bytes);
    }
}

#[test]
fn our_keys_are_never_stored() {
    let mut home = Home::new();
    home.set_env("OPENAI_API_KEY", KEY);
    add(
        &home,
        &[json!({"text": format!("key {KEY}"), "source": KEY, "tags": [KEY], "own": [KEY]})],
    );
    home.put("MEMORY.md", format!("file {KEY}"));
    memory(&home, &["index"]).ok();
    assert_eq!(texts(&home, &["list"]), ["key [REDACTED]", "file [REDACTED]"]);
    assert_lacks(&on_disk(&home), KEY.rsplit('-').next().unwrap());
}

#[test]
fn settings_place_the_file_limit_the_hits_and_set_the_clock() {
    let home = Home::new();
    home.configure(json!({
        "memory": {"dbPath": "~/notes/mine.db", "maxResults": 2},
        "agent": {"timezone": "Asia/Kolkata"},
    }));
    add_texts(&home, &["note 1", "note 2", "note 3"]);
    let mode = fs::metadata(home.root.join("notes/mine.db")).unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
    assert_eq!(found(&home, "note"), ["note 3", "note 2"]);
    assert_eq!(texts(&home, &["search", "-k", "9", "note"]).len(), 3);
    assert_has(&memory(&home, &["list"]).ok().stdout, "+05:30");
    for setting in ["memory.vectorWeight=2", "memory.chunkOverlap=512"] {
        let stderr = memory(&home, &["list", "--set", setting]).exits(2).stderr;
        assert_has(&stderr, setting.split('=').next().unwrap());
    }
}

#[test]
fn a_brief_line_cannot_steer_a_terminal_or_pass_for_two() {
    let home = Home::new();
    add(&home, &[json!({"text": "a\u{1b}[2J\n[7] b", "author": "ops", "at": "2031-04-09"})]);
    assert_eq!(
        memory(&home, &["list", "--brief"]).ok().stdout,
        "[1] 2031-04-09 ops: a[2J\n  [7] b\n"
    );
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn any_text_is_kept_searched_for_and_forgotten(
        text in r#"(\PC|[a-z ]|["*():^+@#-]| AND | NEAR)+"#.prop_filter("blank", |it| !it.trim().is_empty()),
    ) {
        let home = Home::new();
        add(&home, &[json!({"text": text, "author": text, "tags": [text]})]);
        let hits = found(&home, &text);
        if text.contains(|c: char| c.is_ascii_alphanumeric()) {
            prop_assert_eq!(hits, [text.as_str()]);
        }
        prop_assert_eq!(texts(&home, &["list"]), [text.as_str()]);
        memory(&home, &["forget", "1"]).ok();
        prop_assert!(found(&home, &text).is_empty());
    }
}

#[test]
fn add_prints_what_it_stored_when_asked() {
    let home = Home::new();
    assert_eq!(add_texts(&home, &["one"]).stdout, "");
    let records = ndjson(&["two", "one", "three"].map(|text| json!({"text": text})));
    let stored = home.pipe(records, &["tc-memory", "add", "--json", "--skip-known"]).ok().events();
    assert_eq!(stored, memory(&home, &["list"]).ok().events()[1..]);
    assert_eq!(field(&stored, "id"), [2, 3]);
}
