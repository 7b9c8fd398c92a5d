//! Counts, prices, caps and the ledger.

use std::{fs, time::Duration};

use nix::sys::signal::Signal;

use super::*;

/// The mock's price, in USD.
const PER_TOKEN: f64 = 1e-5;

/// Budgets and the ledger go by days and months.
fn home() -> Home {
    let home = super::home();
    home.at_noon();
    home
}

fn cap(request: &Request) -> u64 {
    request.body["max_tokens"].as_u64().unwrap()
}

/// Bills the most that it may: a token for each byte of the messages, and all the output.
fn greedy(request: &Request, reply: Reply) -> Step {
    Reply { usage: Some((request.said().concat().len() as u64, cap(request))), ..reply }.into()
}

fn billed(provider: &Provider) -> f64 {
    provider.requests().iter().map(|it| it.said().concat().len() as u64 + cap(it)).sum::<u64>()
        as f64
        * PER_TOKEN
}

fn total(home: &Home) -> Value {
    home.claw(&["usage", "--json"]).ok().events().pop().unwrap()
}

fn ledger(home: &Home) -> std::path::PathBuf {
    let files = home.state.join("ledger").read_dir().unwrap().map(|it| it.unwrap().path());
    files.filter(|path| path.is_file()).max().unwrap()
}

#[test]
fn cached_tokens_are_counted_alike_in_every_format() {
    let home = home();
    let details = json!({"cached_tokens": 2000, "cache_write_tokens": 300});
    let bodies = [
        json!({"type": "message", "content": [], "usage":
            {"input_tokens": 100, "output_tokens": 40, "cache_read_input_tokens": 2000, "cache_creation_input_tokens": 300}}),
        json!({"choices": [{"message": {}}], "usage": {"prompt_tokens": 2400, "completion_tokens": 40, "prompt_tokens_details": details}}),
        json!({"output": [], "usage": {"input_tokens": 2400, "output_tokens": 40, "input_tokens_details": details}}),
    ];
    for (api, body) in APIS.into_iter().zip(bodies) {
        let _provider = home.serve_api(api, [HttpResponse::json(200, body).into()]);
        let price = json!({"input": 1e6, "output": 5e6, "cacheRead": 1e5, "cacheWrite": 2e6});
        set_provider(&home, json!({"models": [{"id": "big", "price": price}]}));
        let usage = ask(&home).ok().of_type("usage").remove(0);
        let counts = ["input", "output", "cache_read", "cache_write", "cost"]
            .map(|name| usage[name].as_f64().unwrap());
        assert_eq!(counts, [100.0, 40.0, 2000.0, 300.0, 1100.0], "{api:?}");
    }
}

#[test]
fn a_cap_lowers_the_last_requests_output_and_is_never_passed() {
    let home = home();
    let provider = home.serve([decide(|it| {
        greedy(it, Reply::call("glob", json!({"pattern": it.results().len().to_string()})))
    })]);
    let printed =
        home.claw(&["--bare", "--tools", "glob", "--max-cost", "0.05", "--json", "go"]).exits(3);
    assert_eq!(printed.of_type("error")[0]["class"], "budget");
    assert!((0.03..=0.05).contains(&billed(&provider)), "{}", billed(&provider));

    provider.play([Reply { truncated: true, ..Reply::text("The answer is") }.into()]);
    assert_has(
        &home.claw(&["--bare", "--max-cost", "0.009", "go"]).exits(3).stderr,
        "cut off to keep within --max-cost",
    );
    assert!((256..900).contains(&cap(&provider.last())));
}

