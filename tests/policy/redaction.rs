//! Keys and tokens. Those here are put together as the test runs, so that no scanner trips on them.

use proptest::prelude::*;
use serde_json::json;
use tc_config::secrets::{MARK, redact_shapes};

use crate::support::*;

fn token(prefix: &str, length: usize) -> String {
    prefix.chars().chain("aB3".chars().cycle().take(length)).collect()
}

#[test]
fn common_tokens_are_known_by_their_shape_wherever_they_stand() {
    let web_token = [token("eyJ", 20), token("eyJ", 30), token("", 43)].join(".");
    let amazon = token("AKIA", 16).to_uppercase();
    let others = [
        ("sk-ant-api03-", 90),
        ("ghp_", 36),
        ("github_pat_", 82),
        ("xoxb-1-2-", 24),
        ("AIza", 35),
        ("ya29.", 60),
    ];
    for token in
        others.map(|(prefix, length)| token(prefix, length)).into_iter().chain([web_token, amazon])
    {
        for text in ["@", "KEY=@\r\n", "{\"k\":\"a\\n@\"}", "-@", "https://u:@/é", "@,@"] {
            assert_eq!(redact_shapes(&text.replace('@', &token)), text.replace('@', MARK));
        }
    }
}

#[test]
fn a_private_key_loses_its_lines_and_keeps_their_number() {
    let key = |line: &str| {
        format!("-----BEGIN RSA {0}-----\n{line}\n{line}\n-----END RSA {0}-----\n", "PRIVATE KEY")
    };
    let after = token("", 64);
    assert_eq!(redact_shapes(&(key(&token("+/", 62)) + &after)), key(MARK) + &after);
}

#[test]
fn ordinary_text_is_left_alone() {
    for text in [
        "sk-learn-pipeline-and-column-transformer-example",
        "task-0123456789abcdef0123456789abcdef0123456789",
        "npm_config_registry_authentication_token_for_ci",
        "hf_hub_download ASIA_PACIFIC_SOUTH_EAST sk-",
        "commit 3f786850e387550fdab836ed7e6dc881de23001b",
        &token("eyJ", 80),
    ] {
        assert_eq!(redact_shapes(text), text);
    }
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn no_text_around_a_token_hides_it_or_panics(
        noise in "(-----|BEGIN |END |\\n|PRIVATE KEY-----|eyJ|\\.|ya29|sk-|\\\\|n|é|-|[a-zA-Z0-9]{12}){0,20}",
    ) {
        let token = token("ghp_", 36);
        let text = format!("{noise} {token} {noise}");
        prop_assert!(!redact_shapes(&text).contains(&token));
    }
}

#[test]
fn results_lose_tokens_and_the_users_own_words_lose_only_our_keys() {
    let home = Home::new();
    let (found, piped) = (token("ghp_", 36), token("glpat-", 20));
    home.put("notes", format!("{found} {KEY}"));
    let read = Reply::call("read_file", json!({"path": "notes"}));
    let provider =
        home.serve([read.and_call("bash", json!({"command": "cat notes"})).into(), say("ok")]);
    home.pipe(format!("{piped} {KEY}"), &["tinyclaw", "-s", "s", "--log-level", "debug", "go"])
        .ok();
    let state = home.sh("find $TINYCLAW_HOME -type f -exec cat {} +").ok().stdout;
    for text in [provider.last().raw, state] {
        assert_lacks(&text, &found);
        assert_lacks(&text, KEY);
        assert_has(&text, &format!("{piped} {MARK}"));
        assert_has(&text, &format!("{MARK} {MARK}"));
    }
}

#[test]
fn keys_in_a_url_or_a_header_of_the_settings_are_ours_too() {
    let home = Home::new();
    home.configure(json!({"models": {"providers": {"a": {
        "api": "openai-completions",
        "baseUrl": "http://me:canary-one@a.example/v1?key=canary-two&version=plum-pear",
        "headers": {"X-Auth": "canary-three"},
    }}}}));
    let said = json!({"type": "note", "text": "me:canary-one@ canary-two canary-three plum-pear"});
    let shown = home.pipe(ndjson(&[said]), &["tc-session", "append", "s"]).ok().stdout;
    assert!(shown.contains("plum-pear") && !shown.contains("canary"), "{shown}");
}
