//! What a batch costs for each record, and how fast a long transcript is replayed.

use std::{fs, process::Stdio, thread, time::Duration};

use super::*;
use crate::support::bench::{report, time};

/// The peak resident memory of a process and its descendants, in KiB.
fn peak_memory(pid: &str) -> u64 {
    let read = |path: String| fs::read_to_string(format!("/proc/{pid}/{path}")).unwrap_or_default();
    let status = read("status".into());
    let own =
        status.split("VmHWM:").nth(1).and_then(|rest| rest.split_whitespace().next()?.parse().ok());
    let tasks = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let children = Vec::from_iter(
        tasks.map(|task| read(format!("task/{}/children", task.file_name().display()))),
    );
    own.unwrap_or(0) + children.join(" ").split_whitespace().map(peak_memory).sum::<u64>()
}

#[test]
#[ignore]
fn bench_batch_cpu() {
    let home = Home::new();
    let _server = home.serve_canned(&[Reply::text(r#"{"label":"fruit"}"#)]);
    home.put("in", items(5000));
    home.put("schema", r#"{"type":"object","properties":{"label":{"type":"string"}}}"#);
    for (job, options) in
        [("plain", ""), ("with a schema and a budget", "--schema schema --max-cost 99")]
    {
        let timing = time(&home, 3, &format!("tinyclaw batch {options} 'say {{{{name}}}}' < in"));
        let figures = format!(
            "{:.2} ms of CPU a record, {:.0} records/s",
            timing.cpu / 5e3,
            5e6 / timing.wall
        );
        report(&format!("Batch of 5,000, {job}"), figures);
    }
    report(
        "The same job again, all from its journal",
        time(&home, 3, "tinyclaw batch --job j 'say {{name}}' < in"),
    );
}

#[test]
#[ignore]
fn bench_batch_memory() {
    for count in [10_000, 100_000] {
        let home = Home::new();
        let _server = home.serve_canned(&[Reply::text("ok")]);
        let input = fs::File::open(home.put("in", items(count))).unwrap();
        let mut command = home.command(&["tinyclaw", "batch", "--job", "j", "say {{name}}"]);
        let (mut running, mut peak) =
            (Running::start(command.stdin(input).stdout(Stdio::null())), 0);
        while running.child.try_wait().unwrap().is_none() {
            peak = peak.max(peak_memory(&running.pid().to_string()));
            thread::sleep(Duration::from_millis(200));
        }
        running.wait().ok();
        report(
            &format!("Batch of {count}: peak memory, summed over its processes"),
            format!("{:.1} MiB", peak as f64 / 1024.0),
        );
    }
}

#[test]
#[ignore]
fn bench_replay() {
    let home = Home::new();
    let paragraph = "Some **words** on `notes`, with a [link](https://example.com) in them.\n\n- one\n- two\n\n";
    home.put("notes", "a line of the file that was read\n".repeat(200));
    let _provider =
        home.serve([call("read_file", json!({"path": "notes"})), say(&paragraph.repeat(12))]);
    home.claw(&["-s", "s", "read the notes"]).ok();
    let recorded = home.session("s");
    let is_repeated =
        |event: &&Value| !["session", "system", "tools"].contains(&event["type"].as_str().unwrap());
    let events = recorded.iter().chain(recorded.iter().filter(is_repeated).cycle());
    let mut text = String::new();
    for (seq, mut event) in (1..).zip(events.cloned()) {
        event["seq"] = json!(seq);
        text += &format!("{event}\n");
        if text.len() >= 100_000_000 && event["type"] == "done" {
            break;
        }
    }
    home.put("long.jsonl", text);
    for mode in ["", " --json", " --html", " --check"] {
        report(
            &format!("`replay{mode}` of 100 MB"),
            time(&home, 1, &format!("tinyclaw replay long.jsonl{mode}")),
        );
    }
}
