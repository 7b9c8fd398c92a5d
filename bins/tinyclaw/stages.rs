//! The running stages and their pipes. One thread reads while it writes, so nothing deadlocks.

use std::{
    io::{self, ErrorKind, Write},
    os::fd::AsFd,
    time::Instant,
};

use nix::{
    poll::{PollFd, PollFlags, poll},
    sys::signal::Signal,
};
use tc_config::{
    Settings,
    options::{NO_DELTAS, PARSED},
    program,
};
use tc_events::{Class, Failure, RawLine, Result, stage};

use crate::{
    cli::Run,
    process::{Process, until},
    signals::Signals,
};

/// Linux's limit on one.
const MAX_ARGUMENT_BYTES: usize = 128 << 10;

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

pub struct Stages<'a> {
    pub settings: Settings,
    pub outboxes: Outboxes,
    /// Whether anyone sees a response as it arrives.
    pub wants_deltas: bool,
    /// The driver's own options, which `tc-dispatch` lays each message's over.
    run: &'a Run,
    running: [Option<Process>; 5],
}

impl<'a> Stages<'a> {
    pub fn new(settings: Settings, run: &'a Run) -> Self {
        let (outboxes, running) = Default::default();
        Self { settings, run, outboxes, wants_deltas: true, running }
    }

    /// Starts a stage unless it is running, and gives it what it can take of its outbox.
    pub fn start(&mut self, role: Role) -> Result<()> {
        if self.running[role as usize].is_none() {
            let mut command = program::stage_command(&self.settings, role.name());
            match role {
                Role::Dispatch => match serde_json::to_string(&self.run.options) {
                    Ok(json) if !self.is_replaced(role) && json.len() < MAX_ARGUMENT_BYTES => {
                        command.args([PARSED, &json])
                    }
                    _ => command.arg("--events").args(&self.run.args),
                },
                Role::Session => command.arg("append"),
                Role::Policy => command.arg("--as-recorded"),
                Role::Model if !self.wants_deltas && !self.is_replaced(role) => {
                    command.arg(NO_DELTAS)
                }
                Role::Model | Role::Tool => &mut command,
            };
            command
                .env(stage::SUPERVISED, "1")
                .env(program::DRIVER_VAR, std::process::id().to_string());
            let started = Process::start(&mut command);
            let process = started.map_err(|error| program::cannot_start(&command, &error))?;
            self.running[role as usize] = Some(process);
        }
        self.write(role);
        Ok(())
    }

    pub fn is_running(&self, role: Role) -> bool {
        self.running[role as usize].is_some()
    }

    /// Whether the settings put another program in its place.
    pub fn is_replaced(&self, role: Role) -> bool {
        self.settings.stages.get(role.name()).is_some_and(|words| !words.is_empty())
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
        if let Some(process) = self.running[role as usize].take() {
            process.stop(Some(signal));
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
        let running = &mut self.running[role as usize];
        let cause = match running.as_mut().map(|process| process.stdout.fill()) {
            None | Some(Ok(true)) => return Ok(()),
            Some(Ok(false)) => {
                let end = running.take().map(|process| process.stop(None));
                format!("ended before its work was done ({})", end.unwrap_or_default())
            }
            Some(Err(failure)) => format!("printed junk: {failure}"),
        };
        self.stop(role, Signal::SIGKILL);
        Err(Failure::new(Class::Stage, format!("{} {cause}", self.label(role))))
    }
}

impl Drop for Stages<'_> {
    fn drop(&mut self) {
        ROLES.into_iter().for_each(|role| self.dismiss(role));
        self.running.iter_mut().filter_map(Option::take).for_each(Process::finish);
    }
}
