//! Sockets, signals and other processes. Every one that is aimed at is made by the test.

use std::{
    net::{TcpListener, UdpSocket},
    os::{
        linux::net::SocketAddrExt,
        unix::net::{SocketAddr, UnixDatagram, UnixListener},
    },
    process::Stdio,
    time::Duration,
};

use nix::sys::signal::Signal;
use serde_json::json;

use super::rig::*;
use crate::support::*;

fn python(code: &str) -> String {
    format!("python3 -c 'from socket import *; {code}'")
}

#[test]
fn tcp_and_udp_need_net() {
    for system in all_systems() {
        let home = Home::new();
        let (tcp, udp) =
            (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
        let dial = format!("echo hi > /dev/tcp/127.0.0.1/{}", tcp.local_addr().unwrap().port());
        let send = |word| {
            format!("echo -n {word} > /dev/udp/127.0.0.1/{}", udp.local_addr().unwrap().port())
        };
        let mut turn = Turn::start(&home, system);
        for command in [&dial, &send("no")] {
            assert_has(&turn.fails(command, WRITE), r#"needs ["net"]"#);
        }
        tcp.set_nonblocking(true).unwrap();
        assert!(tcp.accept().is_err());

        turn.succeeds(&format!("{dial} && {} && getent hosts localhost", send("yes")), &["net"]);
        wait_for("the connection", || tcp.accept().is_ok());
        let mut first = [0; 3];
        udp.recv(&mut first).unwrap();
        assert_eq!(&first, b"yes");
    }
}

#[test]
fn unix_sockets_outside_are_shut_even_with_net() {
    for system in all_systems() {
        let (home, name) = (Home::new(), unique_nap());
        let _stream = UnixListener::bind(home.root.join("stream")).unwrap();
        let _datagram = UnixDatagram::bind(home.root.join("datagram")).unwrap();
        let _abstract =
            UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
        let mut turn = Turn::start(&home, system);
        for code in [
            r#"socket(AF_UNIX).connect("../stream")"#,
            r#"socketpair(AF_UNIX, SOCK_DGRAM)[0].sendto(b"x", "../datagram")"#,
            &format!(r#"socket(AF_UNIX).connect("\x00{name}")"#),
        ] {
            turn.fails(&python(code), &["net", "write"]);
            turn.succeeds(&python(code), HOST);
        }
        turn.succeeds(&python(r#"a, b = socketpair(); a.send(b"x"); b.recv(1)"#), NONE);
    }
}

#[test]
fn other_processes_cannot_be_touched_or_read() {
    for system in all_systems() {
        let mut home = Home::new();
        home.set_env("OPENAI_API_KEY", "provider-key-value");
        let mut turn = Turn::start(&home, system);
        // The parent is the tool under test, which has the same user.
        for command in [
            "kill $PPID",
            "wc -c /proc/$PPID/environ",
            ": < /proc/$PPID/mem",
            "echo x > /proc/$PPID/fd/1",
            "prlimit --pid $PPID --nofile=3",
        ] {
            turn.fails(command, &["net", "write"]);
        }
        turn.succeeds(
            "grep -q NoNewPrivs:.1 /proc/self/status && ulimit -n 100 && nice true",
            NONE,
        );
        assert_has(&turn.fails("timeout 0.05 sleep 300", NONE), "[exit 124]");
    }
}

#[test]
fn our_terminal_and_descriptors_are_not_lent() {
    let home = Home::new();
    let (_master, slave) = open_terminal((80, 24));
    let name = nix::unistd::ttyname(&slave).unwrap();
    let command = format!(
        "for to in /dev/tty {}; do echo x > $to && echo reached; done; echo x >&7 && echo reached; echo ran",
        name.display()
    );
    let verdict = serde_json::json!({"decision": "allow", "leave": ["write", "read(/dev)"]});
    let call = serde_json::json!({"type": "tool_call", "id": "c", "name": "bash", "args": {"command": command}, "verdict": verdict});
    home.put("call", ndjson(&[call]));
    // A session's leader takes the first terminal that it opens as its own.
    let script = format!("exec 7<>{} && : < /dev/tty && tc-tool < call", name.display());
    let printed =
        Running::start(home.command(&["bash", "-c", &script]).stdin(Stdio::null())).wait().ok();
    let output = printed.of_type("tool_result")[0]["output"].to_string();
    assert!(output.contains("ran") && !output.contains("reached"), "{output}");
}

#[test]
fn a_run_that_is_stopped_between_commands_leaves_no_daemon_and_no_tmpdir() {
    let ways: [fn(&Running); 2] =
        [|run| run.signal(Signal::SIGTERM), |run| run.signal_group(Signal::SIGINT)];
    // After Ctrl-C the driver's SIGTERM comes too, and only sometimes in mid-tidying.
    for stop in ways.repeat(5) {
        let (home, nap) = (Home::new(), unique_nap());
        let command = format!("(setsid sleep {nap} >&- 2>&- &); echo $TMPDIR");
        let late = Reply { delay: Duration::from_secs(600), ..Reply::text("late") };
        let provider = home.serve([call("bash", json!({"command": command})), late.into()]);
        let run = home.start(&["tinyclaw", "go"]);
        wait_for("the second request", || provider.count() == 2 && naps(&nap) == 1);
        stop(&run);
        assert!(run.wait().code > 128);
        wait_for("the daemon to die", || processes_with(&nap) == 0);
        assert!(!home.has(provider.last().results()[0].lines().next().unwrap()));
    }
}
