//! What is sent: names, thinking, quirks and files, and that all of it can be rebuilt.

use super::*;

const PNG: &[u8] = b"\x89PNG\r\n\x1a\npixels";

/// A built-in provider, moved to the mock.
fn built_in(home: &Home, name: &str, script: impl IntoIterator<Item = Step>) -> Provider {
    let provider = Provider::start(script);
    home.configure(json!({"models": {"providers": {name: {"baseUrl": provider.url, "apiKeys": ["${MOCK_KEY}"]}}}}));
    provider
}

#[test]
fn a_url_may_end_in_a_slash_and_only_the_first_slash_splits_a_name() {
    let home = home();
    let provider = home.serve([say("ok")]);
    set_provider(
        &home,
        json!({"baseUrl": format!("{}/", provider.url), "headers": {"X-Team": "${HOME}"}, "keyHeader": "api-key"}),
    );
    for id in ["lab/small-3.5:free", "big@20260101"] {
        let printed = home.claw(&["--json", "-m", &format!("mock/{id}"), "hi"]).ok();
        let sent = provider.last();
        assert_eq!((sent.path.as_str(), sent.model()), ("/v1/chat/completions", id));
        assert_eq!([&sent.headers["api-key"], &sent.headers["x-team"]], [KEY, &home.env["HOME"]]);
        assert_eq!(field(&printed.of_type("usage"), "cost"), [Value::Null]);
    }
}

#[test]
fn a_url_tells_its_wire_format_by_its_path_or_else_by_its_provider() {
    let home = home();
    let server = Server::start(|request| {
        HttpResponse::json(400, json!({"message": format!("at {}.", request.path)}))
    });
    let known = json!({"api": "openai-responses", "baseUrl": format!("{}/known", server.url)});
    home.configure(json!({"models": {"providers": {"known": known}}}));
    for (given, asked) in [
        ("/v1", "/v1/chat/completions"),
        ("/anthropic/", "/anthropic/v1/messages"),
        ("/anthropic/v1", "/anthropic/v1/messages"),
        ("/anthropic/chat/completions", "/anthropic/chat/completions"),
        ("/known", "/known/responses"),
        ("/known/messages", "/known/messages"),
    ] {
        let printed = home.claw(&["--api-url", &format!("{}{given}", server.url), "-m", "m", "hi"]);
        assert_has(&printed.exits(1).stderr, &format!("at {asked}."));
    }
}

#[test]
fn one_key_in_the_environment_is_a_whole_set_up() {
    let mut home = home();
    let provider =
        Provider::start([Reply { usage: Some((1_000_000, 100_000)), ..Reply::text("ok") }.into()]);
    home.set_env("ANTHROPIC_BASE_URL", provider.server.url.clone());
    home.set_env("ANTHROPIC_API_KEY", KEY);
    let printed = home.claw(&["--json", "hi"]).ok();
    let sent = provider.last();
    assert_eq!((sent.api, sent.model(), sent.key()), (Api::Messages, "claude-sonnet-5-6", KEY));
    assert_eq!(field(&printed.of_type("usage"), "cost"), [3.0]);
}

#[test]
fn thinking_is_mapped_to_each_models_own_setting() {
    let home = home();
    for (model, think, expected) in [
        (
            "anthropic/claude-sonnet-5-6",
            "high",
            json!({"thinking": {"type": "adaptive", "display": "summarized"}, "output_config": {"effort": "high"}}),
        ),
        ("anthropic/claude-sonnet-5-6", "off", json!({"output_config": {"effort": "low"}})),
        ("anthropic/claude-sonnet-5-6", "8000", json!({"output_config": {"effort": "medium"}})),
        ("anthropic/claude-sonnet-4-6", "xhigh", json!({"output_config": {"effort": "high"}})),
        ("anthropic/claude-haiku-5-5", "off", json!({"thinking": {"type": "disabled"}})),
        (
            "anthropic/claude-haiku-4-5",
            "low",
            json!({"thinking": {"type": "enabled", "budget_tokens": 2048}}),
        ),
        (
            "anthropic/claude-haiku-4-5",
            "999999",
            json!({"thinking": {"type": "enabled", "budget_tokens": 62976}}),
        ),
        (
            "openai/gpt-6.2-sol",
            "off",
            json!({"reasoning": {"effort": "low", "summary": "auto"}, "store": false}),
        ),
        (
            "deepseek/deepseek-v4-pro",
            "low",
            json!({"thinking": {"type": "enabled"}, "reasoning_effort": "high"}),
        ),
        (
            "xiaomi/mimo-v2.6-pro",
            "high",
            json!({"thinking": {"type": "enabled"}, "reasoning_effort": null}),
        ),
        ("openrouter/a/b", "4000", json!({"reasoning": {"max_tokens": 4000}})),
        (
            "groq/openai/gpt-oss-120b",
            "max",
            json!({"reasoning_effort": "high", "max_completion_tokens": 65536}),
        ),
        (
            "mistral/mistral-large-4",
            "high",
            json!({"reasoning_effort": null, "stream_options": null}),
        ),
    ] {
        let provider = built_in(&home, model.split('/').next().unwrap(), [say("ok")]);
        let asked = [
            json!({"type": "turn", "model": model, "think": think}),
            json!({"type": "user", "text": "hi"}),
        ];
        home.pipe(ndjson(&asked), &["tc-model"]).ok();
        for (name, value) in expected.as_object().unwrap() {
            assert_eq!(provider.last().body[name], *value, "{model} {think} {name}");
        }
    }
}

