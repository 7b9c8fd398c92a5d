//! What the gateway costs: at rest, for a turn, with many at once, and over a long life.

use std::{env, fs, thread, time::Instant};

use nix::unistd::{SysconfVar, sysconf};
use serde_json::json;

use super::*;
use crate::support::{bench::report, *};

/// `TURNS` makes a benchmark smaller.
fn at_most(turns: usize) -> usize {
    env::var("TURNS").map_or(turns, |it| turns.min(it.parse().unwrap()))
}

/// A line of `smaps_rollup`, in MB.
fn memory(pid: i32, name: &str) -> f64 {
    let text = fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).unwrap_or_default();
    let kilobytes =
        text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next());
    kilobytes.map_or(0.0, |it| it.parse::<f64>().unwrap() / 1024.0)
}

/// The CPU time of a process and of the children that it has waited for, in ms.
fn cpu(pid: i32) -> [f64; 2] {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    let fields: Vec<_> = stat.rsplit_once(") ").unwrap().1.split(' ').collect();
    let tick = 1e3 / sysconf(SysconfVar::CLK_TCK).unwrap().unwrap() as f64;
    [11, 13].map(|at| fields[at..at + 2].iter().map(|it| it.parse::<f64>().unwrap() * tick).sum())
}

/// Once its drivers have gone: its resident memory, the part that is no file's, and its descriptors.
fn at_rest(pid: i32) -> (f64, f64, usize) {
    let count = |folder| fs::read_dir(format!("/proc/{pid}/{folder}")).unwrap().count();
    wait_for("it to rest", || descendants(pid).is_empty() && count("task") == 1);
    (memory(pid, "Rss:"), memory(pid, "Anonymous:"), count("fd"))
}

#[test]
#[ignore = "a benchmark"]
fn bench_a_long_life() {
    const CLIENTS: usize = 4;
    let turns = at_most(50_000);
    let home = Home::new();
    let _provider = home.serve_canned(&[Reply::text("ok")]);
    home.configure(json!({"gateway": {"idleSec": 1, "requestsPerMinute": 1_000_000}}));
    let served = Served::start(&home);
    let pid = served.running.pid().as_raw();
    served.get("/health").json(200);
    report("gateway, idle", format_args!("{:.1} MB resident", at_rest(pid).0));
    let run = |turns: usize| {
        let body = json!({"messages": [{"role": "user", "content": "hi"}]});
        let work = || {
            (0..turns / CLIENTS)
                .for_each(|_| drop(served.post("/v1/chat/completions", body.clone()).json(200)))
        };
        let start = Instant::now();
        thread::scope(|scope| (0..CLIENTS).for_each(|_| drop(scope.spawn(work))));
        (start.elapsed().as_secs_f64(), at_rest(pid), cpu(pid))
    };
    let ((_, before, cpu_before), (seconds, after, cpu_after)) = (run(at_most(400)), run(turns));
    let [own, stages] = [0, 1].map(|at| (cpu_after[at] - cpu_before[at]) / turns as f64);
    let rate = turns as f64 / seconds;
    report(
        "gateway, CPU of a saved turn",
        format_args!("{own:.2} ms, and {stages:.2} ms in its drivers; {rate:.0} turns/s"),
    );
    let [before, after] = [before, after]
        .map(|(all, own, fds)| format!("{all:.1} MB ({own:.1} its own), {fds} descriptors"));
    report(
        &format!("gateway, before and after {turns} turns"),
        format_args!("{before}; {after}; no child"),
    );
}

#[test]
#[ignore = "a benchmark"]
fn bench_500_slow_turns() {
    let turns = at_most(500);
    let (home, gate) = (Home::new(), Gate::default());
    let provider = home.serve([gate.echo()]);
    let served = Served::start(&home);
    let (pid, mut client) = (served.running.pid().as_raw(), served.client());
    let ids: Vec<_> = (0..turns)
        .map(|n| client.ask("chat.send", message(&format!("slow {n}."), &n.to_string())))
        .collect();
    wait_for("all of them to be under way", || provider.count() == turns);
    let total: f64 = descendants(pid).into_iter().chain([pid]).map(|pid| memory(pid, "Pss:")).sum();
    gate.open();
    for (n, id) in ids.into_iter().enumerate() {
        assert_has(client.result(id)["reply"].as_str().unwrap(), &format!("slow {n}."));
        client.unread.retain(|frame| frame["method"].is_null());
    }
    let (each, rest) = (total / turns as f64, at_rest(pid).0);
    report(
        &format!("gateway, {turns} slow turns at once"),
        format_args!("{each:.2} MB (PSS) each, none lost; then {rest:.1} MB at rest"),
    );
}
