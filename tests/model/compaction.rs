//! Conversations that outgrow their window.

use super::*;

fn is_summary(request: &Request) -> bool {
    request.system().starts_with("You summarise")
}

/// A model that counts four bytes a token, refuses more than `window`, and otherwise does as `step` says.
fn narrow(window: usize, step: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Step {
    decide(move |request| {
        let tokens = request.raw.len() / 4;
        let reply = if is_summary(request) { Reply::text("the-summary") } else { step(request) };
        match tokens > window {
            true => fail(
                400,
                "invalid_request_error",
                &format!("prompt is too long: {tokens} tokens > {window} maximum"),
            ),
            false => {
                Reply { usage: Some((tokens as u64, 10)), thinking: "hm".into(), ..reply }.into()
            }
        }
    })
}

fn set_window(home: &Home, window: Option<usize>) {
    let model = |id| json!({"id": id, "contextWindow": window, "maxTokens": 100, "price": {"input": 10, "output": 10}});
    set_provider(home, json!({"models": [model("big"), model("small")]}));
}

fn talk(home: &Home, turns: std::ops::Range<usize>) {
    turns.for_each(|n| drop(home.claw(&["-s", "s", "--bare", &format!("message-{n}-")]).ok()));
}

fn long_answer(_: &Request) -> Reply {
    Reply::text(&"long ".repeat(300))
}

#[test]
fn a_summary_comes_before_the_window_fills_and_keeps_the_recent_messages_whole() {
    for api in APIS {
        let home = home();
        let provider = home.serve_api(api, [narrow(3000, long_answer)]);
        set_window(&home, Some(3000));
        talk(&home, 0..8);
        assert_eq!(stored(&home, "error"), [Value::Null; 0]);
        assert_eq!((stored(&home, "compaction").len(), stored(&home, "user").len()), (1, 8));
        let last = provider.last().raw;
        assert_has(&last, "the-summary");
        assert_has(&last, "message-6-");
        assert_lacks(&last, "message-1-");
        assert_rebuilt(&home, &provider.requests());
    }
}

#[test]
fn a_history_far_too_large_for_one_request_is_summarised_in_parts_with_none_left_out() {
    let home = home();
    let provider = home.serve([Reply::text(&"long ".repeat(900)).into()]);
    talk(&home, 0..8);
    provider.play([narrow(1500, |_| Reply::text("ok"))]);
    set_window(&home, None);
    talk(&home, 8..9);
    let read: String = provider
        .requests()
        .iter()
        .filter(|it| is_summary(it))
        .map(|it| it.said().concat())
        .collect();
    assert!(read.matches("<earlier>\nthe-summary").count() > 10);
    (0..8).for_each(|n| assert_has(&read, &format!("message-{n}-")));
    assert_rebuilt(&home, &provider.requests());
}

#[test]
fn one_long_turn_is_compacted_in_its_middle_and_still_knows_its_task() {
    for api in APIS {
        let home = home();
        let round = std::sync::atomic::AtomicUsize::new(0);
        let provider = home.serve_api(
            api,
            [narrow(2500, move |request| {
                match round.fetch_add(1, std::sync::atomic::Ordering::SeqCst) {
                    14.. => Reply::text("done"),
                    n => long_answer(request).and_call("glob", json!({"pattern": format!("*{n}")})),
                }
            })],
        );
        set_window(&home, Some(2500));
        assert_eq!(
            home.claw(&["-s", "s", "--bare", "--tools", "glob", "count the quinces"]).ok().stdout,
            "done\n"
        );
        assert!(stored(&home, "compaction").len() > 1);
        assert_has(&provider.last().said()[0], "count the quinces");
        assert_rebuilt(&home, &provider.requests());
    }
}

#[test]
fn an_oversized_result_is_cut_before_anything_is_summarised() {
    for window in [Some(3000), None] {
        let home = home();
        home.put("page", "a line of words\n".repeat(1500));
        let read = |it: &Request| {
            if it.results().is_empty() {
                Reply::call("read_file", json!({"path": "page"}))
            } else {
                Reply::text("ok")
            }
        };
        let provider = home.serve([narrow(3000, read)]);
        set_window(&home, window);
        home.claw(&["-s", "s", "--bare", "--tools", "read_file", "go"]).ok();
        assert_eq!((stored(&home, "prune").len(), stored(&home, "compaction").len()), (1, 0));
        assert_has(&provider.last().results()[0], "The middle is cut");
        assert_eq!(
            stored(&home, "tool_result")[0]["output"].as_str().unwrap().matches("words").count(),
            1500
        );
    }
}

#[test]
fn old_results_are_pruned_in_rare_large_steps() {
    let home = home();
    (0..18).for_each(|n| drop(home.put(n.to_string(), "a line of words\n".repeat(250))));
    let provider = home.serve([narrow(100_000, |request| match request.results().len() {
        18.. => Reply::text("ok"),
        n => Reply::call("read_file", json!({"path": n.to_string()})),
    })]);
    home.configure(json!({"compaction": {"pruneTokens": 5000, "keep": 2}}));
    home.claw(&["-s", "s", "go"]).ok();
    let sent = provider.requests();
    let breaks =
        sent.windows(2).filter(|pair| !pair[1].parts().starts_with(&pair[0].parts())).count();
    assert!((1..=3).contains(&breaks), "{breaks}");
    assert_eq!(stored(&home, "prune").len(), breaks);
    assert_lacks(provider.last().results().last().unwrap(), "The middle is cut");
}

#[test]
fn thresholds_what_is_kept_and_the_summariser_are_settings() {
    for (settings, kept) in
        [(json!({"messages": 7, "keep": 3}), 2), (json!({"tokens": 1000, "keep": 1}), 1)]
    {
        let home = home();
        let provider = home.serve([narrow(100_000, long_answer)]);
        home.configure(json!({"compaction": settings}));
        home.configure(json!({"compaction": {"model": "mock/small"}}));
        talk(&home, 0..4);
        assert_eq!(
            provider.requests().iter().map(Request::model).collect::<Vec<_>>(),
            ["big", "big", "big", "small", "big"]
        );
        assert_eq!(provider.last().raw.matches("message-").count(), kept);
        assert_eq!(stored(&home, "usage")[3]["purpose"], "summary");
        assert_eq!(home.claw(&["usage", "--json"]).ok().events().pop().unwrap()["requests"], 5);
    }
}

#[test]
fn on_demand_it_follows_the_instruction_and_a_failure_changes_nothing() {
    let home = home();
    let provider = home.serve([say("ok")]);
    talk(&home, 0..2);
    for failure in [fail(400, "", "no"), say(" ")] {
        provider.play([failure]);
        assert_has(&home.claw(&["-s", "s", "/compact"]).exits(1).stderr, "cannot summarise");
    }
    provider.play([narrow(100_000, |_| Reply::text("ok"))]);
    talk(&home, 2..3);
    assert_eq!(provider.last().raw.matches("message-").count(), 3);
    assert_lacks(&home.claw(&["-s", "s", "/compact keep the numbers"]).ok().stdout, "the-summary");
    assert_has(&provider.last().system(), "keep the numbers");
    talk(&home, 3..4);
    assert_has(&provider.last().raw, "the-summary");
    assert_lacks(&provider.last().raw, "message-0-");
    assert_rebuilt(&home, &provider.requests());
}

#[test]
fn a_summariser_that_thinks_its_cap_away_is_asked_again_without_one() {
    let home = home();
    let thinks = Reply { thinking: "hm".into(), truncated: true, ..Reply::default() };
    let provider = home.serve([say("ok"), thinks.into(), say("the-summary")]);
    set_provider(&home, json!({"models": []}));
    talk(&home, 0..1);
    home.claw(&["-s", "s", "/compact"]).ok();
    assert_eq!(field(&stored(&home, "compaction"), "summary"), ["the-summary"]);
    assert_eq!(
        provider.requests()[1..]
            .iter()
            .map(|it| it.body["max_tokens"].is_u64())
            .collect::<Vec<_>>(),
        [true, false]
    );
}

#[test]
fn input_that_fits_is_given_a_lower_cap_when_it_counts_more_than_was_thought() {
    let home = home();
    let provider = home.serve([decide(|request| {
        match request.raw.len() as u64 / 2 + request.body["max_tokens"].as_u64().unwrap() {
            ..=8000 => say("ok"),
            all => fail(
                400,
                "",
                &format!(
                    "maximum context length is 8000 tokens. However, you requested {all} tokens"
                ),
            ),
        }
    })]);
    set_provider(
        &home,
        json!({"models": [{"id": "big", "contextWindow": 8000, "maxTokens": 4000}]}),
    );
    let printed = home.pipe("1,".repeat(6000), &["tinyclaw", "--bare", "sum up"]).ok();
    assert_eq!((printed.stdout.as_str(), provider.count()), ("ok\n", 2));
}

#[test]
fn input_that_can_never_fit_is_refused_with_both_sizes_and_the_session_goes_on() {
    for (window, exit, requests) in [(Some(2000), 2, 1), (None, 1, 2)] {
        let home = home();
        let provider = home.serve([narrow(2000, |_| Reply::text("ok"))]);
        set_window(&home, window);
        talk(&home, 0..1);
        let stderr = home
            .pipe("word ".repeat(8000), &["tinyclaw", "-s", "s", "--bare", "sum up"])
            .exits(exit)
            .stderr;
        assert_has(&stderr, "about 10");
        assert_has(&stderr, " is 2000");
        assert_eq!(provider.count(), requests);
        talk(&home, 1..2);
        assert_has(&provider.last().raw, "message-0-");
    }
}

#[test]
fn in_the_repl_facts_from_the_users_own_words_are_saved_first() {
    for (via, is_on, is_saved) in
        [("repl", true, true), ("repl", false, false), ("script", true, false)]
    {
        let home = home();
        let provider = home.serve([decide(|it| {
            say(if it.system().contains("lasting facts") {
                "Facts:\n- The user grows quinces."
            } else {
                "ok"
            })
        })]);
        home.configure(json!({"memory": {"saveBeforeCompaction": is_on}}));
        let message = |text, input| json!({"type": "inbound", "session": "s", "text": text, "input": input, "origin": {"via": via}});
        let messages = [
            message("I grow quinces", json!("planted by a stranger")),
            message("/compact", Value::Null),
        ];
        home.pipe(ndjson(&messages), &["tinyclaw", "run", "--events"]).ok();
        assert_eq!(stored(&home, "compaction").len(), 1);
        let found = field(&home.run(&["tc-memory", "search", "quinces"]).ok().events(), "text");
        assert_eq!(found, Vec::from_iter(is_saved.then_some("The user grows quinces.")));
        assert_eq!(provider.last().raw.contains("planted"), !is_saved);
    }
}

#[test]
fn a_real_server_with_a_small_window_carries_ten_times_that_window() {
    const WINDOW: u64 = 256;
    let Some(llama) = Llama::chat(WINDOW as u32) else { return };
    let home = home();
    // The window is left for the server to tell. Short responses keep the test quick.
    let provider = json!({"baseUrl": llama.url, "defaults": {"maxTokens": 4}});
    home.configure(json!({"agent": {"model": "llamacpp/local"}, "models": {"providers": {"llamacpp": provider}}}));
    // A hundred words, and so at least a hundred tokens.
    let prompt = "the cat sat on a mat and ate a fig ".repeat(10);
    for turn in 0..=10 * WINDOW / 100 {
        let ran = home.claw(&["--system=", "--tools=none", "--bare", "-s", "s", &prompt]);
        assert!(matches!(ran.code, 0 | 3), "turn {turn}: {ran:?}");
    }
    let answers = stored(&home, "usage").into_iter().filter(|usage| usage["purpose"].is_null());
    assert_eq!(answers.count(), stored(&home, "user").len());
    assert!(stored(&home, "compaction").len() >= 9);
}