#[test]
fn each_cap_holds_across_processes_that_run_at_once() {
    let caps = [
        ["--set=budget.daily=0.05", "-n"],
        ["--set=budget.monthly=0.05", "-n"],
        ["--max-cost=0.05", "--run-id=shared"],
    ];
    for [cap, more] in caps {
        let home = home();
        let slow = Reply { delay: Duration::from_millis(30), ..Reply::text("ok") };
        let provider = home.serve([decide(move |it| greedy(it, slow.clone()))]);
        let runs: Vec<_> =
            (0..8).map(|_| home.start(&["tinyclaw", "--bare", cap, more, "hi"])).collect();
        let mut codes: Vec<_> = runs.into_iter().map(|run| run.wait().code).collect();
        codes.sort_unstable();
        assert_eq!(codes, [0, 0, 0, 0, 0, 3, 3, 3], "{cap}");
        assert!(billed(&provider) <= 0.05);
        assert!((total(&home)["cost"].as_f64().unwrap() - billed(&provider)).abs() < 1e-8);
    }
}

#[test]
fn a_sub_agent_spends_from_its_parents_cap() {
    let home = home();
    let provider = home.serve([decide(|it| match it.said()[0].contains("delegate") {
        true => greedy(
            it,
            Reply::call("task", json!({"prompt": format!("part {}", it.results().len())})),
        ),
        false => greedy(it, Reply::text("done")),
    })]);
    home.claw(&["--bare", "--tools", "task", "--max-cost", "0.08", "delegate"]).exits(3);
    assert!(provider.requests().iter().any(|it| it.said()[0].contains("part 0")));
    assert!(billed(&provider) <= 0.08, "{}", billed(&provider));
}

#[test]
fn a_long_prompt_has_its_higher_price() {
    let home = home();
    let _provider = home.serve(
        [100, 101].map(|input| Reply { usage: Some((input, 10)), ..Reply::text("ok") }.into()),
    );
    let price = json!({"input": 1e6, "output": 1e6, "longPrompt": {"above": 100, "inputTimes": 2, "outputTimes": 3}});
    set_provider(&home, json!({"models": [{"id": "big", "price": price}]}));
    assert_eq!(
        [(); 2].map(|()| ask(&home).ok().of_type("usage")[0]["cost"].clone()),
        [110.0, 232.0]
    );
}

#[test]
fn a_run_waits_for_reservations_that_will_be_given_back() {
    let home = home();
    let _provider =
        home.serve([Reply { delay: Duration::from_millis(50), ..Reply::text("ok") }.into()]);
    home.configure(json!({"budget": {"daily": 0.025}}));
    let runs: Vec<_> = (0..6).map(|_| home.start(&["tinyclaw", "--bare", "hi"])).collect();
    runs.into_iter().for_each(|run| drop(run.wait().ok()));
}

#[test]
fn an_attempt_that_may_have_been_billed_keeps_its_reservation_and_a_refused_one_does_not() {
    let home = home();
    let provider = home.serve([fail(503, "", "down"), fail(503, "", "down"), say("ok")]);
    home.claw(&["--bare", "--max-cost", "0.015", "hi"]).ok();
    assert_eq!(total(&home)["cost"], 0.0011);

    provider.play([Reply { cut: true, ..Reply::text("half") }.into()]);
    assert_has(&home.claw(&["--bare", "--max-cost", "0.015", "hi"]).exits(3).stderr, "--max-cost");
    assert_eq!(provider.count(), 4);
}

#[test]
fn a_reservation_outlives_a_crash_and_a_torn_line() {
    let home = home();
    let provider =
        home.serve([Reply { delay: Duration::from_secs(20), ..Reply::text("late") }.into()]);
    home.configure(json!({"budget": {"daily": 0.015}}));
    let run = home.start(&["tinyclaw", "--bare", "hi"]);
    wait_for("the request", || provider.count() == 1);
    run.signal_group(Signal::SIGKILL);
    drop(run.wait());
    home.put(ledger(&home), home.read(ledger(&home)) + "{\"v\":1,\"day\":\"20");
    assert_has(&home.claw(&["--bare", "hi"]).exits(3).stderr, "budget.daily");

    provider.play([say("ok")]);
    home.claw(&["--bare", "--set", "budget.daily=1", "hi"]).ok();
    assert_eq!(total(&home)["requests"], 1);
    assert!(total(&home)["cost"].as_f64().unwrap() > 0.0111);
}