#[test]
fn a_history_is_made_fit_for_each_providers_quirks() {
    let home = home();
    let thought =
        Reply { thinking: "my reasons".into(), ..Reply::call("glob", json!({"pattern": "*"})) };
    let deepseek = built_in(&home, "deepseek", [thought.into(), fail(401, "", "no")]);
    home.claw(&["-s", "s", "--system=", "-m", "deepseek", "go"]).exits(77);
    assert_eq!(deepseek.last().body["messages"][1]["reasoning_content"], "my reasons");

    let [mistral, gemini] = ["mistral", "gemini"].map(|name| {
        let provider = built_in(&home, name, [say("ok")]);
        home.claw(&["-s", "s", "--system=", "-m", name, "again"]).ok();
        assert_lacks(&provider.last().raw, "my reasons");
        provider.last().body["messages"].as_array().unwrap().clone()
    });
    assert_eq!(field(&mistral, "role"), ["user", "assistant", "tool", "assistant", "user"]);
    assert_eq!(mistral[2]["tool_call_id"].as_str().unwrap().len(), 9);
    assert!(gemini[1]["tool_calls"][0]["extra_content"]["google"]["thought_signature"].is_string());
}

#[test]
fn a_provider_of_ones_own_is_found_through_variables_and_has_its_quirks() {
    let (mut home, provider) = (home(), Provider::start([say("{}")]));
    home.configure(json!({"models": {"providers": {"acme": {
        "baseUrlFromEnv": "${ACME_URL}",
        "keyVariables": ["ACME_PASS"],
        "defaultModel": "second",
        "models": [{"id": "first"}, {"id": "second", "quirks": {"cacheKey": true, "noStructuredOutput": true}}],
    }}}}));
    home.set_env("ACME_URL", &provider.url);
    home.set_env("ACME_PASS", KEY);
    home.put("any.json", r#"{"type": "object", "properties": {}, "additionalProperties": false}"#);
    let [plain, quirky, again, other] =
        [("a", "acme/first"), ("a", "acme"), ("a", "acme"), ("b", "acme")].map(|(name, model)| {
            home.claw(&["--bare", "-s", name, "-m", model, "--schema", "any.json", "hi"]).ok();
            provider.last()
        });
    assert_eq!(quirky.model(), "second");
    assert_has(&quirky.headers["authorization"], KEY);
    assert!(plain.body["response_format"].is_object() && quirky.body["response_format"].is_null());
    let key = |sent: &Request| sent.body["prompt_cache_key"].clone();
    assert!(key(&plain).is_null() && key(&quirky).is_string());
    assert_eq!(key(&quirky), key(&again));
    assert_ne!(key(&quirky), key(&other));
}

#[test]
fn each_request_extends_the_last_byte_for_byte_and_is_rebuilt_anywhere() {
    for api in APIS {
        let home = home();
        home.configure(json!({"agent": {"timezone": "America/Lima"}}));
        let thought =
            Reply { thinking: "hm".into(), ..Reply::call("glob", json!({"pattern": "*"})) };
        let provider = home.serve_api(api, [thought.into(), say("ok")]);
        home.claw(&["-s", "s", "one"]).ok();
        home.claw(&["-s", "s", "two"]).ok();
        let sent = provider.requests();
        for pair in sent.windows(2) {
            let (messages, _) = pair[0].raw.rsplit_once("],\"model\"").unwrap();
            assert!(pair[1].raw.starts_with(messages), "{api:?}");
        }
        assert_eq!(sent[2].raw.contains("\"signature\""), api == Api::Messages);
        assert_eq!(sent[2].raw.contains(SEALED), api == Api::Responses);
        assert_eq!(provider.server.connections(), 2);
        assert_rebuilt(&home, &sent);

        // The signature is bound to the old system prompt, and the mock would reject it.
        home.claw(&["-s", "s", "--system", "Be brief.", "three"]).ok();
        let transcript = home.read(home.session_file("s"));
        let print = |text: &str, number| home.pipe(text, &["tc-model", "--print-request", number]);
        assert_has(
            &print(&transcript.replace("\"two\"", "\"too\""), "3").exits(1).stderr,
            "hash differs",
        );
        assert_has(&print(&transcript, "5").exits(2).stderr, "has 4");
    }
}

#[test]
fn the_cache_is_asked_for_unless_the_question_is_alone() {
    for (name, model) in [("anthropic", "sonnet"), ("openrouter", "openrouter")] {
        let home = home();
        let provider = built_in(&home, name, [say("ok")]);
        for args in [&["--bare", "-s", "s"][..], &["--bare", "-s", "s"], &[]] {
            home.claw(&[args, &["-m", model, "hi"]].concat()).ok();
        }
        let asks: Vec<_> =
            provider.requests().iter().map(|it| it.body["cache_control"].is_object()).collect();
        assert_eq!(asks, [false, true, true]);
    }
}

#[test]
fn a_message_has_its_time_in_the_users_zone() {
    for (zone, is_setting) in [("Asia/Kolkata", true), ("Asia/Kolkata", false), ("XYZ-5:30", false)]
    {
        let mut home = home();
        let provider = home.serve([say("ok")]);
        match is_setting {
            true => home.configure(json!({"agent": {"timezone": zone}})),
            false => home.set_env("TZ", zone),
        }
        home.pipe(r#"{"type":"user","text":"hi","ts":"2026-01-01T20:00:00Z"}"#, &["tc-model"]).ok();
        assert_has(&provider.last().said()[0], "[Fri 2026-01-02 01:30 ");
    }
}

#[test]
fn images_pdfs_and_text_are_sent_in_each_formats_way_and_stored_once() {
    for (api, image, pdf) in [
        (Api::Messages, "image", "document"),
        (Api::Chat, "image_url", "file"),
        (Api::Responses, "input_image", "input_file"),
    ] {
        let home = home();
        home.put("a.png", PNG);
        home.put("b.pdf", "%PDF-1.7 pages");
        home.put("c.txt", "plum </file>");
        let provider =
            home.serve_api(api, [call("view_image", json!({"path": "a.png"})), say("ok")]);
        home.claw(&[
            "-s",
            "s",
            "--tools",
            "view_image",
            "-a",
            "a.png",
            "-a",
            "b.pdf",
            "-a",
            "c.txt",
            "look",
        ])
        .ok();
        let sent = provider.last();
        let count = |kind| sent.raw.matches(&format!("\"type\":\"{kind}\"")).count();
        assert_eq!((count(image), count(pdf)), (2, 1), "{api:?}");
        assert_eq!(sent.raw.matches("iVBORw0KGgpwaXhlbHM=").count(), 2);
        assert_has(&sent.said().concat(), "plum </file>");
        assert_lacks(&home.read(home.session_file("s")), "iVBORw0K");
        assert_eq!(home.state.join("blobs").read_dir().unwrap().count(), 3);
    }
}

#[test]
fn an_old_transcript_has_its_last_question_asked_again_and_nothing_is_asked_of_none() {
    let home = home();
    let provider = home.serve([say("first"), say("second")]);
    home.claw(&["-s", "s", "why?"]).ok();
    let again = home.pipe(home.read(home.session_file("s")), &["tc-model"]).ok();
    assert_eq!(field(&again.of_type("text"), "text"), ["second"]);
    assert_eq!(provider.last().raw, provider.requests()[0].raw);

    let failed = "{\"type\":\"error\",\"message\":\"upstream\",\"exit\":2}\n";
    assert_eq!(
        home.pipe(format!("{{\"type\":\"user\",\"text\":\"x\"}}\n{failed}"), &["tc-model"])
            .ok()
            .stdout,
        failed
    );
    assert_eq!(home.pipe("", &["tc-model"]).ok().stdout, "");
    assert_eq!(provider.count(), 2);
}

#[test]
fn a_dry_run_prints_the_request_and_its_price_and_sends_nothing() {
    let home = home();
    let provider = home.serve([say("ok")]);
    let dry = home.sh("tc-dispatch --bare hello | tc-model --dry-run").ok().events().remove(0);
    assert_eq!(provider.count(), 0);
    home.claw(&["--bare", "hello"]).ok();
    assert_eq!(dry["body"], provider.last().body);
    let longest_answer = dry["max_cost"].as_f64().unwrap() - dry["input_cost"].as_f64().unwrap();
    assert!((longest_answer - 0.01).abs() < 1e-9, "{dry}");
}

#[test]
fn a_tools_schema_is_sent_alike_however_it_was_written() {
    let home = home();
    let provider = home.serve([say("ok")]);
    let sent = |schema: &str| {
        let tools = format!(r#"{{"type":"tools","tools":[{{"name":"t","parameters":{schema}}}]}}"#);
        home.pipe(tools + "\n" + r#"{"type":"user","text":"hi"}"#, &["tc-model"]).ok();
        provider.last().raw
    };
    let usual = sent(r#"{"type":"object","properties":{"é":{"minimum":100.0}}}"#);
    assert_has(&usual, r#""parameters":{"type":"object","properties":{"é":{"minimum":100.0}}}"#);
    assert_eq!(sent(r#"{"type":"object","properties":{"é":{"minimum":1e2}}}"#), usual);
    let plain = sent(r#"{"type":"object","properties":{"é":{}}}"#);
    assert_eq!(sent(r#"{"type":"object","properties":{"\u00e9":{}}}"#), plain);
    assert_eq!(sent(r#"{"type":"object","properties": {"é": {}}}"#), plain);
    assert_eq!(sent("{}"), sent(r#"{"type":"object","properties":{}}"#));
}
