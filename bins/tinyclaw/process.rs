//! A stage's process: how it is started, and how it is ended.

use std::{
    io::{self, PipeReader, PipeWriter},
    os::{fd::AsFd, unix::process::ExitStatusExt},
    process::{Command, ExitStatus},
    thread,
    time::{Duration, Instant},
};

use nix::{
    errno::Errno,
    fcntl::{FcntlArg, OFlag, fcntl},
    libc,
    poll::{PollFd, PollFlags, PollTimeout, poll},
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use tc_events::Reader;

/// How long a stage gets to finish, or to kill its children, before it is killed.
const GRACE: Duration = Duration::from_secs(2);

pub struct Process {
    /// It is reaped only as this is given up, so the id cannot become another process's.
    pid: Pid,
    /// `None` once it has been told that no more is coming.
    pub stdin: Option<PipeWriter>,
    pub stdout: Reader<PipeReader>,
    /// How much of its outbox it has been given.
    pub written: usize,
}

impl Process {
    /// Starts `command`, with an input that never blocks the writer.
    pub fn start(command: &mut Command) -> io::Result<Self> {
        let ((input, stdin), (stdout, output)) = (io::pipe()?, io::pipe()?);
        fcntl(&stdin, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        let pid = spawn(command, input, output)?;
        Ok(Self { pid, stdin: Some(stdin), stdout: Reader::new(stdout), written: 0 })
    }

    /// Sends `signal`, if there is one, and waits a little before it kills. Says how the process ended.
    pub fn stop(self, signal: Option<Signal>) -> String {
        let pid = self.pid;
        let _ = kill(pid, signal);
        // One that is signalled keeps its pipes, so that their end does not cut its tidying short.
        let _pipes = signal.is_some().then_some(self);
        let deadline = Instant::now() + GRACE;
        let status = loop {
            match wait(pid, libc::WNOHANG) {
                Ok(None) if Instant::now() >= deadline => break reap(pid),
                Ok(None) => thread::sleep(Duration::from_millis(2)),
                Ok(Some(status)) => break Ok(status),
                Err(error) => break Err(error),
            }
        };
        status.map_or_else(|error| error.to_string(), |status| status.to_string())
    }

    /// Waits for one that has been told that no more is coming.
    pub fn finish(self) {
        // Its stdout closes as it ends, which is quicker to wait for than to look for.
        let mut closed = [PollFd::new(self.stdout.source().as_fd(), PollFlags::empty())];
        let _ = poll(&mut closed, until(Some(Instant::now() + GRACE)));
        let _ = reap(self.pid);
    }
}

fn reap(pid: Pid) -> nix::Result<ExitStatus> {
    let _ = kill(pid, Signal::SIGKILL);
    loop {
        match wait(pid, 0) {
            Ok(Some(status)) => return Ok(status),
            Ok(None) | Err(Errno::EINTR) => {}
            Err(error) => return Err(error),
        }
    }
}

/// As `Child::try_wait`, which a process that was not started by `Command` cannot have.
fn wait(pid: Pid, flags: libc::c_int) -> nix::Result<Option<ExitStatus>> {
    let mut status = 0;
    // SAFETY: the call writes one integer.
    let ended = Errno::result(unsafe { libc::waitpid(pid.as_raw(), &mut status, flags) })?;
    Ok((ended != 0).then(|| ExitStatus::from_raw(status)))
}

pub fn until(deadline: Option<Instant>) -> PollTimeout {
    // `poll` counts whole milliseconds, and would otherwise wake just before the deadline.
    let left =
        deadline.map(|at| at.saturating_duration_since(Instant::now()) + Duration::from_millis(1));
    left.map_or(PollTimeout::NONE, |left| left.try_into().unwrap_or(PollTimeout::MAX))
}

#[cfg(target_os = "linux")]
use crate::vfork::spawn;

#[cfg(not(target_os = "linux"))]
fn spawn(command: &mut Command, stdin: PipeReader, stdout: PipeWriter) -> io::Result<Pid> {
    command.stdin(stdin).stdout(stdout).spawn().map(|child| Pid::from_raw(child.id() as i32))
}
