//! A client of one resident `tinyclaw run --events`, for the programs that run many turns.

use std::{
    io::Write,
    process::{Child, ChildStdout, Command, Stdio},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use tc_events::{Class, Done, Event, Failure, Inbound, Line, OrFail, Reader, Result, Stamp};

use crate::program;

/// `tinyclaw run --events`. Add the options of every turn, and give it to [`Driver::new`].
pub fn command() -> Command {
    let mut command = program::command("tinyclaw");
    command.args(["run", "--events"]);
    command
}

/// Runs turns one after another. Its process is started when needed, and again if it has died.
pub struct Driver {
    command: Command,
    process: Option<Process>,
    stopper: Stopper,
}

/// Stops a [`Driver`]'s turn from another thread.
#[derive(Clone, Default)]
pub struct Stopper(Arc<Mutex<Running>>);

#[derive(Default)]
struct Running {
    /// Set only during a turn, so that no signal goes to a process id that was reused.
    pid: Option<Pid>,
    stopped: bool,
}

struct Process {
    child: Child,
    lines: Reader<ChildStdout>,
}

impl Driver {
    /// A driver that will run `command`, which comes from [`command`].
    pub fn new(mut command: Command) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        Self { command, process: None, stopper: Stopper::default() }
    }

    /// A handle that stops whichever turn is running.
    pub fn stopper(&self) -> Stopper {
        self.stopper.clone()
    }

    /// Runs a turn, giving each of its lines to `see`. The last is always `done`: if the process
    /// cannot be started or dies, an `error` and a `done` that are in no transcript say so.
    pub fn turn(&mut self, inbound: Inbound, mut see: impl FnMut(Line<'_>)) -> Done {
        let ended = self.exchange(inbound, &mut see);
        let was_stopped = std::mem::take(&mut *self.stopper.running()).stopped;
        let failure = match ended {
            Ok(Some(done)) => return done,
            // Before it has set its handlers, the signal kills it.
            Ok(None) if was_stopped => Failure::signal(Signal::SIGINT as i32),
            Ok(None) => self.process.as_mut().map_or_else(|| died("it is gone"), Process::death),
            Err(failure) => failure,
        };
        if let Some(process) = self.process.take() {
            // It may be in the middle of the turn, which it ends properly on this signal.
            process.terminate();
        }
        let done = Done::new(failure.code());
        for event in [Event::Error(failure), Event::Done(done.clone())] {
            let raw = event.to_line();
            let raw = String::from_utf8_lossy(&raw);
            see(Line { raw: raw.trim_end(), event, stamp: Stamp::default() });
        }
        done
    }

    /// Gives `None` if the process closed its output before `done`.
    fn exchange(
        &mut self,
        inbound: Inbound,
        see: &mut impl FnMut(Line<'_>),
    ) -> Result<Option<Done>> {
        self.process.take_if(|process| !process.is_alive());
        let process = match &mut self.process {
            Some(process) => process,
            none => none.insert(Process::start(&mut self.command)?),
        };
        self.stopper.running().pid = Some(process.pid());
        if let Some(stdin) = &mut process.child.stdin {
            // If it has died, its output and its exit status say more than this error would.
            let _ = stdin.write_all(&Event::Inbound(Box::new(inbound)).to_line());
        }
        let mut is_first = true;
        while let Some(raw) = process.lines.read()? {
            let line = raw.parse().or_fail(Class::Stage, "the output of `tinyclaw run`")?;
            if let Event::Done(done) = &line.event {
                let done = done.clone();
                see(line);
                return Ok(Some(done));
            }
            // A signal that came before the turn began was ignored.
            if std::mem::take(&mut is_first) && self.stopper.running().stopped {
                self.stopper.stop();
            }
            see(line);
        }
        Ok(None)
    }
}

impl Stopper {
    /// Ends the running turn with exit 130, and says whether there was one. The driver stays.
    pub fn stop(&self) -> bool {
        let mut running = self.running();
        running.stopped = running.pid.is_some_and(|pid| kill(pid, Signal::SIGUSR1).is_ok());
        running.stopped
    }

    fn running(&self) -> MutexGuard<'_, Running> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Process {
    fn start(command: &mut Command) -> Result<Self> {
        let mut child = command.spawn().map_err(|error| program::cannot_start(command, &error))?;
        let stdout = child.stdout.take().ok_or_else(|| died("it has no output"))?;
        Ok(Self { child, lines: Reader::new(stdout) })
    }

    fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().cast_signed())
    }

    fn is_alive(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    fn terminate(mut self) {
        if self.is_alive() {
            // It can only fail if the process has just ended.
            let _ = kill(self.pid(), Signal::SIGTERM);
        }
    }

    /// Why its output ended.
    fn death(&mut self) -> Failure {
        match self.child.wait() {
            Ok(status) => match status.code() {
                Some(code @ 1..) => Failure { exit: u8::try_from(code).ok(), ..died(status) },
                _ => died(status),
            },
            Err(error) => died(error),
        }
    }
}

impl Drop for Process {
    /// The end of its input ends it. Its output is read meanwhile, so that it cannot block.
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        while let Ok(Some(_)) = self.lines.read() {}
        let _ = self.child.wait();
    }
}

fn died(cause: impl std::fmt::Display) -> Failure {
    Failure::new(Class::Stage, format!("`tinyclaw run` ended in the middle of a turn ({cause})"))
}
