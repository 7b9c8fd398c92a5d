//! Skills: finding them, reading them and using them.

use std::os::unix::fs::symlink;

use proptest::prelude::*;

use super::*;

fn skill(home: &Home, path: &str, content: impl AsRef<[u8]>) {
    home.put(home.state.join("skills").join(path), content);
}

fn shown(home: &Home, name: &str) -> Value {
    home.claw(&["skills", "show", name, "--json"]).ok().events().remove(0)
}

#[test]
fn the_prompt_has_a_description_and_the_model_loads_the_rest() {
    let home = Home::new();
    skill(&home, "audit/SKILL.md", "---\ndescription: Checks the books\n---\nAudit $ARGUMENTS.");
    skill(&home, "audit/references/rates.md", "the rate is 7");
    skill(&home, "audit/agents/clerk.md", "You count.");
    home.put(home.state.join("private.md"), "private");
    let file = |file| json!({"skill": "audit", "file": file});
    let calls = Reply::call("invoke_skill", json!({"skill": "audit", "args": "March"}))
        .and_call("invoke_skill", file("references/rates.md"))
        .and_call("invoke_skill", file("../../private.md"))
        .and_call("invoke_skill", json!({"skill": "nope"}));
    let provider = home.serve([calls.into(), say("ok")]);
    home.claw(&["check March"]).ok();
    assert_has(&provider.last().system(), "- audit: Checks the books");
    assert_lacks(&provider.requests()[0].raw, "Audit");
    let results = provider.last().results();
    for part in ["Audit March.", "- agents/clerk.md\n- references/rates.md", "`task`"] {
        assert_has(&results[0], part);
    }
    assert_eq!(results[1], "the rate is 7");
    assert_has(&results[2], "cannot read");
    assert_has(&results[3], "the skills are audit, commit");
}

