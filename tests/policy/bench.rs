//! What a turn with calls pays for policy.

use serde_json::json;

use super::{bash, tool_call};
use crate::support::{bench::*, *};

#[test]
#[ignore = "a benchmark"]
fn bench_verdicts() {
    let home = Home::new();
    let _provider = home.serve([say("")]);
    let declared = [("read_file", "read"), ("bash", "shell")];
    let tools = declared.map(|(name, effect)| json!({"name": name, "effects": [effect]}));
    let command = bash("git status -s | grep -v '^??' && git log -n 3");
    for (job, call, flags) in [
        ("read_file", tool_call("read_file", json!({"path": "src/main.rs"})), ""),
        ("a command, against a rule", command, "--deny 'bash(git push *)'"),
    ] {
        let [one, many] = [1, 1001].map(|count| {
            let opening = ndjson(&[json!({"type": "tools", "tools": tools})]);
            home.put("calls", opening + &format!("{call}\n").repeat(count));
            time(&home, 21, &format!("exec tc-policy --as-recorded {flags} < calls"))
        });
        let each = many.cpu - one.cpu;
        report(
            &format!("tc-policy on {job}"),
            format!("{one}, then {each:.0} µs of CPU a verdict"),
        );
    }
}
