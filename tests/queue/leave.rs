//! A job narrows what its workers offer, and never widens it.

use super::*;

#[test]
fn a_file_is_written_only_if_the_worker_allows_it_and_the_job_does_not_object() {
    let cases: [(&[&str], &[&str], bool); 7] = [
        (&["--allow", "write"], &[], true),
        (&["--allow", "write", "--allow", "net"], &["--allow", "write"], true),
        (&[], &["--allow", "write"], false),
        (&["--allow", "write", "--allow", "net"], &["--allow", "net"], false),
        (&["--allow", "write"], &["--deny", "write"], false),
        (&["--allow", "write"], &["--safe-mode"], false),
        (&["--allow", "write", "--deny", "write(made)"], &["--allow", "write"], false),
    ];
    for (offered, asked, is_written) in cases {
        let (nats, host, desk) = (Nats::start(), Home::new(), Home::new());
        let _provider =
            host.serve([call("write_file", json!({"path": "made", "content": "x"})), say("ok")]);
        let _worker = worker(&host, &nats.url, offered);
        let args = [&["--tools", "write_file", "--on-confirm", "deny"], asked].concat();
        let printed = submit(&desk, &nats.url, &lines(1), &args).ok();
        assert_eq!(
            (host.has("made"), desk.has("made")),
            (is_written, false),
            "{offered:?} {asked:?}"
        );
        assert_eq!(printed.stderr.contains("--allow write is ignored"), offered.is_empty());
    }
}

#[test]
fn a_workers_tools_and_limits_bound_a_jobs() {
    let (nats, host) = (Nats::start(), Home::new());
    let provider = host.serve([decide(|request| {
        call("read_file", json!({"path": request.results().len().to_string()}))
    })]);
    let _worker = worker(
        &host,
        &nats.url,
        &["--tools", "read_*,grep", "--max-rounds", "2", "-m", "mock/small"],
    );
    for tools in ["bash", "read_file,bash", "*"] {
        let refused = submit(&Home::new(), &nats.url, &lines(1), &["--tools", tools]).exits(2);
        assert_has(&refused.stderr, "the worker offers only");
    }
    assert_eq!(provider.count(), 0);
    submit(&Home::new(), &nats.url, &lines(1), &["--tools", "read_file", "--max-rounds", "9"])
        .exits(1);
    assert_eq!((provider.count(), provider.last().model()), (2, "small"));
}

#[test]
fn options_that_would_reach_past_a_workers_set_up_are_refused() {
    let home = Home::new();
    let url = format!("nats://127.0.0.1:{}", free_port());
    for option in [
        ["-C", "."],
        ["--agent", "a"],
        ["--set", "agent.model=x"],
        ["--api-url", "http://127.0.0.1/"],
    ] {
        assert_has(&submit(&home, &url, "", &option).exits(2).stderr, "cannot be used with");
    }
}

#[test]
fn no_key_crosses_the_queue_and_no_turn_gets_the_queues_own() {
    let (token, desk_key) = ("queue-token-5d1c8e77", "sk-desk-0b6e42d91c7a5f38");
    let (nats, mut host, mut desk) =
        (Nats::with(&format!("authorization {{token: {token:?}}}")), Home::new(), Home::new());
    let _provider = host
        .serve([call("bash", json!({"command": "env; cat key"})), say(&format!("it is {KEY}"))]);
    host.put("key", format!("found {KEY}"));
    host.set_env("NATS_TOKEN", token);
    desk.set_env("NATS_TOKEN", token);
    desk.set_env("OPENAI_API_KEY", desk_key);
    desk.put("notes.txt", desk_key);
    let _worker = worker(&host, &nats.url, &["--allow", "host"]);
    let args = ["--tools", "bash", "--system", desk_key, "-a", "notes.txt"];
    submit(&desk, &nats.url, &format!("item-1 {desk_key}"), &args).ok();
    let stored = nats.stored();
    assert_has(&stored, "found ");
    [KEY, desk_key, token].into_iter().for_each(|secret| assert_lacks(&stored, secret));
}
