//! The stages' processes and their pipes. One thread reads while it writes, so nothing deadlocks.

use std::{
    ffi::OsString,
    io::{self, ErrorKind, Write},
    os::fd::AsFd,
    process::{Child, ChildStdin, ChildStdout, Stdio},
    thread,
    time::{Duration, Instant},
};

use nix::{
    fcntl::{FcntlArg, OFlag, fcntl},
    poll::{PollFd, PollFlags, PollTimeout, poll},
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use tc_config::{Settings, program};
use tc_events::{Class, Failure, OrFail, RawLine, Reader, Result, stage};

use crate::signals::Signals;

/// How long a stage gets to finish, or to kill its children, before it is killed.
const GRACE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Dispatch,
    Session,
    Model,
    Policy,
    Tool,
}

pub const ROLES: [Role; 5] = [Role::Dispatch, Role::Session, Role::Model, Role::Policy, Role::Tool];

impl Role {
    fn name(self) -> &'static str {
        ["dispatch", "session", "model", "policy", "tool"][self as usize]
    }
}

/// What waits to be written to each stage.
#[derive(Default)]
pub struct Outboxes([Vec<u8>; 5]);

impl Outboxes {
    pub fn send(&mut self, role: Role, line: &[u8]) {
        let outbox = &mut self.0[role as usize];
        outbox.extend_from_slice(line.trim_ascii_end());
        outbox.push(b'\n');
    }
}

struct Process {
    child: Child,
    /// `None` once it has been told that no more is coming.
    stdin: Option<ChildStdin>,
    stdout: Reader<ChildStdout>,
    /// How much of its outbox it has been given.
    written: usize,
}

pub struct Stages {
    pub settings: Settings,
    pub outboxes: Outboxes,
    /// The driver's own options, which `tc-dispatch` lays each message's over.
    options: Vec<OsString>,
    running: [Option<Process>; 5],
}

impl Stages {
    pub fn new(settings: Settings, options: Vec<OsString>) -> Self {
        Self { settings, options, outboxes: Outboxes::default(), running: Default::default() }
    }