#[test]
fn a_new_day_has_a_new_budget_and_the_month_does_not() {
    let home = home();
    let _provider = home.serve([say("ok")]);
    home.claw(&["--bare", "hi"]).ok();
    home.put(
        ledger(&home),
        ndjson(&[
            json!({"v": 1, "day": "2000-01-01", "change": 9, "totals": ["2000-01-01", 9, 9]}),
        ]),
    );
    home.claw(&["--bare", "--set", "budget.daily=1", "hi"]).ok();
    assert_has(
        &home.claw(&["--bare", "--set", "budget.monthly=9", "hi"]).exits(3).stderr,
        "budget.monthly",
    );
}

#[test]
fn a_cap_needs_a_price_and_a_ledger_that_it_understands() {
    let home = home();
    let provider = home.serve([say("ok")]);
    home.configure(json!({"agent": {"fallbacks": ["mock/small"]}}));
    assert_has(
        &home.claw(&["-m", "mock/unlisted", "--max-cost", "1", "hi"]).exits(2).stderr,
        "no known price",
    );
    assert_eq!(provider.count(), 0);

    home.claw(&["hi"]).ok();
    home.put(ledger(&home), "{\"v\":2,\"totals\":{}}\n");
    assert_has(&home.claw(&["--max-cost", "1", "hi"]).exits(2).stderr, "newer");
    assert_has(&home.claw(&["hi"]).ok().stderr, "missing from the ledger");
    assert_eq!(fs::read(ledger(&home)).unwrap(), b"{\"v\":2,\"totals\":{}}\n");
}

#[test]
fn usage_sums_by_day_model_and_session() {
    let home = home();
    let _provider = home.serve([say("ok")]);
    assert_has(&home.claw(&["usage"]).ok().stdout, "Nothing");
    for args in [
        &["-s", "a"][..],
        &["-s", "a"],
        &["-s", "b", "-m", "mock/unlisted"],
        &["--no-session", "-m", "mock/small"],
    ] {
        home.claw(&[args, &["hi"]].concat()).ok();
    }
    let rows = |args: &[&str]| {
        let rows = home.claw(&[&["usage", "--json"], args].concat()).ok().events();
        Value::from_iter(
            rows.iter().map(|row| json!([row["name"], row["requests"], row["input"], row["cost"]])),
        )
    };
    let all = json!(["total", 4, 400, 0.0033]);
    assert_eq!(
        rows(&["--by", "session"]),
        json!([["a", 2, 200, 0.0022], ["(not saved)", 1, 100, 0.0011], ["b", 1, 100, null], all])
    );
    assert_eq!(
        rows(&["--by", "model", "-s", "a"]),
        json!([["mock/big", 2, 200, 0.0022], ["total", 2, 200, 0.0022]])
    );
    assert_eq!(rows(&["--since", "9999-01-01"]), json!([]));
    let table = home.claw(&["usage"]).ok().stdout;
    for part in [
        "DAY ",
        "$0.0022  ████████████████████\n",
        "$0.0011  ██████████\n",
        "unknown",
        "1 with no known price",
    ] {
        assert_has(&table, part);
    }
}

#[test]
fn a_large_pdf_is_reserved_as_no_more_than_a_window() {
    let home = home();
    let _provider = home.serve([say("ok")]);
    home.put("a.pdf", format!("%PDF-1.4\n{}", "x".repeat(300_000)));
    home.claw(&["--max-cost", "11", "-a", "a.pdf", "sum up"]).ok();
    home.claw(&["--max-cost", "10", "-a", "a.pdf", "sum up"]).exits(3);
}

#[test]
fn a_response_with_calls_is_in_the_ledger_however_its_turn_ends() {
    let home = home();
    let _provider = home.serve([call("write_file", json!({"path": "a", "content": "x"}))]);
    home.claw(&["park"]).exits(4);
    ask(&home).ok();
    assert_eq!(home.read(ledger(&home)).lines().count(), 2);
}
