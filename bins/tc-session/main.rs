//! `tc-session` keeps transcripts: it locks, redacts, appends, repairs and folds.

#![cfg_attr(all(target_env = "gnu", not(test)), no_main)]

mod append;
mod effects;
mod file;
mod lock;
mod session;
mod standing;
mod views;

use std::{
    env,
    ffi::{OsString, c_int},
    fs,
    time::Duration,
};

use clap::{Parser, Subcommand};
use nix::sys::signal::{SigHandler, Signal, signal};
use tc_config::{options, paths, program};
use tc_events::{Class, Event, OrFail, Output, Result, Step, stage, text};

use crate::{append::Append, file::Hold, session::Session};

/// Keep transcripts: lock, redact, append, repair, fold
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    sources: options::Sources,
}

#[derive(Subcommand)]
enum Command {
    /// Store the events on stdin, and print each line once it is written
    Append {
        /// Without it, each `session` event names one, which is held until its `done`
        name: Option<String>,
    },
    /// Print the turn's next step, `model` or `calls`; or store `done` and print the exit code
    Next {
        name: String,
        /// How the last step ended
        #[arg(default_value_t = 0)]
        exit: u8,
    },
    /// Print the conversation, for tc-model
    Context { name: String },
    /// Print the open calls, after what policy needs of the turn
    Pending { name: String },
    /// Run a command while holding a session; on a signal, stop it and store `done`
    Lock {
        /// Stop the command after this long, with exit 3
        #[arg(long, value_name = "SECONDS", value_parser = options::seconds)]
        timeout: Option<Duration>,
        name: String,
        #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
        command: Vec<OsString>,
    },
    /// Print the names of the sessions, newest first
    List,
    /// Print a session's events
    Show { name: String },
}

tc_config::quick_start!();

fn main() -> ! {
    // Every turn starts it so, and need not pay for the parser.
    let Cli { command, sources } = match env::args_os().skip(1).eq(["append"]) {
        true => Cli { command: Command::Append { name: None }, sources: Default::default() },
        false => Cli::parse(),
    };
    sources.export();
    // A limit on file size is then an error that can be cleaned up after, like a full disk.
    ignore(&[Signal::SIGXFSZ]);
    match command {
        Command::Append { name: Some(name) } => program::stage_main(|| {
            Ok(stage::run(&mut Append::to(Session::named(&name, Hold::Shared)?)))
        }),
        Command::Append { name: None } => program::stage_main(|| {
            if env::var_os(program::DRIVER_VAR).is_some() {
                // Ctrl-C reaches the whole process group, and `done` has still to be stored.
                ignore(&[Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP]);
            }
            Ok(stage::run(&mut Append::default()))
        }),
        Command::Next { name, exit } => view(&name, |session, out| next(session, exit, out)),
        Command::Context { name } => view(&name, views::context),
        Command::Pending { name } => view(&name, views::pending),
        Command::Lock { timeout, name, command } => {
            program::main(|| lock::run(&name, timeout, &command))
        }
        Command::List => print(list),
        Command::Show { name } => view(&name, views::all),
    }
}

fn view(name: &str, write: impl FnOnce(&mut Session, &mut Output) -> Result<()>) -> ! {
    print(|out| {
        let mut session = Session::existing(name)?;
        write(&mut session, out).map(|()| session.complain())
    })
}

fn print(write: impl FnOnce(&mut Output) -> Result<()>) -> ! {
    program::main(|| {
        let mut out = Output::default();
        write(&mut out)?;
        out.flush().map(|()| 0)
    })
}

/// By a handler, since hooks would inherit a signal that is really ignored.
fn ignore(signals: &[Signal]) {
    extern "C" fn nothing(_: c_int) {}
    for &number in signals {
        // SAFETY: the handler does nothing.
        let _ = unsafe { signal(number, SigHandler::Handler(nothing)) };
    }
}

/// Stdout is for the script, so what a person should know of the turn's end goes to stderr.
fn next(session: &mut Session, exit: u8, out: &mut Output) -> Result<()> {
    let (step, stored) = session.next(exit)?;
    for event in stored {
        match event {
            Event::Error(failure) if failure.class != Class::Interrupted => text::complain(failure),
            Event::Done(done) => done.advice(&session.name).iter().for_each(text::complain),
            _ => {}
        }
    }
    match step {
        Some(Step::Model) => out.copy("model"),
        Some(Step::Calls) => out.copy("calls"),
        None => out.copy(session.progress.done.as_ref().map_or(0, |done| done.exit).to_string()),
    }
    Ok(())
}

fn list(out: &mut Output) -> Result<()> {
    let dir = paths::sessions_dir()?;
    if !dir.exists() {
        return Ok(());
    }
    let entries = fs::read_dir(&dir)
        .or_fail(Class::Storage, format_args!("cannot list {}", dir.display()))?;
    let mut sessions: Vec<_> = entries
        .flatten()
        .filter_map(|entry| {
            let name = entry.file_name().to_str()?.strip_suffix(".jsonl")?.to_owned();
            Some((entry.metadata().ok()?.modified().ok()?, name))
        })
        .collect();
    sessions.sort_unstable();
    sessions.iter().rev().for_each(|(_, name)| out.copy(name));
    Ok(())
}
