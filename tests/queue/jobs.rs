//! A job on the queue is the same as one that runs here.

use std::time::Duration;

use super::*;

#[test]
fn rows_are_those_of_a_local_batch_and_the_submitter_needs_no_model() {
    let (nats, host, desk) = (Nats::start(), Home::new(), Home::new());
    let provider =
        host.serve([decide(|request| say(&json!({"label": record_of(request)}).to_string()))]);
    let _worker = worker(&host, &nats.url, &[]);
    let table = "name,note\nitem-1,a\nitem-2\nitem-3,\"b,c\"\nitem-1,a\n";
    let run = |home: &Home, queue: &[&str]| {
        home.put("schema.json", r#"{"type":"object","properties":{"label":{"type":"string"}}}"#);
        home.put("system", "Be brief.");
        let words = "tinyclaw batch --csv --output csv --job j -m mock/small --schema schema.json --system @system {{name}}";
        let printed =
            home.pipe(table, &[&Vec::from_iter(words.split(' ')), queue].concat()).exits(1);
        assert_has(&provider.last().system(), "Be brief.");
        // The last column says where in the journal each transcript is.
        Vec::from_iter(printed.stdout.lines().map(|row| row.rsplit_once(',').unwrap().0.to_owned()))
    };
    let remote = run(&desk, &["--queue", &nats.url]);
    assert_eq!(provider.count(), 2, "equal records are run once");
    assert_has(&remote[3], "item-3,\"b,c\",item-3,,mock/small,");
    assert_eq!(remote, run(&twin(&host), &[]));
}

#[test]
fn another_host_pays_only_for_what_failed_or_changed_until_the_job_is_removed() {
    let (nats, host) = (Nats::start(), Home::new());
    let provider = host.serve([fail(400, "invalid_request_error", "not today"), echo()]);
    let _worker = worker(&host, &nats.url, &[]);
    assert_has(&submit(&Home::new(), &nats.url, &lines(5), &[]).exits(1).stdout, "not today");
    let paid = |count, args: &[&str]| {
        let before = provider.count();
        assert_echoed(&submit(&Home::new(), &nats.url, &lines(count), args).ok(), count);
        provider.count() - before
    };
    assert_eq!(
        [paid(5, &[]), paid(6, &["--timeout", "99"]), paid(2, &["-m", "mock/small"])],
        [1, 1, 2]
    );

    let queue = |args: &[&str]| host.claw(&[&["queue", "--queue", &nats.url], args].concat());
    assert_eq!(queue(&[]).ok().stdout.split('\t').next(), Some("j.1"));
    queue(&["rm", "j.1"]).ok();
    assert_eq!(queue(&["list"]).ok().stdout, "");
    assert_has(&queue(&["rm", "j.1"]).exits(2).stderr, "no job j.1");
    assert_eq!(paid(2, &[]), 2);
}

#[test]
fn records_and_transcripts_larger_than_a_message_cross_and_replay_locally() {
    let (nats, host, desk) = (Nats::with("max_payload: 8192"), Home::new(), Home::new());
    let long = |word: &str| String::from_iter((0..5000).map(|n| format!("{word}{n} ")));
    let provider = host.serve([say(&long("answer"))]);
    let _worker = worker(&host, &nats.url, &[]);
    desk.put("notes.txt", long("note"));
    let rows = submit(&desk, &nats.url, &long("record"), &["-a", "notes.txt"]).ok().events();
    assert_eq!(rows[0]["output"].as_str().unwrap().trim(), long("answer").trim());
    assert_has(&provider.last().raw, "record4999");
    assert_has(&provider.last().raw, "note4999");
    let replayed =
        desk.claw(&["replay", "--request", "1", rows[0]["session"].as_str().unwrap()]).ok();
    assert!(replayed.stdout.trim_end() == provider.last().raw);
}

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
        let command = format!("sleep 0.2; echo {}", request.results().len());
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
    assert!(provider.count() <= 20, "{} requests; each turn alone could make 10", provider.count());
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

#[test]
fn a_dead_key_stops_the_batch() {
    let (nats, host) = (Nats::start(), Home::new());
    let provider = host.serve([fail(401, "authentication_error", "invalid key")]);
    let _worker = worker(&host, &nats.url, &[]);
    submit(&Home::new(), &nats.url, &lines(200), &["-j", "4"]).exits(77);
    assert!(provider.count() < 20);
}
