//! What a long past costs.

use super::*;
use crate::support::bench::{report, time};

#[test]
#[ignore = "a benchmark"]
fn bench_a_turn_after_a_compacted_history() {
    let home = home();
    let _server = home.serve_canned(&[Reply::text("forty-two")]);
    let said = json!({"type": "user", "text": "word ".repeat(1000)});
    let turn = [
        json!({"type": "turn"}),
        said,
        json!({"type": "text", "text": "ok"}),
        json!({"type": "usage"}),
        json!({"type": "done", "status": "ok", "exit": 0}),
    ];
    home.pipe(ndjson(&turn).repeat(2000), &["sh", "-c", "tc-session append old > /dev/null"]).ok();
    home.claw(&["-s", "old", "--set", "compaction.keep=1", "/compact"]).ok();
    let [fresh, old] =
        ["exec tinyclaw hello", "exec tinyclaw -s old hello"].map(|it| time(&home, 21, it));
    report(
        "A turn on a fresh session, and after 10 MB of compacted history",
        format_args!("{fresh} and {old}"),
    );
}

#[test]
#[ignore = "a benchmark"]
fn bench_usage_and_a_cap_on_a_long_ledger() {
    let home = home();
    let _server = home.serve_canned(&[Reply::text("forty-two")]);
    home.claw(&["-s", "NAME", "hello"]).ok();
    let month = home.state.join("ledger").read_dir().unwrap().next().unwrap().unwrap().path();
    let entry = home.read(&month);
    for sessions in [5000, 50_000] {
        home.put(
            &month,
            (0..sessions)
                .map(|n| entry.replace("NAME", &format!("s{n}")).repeat(3))
                .collect::<String>(),
        );
        report(
            &format!("`usage`, {sessions} sessions of 3 requests"),
            time(&home, 5, "exec tinyclaw usage"),
        );
    }
    report(
        "A turn under `budget.daily`, with that ledger",
        time(&home, 21, "exec tinyclaw --set budget.daily=100 hello"),
    );
}
