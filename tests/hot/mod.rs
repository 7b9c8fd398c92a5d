//! Writes `link/PROGRAM.ld`, from the functions that the optimised programs run in ordinary turns.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod trace;

use std::{collections::HashMap, fs};

use serde_json::json;

use crate::support::{bench::canned, *};

const PROGRAMS: [&str; 6] =
    ["tinyclaw", "tc-dispatch", "tc-session", "tc-model", "tc-policy", "tc-tool"];

const HEAD: &str = "\
/* Written by tests/hot: see tinyclaw-speed(7). A name that is gone does no harm. */
SECTIONS { .rodata.cold : {
*(.rodata._ZN11encoding_rs*) *libm-*.a:*(.rodata*) *libring-*:*(.rodata*)
} } INSERT AFTER .rodata;
SECTIONS {
/* In a segment of its own, or the kernel would map all of it along with its neighbours. */
.grammar : { *libtree_sitter_bash-*:*(.rodata*) }
.init : { KEEP(*(SORT_NONE(.init))) }
.fini : { KEEP(*(SORT_NONE(.fini))) }
.text.hot : {
*crt*.o(.text .text.*)
";
const TAIL: &str = "} } INSERT AFTER .text;\n";

/// The pattern for each function of the system's libraries, which have no section for each.
fn patterns_of_libraries(home: &Home) -> HashMap<String, String> {
    let archives = "for it in libc.a libgcc.a libgcc_eh.a; do cc -print-file-name=$it; done";
    let listed = home.sh(&format!("nm -A --defined-only $({archives}) | grep ' [tTWi] '")).ok();
    let pattern = |line: &str| {
        let [archive, member, symbol] = line.splitn(3, ':').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        // The functions on strings come in a version for each kind of processor.
        let member = match member.split_once("-evex").or(member.split_once("-avx")) {
            Some((function, _)) => format!("{function}-[ae]v*"),
            None => member.into(),
        };
        let (archive, name) = (archive.rsplit('/').next().unwrap(), symbol.rsplit(' ').next());
        (name.unwrap().to_owned(), format!("*{archive}:{member}(.text*)"))
    };
    listed.stdout.lines().map(pattern).collect()
}

#[test]
#[ignore = "it writes link/"]
fn write_the_order_of_hot_functions() {
    let (mut home, answer) = (Home::new(), Reply::text("It is forty-two."));
    let read = |n| {
        home.put(format!("{n}.txt"), "plums and pears\n".repeat(200));
        Reply::call("read_file", json!({"path": format!("{n}.txt")}))
    };
    let shell = |command| Reply::call("bash", json!({"command": command}));
    let turns = [
        ("tinyclaw 'say hello'", vec![]),
        ("tinyclaw --max-rounds 50 'say hello'", (0..20).map(read).collect()),
        ("tinyclaw hello", vec![shell("echo plums"), shell("echo pears")]),
        ("for n in 1 2; do echo some input | tinyclaw -s kept hello; done", vec![]),
    ];
    let mut entered = Vec::new();
    for (script, calls) in turns {
        let _server = home.serve_canned(&[calls, vec![answer.clone()]].concat());
        // What only a home's first turn does is not ordinary.
        home.sh(script).ok();
        entered.extend(trace::entered(home.command(&["sh", "-c", script]), &PROGRAMS));
    }
    let _server = home.serve_canned(&[Reply::text(&"Many words\n".repeat(20_000))]);
    entered.extend(trace::entered(home.command(&["tinyclaw", "say more"]), &PROGRAMS));
    let (server, certificate) = Server::tls(canned(&[answer]));
    home.set_env("SSL_CERT_FILE", home.put("roots.pem", certificate).display());
    home.configure(json!({"models": {"providers": {"mock": {"baseUrl": server.url}}}}));
    entered.extend(trace::entered(home.command(&["tinyclaw", "say hello"]), &PROGRAMS));

    let libraries = patterns_of_libraries(&home);
    for program in PROGRAMS {
        let mut patterns = Vec::new();
        for (_, name) in entered.iter().filter(|(it, _)| it == program) {
            // The compiler numbers the copies of a function, and not always alike.
            let stem = name.rsplit_once('.').filter(|(_, end)| end.parse::<u32>().is_ok());
            let own = || format!("*(.text*.{}*)", stem.map_or(name.as_str(), |(stem, _)| stem));
            let pattern = libraries.get(name).cloned().unwrap_or_else(own) + "\n";
            if !patterns.contains(&pattern) {
                patterns.push(pattern);
            }
        }
        assert!(patterns.len() > 100, "{program} must have its symbols");
        fs::write(repo(&format!("link/{program}.ld")), [HEAD, &patterns.concat(), TAIL].concat())
            .unwrap();
    }
}
