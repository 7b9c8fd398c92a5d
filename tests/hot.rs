//! Writes `link/hot.ld`, from the functions that the optimised programs run in ordinary turns.

use std::{collections::BTreeSet, fmt::Write, fs};

use serde_json::json;

use crate::support::{bench::canned, *};

const HEAD: &str = "\
/* The functions that ordinary turns run, put side by side. The kernel maps code in windows of 64 KiB, so when
   they are scattered a turn maps nearly all of each program. A name that is gone does no harm,
   but most change with the compiler, the features or a dependency.
   tests/hot.rs writes this file: see tinyclaw-architecture(7). */
SECTIONS { .text.hot : {
*crt*.o(.text .text.*) *(.text.main .text.__powidf2)
";

/// The functions that one run enters, as patterns: the linker may add a suffix to a name.
fn entered(home: &Home) -> BTreeSet<String> {
    let watch = "valgrind -q --tool=callgrind --trace-children=yes --trace-children-skip='*sh' --demangle=no";
    home.sh(&format!(
        "rm -f callgrind.*; echo some input | {watch} tinyclaw --allow host --max-rounds 50 hello"
    ))
    .ok();
    let names =
        home.sh(r"cat callgrind.* | sed -nE 's/^c?fn=\([0-9]+\) (_[ZR][^'\'']*).*/\1/p'").ok();
    names.stdout.lines().map(|name| format!("{name}*")).collect()
}

/// valgrind cannot follow a command into the sandbox, so that part is sampled over many runs.
fn sampled_in_the_sandbox(home: &Home) -> BTreeSet<String> {
    let runs = "for n in $(seq 2000); do tinyclaw --no-session hello; done";
    home.sh(&format!("perf record -q -e cpu-clock:u -c 10000 -o ../samples sh -c '{runs}'")).ok();
    let names = home.sh("perf report -q -i ../samples --no-demangle -F sym | grep -o '_[ZR][^ ]*'");
    names.ok().stdout.lines().map(|name| format!("{name}*")).collect()
}

#[test]
#[ignore = "it writes link/hot.ld"]
fn write_the_order_of_hot_functions() {
    let (mut home, answer) = (Home::new(), Reply::text("It is forty-two."));
    let read = |n| {
        home.put(format!("{n}.txt"), "plums\n".repeat(400));
        Reply::call("read_file", json!({"path": format!("{n}.txt")}))
    };
    let shell_turn = vec![Reply::call("bash", json!({"command": "echo pears"})), answer.clone()];
    let turns = [
        vec![answer.clone()],
        (0..20).map(read).chain([answer.clone()]).collect(),
        shell_turn.clone(),
    ];
    let mut groups = Vec::new();
    for replies in turns {
        let _server = home.serve_canned(&replies);
        groups.push(entered(&home));
    }
    let _server = home.serve_canned(&shell_turn);
    groups.push(sampled_in_the_sandbox(&home));
    let (server, certificate) = Server::tls(canned(&[answer]));
    home.set_env("SSL_CERT_FILE", home.put("roots.pem", certificate).display());
    home.configure(json!({"models": {"providers": {"mock": {"baseUrl": server.url}}}}));
    groups.push(entered(&home));

    let (mut script, mut seen) = (String::from(HEAD), BTreeSet::new());
    for name in groups.iter().flatten().filter(|name| seen.insert(*name)) {
        writeln!(script, "*(.text*.{name})").unwrap();
    }
    assert!(seen.len() > 500, "the programs must have their symbols");
    fs::write(repo("link/hot.ld"), script + "} } INSERT AFTER .text;\n").unwrap();
}
