//! A job on the queue is the same as one that runs here.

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
    assert_eq!(provider.count(), 3, "equal records are each run");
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

#[test]
fn a_dead_key_stops_the_batch() {
    let (nats, host) = (Nats::start(), Home::new());
    let provider = host.serve([fail(401, "authentication_error", "invalid key")]);
    let _worker = worker(&host, &nats.url, &[]);
    submit(&Home::new(), &nats.url, &lines(200), &["-j", "4"]).exits(77);
    assert!(provider.count() < 20);
}
