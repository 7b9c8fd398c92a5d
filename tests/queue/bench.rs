//! How a queue scales, and what each record costs its server and its submitter.

use std::time::{Duration, Instant};

use super::*;
use crate::support::bench::{report, time};

#[test]
#[ignore]
fn bench_eight_workers() {
    let seconds = [1, 8].map(|count| {
        let (nats, host) = (Nats::start(), Home::new());
        let _provider =
            host.serve([Reply { delay: Duration::from_millis(200), ..Reply::text("ok") }.into()]);
        let _workers = Vec::from_iter((0..count).map(|_| worker(&host, &nats.url, &["-j", "1"])));
        // So that every worker is up before the clock starts.
        submit(&Home::new(), &nats.url, &lines(2 * count), &["--quiet-ok"]).ok();
        let start = Instant::now();
        submit(&Home::new(), &nats.url, &lines(160), &[]).ok();
        start.elapsed().as_secs_f64()
    });
    let [one, eight] = seconds;
    let figures = format!(
        "{one:.1} s on one worker, {eight:.1} s on eight: {:.1} times as fast",
        one / eight
    );
    report("Queue of 160 records that take 200 ms each", figures);
}

/// The CPU time of a running process, without its children, in milliseconds.
fn cpu(pid: i32) -> f64 {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    stat.split(' ').skip(13).take(2).map(|ticks| 10.0 * ticks.parse::<f64>().unwrap()).sum()
}

#[test]
#[ignore]
fn bench_cost_of_a_record() {
    const RECORDS: usize = 3000;
    for (job, options) in [("plain", ""), ("under --max-cost", "--max-cost 99")] {
        let (nats, host, desk) = (Nats::start(), Home::new(), Home::new());
        let _server = host.serve_canned(&[Reply::text("ok")]);
        let worker = worker(&host, &nats.url, &["-j", "8"]);
        desk.put("in", lines(RECORDS));
        let script = format!(
            "tinyclaw batch --queue {} --job j$$ --lines {options} 'say {{{{.}}}}' < in",
            nats.url
        );
        // That is two runs, with the one to warm up.
        let (timing, count) = (time(&desk, 1, &script), RECORDS as f64);
        let figures = format!(
            "{:.0} records/s; CPU a record: server {:.2} ms, submitter {:.2} ms, worker without its turns {:.2} ms; {:.1} KB stored",
            1e3 * count / timing.wall,
            cpu(nats.pid()) / 2.0 / count,
            timing.cpu / count,
            cpu(worker.pid().as_raw()) / 2.0 / count,
            nats.stored().len() as f64 / 2e3 / count,
        );
        report(&format!("Queue with an instant provider, {job}"), figures);
    }
}
