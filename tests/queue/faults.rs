//! Workers, submitters and servers that die on the way.

use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use nix::sys::signal::Signal;

use super::*;

/// A step that holds its request until the flag is set, and then echoes.
fn held() -> (Step, Arc<AtomicBool>) {
    let released = Arc::new(AtomicBool::new(false));
    let flag = released.clone();
    let step = decide(move |_| {
        wait_for("the release", || flag.load(SeqCst));
        echo()
    });
    (step, released)
}

/// Waits for a count to be reached, for as long as it keeps rising.
fn climb(count: impl Fn() -> usize, goal: usize) {
    (1..=goal.div_ceil(100)).for_each(|step| wait_for("more", || count() >= goal.min(step * 100)));
}

fn reach(provider: &Provider, count: usize) {
    climb(|| provider.count(), count);
}

/// Swaps the two stages that cost most in a debug build for filters that echo the record.
/// Each turn adds a byte to `tally`.
fn echoing_host(tally: &Path) -> Home {
    let dispatch = r#"if .type == "inbound" then
        {type: "session", v: 1, id: "s", cwd: "/", unsaved: true},
        {type: "turn", workspace: "/", model: "echo"}, {type: "user", text} else . end"#;
    let model = r#"if .type == "user" then
        (1 | stderr | empty), {type: "text", text: .text[4:]}, {type: "usage"}
        else select(.type == "sync") end"#;
    let host = Home::new();
    let stage = |name, filter| {
        [host.script(name, &format!("exec jq -c --unbuffered '{filter}' 2>> {tally:?}"))]
    };
    let stages = json!({"dispatch": stage("dispatch", dispatch), "model": stage("model", model)});
    host.configure(json!({"stages": stages}));
    host
}

#[test]
fn ten_thousand_records_outlive_a_worker_and_the_server() {
    let (mut nats, desk) = (Nats::start(), Home::new());
    let tally = desk.put("tally", "");
    let turns = || fs::metadata(&tally).unwrap().len() as usize;
    let hosts = [(); 3].map(|()| echoing_host(&tally));
    let workers = hosts.each_ref().map(|host| worker(host, &nats.url, &["-j", "2"]));
    let job = start_job(&desk, &nats.url, &lines(10_000), &[]);
    climb(turns, 2_000);
    workers[0].signal(Signal::SIGKILL);
    climb(turns, 5_000);
    nats.kill();
    nats.revive();
    climb(turns, 10_000);
    assert_echoed(&job.wait().ok(), 10_000);
    assert!(turns() <= 10_020, "{} turns", turns());
}

#[test]
fn a_cluster_of_three_outlives_the_node_that_all_are_connected_to() {
    let (mut nodes, host) = (Nats::cluster(), Home::new());
    let provider = host.serve([echo()]);
    let url = nodes[0].url.clone();
    let _worker = worker(&host, &url, &[]);
    let desk = Home::new();
    let job = start_job(&desk, &url, &lines(120), &["-j", "32"]);
    reach(&provider, 40);
    nodes[0].kill();
    assert_echoed(&job.wait().ok(), 120);
    let paid = provider.count();
    let all = nodes.each_ref().map(|node| node.url.as_str()).join(",");
    assert_echoed(&submit(&Home::new(), &all, &lines(120), &[]).ok(), 120);
    assert_eq!(provider.count(), paid, "the two that are left have every result");
}

#[test]
fn a_turn_longer_than_a_claim_is_run_once() {
    let (nats, host) = (Nats::start(), Home::new());
    let provider =
        host.serve([Reply { delay: Duration::from_secs(5), ..Reply::text("item-0") }.into()]);
    let _worker = worker(&host, &nats.url, &["-j", "2"]);
    assert_echoed(&submit(&Home::new(), &nats.url, &lines(1), &[]).ok(), 1);
    assert_eq!(provider.count(), 1);
}

