//! Responses as servers really send them. `captures/` was recorded from llama.cpp and Ollama.

use std::fs;

use proptest::{prelude::*, sample::Index, test_runner::TestRunner};

use super::*;

fn capture(server: &str, api: Api, name: &str) -> Vec<u8> {
    let format = ["messages", "chat", "responses"][api as usize];
    fs::read(repo(&format!("tests/model/captures/{server}/{format}-{name}.sse"))).unwrap()
}

/// The text, the calls and the counts of a response, with the deltas joined.
fn decoded(printed: &Printed) -> Value {
    let joined = |kind| {
        printed
            .of_type(kind)
            .iter()
            .map(|it| it["text"].as_str().unwrap().to_owned())
            .collect::<String>()
    };
    assert_eq!(joined("stream_text_delta"), joined("text"));
    assert_eq!(printed.of_type("access").len(), 1, "a retry hid something");
    let usage = &printed.of_type("usage")[0];
    let prompt: u64 =
        ["input", "cache_read", "cache_write"].iter().map(|it| usage[it].as_u64().unwrap()).sum();
    json!([
        joined("text"),
        field(&printed.of_type("tool_call"), "args"),
        prompt,
        usage["output"],
        usage["stop"]
    ])
}

#[test]
fn recorded_streams_decode_alike_in_every_format() {
    let home = home();
    for api in APIS {
        let provider = home.serve_api(api, []);
        for (server, name, cap, expected) in [
            (
                "llama-server",
                "text",
                48,
                json!(["The capital of France is Paris.", [], 28, 8, "end"]),
            ),
            ("ollama", "text", 48, json!(["The capital of France is Paris.", [], 28, 8, "end"])),
            ("llama-server", "text-cut", 3, json!(["The capital of", [], 28, 3, "length"])),
            ("ollama", "text-cut", 3, json!(["The capital of", [], 28, 3, "length"])),
            (
                "llama-server",
                "tool-call",
                48,
                json!(["", [{"path": "notes.txt"}], 146, 33, "calls"]),
            ),
            ("ollama", "tool-call", 48, json!(["", [{"path": "notes.txt"}], 146, 33, "calls"])),
            ("llama-server", "tool-call-cut", 24, json!(["", [], 146, 24, "length"])),
            (
                "llama-server",
                "after-tool",
                48,
                json!(["The secret word is pelican.", [], 212, 8, "end"]),
            ),
            ("ollama", "after-tool", 48, json!(["The secret word is pelican.", [], 211, 8, "end"])),
            ("ollama-empty-reply", "tool-call", 48, json!(["", [], 131, 40, "end"])),
        ] {
            // No request to Responses has a cap below 16, so those recordings are scaled up to it.
            let (mut stream, mut expected) =
                (String::from_utf8(capture(server, api, name)).unwrap(), expected);
            if api == Api::Responses && cap < 16 {
                (stream, expected[3]) =
                    (stream.replace("output_tokens\":3,", "output_tokens\":16,"), json!(16));
            }
            provider.play([sse(stream).into()]);
            let asked = ndjson(&[
                json!({"type": "turn", "max_tokens": cap}),
                json!({"type": "user", "text": "hi"}),
            ]);
            assert_eq!(
                decoded(&home.pipe(asked, &["tc-model"]).ok()),
                expected,
                "{server} {api:?} {name}"
            );
        }
    }
}

#[test]
fn a_prompt_that_a_local_server_refuses_or_cuts_silently_is_an_overflow() {
    let home = home();
    let long = "word ".repeat(2500);
    for api in APIS {
        let refusal = fs::read(repo("tests/model/captures/llama-server/overflow.json")).unwrap();
        let provider =
            home.serve_api(api, [HttpResponse::new(400, "application/json", refusal).into()]);
        assert_has(&home.claw(&["--bare", &long]).exits(1).stderr, "the window is 2048");

        provider.play([sse(capture("ollama", api, "overflow")).into()]);
        set_provider(&home, json!({"defaults": {"quirks": {"cutsSilently": true}}}));
        let printed = home.claw(&["--bare", &long]).exits(1);
        assert_has(&printed.stderr, "cut the prompt to 256 tokens");
        assert_eq!((printed.stdout.as_str(), provider.count()), ("", 2));
    }
}

#[test]
fn a_short_prompt_that_counts_a_power_of_two_was_not_cut() {
    let home = home();
    let _provider = home.serve([Reply { usage: Some((256, 1)), ..Reply::text("ok") }.into()]);
    set_provider(&home, json!({"defaults": {"quirks": {"cutsSilently": true}}}));
    assert_eq!(home.claw(&["--bare", "--system=", &"word ".repeat(250)]).ok().stdout, "ok\n");
}

