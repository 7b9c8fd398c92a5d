use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::json;

use crate::support::*;

/// A home whose local servers are all at `url`, and whose Anthropic is at `hosted`.
fn home_with(local: &Server, hosted: &Provider) -> Home {
    let mut home = Home::new();
    let names = ["ollama", "llamacpp", "lmstudio", "vllm", "litellm"];
    let pairs = names.map(|name| format!("models.providers.{name}.baseUrl={}/{name}", local.url));
    home.set_env("TINYCLAW_SET", pairs.join("\n"));
    home.set_env("ANTHROPIC_BASE_URL", &hosted.url);
    home
}

fn no_servers() -> Server {
    Server::start(|_| HttpResponse::json(404, json!({})))
}

#[test]
fn a_key_in_the_environment_is_found_proved_and_not_copied() {
    let (local, hosted) = (no_servers(), Provider::start([say("ready")]));
    let mut home = home_with(&local, &hosted);
    home.set_env("ANTHROPIC_API_KEY", KEY);
    assert_has(&home.claw(&["onboard"]).ok().stdout, "anthropic/");
    assert_eq!(hosted.count(), 1);
    let written = home.read(home.state.join("config.json5"));
    assert_has(&written, "// ");
    assert_lacks(&written, KEY);
    assert!(home.claw(&["config", "get", "agent.model"]).ok().stdout.starts_with("anthropic/"));
    assert_eq!(home.claw(&["sessions"]).ok().stdout, "");
}

#[test]
fn a_person_picks_among_the_chat_models_of_a_local_server() {
    let models = json!({"data": [{"id": "nomic-embed"}, {"id": "first"}, {"id": "second"}]});
    let answer = r#"data: {"choices":[{"delta":{"content":"ready"},"finish_reason":"stop"}]}"#;
    let local = Server::start(move |request| match request.path.as_str() {
        "/lmstudio/models" if request.headers["authorization"].ends_with(KEY) => {
            HttpResponse::json(200, models.clone())
        }
        "/lmstudio/chat/completions" => {
            HttpResponse::new(200, "text/event-stream", format!("{answer}\n\ndata: [DONE]\n\n"))
        }
        _ => HttpResponse::json(404, json!({})),
    });
    let mut home = home_with(&local, &Provider::start([say("unused")]));
    home.set_env("LM_API_TOKEN", KEY);
    let pty = Pty::start(&home, &["tinyclaw", "onboard"], (100, 24), false);
    pty.wait_for("lmstudio/second");
    assert_lacks(&pty.text(), "embed");
    pty.press("j\r");
    pty.finish(0);
    assert_eq!(home.claw(&["config", "get", "agent.model"]).ok().stdout, "lmstudio/second\n");
}

#[test]
fn with_nothing_found_it_says_what_to_do_and_writes_nothing() {
    let local = no_servers();
    let home = home_with(&local, &Provider::start([say("unused")]));
    assert_has(&home.claw(&["onboard"]).exits(2).stderr, "ANTHROPIC_API_KEY");
    assert_has(&home.claw(&["onboard", "--api-url", &local.url]).exits(2).stderr, "pass -m");
    assert!(!home.has(home.state.join("config.json5")));
}

#[test]
fn a_key_is_stored_only_once_it_has_worked() {
    let refusal = fail(401, "authentication_error", "invalid x-api-key");
    let (local, hosted) = (no_servers(), Provider::start([refusal, say("ready")]));
    let home = home_with(&local, &hosted);
    let (argv, keys) = (
        ["tinyclaw", "onboard", "-m", "haiku", "--key-stdin"],
        home.state.join("credentials.json5"),
    );
    home.pipe("sk-wrong-0123456789\n", &argv).exits(77);
    assert!(!home.has(&keys) && !home.has(home.state.join("config.json5")));

    home.pipe(format!("\u{feff}{KEY}\r\n"), &argv).ok();
    assert_has(&home.read(&keys), KEY);
    assert_eq!(fs::metadata(keys).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(home.claw(&["hello"]).ok().stdout, "ready\n");
}

#[test]
fn a_config_that_is_there_changes_only_when_asked_and_keeps_the_rest() {
    let (home, provider) = (Home::new(), Provider::start([say("ready")]));
    let path =
        home.put(home.state.join("config.json5"), "{\n  // mine\n  agent: {maxRounds: 7},\n}\n");
    let (before, url) = (home.read(&path), format!("{}/chat/completions", provider.url));
    let args = ["onboard", "--api-url", &url, "-m", "tiny"];
    assert_has(&home.claw(&args).exits(2).stderr, "--yes");
    assert_eq!((home.read(&path), provider.count()), (before, 0));

    home.claw(&[&args[..], &["--yes"]].concat()).ok();
    assert_has(&home.read(&path), "// mine");
    assert_eq!(home.claw(&["config", "get", "agent.maxRounds"]).ok().stdout, "7\n");
    assert_eq!(home.claw(&["hello"]).ok().stdout, "ready\n");
}