#[test]
fn a_worker_that_is_stopped_or_killed_loses_its_record_to_another() {
    // Only a record that is handed back can come round within the long claim.
    for (signal, claim) in [(Signal::SIGTERM, "3600"), (Signal::SIGKILL, "3")] {
        let (nats, host, desk, (hold, released)) =
            (Nats::start(), Home::new(), Home::new(), held());
        let provider = host.serve([hold, echo()]);
        let start = || worker(&host, &nats.url, &["--claim", claim]);
        let (first, job) = (start(), start_job(&desk, &nats.url, &lines(1), &[]));
        reach(&provider, 1);
        first.signal(signal);
        first.wait().exits(128 + signal as i32);
        let _second = start();
        assert_echoed(&job.wait().ok(), 1);
        assert_eq!(provider.count(), 2);
        released.store(true, SeqCst);
    }
}

#[test]
fn a_worker_that_wakes_after_its_claim_has_lapsed_changes_no_result() {
    let (nats, host, desk, (hold, released)) = (Nats::start(), Home::new(), Home::new(), held());
    let late = decide(move |request| {
        let Step::Decide(hold) = &hold else { unreachable!() };
        hold(request);
        say("late")
    });
    let provider = host.serve([late, echo()]);
    let (sleeper, job) =
        (worker(&host, &nats.url, &["-j", "1"]), start_job(&desk, &nats.url, &lines(1), &[]));
    reach(&provider, 1);
    sleeper.signal(Signal::SIGSTOP);
    let other = worker(&host, &nats.url, &[]);
    assert_echoed(&job.wait().ok(), 1);
    drop(other);
    released.store(true, SeqCst);
    sleeper.signal(Signal::SIGCONT);
    // Its one slot takes the second record only once it has offered its late result.
    submit(&desk, &nats.url, &lines(2), &[]).ok();
    assert_echoed(&submit(&Home::new(), &nats.url, &lines(2), &[]).ok(), 2);
}

#[test]
fn a_record_that_keeps_failing_ends_as_an_error_row() {
    let (nats, host) = (Nats::start(), Home::new());
    let crash = host.script("crash", "echo >> tries; exit 9");
    let _provider = host.serve([echo()]);
    host.configure(json!({"stages": {"model": [crash]}}));
    let _worker = worker(&host, &nats.url, &[]);
    let rows = submit(&Home::new(), &nats.url, &lines(1), &[]).exits(1).events();
    assert!(rows[0]["error"].is_string());
    assert_eq!(host.read("tries").len(), 3);
}

#[test]
fn a_record_that_ends_every_worker_that_takes_it_ends_as_an_error_row() {
    let (nats, host, desk, (hold, released)) = (Nats::start(), Home::new(), Home::new(), held());
    let provider = host.serve([hold]);
    let job = start_job(&desk, &nats.url, &lines(1), &[]);
    for taken in 1..=5 {
        let victim = worker(&host, &nats.url, &["-j", "1"]);
        reach(&provider, taken);
        victim.signal(Signal::SIGTERM);
        victim.wait().exits(143);
    }
    let _last = worker(&host, &nats.url, &[]);
    assert_has(&job.wait().exits(1).stdout, "none finished it");
    released.store(true, SeqCst);
}

#[test]
fn a_killed_submitter_leaves_its_records_queued_and_an_interrupted_one_takes_them_back() {
    let (nats, host, desk) = (Nats::start(), Home::new(), Home::new());
    let provider = host.serve([echo()]);
    let listed = || desk.claw(&["queue", "--queue", &nats.url]).ok().stdout;
    for (signal, left) in
        [(Signal::SIGINT, "j.1\t0 waiting\n"), (Signal::SIGKILL, "j.1\t20 waiting\n")]
    {
        let job = start_job(&desk, &nats.url, &lines(30), &["-j", "20"]);
        wait_for("a full queue", || listed() == "j.1\t20 waiting\n");
        job.signal_group(signal);
        job.wait().exits(128 + signal as i32);
        assert_eq!(listed(), left);
    }
    let _worker = worker(&host, &nats.url, &[]);
    reach(&provider, 5);
    assert_echoed(&submit(&Home::new(), &nats.url, &lines(30), &[]).ok(), 30);
    assert_eq!(provider.count(), 30);
}

#[test]
fn an_unreachable_server_is_exit_75_with_its_address() {
    let (home, url) = (Home::new(), format!("nats://127.0.0.1:{}", free_port()));
    for ran in [submit(&home, &url, &lines(1), &[]), worker(&home, &url, &[]).wait()] {
        let printed = ran.exits(75);
        assert_has(&printed.stderr, &url);
        assert_eq!(printed.stdout, "");
    }
}
