//! Runs another program within limits on time and output, and leaves nothing of it behind.

mod capture;
mod marks;
mod pipes;
mod signals;
#[cfg_attr(target_os = "linux", path = "child/linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "child/portable.rs")]
mod system;

use std::{
    fmt, io,
    os::{
        fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd},
        unix::process::{CommandExt, ExitStatusExt},
    },
    process::{Child, Command, ExitStatus},
    time::{Duration, Instant},
};

pub use capture::{Captured, is_token_byte};
use nix::{
    errno::Errno,
    poll::{PollFd, PollFlags, PollTimeout, poll},
    sys::signal::{Signal, kill, killpg},
    unistd::{Pid, setsid},
};
use pipes::Pipes;
pub use signals::{Hold, tidy_at_signal};

/// How long a program that is stopped politely has to end by itself.
const GRACE: Duration = Duration::from_secs(1);

/// How often to look for the end of a child, where the system cannot announce it.
const TICK: Duration = Duration::from_millis(5);

/// What a program is given, and its limits.
#[derive(Clone, Copy, Debug)]
pub struct Job<'a> {
    /// Its whole input.
    pub stdin: &'a [u8],
    /// How long it may run.
    pub timeout: Option<Duration>,
    /// The bytes kept of each stream: half from its start, half from its end.
    pub cap: usize,
    /// Whether stderr goes to stdout.
    pub merge: bool,
    /// Whether it gets SIGTERM, and a moment to tidy up, before SIGKILL.
    pub polite: bool,
}

impl Default for Job<'_> {
    fn default() -> Self {
        Self { stdin: &[], timeout: None, cap: 30_000, merge: false, polite: false }
    }
}

/// How a program ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// By itself, with this code.
    Exited(i32),
    /// By this signal.
    Signalled(i32),
    /// We stopped it at its deadline.
    TimedOut,
}

impl From<ExitStatus> for End {
    fn from(status: ExitStatus) -> Self {
        status.code().map_or(Self::Signalled(status.signal().unwrap_or_default()), Self::Exited)
    }
}

impl fmt::Display for End {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Exited(code) => write!(f, "exit {code}"),
            Self::Signalled(number) => {
                write!(
                    f,
                    "killed by {}",
                    Signal::try_from(number).map_or("a signal", Signal::as_str)
                )
            }
            Self::TimedOut => f.write_str("timed out"),
        }
    }
}

/// A program that has ended.
#[derive(Debug)]
pub struct Finished {
    /// How.
    pub end: End,
    /// What it printed.
    pub stdout: Captured,
    /// What it complained of, unless the job merged the streams.
    pub stderr: Captured,
    /// What it left running in the background, which lives until this is dropped.
    pub leftovers: Option<Group>,
}

impl Finished {
    /// Whether it exited with 0.
    pub fn ok(&self) -> bool {
        self.end == End::Exited(0)
    }
}

/// The processes that a program started. They are killed when this is dropped.
#[derive(Debug)]
pub struct Group {
    leader: Pid,
    is_empty: bool,
    _lifeline: Vec<OwnedFd>,
}

impl Drop for Group {
    fn drop(&mut self) {
        if !self.is_empty {
            // They are listed first, as the death of a parent hides whose its children were.
            let family = system::family(self.leader);
            let _ = killpg(self.leader, Signal::SIGKILL);
            for pid in family {
                let _ = kill(pid, Signal::SIGKILL);
            }
        }
    }
}

/// Starts `command` in a session of its own, with no terminal. When this process ends, however
/// that happens, the command and its children get `last_word`.
pub fn spawn(mut command: Command, last_word: Signal) -> io::Result<(Child, Group)> {
    let lifeline = system::lifeline(last_word)?;
    let ends: Vec<_> = lifeline.iter().map(AsRawFd::as_raw_fd).collect();
    let inherited = ends.clone();
    // SAFETY: the closure only makes system calls.
    unsafe {
        command.pre_exec(move || {
            system::lend_nothing();
            // We may be killed before we can tie it, but a sandbox may refuse the child this.
            let _ = system::tie(&inherited, setsid()?);
            Ok(())
        })
    };
    let child = command.spawn()?;
    let leader = Pid::from_raw(child.id() as i32);
    let group = Group { leader, is_empty: false, _lifeline: lifeline };
    system::tie(&ends, leader).map(|()| (child, group))
}

/// Runs `command` as [`spawn`] starts it, and returns when it ends.
/// If this process is signalled meanwhile, the command and its children are stopped first.
pub fn run(mut command: Command, job: Job) -> io::Result<Finished> {
    let hold = Hold::new()?;
    let pipes = Pipes::attach(&mut command, &job)?;
    let mark = marks::give(&mut command);
    let last_word = if job.polite { Signal::SIGTERM } else { Signal::SIGKILL };
    let (child, mut group) = spawn(command, last_word)?;
    let leader = group.leader;
    let mut running = Running { child, pipes, exit_notice: system::exit_notice(leader) };

    let deadline = job.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    let Some(status) = running.wait(deadline, Some(&hold))? else {
        if job.polite && killpg(leader, Signal::SIGTERM).is_ok() {
            running.wait(Some(Instant::now() + GRACE), None)?;
        }
        drop(group);
        marks::kill(&mark);
        // One that runs as another user cannot be killed, so this wait has an end too.
        running.wait(Some(Instant::now() + GRACE), None)?;
        let end = hold.caught().map_or(End::TimedOut, |signal| End::Signalled(signal as i32));
        return Ok(running.finish(end, None));
    };
    group.is_empty = running.pipes.stdout.pipe.is_none() && killpg(leader, None).is_err();
    Ok(running.finish(status.into(), (!group.is_empty).then_some(group)))
}

struct Running<'a> {
    child: Child,
    pipes: Pipes<'a>,
    exit_notice: Option<OwnedFd>,
}

impl Running<'_> {
    /// Serves the pipes until the child ends; `None` if the deadline or a signal came first.
    fn wait(
        &mut self,
        deadline: Option<Instant>,
        hold: Option<&Hold>,
    ) -> io::Result<Option<ExitStatus>> {
        loop {
            let status = self.child.try_wait()?;
            self.pipes.pump();
            let left = deadline.map(|at| at.saturating_duration_since(Instant::now()));
            let is_over = left == Some(Duration::ZERO) || hold.and_then(Hold::caught).is_some();
            if status.is_some() || is_over {
                return Ok(status);
            }
            self.sleep(left, hold.map(Hold::bell))?;
        }
    }

    fn sleep(&self, left: Option<Duration>, bell: Option<BorrowedFd>) -> io::Result<()> {
        let left = if self.exit_notice.is_some() { left } else { Some(TICK) };
        let timeout = left.and_then(|left| PollTimeout::try_from(left.max(TICK)).ok());
        let alarms = self.exit_notice.iter().map(AsFd::as_fd).chain(bell);
        let alarms = alarms.map(|fd| PollFd::new(fd, PollFlags::POLLIN));
        let mut fds: Vec<_> = alarms.chain(self.pipes.interests()).collect();
        match poll(&mut fds, timeout.unwrap_or(PollTimeout::MAX)) {
            Ok(_) | Err(Errno::EINTR) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    fn finish(self, end: End, leftovers: Option<Group>) -> Finished {
        let (stdout, stderr) = (self.pipes.stdout.finish(), self.pipes.stderr.finish());
        Finished { end, stdout, stderr, leftovers }
    }
}
