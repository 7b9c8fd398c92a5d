//! A job's journal: what is paid for again, and what is not.

use std::{
    fs,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use nix::sys::signal::Signal;

use super::*;

const JOB: [&str; 3] = ["--job", "j", "say {{name}}"];

#[test]
fn a_killed_job_pays_again_only_for_what_was_in_flight() {
    let (home, killed) = (Home::new(), Arc::new(AtomicBool::new(false)));
    let is_killed = killed.clone();
    let provider = home.serve([decide(move |request| {
        // One early record holds up the output, and the last ones keep the job from ending.
        if ["item-1", "item-20", "item-21"].contains(&item_of(request).as_str()) {
            wait_for("the kill", || is_killed.load(SeqCst));
        }
        say(&item_of(request))
    })]);
    home.put("in", items(30));
    let first = home.start(&["sh", "-c", "exec tinyclaw batch -j 3 --job j 'say {{name}}' < in"]);
    wait_for("three stuck workers", || provider.count() == 22);
    assert_has(&batch(&home, items(30), &JOB).exits(75).stderr, "another batch");
    first.signal_group(Signal::SIGKILL);
    first.wait().exits(137);
    killed.store(true, SeqCst);
    assert_eq!(field(&batch(&home, items(30), &JOB).ok().events(), "output"), item_names(30));
    assert_eq!(provider.count(), 33);
}

#[test]
fn a_journal_cut_anywhere_gives_the_same_rows() {
    let home = Home::new();
    let provider = home.serve([echo_item()]);
    let args = ["-j", "1", "--job", "j", "say {{name}}"];
    batch(&home, items(3), &args).ok();
    let path = home.state.join("jobs/j.jsonl");
    let whole = fs::read_to_string(&path).unwrap();
    let mut random = fastrand::Rng::with_seed(5);
    for cut in
        [0, 9, whole.len() - 1].into_iter().chain((0..5).map(|_| random.usize(..whole.len())))
    {
        fs::write(&path, &whole[..cut]).unwrap();
        let is_closed =
            |line: &&str| line.starts_with(r#"{"type":"record""#) && line.ends_with('\n');
        let (kept, before) =
            (whole[..cut].split_inclusive('\n').filter(is_closed).count(), provider.count());
        let rows = batch(&home, items(3), &args).ok().events();
        assert_eq!((field(&rows, "output"), provider.count() - before), (item_names(3), 3 - kept));
        assert_has(
            &home.claw(&["replay", rows[2]["session"].as_str().unwrap()]).ok().stdout,
            "say item-2",
        );
    }
}

#[test]
fn a_journal_that_is_newer_or_foreign_is_refused_and_left_as_it_is() {
    let home = Home::new();
    let provider = home.serve([echo_item()]);
    for (text, cause) in
        [("{\"type\":\"job\",\"v\":99}\nmore\n", "newer"), ("notes\n", "does not start")]
    {
        let path = home.put(home.state.join("jobs/j.jsonl"), text);
        let ran = batch(&home, items(1), &JOB);
        assert_has(&ran.exits(2).stderr, cause);
        assert_eq!((home.read(path).as_str(), provider.count()), (text, 0));
    }
}

#[test]
fn equal_records_each_keep_an_answer_of_their_own() {
    let home = Home::new();
    let provider = home.serve(["one", "two", "three"].map(say));
    let outputs = |count| {
        let args = ["-j", "1", "--job", "j", "--lines", "{{line}}"];
        field(&batch(&home, "a joke\n".repeat(count), &args).ok().events(), "output")
    };
    assert_eq!(outputs(2), ["one", "two"]);
    assert_eq!(outputs(3), ["one", "two", "three"]);
    assert_eq!(provider.count(), 3);
}

#[test]
fn a_record_is_done_again_only_if_it_failed_or_something_changed() {
    let home = Home::new();
    let provider = home.serve([fail(400, "invalid_request_error", "no"), echo_item()]);
    let paid = |input: &str, args: &[&str]| {
        let before = provider.count();
        batch(&home, input, &[&["--job", "j"], args].concat()).ok();
        provider.count() - before
    };
    batch(&home, items(2), &JOB).exits(1);
    assert_eq!(paid(&items(2), &["say {{name}}"]), 1, "the failed one");
    let respaced = "{ \"name\": \"item-1\" }\r\n{\"name\":\"item-0\"}";
    assert_eq!(
        paid(respaced, &["-j", "9", "--max-cost", "9", "--timeout", "99", "say {{name}}"]),
        0
    );
    assert_eq!(paid(r#"{"name":"item-0","more":1}"#, &["say {{name}}"]), 1, "data");
    assert_eq!(paid(&items(2), &["spell {{name}}"]), 2, "template");
    assert_eq!(paid(&items(2), &["--max-tokens", "50", "say {{name}}"]), 2, "options");
    for (system, expected) in [("one", 2), ("one", 0), ("two", 2)] {
        home.put("system", system);
        assert_eq!(paid(&items(2), &["--system", "@system", "say {{name}}"]), expected, "a file");
    }
    home.configure(json!({"agent": {"model": "mock/small"}}));
    assert_eq!(paid(&items(2), &["say {{name}}"]), 2, "model");
}

#[test]
fn max_cost_holds_for_the_whole_job_across_restarts() {
    let home = Home::new();
    // Each answer costs $0.01.
    let provider = home.serve([Reply { usage: Some((900, 100)), ..Reply::text("ok") }.into()]);
    let run = |limit| {
        batch(&home, items(12), &["-j", "1", "--job", "j", "--max-cost", limit, "{{name}}"])
    };
    assert_has(&run("0.045").exits(3).stderr, "--max-cost");
    let spent = provider.count();
    assert!((3..=5).contains(&spent), "{spent} requests");
    run("0.045").exits(3);
    assert_eq!(provider.count(), spent);
    run("1").ok();
    assert_eq!(provider.count(), 12);
}

#[test]
fn each_record_replays_from_one_file_and_is_no_session() {
    let home = Home::new();
    let provider = home.serve([echo_item()]);
    let rows = batch(&home, items(3), &["-j", "1", "--job", "j", "say {{name}}"]).ok().events();
    let name = rows[1]["session"].as_str().unwrap();
    let shown = home.claw(&["replay", name]).ok().stdout;
    assert_has(&shown, "say item-1");
    assert_lacks(&shown, "item-0");
    assert_lacks(&shown, "item-2");
    assert_eq!(
        home.claw(&["replay", "--request", "1", name]).ok().stdout.trim_end(),
        provider.requests()[1].raw
    );
    home.claw(&["replay", "--check", name, home.state.join("jobs").to_str().unwrap()]).ok();
    assert_has(&home.claw(&["replay", "j"]).exits(2).stderr, "is a job");
    home.claw(&["replay", "j#3"]).exits(2);
    assert_eq!(home.claw(&["sessions"]).ok().stdout, "");
    assert!(home.claw(&["sessions", "jobs"]).ok().stdout.starts_with("j "));
    home.claw(&["sessions", "rm", "--job", "j"]).ok();

    let rows = batch(&home, items(1), &["--no-session", "{{name}}"]).ok().events();
    assert_eq!(rows[0]["session"], Value::Null);
    assert_eq!(fs::read_dir(home.state.join("jobs")).unwrap().count(), 0);
}
