//! Timing, for the ignored `bench_*` tests that `scripts/bench` runs. None of them asserts a time.

use std::{
    process::Stdio,
    sync::atomic::{AtomicUsize, Ordering},
    time::Instant,
};

use nix::sys::{
    resource::{UsageWho, getrusage},
    time::TimeValLike,
};

use super::{Api, Home, HttpRequest, Reply, Request, Server, streams};

/// In milliseconds. The CPU time is that of the whole tree of processes.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub wall: f64,
    pub cpu: f64,
}

/// The median of `runs` runs of a shell command, after one to warm up. It must succeed.
pub fn time(home: &Home, runs: usize, script: &str) -> Timing {
    let cpu_so_far = || {
        let usage = getrusage(UsageWho::RUSAGE_CHILDREN).unwrap();
        (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e3
    };
    let once = |_| {
        let mut command = home.command(&["sh", "-c", script]);
        let (cpu, start) = (cpu_so_far(), Instant::now());
        let output = command.stdout(Stdio::null()).output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        Timing { wall: start.elapsed().as_secs_f64() * 1e3, cpu: cpu_so_far() - cpu }
    };
    let mut timings: Vec<_> = (0..=runs).map(once).skip(1).collect();
    timings.sort_by(|a, b| a.wall.total_cmp(&b.wall));
    timings[runs / 2]
}

/// Prints a row of the table that `scripts/bench` collects.
pub fn report(job: &str, figures: impl std::fmt::Display) {
    println!("\n| {job} | {figures} |");
}

impl std::fmt::Display for Timing {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let digits = usize::from(self.wall < 100.0);
        write!(f, "{:.digits$} ms ({:.digits$} CPU)", self.wall, self.cpu)
    }
}

/// A provider that goes round `replies` without reading the requests, so that it costs next to nothing.
pub fn canned(replies: &[Reply]) -> impl Fn(HttpRequest) -> super::HttpResponse + use<> {
    let body = br#"{"model":"big","stream":true,"stream_options":{"include_usage":true}}"#.to_vec();
    let (method, path) = ("POST".into(), Api::Chat.path().into());
    let request = Request::new(HttpRequest { method, path, headers: Default::default(), body });
    let request = request.unwrap();
    let responses = replies.iter().map(|reply| {
        let mut response = streams::response(reply, &request);
        response.pieces = vec![response.pieces.concat()];
        response
    });
    let (responses, served) = (responses.collect::<Vec<_>>(), AtomicUsize::new(0));
    move |_| responses[served.fetch_add(1, Ordering::Relaxed) % responses.len()].clone()
}

impl Home {
    /// As [`Home::serve`], with a [`canned`] provider and a window that nothing fills.
    pub fn serve_canned(&self, replies: &[Reply]) -> Server {
        drop(self.serve([]));
        let server = Server::start(canned(replies));
        let model = serde_json::json!({"id": "big", "contextWindow": 1_000_000_000, "maxTokens": 1_000_000, "price": {"input": 1, "output": 1}});
        let provider = serde_json::json!({"baseUrl": server.url, "models": [model]});
        self.configure(serde_json::json!({"models": {"providers": {"mock": provider}}}));
        server
    }
}
