//! Benchmarks of the main path, each at a usual size and at ten times that. `scripts/bench` runs them.

use std::{fmt::Write, fs};

use serde_json::json;

use crate::support::{bench::*, *};

/// Prints one row, from a figure at each of two sizes.
fn at_sizes(job: &str, usual: usize, figure: impl Fn(usize) -> String) {
    let sizes = format!("{job}: {usual}, {}", 10 * usual);
    report(&sizes, format_args!("{}; {}", figure(usual), figure(10 * usual)));
}

fn prose(bytes: usize) -> String {
    let words =
        ["the", "naïve", "parser", "\"quoted\"", "retries", "日本語", "a\\b", "42", "of", "x;\n"];
    let (mut dice, mut text) = (fastrand::Rng::with_seed(bytes as u64), String::new());
    while text.len() < bytes {
        text.extend([words[dice.usize(..words.len())], " "]);
    }
    text
}

/// Whole turns with a call each, until there are `events` of them.
fn transcript(events: usize, text_bytes: usize) -> String {
    let (text, usage) =
        (prose(text_bytes), json!({"type": "usage", "model": "mock/big", "cost": 0.01}));
    let turn = |n: usize| {
        [
            json!({"type": "turn", "model": "mock/big", "tools": ["read_file"]}),
            json!({"type": "user", "text": text}),
            json!({"type": "tool_call", "id": format!("c{n}"), "name": "read_file", "args": {"path": "a"}}),
            json!({"type": "usage", "model": "mock/big", "stop": "calls"}),
            json!({"type": "verdict", "id": format!("c{n}"), "decision": "allow"}),
            json!({"type": "tool_result", "id": format!("c{n}"), "name": "read_file", "ok": true, "output": text}),
            json!({"type": "text", "text": text}),
            usage.clone(),
            json!({"type": "done", "status": "ok", "exit": 0}),
        ]
    };
    let header = json!({"type": "session", "v": 1, "id": "s", "cwd": "/"});
    let all = [header].into_iter().chain((0..events / 9).flat_map(turn));
    all.zip(1..).fold(String::new(), |mut lines, (mut event, seq)| {
        (event["seq"], event["ts"]) = (json!(seq), json!("2027-01-01T00:00:00Z"));
        writeln!(lines, "{event}").unwrap();
        lines
    })
}

fn answering() -> (Home, Server) {
    let home = Home::new();
    let server = home.serve_canned(&[Reply::text("forty-two")]);
    (home, server)
}

#[test]
#[ignore = "a benchmark"]
fn bench_one_turn() {
    let (mut home, _plain) = answering();
    report("A turn over HTTP", time(&home, 51, "exec tinyclaw hello"));
    let script = format!("exec {} -s s$$ hello", repo("scripts/agent.sh").display());
    report("A turn by `scripts/agent.sh`", time(&home, 21, &script));

    let (server, certificate) = Server::tls(canned(&[Reply::text("forty-two")]));
    // Among the system's own, as loading them is most of the cost.
    let usual = fs::read_to_string("/etc/ssl/certs/ca-certificates.crt").unwrap();
    home.set_env("SSL_CERT_FILE", home.put("roots.pem", usual + &certificate).display());
    home.configure(json!({"models": {"providers": {"mock": {"baseUrl": server.url}}}}));
    report("A turn over HTTPS", time(&home, 51, "exec tinyclaw hello"));
}

#[test]
#[ignore = "a benchmark"]
fn bench_long_turns_and_sessions() {
    at_sizes("A turn of many rounds", 20, |rounds| {
        let home = Home::new();
        let read = |n| {
            home.put(format!("{n}.txt"), prose(2000));
            Reply::call("read_file", json!({"path": format!("{n}.txt")}))
        };
        let replies: Vec<_> = (1..rounds).map(read).chain([Reply::text("done")]).collect();
        let _server = home.serve_canned(&replies);
        time(&home, 5, "exec tinyclaw --max-rounds 999 hello").to_string()
    });
    at_sizes("A turn on a session of small events", 2000, |events| {
        let (home, _server) = answering();
        home.put(home.session_file("s"), transcript(events, 40));
        time(&home, 5, "exec tinyclaw -s s hello").to_string()
    });
    at_sizes("A turn with piped input, MB", 5, |megabytes| {
        let (home, _server) = answering();
        home.put("input", prose(megabytes << 20));
        time(&home, 3, "cat input | tinyclaw summarise").to_string()
    });
}

#[test]
#[ignore = "a benchmark"]
fn bench_each_stage_alone() {
    let (home, _server) = answering();
    for megabytes in [10, 100] {
        home.put(format!("{megabytes}.jsonl"), transcript(megabytes * 2500, 800));
    }
    for stage in
        ["jq -c .", "tc-session append s$$", "tc-model", "tc-policy", "tc-tool", "tc-render"]
    {
        at_sizes(&format!("`{}` on events, MB", stage.replace(" s$$", "")), 10, |megabytes| {
            time(&home, 1, &format!("exec {stage} < {megabytes}.jsonl")).to_string()
        });
    }
}

