use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn each_setting_is_shown_with_its_source_and_no_secret() {
    let mut home = Home::new();
    let acme = json!({"baseUrl": "http://acme.invalid", "apiKeys": ["short", "${MOCK_KEY}"]});
    home.configure(json!({"agent": {"maxRounds": 7}, "models": {"providers": {"acme": acme}}}));
    home.set_env("TINYCLAW_MODEL", "acme/big");
    let printed = home.claw(&["config", "--json", "--set", "session.lockWaitSec=9"]).ok();
    let row = |key| printed.events().into_iter().find(|row| row["key"] == key).unwrap();
    assert_has(row("agent.maxRounds")["source"].as_str().unwrap(), "config.json5");
    assert_eq!(row("agent.model")["source"], "TINYCLAW_MODEL");
    assert_eq!(row("session.lockWaitSec")["source"], "--set");
    assert_eq!(row("logging.level")["source"], "default");
    assert_eq!(row("models.providers.acme.apiKeys")["value"], json!(["[REDACTED]", "${MOCK_KEY}"]));
}

#[test]
fn a_secret_under_any_name_is_masked_wherever_settings_are_shown() {
    let home = Home::new();
    let _provider = home.serve([]);
    let key = json!({"command": ["echo", "hush-1"]});
    let acme = json!({
        "baseUrl": "http://hush-2@acme.invalid/v1?sig=hush-3",
        "headers": {"X-Team": "hush-4"},
        "apiKeys": [key, {"file": "/keys/acme"}],
    });
    let server = json!({"enabled": false, "env": {"DSN": "hush-5", "WHERE": "${HOME}"}});
    home.configure(
        json!({"models": {"providers": {"acme": acme}}, "mcp": {"servers": {"db": server}}}),
    );
    for command in [&["config"][..], &["config", "get"], &["/debug"]] {
        let shown = home.claw(command).ok().stdout;
        assert_lacks(&shown, "hush");
        ["acme.invalid/v1", "/keys/acme", "${HOME}"].iter().for_each(|it| assert_has(&shown, it));
    }
}

#[test]
fn set_keeps_comments_however_the_file_was_saved() {
    let clean = "// top\n{\n  agent: {\n    model: 'a/b', // why\n  },\n}\n";
    for text in [clean.into(), clean.replace('\n', "\r\n"), format!("\u{feff}{}", clean.trim())] {
        let home = Home::new();
        let path = home.put(home.state.join("config.json5"), text);
        home.claw(&["config", "set", "agent.model", "c/d"]).ok();
        home.claw(&["config", "set", "security.allow", "['write']"]).ok();
        ["// top", "// why"].iter().for_each(|comment| assert_has(&home.read(&path), comment));
        assert_eq!(home.claw(&["config", "get", "agent.model"]).ok().stdout, "c/d\n");
        assert_has(&home.claw(&["config", "get", "security.allow"]).ok().stdout, "write");
        home.claw(&["config", "unset", "agent.model"]).ok();
        assert_eq!(home.claw(&["config", "get", "agent.model"]).ok().stdout, "null\n");
    }
}

#[test]
fn set_makes_the_file_and_writes_through_a_link() {
    let home = Home::new();
    home.claw(&["config", "set", "agent.maxRounds", "3"]).ok();
    let (link, real) = (home.state.join("config.json5"), home.workspace.join("dotfile"));
    std::fs::rename(&link, &real).unwrap();
    symlink(&real, &link).unwrap();
    home.claw(&["config", "set", "agent.maxRounds", "4"]).ok();
    assert!(link.is_symlink());
    assert_has(&home.read(real), "4");
}

#[test]
fn changes_made_at_once_are_all_kept() {
    let home = Home::new();
    home.sh("for n in 1 2 3 4 5 6; do tinyclaw config set models.aliases.a$n a/b & done; wait")
        .ok();
    assert_eq!(home.claw(&["config", "list"]).ok().stdout.matches("models.aliases.a").count(), 6);
}

#[test]
fn a_header_may_name_the_variable_that_holds_its_token() {
    let (home, key) = (Home::new(), "models.providers.acme.headers.Authorization");
    home.claw(&["config", "set", key, "Bearer sk-123"]).exits(2);
    home.claw(&["config", "set", key, "Bearer ${ACME}"]).ok();
    assert_eq!(home.claw(&["config", "get", key]).ok().stdout, "Bearer ${ACME}\n");
}

#[test]
fn a_wrong_key_a_wrong_value_or_a_secret_changes_nothing() {
    let home = Home::new();
    let path = home.put(home.state.join("config.json5"), "{}");
    for (key, value, cause) in [
        ("agent.modle", "x", "modle"),
        ("agent.maxRounds", "many", "maxRounds"),
        ("models.providers.acme.apiKeys", "['sk-123']", "shell history"),
    ] {
        assert_has(&home.claw(&["config", "set", key, value]).exits(2).stderr, cause);
    }
    assert_eq!(home.read(path), "{}");
}

#[test]
fn the_schema_accepts_what_the_programs_do() {
    let schema: Value = Home::new().claw(&["config", "schema"]).ok().stdout.parse().unwrap();
    assert!(jsonschema::is_valid(
        &schema,
        &json!({"agent": {"model": "a/b"}, "budget": {"daily": 5}})
    ));
    assert!(!jsonschema::is_valid(&schema, &json!({"agent": {"modle": "a/b"}})));
}

#[test]
fn a_key_that_is_written_twice_is_refused() {
    let home = Home::new();
    for text in
        ["{security: {deny: ['bash']},\nsecurity: {}}", "{models: {aliases: {a: 'x/y', a: 'x/z'}}}"]
    {
        home.put(home.state.join("config.json5"), text);
        let refusal = home.claw(&["config"]).exits(2).stderr;
        assert_has(&refusal, "twice");
        assert_has(&refusal, "line 1");
    }
}
