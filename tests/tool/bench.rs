//! What a call costs in `tc-tool`. Each figure is a long run less a short one, so start-up cancels out.

use super::*;

/// Milliseconds for each call.
fn cost(home: &Home, call: &Value, count: usize) -> f64 {
    let time = |calls: usize| {
        let round = ndjson(&[call.clone(), json!({"type": "sync"})]);
        home.put("../calls", round.repeat(calls));
        assert_lacks(&home.sh("tc-tool < ../calls").ok().stdout, r#""ok":false"#);
        crate::support::bench::time(home, 7, "tc-tool < ../calls").wall
    };
    (time(count + 1) - time(1)) / count as f64
}

#[test]
#[ignore = "a benchmark"]
fn bench_sandbox() {
    let home = Home::new();
    home.put(".env", "A=1\n");
    home.put("a", "plum\n".repeat(400));
    let echo = |leave| allowed("bash", json!({"command": "echo hi"}), leave);
    let (confined, free) = (cost(&home, &echo(&[]), 200), cost(&home, &echo(&["host"]), 200));
    let report = crate::support::bench::report;
    let more = confined - free;
    report("`echo` in the sandbox", format!("{confined:.2} ms, {more:.2} ms more than unconfined"));
    let first = |leave| {
        home.put("../calls", ndjson(&[echo(leave)]));
        crate::support::bench::time(&home, 41, "tc-tool < ../calls").wall
    };
    report("Making the sandbox, once a turn", format!("{:.2} ms", first(&[]) - first(&["host"])));
    let read = cost(&home, &allowed("read_file", json!({"path": "a"}), &[]), 2000);
    report("`read_file` of 2 KB, within `tc-tool`", format!("{read:.3} ms"));
}