#[test]
fn arguments_are_filled_in_once() {
    let home = home();
    skill(&home, "a.md", "All: $ARGUMENTS. Second: $2. It costs $5, or $10.");
    skill(&home, "b.md", "No slot.");
    assert_eq!(
        typed(&home, &[r#"/a $2 "don't stop""#]).said(),
        r#"All: $2 "don't stop". Second: don't stop. It costs $5, or $10."#
    );
    assert_eq!(typed(&home, &["/b x\ny"]).said(), "No slot.\n\nArguments: x\ny");
    assert_eq!(typed(&home, &["/etc/hosts is broken"]).said(), "/etc/hosts is broken");
    assert_has(&sent(&home, via("repl"), "/reveiw").all("error", "message"), "/help");
}

#[test]
fn front_matter_loads_as_people_write_it() {
    let home = home();
    for bytes in
        as_saved("---\ndescription: Use when: tests fail\nargument-hint: [a] [b]\n---\nbody\n")
    {
        skill(&home, "x/SKILL.md", bytes);
        let x = shown(&home, "x");
        assert_eq!(
            [&x["description"], &x["hint"], &x["body"]],
            ["Use when: tests fail", "[a] [b]", "body"]
        );
    }
    for (fields, description) in [
        ("description: >-\n  one\n  two\nmodel: inherit", "one two"),
        ("description: |\n  one\n\n  two", "one two"),
        ("description: one\n  two", "one two"),
        ("description: 'it''s: #1' # note", "it's: #1"),
        ("description: \"Quoted\" and more", "\"Quoted\" and more"),
        ("metadata:\n  description: inner\nDescription : outer", "outer"),
        ("\"description\": quoted key", "quoted key"),
        ("  name: x\n  description: all indented", "all indented"),
        (
            "description: wrapped, see\nhttps://example.com\n# a comment\nname: x",
            "wrapped, see https://example.com",
        ),
        ("description: |-\n\ttabbed", "tabbed"),
        (r#"description: "Use "x" in C:\Users""#, r#"Use "x" in C:\Users"#),
        ("tags: [a, b]", "Heading"),
    ] {
        skill(&home, "x/SKILL.md", format!("\n--- \n{fields}\n---\n# Heading\n"));
        assert_eq!(shown(&home, "x")["description"], description, "{fields}");
    }
}

#[test]
fn only_the_users_own_folder_may_link_elsewhere() {
    let home = home();
    let file = home.put("../dotfiles/one/SKILL.md", "From the dotfiles");
    home.sh("mkdir -p skills $TINYCLAW_HOME/skills/two").ok();
    symlink(file.parent().unwrap(), home.state.join("skills/one")).unwrap();
    symlink(&file, home.state.join("skills/two/SKILL.md")).unwrap();
    symlink(&file, home.workspace.join("skills/three.md")).unwrap();
    let opening = typed(&home, &["hi"]);
    assert_has(&opening.system(), "- one: From the dotfiles\n- two: From the dotfiles\n</skills>");
    assert_has(&opening.warnings(), "skill three is skipped");
}

#[test]
fn the_nearest_of_a_name_wins_and_a_broken_one_is_named() {
    let home = home();
    home.configure(json!({"skills": {"dirs": [home.root.join("more")]}}));
    for dir in ["../more", "../.tc/skills", "../.agents/skills", ".agents/skills", "skills"] {
        home.put(format!("{dir}/review.md"), dir);
        assert_eq!(typed(&home, &["/review"]).said(), dir);
    }
    home.put("skills/review.md", "---\ndescription: no end");
    assert_has(&typed(&home, &["hi"]).warnings(), "skill review is skipped");
    assert_has(&dispatch(&home, &["/review"]).exits(2).stderr, "closing `---`");
}

#[test]
fn a_skill_grants_no_leave_and_can_be_kept_from_the_model() {
    let home = Home::new();
    let fields = "allowed-tools: write_file\nmodel: mock/small\ndisable-model-invocation: true";
    skill(&home, "ship.md", format!("---\n{fields}\n---\nShip it"));
    let calls = Reply::call("invoke_skill", json!({"skill": "ship"}))
        .and_call("write_file", json!({"path": "made", "content": ""}));
    let provider = home.serve([calls.into()]);
    home.claw(&["-s", "s", "--tools", "invoke_skill,write_file", "/ship"]).exits(4);
    assert_eq!(provider.last().model(), "small");
    assert_lacks(&provider.last().system(), "ship");
    assert_has(&of_type(&home.session("s"), "tool_result")[0].to_string(), "only the user");
    assert_eq!(sent(&home, via("cron"), "/ship").said(), "Ship it");
    assert_eq!(sent(&home, json!({"via": "cron", "parent": "s"}), "/ship").said(), "/ship");
}

#[test]
fn seven_are_built_in_and_a_new_one_works_at_once() {
    let home = home();
    let listed = home.claw(&["skills", "--json"]).ok().events();
    let names = ["commit", "explain", "refactor", "review", "skill-creator", "test", "weather"];
    assert_eq!(field(&listed, "name"), names);
    for name in names {
        assert_eq!(typed(&home, &[&format!("/{name} quince")]).said().matches("quince").count(), 1);
    }
    let path = home.claw(&["skills", "create", "mine"]).ok().stdout;
    assert_has(&typed(&home, &["/mine quince"]).said(), "for quince");
    home.put(path.trim(), "edited");
    for name in ["mine", "../x", "help"] {
        home.claw(&["skills", "create", name]).exits(2);
    }
    assert_eq!(home.read(path.trim()), "edited");
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn any_file_loads_or_is_named(
        text in r#"(---\n)?((name|description): ?|---\n|[|>'"\[$:# é\n\r\t]|\$[0-9]|a){1,20}"#,
    ) {
        let home = home();
        skill(&home, "x.md", &text);
        let opening = typed(&home, &["hi"]);
        prop_assert_ne!(opening.offers("invoke_skill"), opening.warnings().contains("is skipped"));
    }
}

#[test]
fn a_copy_that_kept_its_name_is_named_and_the_main_file_may_be_in_lower_case() {
    let home = home();
    skill(&home, "a/skill.md", "---\nname: a\n---\noriginal");
    skill(&home, "a/notes.md", "more");
    skill(&home, "b/SKILL.md", "---\nname: a\n---\ncopy");
    let opening = typed(&home, &["/a"]);
    assert!(
        opening.said().starts_with("original") && opening.said().ends_with("`file`.\n- notes.md")
    );
    assert_has(&opening.warnings(), "skill b is skipped");
}
