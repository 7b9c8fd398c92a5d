//! A batch's rows, its order, and what stops it.

use std::{
    io::{BufRead, BufReader, Write},
    process::Stdio,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use nix::sys::signal::Signal;

use super::*;

#[test]
fn rows_keep_the_input_order_when_the_first_is_answered_last() {
    let (home, seen) = (Home::new(), AtomicUsize::new(0));
    let _provider = home.serve([decide(move |request| {
        seen.fetch_add(1, SeqCst);
        if item_of(request) == "item-0" {
            wait_for("the other records", || seen.load(SeqCst) == 12);
        }
        say(&item_of(request))
    })]);
    let printed = batch(&home, items(12), &["-j", "3", "say {{name}}"]).ok();
    let rows = printed.events();
    assert_eq!(field(&rows, "output"), item_names(12));
    assert_eq!(
        (&rows[0]["input"], &rows[0]["model"]),
        (&json!({"name": "item-0"}), &json!("mock/big"))
    );
    assert!((rows[0]["cost"].as_f64().unwrap() - 0.0011).abs() < 1e-9);
    assert_eq!(printed.stderr, "");
}

#[test]
fn a_bad_record_gets_an_error_row_and_stops_nothing() {
    let home = Home::new();
    let _provider = home.serve([decide(|request| match item_of(request).as_str() {
        "item-2" => fail(400, "invalid_request_error", "not this one"),
        "item-3" => Reply { truncated: true, ..Reply::text("cut") }.into(),
        item => say(item),
    })]);
    let input = format!("{{oops\n{{\"other\":1}}\n{{\"name\":\"\"}}\n{}", items(5));
    let printed = batch(&home, input, &["-j", "1", "{{name}}"]).exits(1);
    let rows = printed.events();
    for (row, cause) in [
        (0, "line 1 is not JSON"),
        (1, "no field \"name\""),
        (2, "empty"),
        (5, "not this one"),
        (6, "cut off"),
    ] {
        assert_has(rows[row]["error"].as_str().unwrap(), cause);
        assert!(rows[row].get("output").is_none());
    }
    assert_eq!(rows[7]["output"], "item-4");
    assert_has(&printed.stderr, "5 of 8 records failed");
}

#[test]
fn a_value_is_never_a_command_a_directive_or_a_template() {
    let home = Home::new();
    let provider = home.serve([say("ok")]);
    let values = ["/help", "++model mock/small", "{{secret}}", "--no-such-option", "$(touch x)"];
    let input: Vec<Value> =
        values.iter().map(|text| json!({"text": text, "secret": "hidden"})).collect();
    batch(&home, ndjson(&input), &["-j", "1", "{{text}}"]).ok();
    assert_eq!(provider.count(), values.len());
    for (request, value) in provider.requests().iter().zip(values) {
        assert_has(&request.said().concat(), value);
        assert_lacks(&request.raw, "hidden");
        assert_eq!((request.model(), request.tools()), ("big", vec![]));
    }
}

#[test]
fn templates_reach_into_records_and_keep_every_digit() {
    let home = Home::new();
    let provider = home.serve([say("ok")]);
    let record =
        r#"{"id":123456789012345678901234,"price":1.10,"a.b":"dot","user":{"tags":["x","y"]}}"#;
    home.put("prompt", "\u{feff}{{ id }} {{price}}\r\n{{a.b}} {{user.tags.1}} {{user}}\r\n");
    assert_has(&batch(&home, record, &["@prompt"]).ok().stdout, record);
    assert_has(
        &provider.last().said().concat(),
        "123456789012345678901234 1.10\ndot y {\"tags\":[\"x\",\"y\"]}",
    );
    batch(&home, record, &["describe it"]).ok();
    assert_has(&provider.last().said().concat(), record);
}

#[test]
fn doubled_braces_are_literal() {
    let home = Home::new();
    let provider = home.serve([say("ok")]);
    let record = r#"{"file":"a.html"}"#;
    for (template, sent) in [
        ("Use {{{{ user }} in {{file}}", "Use {{ user }} in a.html"),
        ("<{{{{{{file}}}} {{{{{{{{ {{file}}{{{{>", "<{{a.html}} {{{{ a.html{{>"),
        (r"<\{{file}}>", r"<\a.html>"),
        ("<{{{{file}}>", "<{{file}}>"),
    ] {
        batch(&home, record, &[template]).ok();
        assert_has(&provider.last().said().concat(), sent);
    }
    // The last has no field, so the record goes along as piped input.
    assert_has(&provider.last().said().concat(), record);
}

#[test]
fn the_options_of_a_run_apply_to_each_record() {
    let home = Home::new();
    home.put("AGENTS.md", "house rules");
    home.put("notes", "plum");
    home.put(
        "schema.json",
        r#"{"type":"object","properties":{"n":{"type":"integer"}},"required":["n"]}"#,
    );
    let provider = home.serve([decide(|request| match request.results().is_empty() {
        true => call("read_file", json!({"path": "notes"})),
        false => say(r#"{"n": 7}"#),
    })]);
    let args = [
        "-m",
        "mock/small",
        "--tools",
        "read_file",
        "--schema",
        "schema.json",
        "--system=-be terse",
        "{{name}}",
    ];
    let rows = batch(&home, items(2), &args).ok().events();
    assert_eq!(field(&rows, "output"), [json!({"n": 7}), json!({"n": 7})]);
    assert!((rows[1]["cost"].as_f64().unwrap() - 0.0022).abs() < 1e-9);
    let last = provider.last();
    assert_eq!((last.model(), last.tools()), ("small", vec!["read_file".into()]));
    assert_has(&last.results()[0], "plum");
    assert_has(&last.system(), "-be terse");
    assert_lacks(&last.raw, "house rules");
}

#[test]
fn a_call_that_needs_a_person_fails_its_record_and_names_the_leave() {
    let home = Home::new();
    let _provider = home.serve([call("write_file", json!({"path": "made", "content": "x"}))]);
    let rows = batch(&home, items(1), &["--tools", "write_file", "{{name}}"]).exits(1).events();
    assert_has(rows[0]["error"].as_str().unwrap(), "--allow write");
    assert!(!home.has("made"));
}

#[test]
fn a_rows_cost_and_its_page_count_its_sub_agents() {
    let home = Home::new();
    let costly = |reply| Step::from(Reply { usage: Some((20_000, 5000)), ..reply });
    let _provider = home
        .serve([costly(Reply::call("task", json!({"prompt": "look"}))), costly(Reply::text("ok"))]);
    let rows = batch(&home, items(1), &["--tools", "task", "{{name}}"]).ok().events();
    assert!((rows[0]["cost"].as_f64().unwrap() - 0.75).abs() < 1e-9, "{rows:?}");
    assert_has(
        &home.claw(&["replay", "--html", rows[0]["session"].as_str().unwrap()]).ok().stdout,
        "$0.7500",
    );
}

#[test]
fn bad_usage_sends_nothing() {
    let home = Home::new();
    let provider = home.serve([say("ok")]);
    for (args, cause) in [
        (&["-s", "x", "{{name}}"][..], "--session"),
        (&[" "], "is empty"),
        (&["{{name"], "starts no field"),
        (&["{{name}} {{"], "{{{{ for a literal {{"),
        (&["{{ }}"], "{{{{ for a literal {{"),
        (&["--lines", "{{name}}"], "no field"),
        (&["--tools", "no_such_tool", "{{name}}"], "no_such_tool"),
        (&["--schema", "/dev/stdin", "{{name}}"], "regular file"),
        (&["--job", "../up", "{{name}}"], "cannot be a name"),
    ] {
        assert_has(&batch(&home, items(2), args).exits(2).stderr, cause);
    }
    assert_eq!(provider.count(), 0);
}

#[test]
fn a_dead_key_stops_the_batch() {
    let home = Home::new();
    let provider = home.serve([fail(401, "authentication_error", "bad key")]);
    assert_has(&batch(&home, items(50), &["-j", "2", "{{name}}"]).exits(77).stderr, "--job");
    assert!(provider.count() <= 2, "{} requests", provider.count());
}

#[test]
fn a_rate_limit_holds_back_every_worker() {
    let home = Home::new();
    let (limited, retried) = (AtomicBool::new(false), Arc::new(AtomicBool::new(false)));
    let (has_retried, early) = (retried.clone(), Arc::new(AtomicUsize::new(0)));
    let too_early = early.clone();
    let _provider = home.serve([decide(move |request| {
        if item_of(request) != "item-0" {
            too_early
                .fetch_add(usize::from(limited.load(SeqCst) && !has_retried.load(SeqCst)), SeqCst);
            wait_for("the rate limit", || limited.load(SeqCst));
            return Reply { delay: Duration::from_millis(50), ..Reply::text("ok") }.into();
        }
        if limited.swap(true, SeqCst) {
            has_retried.store(true, SeqCst);
            return say("ok");
        }
        let body = json!({"error": {"type": "rate_limit_error", "message": "slow down"}});
        HttpResponse::json(429, body).header("retry-after", "2").into()
    })]);
    batch(&home, items(20), &["-j", "2", "{{name}}"]).ok();
    assert!(
        retried.load(SeqCst) && early.load(SeqCst) < 10,
        "{early:?} requests came during the pause"
    );
}

#[test]
fn output_starts_before_input_ends_and_a_signal_ends_the_wait() {
    let home = Home::new();
    let _provider = home.serve([echo_item()]);
    let mut running = Running::interactive(
        home.command(&["tinyclaw", "batch", "{{name}}"]).stdin(Stdio::piped()),
    );
    let (mut stdin, mut row) = (running.child.stdin.take().unwrap(), String::new());
    stdin.write_all(items(1).as_bytes()).unwrap();
    BufReader::new(running.child.stdout.as_mut().unwrap()).read_line(&mut row).unwrap();
    assert_eq!(events(&row)[0]["output"], "item-0");
    running.signal(Signal::SIGTERM);
    running.wait().exits(143);
}

#[test]
fn large_records_are_read_only_a_little_ahead() {
    let (home, released) = (Home::new(), Arc::new(AtomicBool::new(false)));
    let flag = released.clone();
    let provider = home.serve([decide(move |request| {
        wait_for("the release", || item_of(request) != "item-0" || flag.load(SeqCst));
        echo_item()
    })]);
    let padding = "x".repeat(4 << 20);
    home.put(
        "in",
        String::from_iter(
            (0..9).map(|n| format!("{{\"name\":\"item-{n}\",\"pad\":\"{padding}\"}}\n")),
        ),
    );
    let running =
        home.start(&["sh", "-c", "exec tinyclaw batch -j 2 --no-session '{{name}}' < in"]);
    wait_for("16 MiB of records", || provider.count() >= 4);
    std::thread::sleep(Duration::from_millis(700));
    assert_eq!(provider.count(), 4);
    released.store(true, SeqCst);
    assert_eq!(running.wait().ok().stdout.lines().count(), 9);
}

#[test]
fn a_signal_ends_the_records_in_flight() {
    let home = Home::new();
    let provider =
        home.serve([Reply { delay: Duration::from_secs(600), ..Reply::text("late") }.into()]);
    home.put("in", items(9));
    let running = home.start(&["sh", "-c", "exec tinyclaw batch -j 2 '{{name}}' < in"]);
    wait_for("both workers", || provider.count() == 2);
    running.signal(Signal::SIGINT);
    assert_eq!((running.wait().exits(130).events().len(), provider.count()), (2, 2));
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let home = Home::new();
    let provider = home.serve([echo_item()]);
    home.put("in", items(5000));
    let printed = home
        .sh("tinyclaw batch -j 2 '{{name}}' < in | head -n 1; exit ${PIPESTATUS[0]}")
        .exits(141);
    assert_eq!((printed.events().len(), printed.stderr.as_str()), (1, ""));
    assert!(provider.count() < 2000);
}

#[test]
fn a_driver_that_dies_costs_one_record() {
    let home = Home::new();
    let hook =
        home.script("hook", r#"if grep -q item-1; then kill -9 $(ps -o ppid= -p $PPID); fi"#);
    let _provider = home.serve([echo_item()]);
    home.configure(json!({"hooks": [{"event": "message_inbound", "run": [hook]}]}));
    let rows = batch(&home, items(3), &["-j", "1", "{{name}}"]).exits(1).events();
    assert_eq!(field(&rows, "output"), [json!("item-0"), Value::Null, json!("item-2")]);
    assert_has(rows[1]["error"].as_str().unwrap(), "in the middle of a turn");
}

#[test]
fn a_dry_run_shows_the_first_request_and_the_total() {
    let home = Home::new();
    let provider = home.serve([echo_item()]);
    let printed = batch(&home, items(10), &["--dry-run", "--job", "j", "say {{name}}"]).ok();
    let (request, estimate) = (&printed.of_type("request")[0], &printed.of_type("estimate")[0]);
    assert_has(&request["body"].to_string(), "say item-0");
    let tokens = 10 * request["input_tokens"].as_u64().unwrap();
    assert_eq!((&estimate["records"], &estimate["input_tokens"]), (&json!(10), &json!(tokens)));
    assert!((estimate["input_cost"].as_f64().unwrap() - tokens as f64 * 1e-5).abs() < 1e-9);
    assert_eq!((provider.count(), home.state.join("jobs").exists()), (0, false));

    batch(&home, items(3), &["--job", "j", "say {{name}}"]).ok();
    let printed = batch(&home, items(10), &["--dry-run", "--job", "j", "say {{name}}"]).ok();
    assert_has(&printed.stdout, "say item-3");
    assert_has(&printed.stdout, r#""records":7,"answered":3"#);
}

#[test]
fn a_terminal_gets_a_bar_with_the_rate_the_cost_and_the_time_left() {
    let mut home = Home::new();
    home.set_env("TERM", "xterm");
    let _provider =
        home.serve([Reply { delay: Duration::from_millis(100), ..Reply::text("ok") }.into()]);
    home.put("in", items(5));
    let (master, slave) = open_terminal((100, 24));
    let command = ["sh", "-c", "exec tinyclaw batch -j 1 '{{name}}' < in"];
    let running = Running::start(home.command(&command).stderr(slave));
    let mut lines = BufReader::new(master).lines();
    let drawn = lines.next().unwrap().unwrap();
    assert_eq!(running.wait().ok().events().len(), 5);
    for part in ["/5", "/s", " left", "5 records, $0.0055"] {
        assert_has(&drawn, part);
    }
}
