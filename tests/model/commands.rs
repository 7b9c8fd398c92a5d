//! `models`, `providers` and `models auth add`.

use std::os::unix::fs::PermissionsExt;

use super::*;

#[test]
fn models_lists_what_is_usable_here() {
    let mut home = home();
    assert_has(&home.claw(&["models"]).ok().stderr, "no model is set up");
    let all = home.claw(&["models", "--all", "--json"]).ok().events();
    let aliased = all.iter().flat_map(|model| model["aliases"].as_array().unwrap());
    let aliases = tc_config::models::aliases(&Default::default()).len();
    assert_eq!(aliased.count(), aliases, "an alias names no listed model");

    home.set_env("DEEPSEEK_API_KEY", KEY);
    home.configure(json!({"models": {"aliases": {"quick": "deepseek/deepseek-flash"}}}));
    let usable = home.claw(&["models", "list", "--json"]).ok().events();
    assert_eq!(field(&usable, "name"), ["deepseek/deepseek-flash", "deepseek/deepseek-v4-pro"]);
    assert_has(
        &home.claw(&["models"]).ok().stdout,
        "* deepseek/deepseek-flash   quick    1.0M    0.30     1.20\n",
    );
}

#[test]
fn a_local_server_is_asked_what_it_serves() {
    let home = home();
    let server = Server::start(|request| {
        assert_eq!(request.path, "/v1/models");
        HttpResponse::json(200, json!({"data": [{"id": "tiny:1b"}]}))
    });
    home.configure(
        json!({"models": {"providers": {"ollama": {"baseUrl": format!("{}/v1", server.url)}}}}),
    );
    assert_eq!(field(&home.claw(&["models", "--json"]).ok().events(), "name"), ["ollama/tiny:1b"]);
}

#[test]
fn providers_says_what_each_needs_and_shows_no_key() {
    let mut home = home();
    home.set_env("GROQ_API_KEYS", format!("{KEY},another"));
    let table = home.claw(&["providers"]).ok().stdout;
    assert_eq!(table.lines().count(), 14);
    assert_has(&table, "needs ANTHROPIC_API_KEY");
    assert_has(&table, "ready: 2 keys in GROQ_API_KEYS");
    assert_lacks(&(table + &home.claw(&["providers", "list", "--json"]).ok().stdout), KEY);
}

#[test]
fn a_stored_key_is_private_and_is_used() {
    let home = home();
    let provider = Provider::start([say("ok")]);
    home.configure(json!({"models": {"providers": {"groq": {"baseUrl": provider.url}}}}));
    let add = |key: &str, args: &[&str]| {
        home.pipe(key, &[&["tinyclaw", "models", "auth", "add"], args].concat())
    };
    add("old-key", &["groq"]).ok();
    add("\u{feff}new-key\r\n", &["groq", "--replace"]).ok();
    add("two words", &["groq"]).exits(2);
    add("key", &["nobody"]).exits(2);
    assert_eq!(
        home.state.join("credentials.json5").metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
    home.claw(&["-m", "groq", "hi"]).ok();
    assert_eq!(provider.last().key(), "new-key");
}

#[test]
fn at_a_terminal_a_key_is_asked_for_and_not_shown() {
    let home = home();
    let pty = Pty::start(&home, &["tinyclaw", "models", "auth", "add", "groq"], (200, 24), false);
    pty.wait_for("Key for groq:");
    pty.press("typed-key\r");
    pty.wait_for("Stored a key");
    assert!(pty.echoes());
    assert_lacks(&pty.finish(0).text(), "typed-key");
    assert_has(&home.read(home.state.join("credentials.json5")), "\"typed-key\"");
}

#[test]
fn each_attempt_is_in_the_access_log() {
    let home = home();
    let provider = home.serve([fail(503, "", "down"), say("ok")]);
    home.claw(&["hi"]).ok();
    let log = home.sh("cat \"$TINYCLAW_HOME\"/logs/*.access.log").ok().stdout;
    for status in [503, 200] {
        assert_has(&log, &format!("{}/chat/completions {status} ", provider.url));
    }
}
