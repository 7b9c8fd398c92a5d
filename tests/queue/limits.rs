//! `--max-cost` and rate limits, which all workers share.

use std::{io::Write, process::Stdio, thread, time::Duration};

use super::*;

/// Each response costs $0.01.
fn costly(reply: Reply) -> Step {
    Reply { usage: Some((900, 100)), ..reply }.into()
}

#[test]
fn max_cost_holds_across_workers_and_submitters() {
    let (nats, host) = (Nats::start(), Home::new());
    let provider = host.serve([decide(|request| {
        costly(Reply { delay: Duration::from_millis(50), ..Reply::text(&record_of(request)) })
    })]);
    let hosts = [twin(&host), twin(&host), twin(&host)];
    let _workers = hosts.each_ref().map(|host| worker(host, &nats.url, &["-j", "6"]));
    let run = |limit| submit(&Home::new(), &nats.url, &lines(40), &["--max-cost", limit]);
    assert_has(&run("0.095").exits(3).stderr, "--max-cost");
    let spent = provider.count();
    assert!((8..=9).contains(&spent), "{spent} requests, though 18 could start at once");
    run("0.095").exits(3);
    assert_eq!(provider.count(), spent);
    assert_echoed(&run("1").ok(), 40);
    assert_eq!(provider.count(), 40);
}

#[test]
fn long_turns_share_max_cost_too() {
    let (nats, host) = (Nats::start(), Home::new());
    let provider = host.serve([decide(|request| {
        let command = format!("echo {}", request.results().len());
        costly(Reply::call("bash", json!({"command": command})))
    })]);
    let _worker = worker(&host, &nats.url, &["-j", "4"]);
    let printed =
        submit(&Home::new(), &nats.url, &lines(4), &["--tools", "bash", "--max-cost", "0.095"])
            .exits(3);
    printed
        .events()
        .iter()
        .for_each(|row| assert_has(row["error"].as_str().unwrap(), "--max-cost"));
    assert!(provider.count() <= 9, "{} requests; each turn alone could make 9", provider.count());
}

#[test]
fn a_record_that_outgrows_its_share_is_given_more() {
    let (nats, host) = (Nats::start(), Home::new());
    let provider = host.serve([decide(|request| match request.results().len() {
        round @ ..30 => costly(Reply::call("list_files", json!({"path": round.to_string()}))),
        _ => costly(Reply::text("item-0")),
    })]);
    let _worker = worker(&host, &nats.url, &[]);
    let printed = submit(
        &Home::new(),
        &nats.url,
        &lines(1),
        &["--tools", "list_files", "--max-rounds", "40", "--max-cost", "1.5"],
    )
    .ok();
    assert_echoed(&printed, 1);
    assert_has(&printed.stderr, "was run again");
    assert!((32..=62).contains(&provider.count()), "{} requests", provider.count());
}

#[test]
fn an_answer_that_is_asked_for_again_counts_against_max_cost() {
    let (nats, host, desk) = (Nats::start(), Home::new(), Home::new());
    let provider = host.serve([costly(Reply::text("no JSON"))]);
    let _worker = worker(&host, &nats.url, &["-j", "8"]);
    desk.put("schema", r#"{"type":"object"}"#);
    submit(&desk, &nats.url, &lines(20), &["--schema", "schema", "--max-cost", "0.125"]).exits(3);
    assert!((8..=12).contains(&provider.count()), "{} requests", provider.count());
}

#[test]
fn a_request_that_gave_no_counts_is_charged_to_max_cost() {
    let (nats, host) = (Nats::start(), Home::new());
    let provider =
        host.serve([Reply { delay: Duration::from_secs(60), ..Reply::text("late") }.into()]);
    let _worker = worker(&host, &nats.url, &[]);
    submit(&Home::new(), &nats.url, &lines(20), &["--timeout", "1", "--max-cost", "0.03"]).exits(3);
    assert!(provider.count() <= 3, "{} requests", provider.count());
}

#[test]
fn a_rate_limit_on_one_worker_holds_back_another_even_if_it_starts_later() {
    for starts_later in [false, true] {
        let (nats, host) = (Nats::start(), Home::new());
        let limited = HttpResponse::json(
            429,
            json!({"error": {"type": "rate_limit_error", "message": "slow down"}}),
        );
        let provider = host.serve([limited.header("retry-after", "3").into(), echo()]);
        let (desk, other) = (Home::new(), twin(&host));
        let start = |host| worker(host, &nats.url, &["-j", "1"]);
        let _workers = (start(&host), (!starts_later).then(|| start(&other)));
        let argv = ["tinyclaw", "batch", "--queue", &nats.url, "--job", "j", "--lines", "{{line}}"];
        let mut job = Running::start(desk.command(&argv).stdin(Stdio::piped()));
        let mut input = job.child.stdin.take().unwrap();
        writeln!(input, "item-0").unwrap();
        wait_for("the refusal", || provider.count() == 1);
        // Nothing shows from outside that the pause has been called.
        thread::sleep(Duration::from_secs(1));
        writeln!(input, "item-1").unwrap();
        drop(input);
        let _later = starts_later.then(|| start(&other));
        assert_echoed(&job.wait().ok(), 2);
        assert_eq!(
            Vec::from_iter(provider.requests().iter().map(record_of)),
            ["item-0", "item-0", "item-1"]
        );
    }
}

#[test]
fn what_a_killed_worker_held_of_max_cost_stays_spent_and_holds_nobody_up() {
    let (nats, host, desk) = (Nats::start(), Home::new(), Home::new());
    let provider = host.serve([
        Reply { delay: Duration::from_secs(60), ..Reply::text("late") }.into(),
        costly(Reply::text("ok")),
    ]);
    let first = worker(&host, &nats.url, &["-j", "1"]);
    let job = start_job(&desk, &nats.url, &lines(9), &["--max-cost", "0.05"]);
    wait_for("the first request", || provider.count() == 1);
    drop(first);
    let _second = worker(&host, &nats.url, &[]);
    job.wait().exits(3);
    assert!((4..=5).contains(&provider.count()), "{} requests", provider.count());
}
