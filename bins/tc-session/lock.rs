//! `tc-session lock`: holds a session for a command, and ends its turn if the command cannot.

use std::{
    ffi::OsString,
    os::unix::process::{CommandExt, ExitStatusExt},
    process::Command,
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};
use signal_hook::iterator::Signals;
use tc_config::program;
use tc_events::{Class, Event, Failure, OrFail, Result, exit, stage};

use crate::{file::Hold, session::Session};

/// Names the session whose lock the command's stages may count as their own.
pub const LENT_VAR: &str = "TINYCLAW_LOCKED";

/// How long the stages get to kill their own children.
const GRACE: Duration = Duration::from_secs(2);

pub fn run(name: &str, timeout: Option<Duration>, argv: &[OsString]) -> Result<u8> {
    let mut session = Session::named(name, Hold::Exclusive)?;
    let ended = supervise(name, timeout, argv);
    let code = ended.clone().unwrap_or_else(|failure| failure.code());
    session.catch_up()?;
    if code != 0 && session.is_running() {
        if let Err(failure) = &ended {
            session.store(Event::Error(failure.clone()))?;
        }
        session.next(code)?;
    }
    session.complain();
    session.file.remove_if_empty();
    ended
}

/// Gives the command's exit code, or why it was stopped.
fn supervise(name: &str, timeout: Option<Duration>, argv: &[OsString]) -> Result<u8> {
    let mut signals =
        Signals::new(program::ending_signals()).or_fail(Class::Unknown, "cannot catch signals")?;
    let mut command = Command::new(&argv[0]);
    command.args(&argv[1..]).process_group(0);
    command
        .env(LENT_VAR, name)
        .env(stage::SUPERVISED, "1")
        .env(program::DRIVER_VAR, std::process::id().to_string());
    program::tie_to_this_thread(&mut command);
    let mut child = command.spawn().map_err(|error| program::cannot_start(&command, &error))?;
    let group = Pid::from_raw(child.id() as i32);

    let (on_exit, first) = mpsc::channel();
    let on_signal = on_exit.clone();
    thread::spawn(move || {
        signals.forever().for_each(|number| _ = on_signal.send(Err(Failure::signal(number))))
    });
    thread::spawn(move || {
        let status = child.wait().or_fail(Class::Stage, "cannot wait for the command");
        on_exit.send(status.map(|it| {
            it.code().unwrap_or(i32::from(exit::SIGNAL) + it.signal().unwrap_or(0)) as u8
        }))
    });
    let ended = first.recv_timeout(timeout.unwrap_or(Duration::MAX));
    ended.unwrap_or_else(|_| Err(Failure::timed_out())).inspect_err(|_| stop(group))
}

fn stop(group: Pid) {
    let _ = killpg(group, Signal::SIGTERM);
    let deadline = Instant::now() + GRACE;
    while killpg(group, None).is_ok() && Instant::now() < deadline {
        thread::sleep(Duration::from_millis(5));
    }
    let _ = killpg(group, Signal::SIGKILL);
}