#[test]
#[ignore = "a benchmark"]
fn bench_tools() {
    let calling = |home: &Home, tool: &str, args| {
        let _server = home.serve_canned(&[Reply::call(tool, args), Reply::text("done")]);
        time(home, 3, "exec tinyclaw --allow write hello")
    };
    let tree = |files: usize| {
        let (home, text) = (Home::new(), prose(8000));
        (0..files).for_each(|n| drop(home.put(format!("d{}/e{}/f{n}.txt", n % 50, n % 7), &text)));
        home.put("d1/needle.rs", "fn needle_17() {}");
        home
    };
    at_sizes("A turn that calls `grep` or `glob`, files", 5000, |files| {
        let home = tree(files);
        let grep = calling(&home, "grep", json!({"pattern": r"needle_\d+"}));
        let glob = calling(&home, "glob", json!({"pattern": "**/*.rs"}));
        let peers = [r"exec rg 'needle_\d+' .", "exec rg --files -g '*.rs' ."];
        let [rg, rg_files] = peers.map(|script| time(&home, 3, script).wall);
        format!(
            "grep {:.0} ms (rg {rg:.0}), glob {:.0} ms (rg {rg_files:.0})",
            grep.wall, glob.wall
        )
    });
    at_sizes("A turn that edits a file, MB", 5, |megabytes| {
        let home = Home::new();
        home.put("big.txt", prose(megabytes << 19) + "\nSIDE A\n" + &prose(megabytes << 19));
        let edit =
            |old, new| Reply::call("edit_file", json!({"path": "big.txt", "old": old, "new": new}));
        let (there, back) = (edit("SIDE A", "SIDE B"), edit("SIDE B", "SIDE A"));
        let _server = home.serve_canned(&[there, Reply::text("done"), back, Reply::text("done")]);
        time(&home, 3, "exec tinyclaw --allow write hello").to_string()
    });
}

#[test]
#[ignore = "a benchmark"]
fn bench_a_full_home() {
    at_sizes("A turn in a home with skills", 20, |count| {
        let (home, _server) = answering();
        for n in 0..count {
            let text =
                format!("---\nname: skill-{n}\ndescription: Does job {n}.\n---\n{}", prose(4000));
            home.put(home.state.join(format!("skills/skill-{n}/SKILL.md")), text);
        }
        time(&home, 21, "exec tinyclaw hello").to_string()
    });
    at_sizes("A turn in a home with drop-in tools", 5, |count| {
        let (home, _server) = answering();
        for n in 0..count {
            let spec = json!({"name": format!("tool_{n}"), "description": "A tool.", "parameters": {"type": "object"}});
            home.script(home.state.join(format!("tools/tool_{n}")), &format!("echo '{spec}'"));
        }
        time(&home, 21, "exec tinyclaw hello").to_string()
    });
}

#[test]
#[ignore = "a benchmark"]
fn bench_many_sessions() {
    at_sizes("`tinyclaw sessions`, sessions", 5000, |count| {
        let (home, _server) = answering();
        home.claw(&["-s", "s", "hello"]).ok();
        let one = home.read(home.session_file("s"));
        (0..count).for_each(|n| drop(home.put(home.session_file(&format!("s{n}")), &one)));
        time(&home, 3, "exec tinyclaw sessions").to_string()
    });
}

#[test]
#[ignore = "a benchmark"]
fn bench_the_terminal() {
    at_sizes("Markdown streamed to a terminal, kB", 100, |kilobytes| {
        let home = Home::new();
        let sample = fs::read_to_string(repo("tests/terminal/sample.md")).unwrap() + "\n";
        let text: Vec<char> = sample.repeat(kilobytes * 1000 / sample.len()).chars().collect();
        let delta =
            |piece: &[char]| json!({"type": "stream_text_delta", "text": String::from_iter(piece)});
        home.put("deltas", ndjson(&text.chunks(12).map(delta).collect::<Vec<_>>()));
        time(&home, 3, "TERM=xterm exec script -qec 'tc-render < deltas' /dev/null").to_string()
    });
    let (home, _server) = answering();
    let to_prompt = |_| {
        let start = std::time::Instant::now();
        let pty = Pty::start(&home, &["tinyclaw"], (80, 24), false);
        pty.wait_for_prompt();
        start.elapsed()
    };
    let mut times: Vec<_> = (0..11).map(to_prompt).collect();
    times.sort();
    report("The REPL's first prompt", format_args!("{:.0?}", times[5]));
}
