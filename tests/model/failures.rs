//! Each failure gets its own remedy: a retry, another key, another model, or none.

use std::time::Duration;

use super::*;

fn keys_used(provider: &Provider) -> Vec<String> {
    provider.requests().iter().map(|request| request.key().into()).collect()
}

#[test]
fn failures_are_sorted_by_code_then_text_then_status() {
    let home = home();
    home.configure(json!({"models": {"retries": 1}}));
    let provider = home.serve([]);
    for (status, error, class, exit, requests) in [
        (401, json!({"message": "who?"}), "auth", 77, 1),
        (400, json!({"message": "API key not valid", "status": "INVALID_ARGUMENT"}), "auth", 77, 1),
        (429, json!({"code": "insufficient_quota", "message": "rate limit"}), "billing", 77, 1),
        (
            429,
            json!({"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}}),
            "billing",
            77,
            1,
        ),
        (400, json!({"message": "Your credit balance is too low"}), "billing", 77, 1),
        (429, json!({"message": "slow down"}), "rate_limit", 75, 2),
        (
            413,
            json!({"code": "rate_limit_exceeded", "message": "Limit 6000, Requested 9000"}),
            "rate_limit",
            1,
            1,
        ),
        (504, json!({"message": "gave up"}), "timeout", 75, 2),
        (529, json!({"type": "overloaded_error"}), "overload", 75, 2),
        (200, json!({"type": "overloaded_error"}), "overload", 75, 2),
        (400, json!({"code": "context_length_exceeded", "message": "no"}), "overflow", 1, 1),
        (400, json!({"message": "no such widget"}), "format", 1, 1),
        (404, json!({"message": "no such model"}), "unknown", 1, 1),
    ] {
        provider.play([HttpResponse::json(status, json!({"error": error})).into()]);
        let printed = ask(&home).exits(exit);
        assert_eq!(printed.of_type("error").pop().unwrap()["class"], class, "{error}");
        assert_eq!(printed.of_type("access").len(), requests, "{error}");
    }
}

#[test]
fn an_error_inside_a_stream_is_as_a_real_one() {
    let home = home();
    let provider = home
        .serve([sse("data: {\"error\":{\"code\":400,\"message\":\"no such option\"}}\n\n").into()]);
    assert_has(&home.claw(&["hi"]).exits(1).stderr, "no such option");
    assert_eq!(provider.count(), 1);
}

#[test]
fn a_web_page_is_one_short_line_and_benches_no_key() {
    let home = home();
    let page =
        format!("<html><title>Just a moment</title>invalid api key {}", "script();".repeat(6000));
    let provider = home.serve([HttpResponse::new(403, "text/html", page).into(), say("ok")]);
    set_provider(&home, json!({"apiKeys": ["first-key", "second-key"]}));
    let stderr = home.claw(&["hi"]).exits(1).stderr;
    assert_has(&stderr, "HTTP 403 with a web page from 127.0.0.1");
    assert!(stderr.len() < 400, "{stderr}");
    (0..2).for_each(|_| drop(ask(&home).ok()));
    assert_eq!(keys_used(&provider), ["first-key", "second-key", "first-key"]);
}

#[test]
fn a_pause_that_is_asked_for_is_kept_unless_it_is_too_long() {
    let home = home();
    let provider = home.serve([rate_limit("0.3"), say("ok"), rate_limit("2")]);
    home.configure(json!({"models": {"maxWaitSec": 1}}));
    ask(&home).ok();
    let requests = provider.requests();
    assert!(requests[1].at - requests[0].at >= Duration::from_millis(300));
    ask(&home).exits(75);
    assert_eq!(provider.count(), 3);
}

#[test]
fn a_pause_that_is_asked_for_in_words_counts_too() {
    let home = home();
    let provider = home.serve([]);
    for (status, words, seconds) in [
        (429, "Quota exceeded.\nPlease retry in 91.825721344s.", "91.8"),
        (200, "Rate limit reached. Please try again in 2m0.5s. Visit", "120.5"),
    ] {
        provider.play([HttpResponse::json(
            status,
            json!([{"error": {"code": 429, "message": words}}]),
        )
        .into()]);
        let printed = ask(&home).exits(75);
        assert_has(&printed.stderr, &format!("a pause of {seconds} s"));
        assert_eq!(printed.of_type("access").len(), 1);
    }
}

#[test]
fn a_provider_may_say_whether_to_retry() {
    let home = home();
    for (status, word, exit, requests) in [(500, "false", 75, 1), (425, "true", 1, 4)] {
        let response = HttpResponse::json(status, json!({})).header("x-should-retry", word);
        let provider = home.serve([response.into()]);
        ask(&home).exits(exit);
        assert_eq!(provider.count(), requests);
    }
}

#[test]
fn a_key_that_was_copied_with_its_quotes_is_named_as_the_cause() {
    let mut home = home();
    let _provider = home.serve([say("unused")]);
    home.set_env("MOCK_KEY", format!("“{KEY}”"));
    assert_has(&ask(&home).exits(2).stderr, "the key in the settings has a line break or");
}

#[test]
fn a_cap_on_output_that_is_more_than_a_minute_allows_is_lowered() {
    let home = home();
    let provider = Provider::start([decide(|request| {
        match request.body["max_completion_tokens"].as_u64().unwrap() + 1200 {
            ..=8000 => say("ok"),
            all => {
                fail(413, "rate_limit_exceeded", &format!("(TPM): Limit 8000, Requested {all},"))
            }
        }
    })]);
    home.configure(json!({"models": {"providers": {"groq": {"baseUrl": provider.url}}}}));
    assert_eq!(home.claw(&["-s", "s", "-m", "groq", "hi"]).ok().stdout, "ok\n");
    assert_eq!(
        (provider.count(), &provider.last().body["max_completion_tokens"]),
        (2, &json!(3400))
    );
    assert_rebuilt(&home, &provider.requests());
}

#[test]
fn a_failure_names_its_remedy_and_no_part_of_the_key() {
    let home = home();
    let quote = format!("{} {KEY}", "x".repeat(375));
    let provider =
        home.serve([fail(400, "", &quote), fail(404, "", "gone"), fail(401, "", "who?")]);
    assert_lacks(&ask(&home).exits(1).stdout, &KEY[..8]);
    assert_has(&ask(&home).exits(1).stderr, &format!("the URL {}", provider.url));

    let rude = Server::raw(drop);
    let local = json!({"vllm": {"baseUrl": provider.url}, "ollama": {"baseUrl": rude.url}});
    home.configure(json!({"models": {"providers": local}}));
    assert_has(&home.claw(&["-m", "vllm/m", "hi"]).exits(77).stderr, "set VLLM_API_KEY");
    assert_has(&home.claw(&["-m", "ollama/m", "hi"]).exits(75).stderr, "is its server running?");
}

#[test]
fn a_dropped_stream_takes_back_its_deltas() {
    let home = home();
    for api in APIS {
        let half = Reply { cut: true, ..Reply::text("half").and_call("glob", json!({})) };
        let _provider = home.serve_api(api, [half.into(), say("whole")]);
        let mut kinds = field(&ask(&home).ok().events(), "type");
        kinds.retain(|kind| kind != "status");
        let delta = "stream_text_delta";
        assert_eq!(
            kinds,
            [delta, "access", "stream_reset", "error", delta, "access", "text", "usage"]
        );
    }
}

#[test]
fn sessions_take_keys_in_turn_and_each_keeps_its_own() {
    let home = home();
    let provider = home.serve([say("ok")]);
    set_provider(&home, json!({"apiKeys": ["key-a", "key-b", "key-c"]}));
    for session in ["x", "y", "x", "z", "y", "w"] {
        home.claw(&["-s", session, "hi"]).ok();
    }
    assert_eq!(keys_used(&provider), ["key-a", "key-b", "key-a", "key-c", "key-b", "key-a"]);
}

#[test]
fn a_bad_key_is_benched_by_its_fingerprint_and_a_corrected_one_works_at_once() {
    let home = home();
    let refuse = |request: &Request| match request.key() {
        key if key.starts_with("wrong") => {
            fail(401, "authentication_error", &format!("bad key {key}"))
        }
        _ => say("ok"),
    };
    let provider = home.serve([decide(refuse)]);
    set_provider(&home, json!({"apiKeys": [{"command": ["echo", "wrong-key-1"]}, "right-key-2"]}));
    let printed: String = (0..4).map(|_| ask(&home).ok().stdout).collect();
    assert_eq!(keys_used(&provider)[..3], ["wrong-key-1", "right-key-2", "right-key-2"]);
    assert_eq!(provider.count(), 5);
    assert_lacks(&(printed + &home.read(home.state.join("cooldowns.json"))), "wrong-key-1");

    // Alone, the benched key is still tried.
    set_provider(&home, json!({"apiKeys": ["wrong-key-1"]}));
    assert_has(&ask(&home).exits(77).stderr, "check the key in the settings");
    set_provider(&home, json!({"apiKeys": ["right-key-1", "wrong-key-1"]}));
    ask(&home).ok();
    assert_eq!(keys_used(&provider)[5..], ["wrong-key-1", "right-key-1"]);
}

#[test]
fn when_everything_rests_it_is_tried_all_the_same() {
    let home = home();
    let provider = home.serve([fail(402, "billing_error", "pay")]);
    set_provider(&home, json!({"apiKeys": ["key-a", "key-b"]}));
    ask(&home).exits(77);
    provider.play([say("paid")]);
    ask(&home).ok();
    assert_eq!(provider.count(), 3);
}

#[test]
fn a_key_that_was_refused_is_not_tried_for_a_fallback_nor_before_a_short_pause() {
    let home = home();
    let provider = home.serve([fail(402, "billing_error", "pay")]);
    home.claw(&["--set", "agent.fallbacks=['mock/small']", "hi"]).exits(77);
    assert_eq!(provider.count(), 1);

    provider.play([rate_limit("0"), say("ok")]);
    set_provider(&home, json!({"apiKeys": [KEY, "funded"]}));
    ask(&home).ok();
    assert_eq!(keys_used(&provider)[1..], ["funded", "funded"]);
}

#[test]
fn a_rate_limit_benches_one_model_for_all_processes() {
    let home = home();
    let provider =
        home.serve([decide(|it| if it.model() == "big" { rate_limit("50") } else { say("ok") })]);
    home.configure(json!({"agent": {"fallbacks": ["mock/small"]}}));
    for _ in 0..2 {
        assert_has(&home.claw(&["hi"]).ok().stderr, "falling back to mock/small");
    }
    assert_eq!(
        provider.requests().iter().map(Request::model).collect::<Vec<_>>(),
        ["big", "small", "small"]
    );
}

#[test]
fn a_fallback_takes_over_in_mid_turn_in_another_format_with_its_own_key() {
    for (first, second) in [(0, 1), (1, 2), (2, 0)].map(|(a, b)| (APIS[a], APIS[b])) {
        let mut home = home();
        home.set_env("TINYCLAW_API_KEY", "for-the-first-alone");
        let thought =
            Reply { thinking: "private".into(), ..Reply::call("glob", json!({"pattern": "*"})) };
        let down = home.serve_api(first, [thought.into(), fail(503, "api_error", "down")]);
        let spare = Provider::start([call("glob", json!({"pattern": "?"})), say("from the spare")]);
        home.configure(json!({
            "agent": {"fallbacks": ["spare/m"]},
            "models": {"retries": 1, "providers": {"spare": {"api": second.setting(), "baseUrl": spare.url}}},
        }));
        let printed = home.claw(&["-s", "s", "go"]).ok();
        assert_eq!(printed.stdout, "from the spare\n");
        assert_eq!(printed.stderr.matches("falling back to spare/m").count(), 1);
        assert_eq!(field(&stored(&home, "usage"), "model"), ["mock/big", "spare/m", "spare/m"]);
        assert_eq!((down.count(), spare.last().results().len(), spare.last().key()), (3, 2, ""));
        assert_lacks(&spare.last().raw, "private");
        assert_rebuilt(&home, &[down.requests(), spare.requests()].concat());
    }
}

#[test]
fn when_all_models_fail_each_is_named_and_later_may_help() {
    let home = home();
    let _provider = home.serve([decide(|it| {
        if it.model() == "big" { fail(404, "", "gone") } else { fail(503, "", "down") }
    })]);
    home.configure(json!({"agent": {"fallbacks": ["mock/small"]}}));
    let stderr = home.claw(&["hi"]).exits(75).stderr;
    assert_has(&stderr, "tinyclaw: mock/big: HTTP 404: gone;");
    assert_has(&stderr, "\n  mock/small: HTTP 503: down");
}

#[test]
fn a_rejected_image_stays_in_the_transcript_and_leaves_the_context() {
    let home = home();
    home.put("bad.png", b"\x89PNG\r\n\x1a\nbroken");
    let provider =
        home.serve([fail(400, "invalid_request_error", "Could not process image"), say("ok")]);
    home.claw(&["-s", "s", "-a", "bad.png", "look"]).exits(1);
    home.claw(&["-s", "s", "hello"]).ok();
    assert_eq!(
        provider.requests().iter().map(|it| it.raw.contains("base64")).collect::<Vec<_>>(),
        [true, false]
    );
    assert_eq!(stored(&home, "user")[0]["attachments"][0]["name"], "bad.png");
}

#[test]
fn words_that_are_always_rejected_do_not_end_a_session() {
    let home = home();
    let provider = home.serve([decide(|it| {
        if it.raw.contains("poison") { fail(400, "", "no") } else { say("ok") }
    })]);
    home.claw(&["-s", "s", "the word is quince"]).ok();
    home.claw(&["-s", "s", "poison"]).exits(1);
    home.claw(&["-s", "s", "hello"]).ok();
    assert_has(&provider.last().raw, "quince");
    assert_rebuilt(&home, &provider.requests());
}

#[test]
fn what_a_rejection_names_is_left_out_once() {
    for (api, part, complaint) in [
        (Api::Chat, "stream_options", "unknown field stream_options"),
        (Api::Chat, "\"max_tokens\"", "use max_completion_tokens"),
        (Api::Chat, "reasoning_effort", "reasoning_effort is not supported"),
        (Api::Messages, "signature", "Invalid `signature` in a block"),
        (Api::Responses, "encrypted_content", "Item 'rs_1' was provided without its required item"),
    ] {
        let home = home();
        let thoughtful = Reply { thinking: "hm".into(), ..Reply::text("ok") };
        let provider = home.serve_api(api, [thoughtful.into()]);
        home.claw(&["-s", "s", "one"]).ok();
        provider.play([fail(400, "invalid_request_error", complaint)]);
        home.claw(&["-s", "s", "--think", "low", "two"]).exits(1);
        let holds: Vec<_> =
            provider.requests()[1..].iter().map(|it| it.raw.contains(part)).collect();
        assert_eq!(holds, [true, false], "{part}");
    }
}

#[test]
fn a_provider_may_be_a_command_that_gets_no_key_but_its_own() {
    let home = home();
    let body = r#"pwd > "$TINYCLAW_WORKSPACE/folder"; cd "$TINYCLAW_WORKSPACE"
cat > asked; env > seen
if grep -q tool_result asked; then echo '{"type":"text","text":"done"}'
else echo '{"type":"tool_call","name":"glob","id":"","args":{"pattern":"*"}}'; fi
echo '{"type":"usage","input":5,"output":1,"cost":0.5}'"#;
    let _mock = home.serve([]);
    let program = home.script(home.root.join("provider"), body);
    home.configure(json!({"models": {"providers": {"mine": {"command": [program], "apiKeys": ["its-own-key"]}}}}));
    assert_eq!(home.claw(&["-s", "s", "-m", "mine/any", "go"]).ok().stdout, "done\n");
    assert_eq!(field(&stored(&home, "usage"), "cost"), [0.5, 0.5]);
    assert_eq!(events(&home.read("asked")).pop().unwrap()["model"], "any");
    assert_has(&home.read("seen"), "TINYCLAW_API_KEY=its-own-key");
    assert_lacks(&home.read("seen"), KEY);
    assert_has(&home.read("folder"), "/extensions");

    home.script(program, "echo 'out of order' >&2; exit 9");
    assert_has(&home.claw(&["-m", "mine/any", "go"]).exits(1).stderr, "out of order");
}
