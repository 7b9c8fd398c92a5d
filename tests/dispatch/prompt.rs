//! The system prompt and the files in it.

use std::os::unix::fs::symlink;

use jiff::Timestamp;

use super::*;

#[test]
fn a_default_request_is_small_on_every_wire_format() {
    for api in APIS {
        let home = Home::new();
        let provider = home.serve_api(api, [say("ok")]);
        home.claw(&["hi"]).ok();
        let request = provider.last();
        assert!(request.raw.len() < 5500, "{api:?}: {} bytes", request.raw.len());
        assert_lacks(&request.raw, "skill");
    }
}

#[test]
fn a_section_is_there_only_when_it_applies() {
    let home = home();
    let script = typed(&home, &["hi"]).system();
    for (part, with) in [
        ("memory_store", sent(&home, via("repl"), "hi")),
        ("answering on telegram", sent(&home, owner(), "hi")),
        ("scheduled job starts", sent(&home, owner(), "hi")),
        ("This is a group", sent(&home, group(), "hi")),
        ("its time is now", sent(&home, via("cron"), "hi")),
        ("sub-agent", sent(&home, via("task"), "hi")),
        ("leave for: write", typed(&home, &["--allow", "write", "hi"])),
        ("NOTHING_TO_REPORT", typed(&home, &["--quiet-ok", "hi"])),
    ] {
        assert_has(&with.system(), part);
        assert_lacks(&script, part);
    }
}

#[test]
fn files_come_in_their_order_with_the_notes_of_two_days() {
    let home = home();
    let zone = home.at_noon();
    let today = Timestamp::now().in_tz(&zone).unwrap().date();
    let yesterday = today.yesterday().unwrap();
    let names = "SOUL IDENTITY USER TOOLS TINYCLAW CLAUDE AGENTS BOOTSTRAP MEMORY";
    let names = format!("{names} memory/{today} memory/{yesterday}");
    names.split(' ').for_each(|name| _ = home.put(format!("{name}.md"), format!("marker {name}")));
    home.put(format!("memory/{}.md", yesterday.yesterday().unwrap()), "marker too-old");
    let system = typed(&home, &["hi"]).system();
    let found: Vec<_> = system.lines().filter_map(|line| line.strip_prefix("marker ")).collect();
    assert_eq!(found.join(" "), names);
    assert_lacks(&typed(&home, &["--bare", "hi"]).system(), "marker");
    assert_eq!(typed(&home, &["--system", "Be brief.", "hi"]).system(), "Be brief.");
}

#[test]
fn agents_files_come_from_the_root_of_the_repository_down() {
    let home = home();
    home.put(".git/HEAD", "");
    for dir in ["..", ".", "a", "a/b", "other"] {
        home.put(format!("{dir}/AGENTS.md"), format!("marker {dir}"));
    }
    home.put("a/b/CLAUDE.md", "marker .");
    let system = typed(&home, &["-C", "a/b", "hi"]).system();
    let found: Vec<_> = system.lines().filter_map(|line| line.strip_prefix("marker ")).collect();
    assert_eq!(found, [".", "a", "a/b"]);
}

#[test]
fn the_persona_is_for_conversations_and_its_private_part_for_the_owner_alone() {
    let home = home();
    home.put(home.state.join("SOUL.md"), "a pirate");
    home.put(home.state.join("USER.md"), "lives in Leeds");
    let has = |origin| {
        let system = sent(&home, origin, "hi").system();
        ["pirate", "Leeds"].map(|word| system.contains(word))
    };
    let web_chat = json!({"via": "gateway", "sender": "web"});
    assert_eq!([via("repl"), owner(), web_chat].map(has), [[true, true]; 3]);
    assert_eq!([group(), guest("7")].map(has), [[true, false]; 2]);
    assert_eq!(["script", "terminal", "cron", "gateway"].map(via).map(has), [[false, false]; 4]);
    home.configure(json!({"prompt": {"persona": "always"}}));
    assert_eq!(has(via("script")), [true, true]);
    home.configure(json!({"prompt": {"persona": "never"}}));
    assert_eq!(has(via("repl")), [false, false]);
}

#[test]
fn a_cut_is_told_to_the_user_and_to_the_model() {
    let home = home();
    home.put("SOUL.md", "é".repeat(6000));
    home.put("AGENTS.md", "ß".repeat(300));
    let opening = typed(&home, &["hi"]);
    assert_eq!(opening.system().matches('é').count(), 5000);
    assert_has(&opening.system(), "[Cut at 5000 characters.]");
    assert_has(&opening.warnings(), "SOUL.md is cut");
    let table = dispatch(&home, &["--explain"]).ok().stdout;
    assert_has(&table, "SOUL.md (cut)");
    assert_has(&table, &format!("{}  = the system prompt", opening.system().len()));

    home.configure(json!({"prompt": {"budgets": {"SOUL.md": 6000}, "totalBudget": 6100}}));
    let opening = typed(&home, &["hi"]);
    assert_eq!(['é', 'ß'].map(|c| opening.system().matches(c).count()), [6000, 100]);
    assert_has(&opening.warnings(), "AGENTS.md is cut");
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let home = home();
    for bytes in as_saved("# Rules\nCafé first.\n") {
        home.put("AGENTS.md", bytes);
        assert_has(&typed(&home, &["hi"]).system(), ">\n# Rules\nCafé first.\n</file>");
    }
}

#[test]
fn what_is_no_document_is_named_and_left_out() {
    let home = home();
    symlink(home.put("../private.md", "marker"), home.workspace.join("SOUL.md")).unwrap();
    symlink(home.put(".env", "marker"), home.workspace.join("USER.md")).unwrap();
    home.sh("mkfifo TOOLS.md && mkdir CLAUDE.md").ok();
    home.put("MEMORY.md", b"marker\x00\x01\x02");
    symlink(home.put("docs/rules.md", "linked rules"), home.workspace.join("AGENTS.md")).unwrap();
    let opening = typed(&home, &["hi"]);
    assert_lacks(&opening.system(), "marker");
    assert_has(&opening.system(), "linked rules");
    for name in ["SOUL", "USER", "TOOLS", "CLAUDE", "MEMORY"] {
        assert_has(&opening.warnings(), &format!("{name}.md is left out"));
    }
}

#[test]
fn a_rebuild_takes_files_from_the_transcript_and_the_rest_from_today() {
    let home = home();
    home.put("AGENTS.md", "as it was\n\nthen");
    let then = typed(&home, &["hi"]);
    home.put("AGENTS.md", "as it is now");
    let rebuild =
        || Opening(home.pipe(ndjson(&then.0), &["tc-dispatch", "--rebuild"]).ok().events());
    assert_eq!(rebuild().0, then.0[1..4]);
    home.configure(json!({"tools": {"enable": ["calculator"]}}));
    assert!(rebuild().offers("calculator") && !then.offers("calculator"));
}

#[test]
fn explain_needs_no_model() {
    let home = Home::new();
    home.put("AGENTS.md", "Use tabs.");
    assert_has(&dispatch(&home, &["--explain"]).ok().stdout, "AGENTS.md");
}