#[test]
fn a_stream_split_at_any_bytes_decodes_the_same() {
    let home = home();
    for api in APIS {
        let provider = home.serve_api(api, []);
        let text = String::from_utf8(capture("llama-server", api, "text"))
            .unwrap()
            .replace("Paris", "Pä\u{2028}中🦀");
        let crlf =
            format!("\u{feff}: hello\n\n{}", text.replace("data: ", "data:")).replace('\n', "\r\n");
        let streams =
            [text.into_bytes(), crlf.into_bytes(), capture("llama-server", api, "tool-call")];
        let decode = |pieces: Vec<Vec<u8>>| {
            provider.play([HttpResponse { pieces, ..sse("") }.into()]);
            decoded(&ask(&home).ok())
        };
        let whole = streams.clone().map(|stream| decode(vec![stream]));
        assert_eq!([&whole[0][0], &whole[1][0]], ["The capital of France is Pä\u{2028}中🦀."; 2]);
        for (stream, whole) in streams.iter().zip(&whole) {
            assert_eq!(decode(stream.chunks(1).map(Vec::from).collect()), *whole);
        }
        let splits = (0..streams.len(), prop::collection::vec(any::<Index>(), 1..60));
        let outcome = TestRunner::new(seeded(20)).run(&splits, |(which, cuts)| {
            let stream = &streams[which];
            let mut cuts: Vec<_> =
                cuts.iter().map(|cut| cut.index(stream.len())).chain([0, stream.len()]).collect();
            cuts.sort_unstable();
            prop_assert_eq!(
                &decode(cuts.windows(2).map(|it| stream[it[0]..it[1]].to_vec()).collect()),
                &whole[which]
            );
            Ok(())
        });
        outcome.unwrap();
    }
}

#[test]
fn a_stream_that_ends_early_anywhere_gives_the_whole_response_or_none() {
    let home = home();
    home.configure(json!({"models": {"retries": 0}}));
    for api in APIS {
        let provider = home.serve_api(api, []);
        let stream = capture("llama-server", api, "tool-call");
        for length in (0..stream.len()).step_by(131) {
            provider.play([sse(&stream[..length]).into()]);
            let ran = ask(&home);
            let calls = field(&of_type(&events(&ran.stdout), "tool_call"), "args");
            let outcome = (ran.code, calls);
            assert!(
                [(75, vec![]), (0, vec![json!({"path": "notes.txt"})])].contains(&outcome),
                "{api:?} {length}: {ran:?}"
            );
        }
    }
}

fn fragment(id: &str, name: &str, args: Value) -> Value {
    json!({"tool_calls": [{"id": id, "function": {"name": name, "arguments": args}}]})
}

#[test]
fn calls_without_an_index_that_end_in_stop_both_run() {
    let home = home();
    home.put("x", "plum");
    home.put("y", "fig");
    let read = |id, path| fragment(id, "read_file", json!({"path": path}).to_string().into());
    let provider = home.serve([chat_stream(&[read("a", "x"), read("b", "y")], "stop"), say("ok")]);
    assert_eq!(home.claw(&["go"]).ok().stdout, "ok\n");
    let results = provider.last().results();
    assert_has(&results[0], "plum");
    assert_has(&results[1], "fig");
}

#[test]
fn an_illegal_id_that_is_used_again_gives_distinct_ids_that_stay() {
    let home = home();
    home.put("one", "1st");
    home.put("two", "2nd");
    let read =
        |path| chat_stream(&[fragment("bash:0", "read_file", json!({"path": path}))], "tool_calls");
    let provider = home.serve([read("one"), read("two"), say("ok")]);
    home.claw(&["go"]).ok();
    let requests = provider.requests();
    assert!(requests[2].parts().starts_with(&requests[1].parts()));
    assert_has(&requests[2].results()[1], "2nd");
}