    /// Starts a stage unless it is running, and gives it what it can take of its outbox.
    pub fn start(&mut self, role: Role) -> Result<()> {
        if self.running[role as usize].is_none() {
            let mut command = program::stage_command(&self.settings, role.name());
            match role {
                Role::Dispatch => command.arg("--events").args(&self.options),
                Role::Session => command.arg("append"),
                Role::Policy => command.arg("--as-recorded"),
                Role::Model | Role::Tool => &mut command,
            };
            command
                .env(stage::SUPERVISED, "1")
                .env(program::DRIVER_VAR, std::process::id().to_string());
            let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
            let mut child = spawned.map_err(|error| program::cannot_start(&command, &error))?;
            let (stdin, stdout) =
                child.stdin.take().zip(child.stdout.take()).expect("both are piped");
            fcntl(&stdin, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))
                .or_fail(Class::Stage, role.name())?;
            self.running[role as usize] = Some(Process {
                child,
                stdin: Some(stdin),
                stdout: Reader::new(stdout),
                written: 0,
            });
        }
        self.write(role);
        Ok(())
    }

    pub fn is_running(&self, role: Role) -> bool {
        self.running[role as usize].is_some()
    }

    /// A line that `role` has given, with the outboxes to put it in.
    pub fn line(&mut self, role: Role) -> Option<(RawLine<'_>, &mut Outboxes)> {
        Some((self.running[role as usize].as_mut()?.stdout.buffered()?, &mut self.outboxes))
    }

    /// Writes what waits, and sleeps until one of `reading` has said more, a signal or the deadline.
    /// With `needs_reader`, it fails as soon as nobody reads stdout.
    pub fn wait(
        &mut self,
        reading: &[Role],
        signals: &Signals,
        deadline: Option<Instant>,
        needs_reader: bool,
    ) -> Result<()> {
        for role in ROLES {
            if !self.outboxes.0[role as usize].is_empty() {
                self.start(role)?;
            }
        }
        let process = |role: &Role| self.running[*role as usize].as_ref();
        let reading: Vec<_> =
            reading.iter().filter_map(|role| Some((*role, process(role)?))).collect();
        let blocked = ROLES.iter().filter(|role| !self.outboxes.0[**role as usize].is_empty());
        let mut fds = vec![PollFd::new(signals.fd(), PollFlags::POLLIN)];
        fds.extend(
            reading
                .iter()
                .map(|(_, it)| PollFd::new(it.stdout.source().as_fd(), PollFlags::POLLIN)),
        );
        fds.extend(blocked.filter_map(|role| {
            Some(PollFd::new(process(role)?.stdin.as_ref()?.as_fd(), PollFlags::POLLOUT))
        }));
        let stdout = io::stdout();
        fds.extend(needs_reader.then(|| PollFd::new(stdout.as_fd(), PollFlags::empty())));
        // A signal interrupts the call, and the caller looks for signals itself.
        let _ = poll(&mut fds, until(deadline));

        let is_ready = |fd: &PollFd| fd.any().unwrap_or(true);
        if is_ready(&fds[0]) {
            signals.acknowledge();
        }
        if needs_reader && fds.last().is_some_and(is_ready) {
            return Err(Failure::new(Class::Closed, "stdout was closed"));
        }
        let ready: Vec<Role> = reading
            .iter()
            .zip(&fds[1..])
            .filter(|(_, fd)| is_ready(fd))
            .map(|(it, _)| it.0)
            .collect();
        ready.into_iter().try_for_each(|role| self.read(role))
    }

    /// Tells a stage that its work is over, so that it can end while the others go on.
    pub fn dismiss(&mut self, role: Role) {
        if let Some(process) = &mut self.running[role as usize] {
            process.stdin = None;
        }
    }

    /// Ends a stage in the middle of its work. It is started again when it is next needed.
    pub fn stop(&mut self, role: Role, signal: Signal) {
        self.outboxes.0[role as usize].clear();
        if let Some(Process { mut child, .. }) = self.running[role as usize].take() {
            // Once a child is reaped, its id may be another process's.
            if let Ok(None) = child.try_wait() {
                let _ = kill(Pid::from_raw(child.id() as i32), signal);
            }
            reap(&mut child);
        }
    }

    /// What a message calls the stage: its program, which may not be ours.
    pub fn label(&self, role: Role) -> String {
        let command = program::stage_command(&self.settings, role.name());
        let program = std::path::Path::new(command.get_program());
        format!("the {} stage ({})", role.name(), program.file_name().unwrap_or_default().display())
    }

    /// Gives a running stage what it can take of its outbox.
    pub fn write(&mut self, role: Role) {
        let outbox = &mut self.outboxes.0[role as usize];
        let Some(Process { stdin: Some(stdin), written, .. }) = &mut self.running[role as usize]
        else {
            return;
        };
        while *written < outbox.len() {
            match stdin.write(&outbox[*written..]) {
                Ok(count) => *written += count,
                Err(error)
                    if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
                {
                    return;
                }
                // It has died, which reading from it will show.
                Err(_) => break,
            }
        }
        *written = 0;
        outbox.clear();
        outbox.shrink_to(256 << 10);
    }

    fn read(&mut self, role: Role) -> Result<()> {
        let Some(process) = &mut self.running[role as usize] else { return Ok(()) };
        let cause = match process.stdout.fill() {
            Ok(true) => return Ok(()),
            Ok(false) => format!("ended before its work was done ({})", reap(&mut process.child)),
            Err(failure) => format!("printed junk: {failure}"),
        };
        self.stop(role, Signal::SIGKILL);
        Err(Failure::new(Class::Stage, format!("{} {cause}", self.label(role))))
    }
}

impl Drop for Stages {
    fn drop(&mut self) {
        ROLES.into_iter().for_each(|role| self.dismiss(role));
        for process in self.running.iter_mut().flatten() {
            // A stage's stdout closes as it ends, which is quicker to wait for than to look for.
            let mut closed = [PollFd::new(process.stdout.source().as_fd(), PollFlags::empty())];
            let _ = poll(&mut closed, until(Some(Instant::now() + GRACE)));
            let _ = process.child.kill();
            let _ = process.child.wait();
        }
    }
}

/// Waits a little for a child that should be ending, then kills it. Says how it ended.
fn reap(child: &mut Child) -> String {
    let deadline = Instant::now() + GRACE;
    while matches!(child.try_wait(), Ok(None)) && Instant::now() < deadline {
        thread::sleep(Duration::from_millis(2));
    }
    let _ = child.kill();
    child.wait().map_or_else(|error| error.to_string(), |status| status.to_string())
}

fn until(deadline: Option<Instant>) -> PollTimeout {
    // `poll` counts whole milliseconds, and would otherwise wake just before the deadline.
    let left =
        deadline.map(|at| at.saturating_duration_since(Instant::now()) + Duration::from_millis(1));
    left.map_or(PollTimeout::NONE, |left| left.try_into().unwrap_or(PollTimeout::MAX))
}
