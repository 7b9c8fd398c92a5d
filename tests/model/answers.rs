//! Answers that miss their schema, and calls that go round in circles.

use super::*;

fn with_schema(home: &Home, closed: bool) {
    let schema = json!({"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"], "additionalProperties": !closed});
    home.put("s.json", schema.to_string());
}

#[test]
fn a_wrong_answer_is_asked_for_again_with_its_errors_and_only_a_valid_one_is_printed() {
    for mode in ["-n", "--stream"] {
        let home = home();
        with_schema(&home, false);
        let provider = home.serve([
            say(r#"{"n": "seven"}"#),
            say("Here:\n```json\n{\"n\": 7}\n```"),
            say("no JSON"),
        ]);
        assert_eq!(home.claw(&[mode, "--schema", "s.json", "count"]).ok().stdout, "{\"n\": 7}\n");
        assert_has(
            provider.last().said().last().unwrap(),
            r#"at $/n: "seven" is not of type "integer""#,
        );
        let printed = home.claw(&[mode, "--schema", "s.json", "count"]).exits(1);
        assert_eq!((printed.stdout.as_str(), provider.count()), ("", 5));
        assert_has(&printed.stderr, "it is not JSON");
    }
}

#[test]
fn structured_output_is_used_where_there_is_one_and_dropped_where_it_is_refused() {
    for (api, place) in APIS.into_iter().zip([
        "/output_config/format",
        "/response_format/json_schema",
        "/text/format",
    ]) {
        let home = home();
        with_schema(&home, true);
        let provider = home.serve_api(
            api,
            [fail(400, "", "json_schema is not supported"), say("```JSON\n{\"n\":1}\n```")],
        );
        home.claw(&["--bare", "--schema", "s.json", "count"]).ok();
        let sent = provider.requests();
        assert_eq!(sent[0].body.pointer(place).unwrap()["schema"]["required"], json!(["n"]));
        assert_eq!(sent[1].body.pointer(place), None);
        assert_has(&sent[1].system(), r#""required":["n"]"#);
    }
}

#[test]
fn nothing_to_report_need_not_meet_the_schema() {
    let home = home();
    with_schema(&home, true);
    let provider = home.serve([say("NOTHING_TO_REPORT")]);
    assert_eq!(home.claw(&["--bare", "--quiet-ok", "--schema", "s.json", "count"]).ok().stdout, "");
    assert_eq!(provider.last().body["response_format"], Value::Null);
}

#[test]
fn a_schema_that_is_wrong_costs_no_request() {
    let home = home();
    let provider = home.serve([say("{}")]);
    for schema in [r#"{"type": "objekt"}"#, r#"{"$ref": "other.json"}"#] {
        home.put("s.json", schema);
        assert_has(&home.claw(&["--schema", "s.json", "count"]).exits(2).stderr, "--schema");
    }
    assert_eq!(provider.count(), 0);
}

#[test]
fn identical_calls_get_a_correction_and_then_end_the_run() {
    for (limit, api) in [(3, Api::Messages), (2, Api::Chat), (5, Api::Responses)] {
        let home = home();
        let provider = home.serve_api(api, [call("glob", json!({"pattern": "*"}))]);
        home.configure(json!({"models": {"loopLimit": limit}}));
        assert_has(&home.claw(&["-s", "s", "go"]).exits(3).stderr, "loop");
        assert_eq!((provider.count(), stored(&home, "tool_result").len()), (limit + 1, limit));
        assert_has(provider.last().said().last().unwrap(), &format!("{limit} times in a row"));
    }
}

#[test]
fn a_model_that_heeds_the_correction_goes_on_and_no_limit_is_none() {
    let home = home();
    let glob = |pattern| call("glob", json!({"pattern": pattern}));
    let provider = home.serve([glob("a"), glob("a"), glob("a"), glob("b"), glob("a"), say("ok")]);
    home.claw(&["-s", "s", "go"]).ok();
    assert_eq!(stored(&home, "note").len(), 1);
    provider.play(std::iter::repeat_n(glob("a"), 6).chain([say("ok")]));
    home.claw(&["--set", "models.loopLimit=0", "go"]).ok();
}

#[test]
fn a_schema_that_anthropic_would_refuse_is_only_described_to_it() {
    let home = home();
    let provider = home.serve_api(Api::Messages, [say("{}")]);
    for (property, is_sent) in [
        (json!({"type": "array", "minItems": 1}), true),
        (json!({"type": "array", "minItems": 2}), false),
        (json!({"type": "integer", "maximum": 5}), false),
        (json!({"type": ["object", "null"]}), false),
    ] {
        let schema = json!({"type": "object", "properties": {"minimum": property}, "additionalProperties": false});
        home.put("s.json", schema.to_string());
        home.claw(&["--bare", "--schema", "s.json", "count"]).ok();
        assert_eq!(provider.last().body["output_config"].is_object(), is_sent, "{property}");
    }
}

#[test]
fn an_empty_answer_is_asked_for_once_more_and_never_sent_back() {
    let home = home();
    let empty = || chat_stream(&[json!({"content": null})], "stop");
    let provider = home.serve([empty(), empty(), empty(), say("ok")]);
    assert_has(&home.claw(&["-s", "s", "one"]).exits(1).stderr, "empty answer");
    assert_eq!(home.claw(&["-s", "s", "again"]).ok().stdout, "ok\n");
    assert_lacks(&provider.last().raw, "\"assistant\"");
    assert_rebuilt(&home, &provider.requests());

    provider.play([call("glob", json!({"pattern": "*"})), empty()]);
    assert_eq!(home.claw(&["the call is all there is to do"]).ok().stderr, "");
    assert_eq!(provider.count(), 6);
}