#[test]
fn arguments_may_be_empty_null_or_an_object_and_go_back_as_a_string() {
    let home = home();
    let deltas = [
        fragment("a", "list_files", json!("")),
        fragment("b", "glob", json!(r#"{"pattern":"*"}"#)),
        json!({"tool_calls": [{"function": {"arguments": null}}]}),
        fragment("c", "read_file", json!({"path": "x"})),
        fragment("d", "read file!", json!("{not json")),
    ];
    let provider = home.serve([chat_stream(&deltas, "tool_calls"), say("ok")]);
    home.claw(&["--system=", "go"]).ok();
    let body = provider.last().body;
    let sent = body["messages"][1]["tool_calls"].as_array().unwrap().iter();
    let sent: Vec<_> = sent.map(|call| call["function"]["arguments"].as_str().unwrap()).collect();
    assert_eq!(sent, ["{}", r#"{"pattern":"*"}"#, r#"{"path":"x"}"#, "{}"]);
}

#[test]
fn a_whole_json_body_counts_as_a_stream_would() {
    let home = home();
    let call = json!({"id": "a", "function": {"name": "glob", "arguments": "{\"a\":1}"}});
    let bodies = [
        json!({"type": "message", "stop_reason": "tool_use", "usage": {"input_tokens": 7, "output_tokens": 2},
            "content": [{"type": "text", "text": "hi"}, {"type": "tool_use", "id": "a", "name": "glob", "input": {"a": 1}}]}),
        json!({"choices": [{"message": {"content": "hi", "tool_calls": [call]}, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 7, "completion_tokens": 2}}),
        json!({"status": "completed", "usage": {"input_tokens": 7, "output_tokens": 2}, "output": [
            {"type": "message", "content": [{"type": "output_text", "text": "hi"}]},
            {"type": "function_call", "call_id": "a", "name": "glob", "arguments": "{\"a\":1}"}]}),
    ];
    for (api, body) in APIS.into_iter().zip(bodies) {
        let _provider = home.serve_api(api, [HttpResponse::json(200, body).into()]);
        assert_eq!(decoded(&ask(&home).ok()), json!(["hi", [{"a": 1}], 7, 2, "calls"]), "{api:?}");
    }
}

#[test]
fn blanks_before_a_whole_json_body_are_skipped() {
    let home = home();
    let body = json!({"choices": [{"message": {"content": "hi"}, "finish_reason": "stop"}]});
    let pieces = ["\u{feff}", "\n   \n", &body.to_string()].map(Vec::from).into();
    let _provider = home.serve([HttpResponse { pieces, ..sse("") }.into()]);
    assert_eq!(decoded(&ask(&home).ok())[0], "hi");
}

#[test]
fn thinking_in_tags_is_no_part_of_the_answer_however_it_is_split() {
    let home = home();
    let provider = home.serve([]);
    for (whole, answer) in [
        ("\n<think>a < b</think>\n\nfour </think>", "four </think>\n"),
        ("<thin> air <think>", "<thin> air <think>\n"),
        ("<", "<\n"),
    ] {
        for size in [1, 5, 100] {
            let pieces = whole.as_bytes().chunks(size).map(String::from_utf8_lossy);
            let deltas: Vec<_> = pieces.map(|piece| json!({"content": piece})).collect();
            provider.play([chat_stream(&deltas, "stop")]);
            assert_eq!(home.claw(&["--stream", "go"]).ok().stdout, answer);
        }
        assert_eq!(home.claw(&["go"]).ok().stdout, answer);
    }
}

#[test]
fn an_emoji_that_is_split_between_two_deltas_is_joined() {
    let home = home();
    let frames = [r"a\\ud83d \ud83e", r"\udd80\n\udd80\u00e9"].map(|text| {
        format!("data: {{\"choices\":[{{\"delta\":{{\"content\":\"{text}\"}}}}]}}\n\n")
    });
    let _provider = home.serve([sse(frames.concat() + "data: [DONE]\n\n").into()]);
    assert_eq!(decoded(&ask(&home).ok())[0], "a\\ud83d 🦀\n\u{fffd}é");
}

#[test]
fn a_refusal_is_no_answer() {
    let home = home();
    let deltas = [json!({"content": "half"}), json!({"refusal": "not that"})];
    let _provider = home.serve([chat_stream(&deltas, "stop")]);
    let printed = home.claw(&["go"]).exits(1);
    assert_eq!(printed.stdout, "");
    assert_has(&printed.stderr, "not that");
}

#[test]
fn a_stream_with_any_of_its_values_changed_is_decoded_or_refused() {
    let home = home();
    home.configure(json!({"models": {"retries": 0}}));
    let mut random = fastrand::Rng::with_seed(7);
    for api in APIS {
        let provider = home.serve_api(api, []);
        let streams = ["text", "tool-call"].map(|name| capture("llama-server", api, name));
        let mut asked = Vec::new();
        let steps = (0..100).map(|number| {
            let text = String::from_utf8_lossy(&streams[number % 2]);
            let frames = text.lines().filter_map(|line| line.strip_prefix("data: ")?.parse().ok());
            let frames = frames.map(|frame| format!("data: {}\n\n", mutated(frame, &mut random)));
            asked.extend([
                json!({"type": "session", "v": 1, "id": "s", "cwd": home.workspace}),
                json!({"type": "user", "text": "hi"}),
                json!({"type": "sync"}),
            ]);
            sse(frames.collect::<String>()).into()
        });
        provider.play(steps.collect::<Vec<_>>());
        let ran = home.pipe(ndjson(&asked), &["tc-model"]);
        assert_eq!(of_type(&events(&ran.stdout), "sync").len(), 100, "{}", ran.stderr);
        assert_eq!(provider.count(), 100);
    }
}

/// `value` with about one in thirty of its parts replaced by something odd.
fn mutated(value: Value, random: &mut fastrand::Rng) -> Value {
    let odd =
        [json!(null), json!(u64::MAX), json!(-1.5), json!(""), json!("中"), json!([[]]), json!({})];
    match value {
        _ if random.u8(..30) == 0 => odd[random.usize(..odd.len())].clone(),
        Value::Array(items) => items.into_iter().map(|it| mutated(it, random)).collect(),
        Value::Object(fields) => {
            fields.into_iter().map(|(name, it)| (name, mutated(it, random))).collect()
        }
        other => other,
    }
}
