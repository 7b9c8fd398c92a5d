//! What Linux adds to the care of a child.

use std::{
    fs, io,
    os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd},
};

use nix::{errno::Errno, libc, sys::signal::Signal, unistd::Pid};

const F_SETSIG: libc::c_int = 10;

/// A pipe that makes the kernel signal a process group when either end closes. We hold both ends,
/// so the group hears of our death even by SIGKILL, and no process has to watch for it.
pub fn lifeline(signal: Signal) -> io::Result<Vec<OwnedFd>> {
    let (reader, writer) = io::pipe()?;
    let ends: Vec<OwnedFd> = vec![reader.into(), writer.into()];
    for end in &ends {
        set(end.as_raw_fd(), F_SETSIG, signal as i32)?;
        set(end.as_raw_fd(), libc::F_SETFL, libc::O_ASYNC)?;
    }
    Ok(ends)
}

/// Names the group that a lifeline signals.
pub fn tie(ends: &[RawFd], group: Pid) -> io::Result<()> {
    ends.iter().try_for_each(|end| set(*end, libc::F_SETOWN, -group.as_raw()))
}

fn set(end: RawFd, setting: libc::c_int, value: libc::c_int) -> io::Result<()> {
    // SAFETY: each of our settings takes an integer, and touches no memory.
    Ok(Errno::result(unsafe { libc::fcntl(end, setting, value) }).map(drop)?)
}

/// A descriptor that becomes readable when the process ends.
pub fn exit_notice(pid: Pid) -> Option<OwnedFd> {
    // SAFETY: the call takes two integers.
    let fd = unsafe { libc::syscall(libc::SYS_pidfd_open, pid.as_raw(), 0) };
    // SAFETY: the descriptor is new, so nothing else owns it.
    (fd >= 0).then(|| unsafe { OwnedFd::from_raw_fd(fd as i32) })
}

/// Keeps what our own parent left open, such as a session's lock, from the program about to run.
pub fn lend_nothing() {
    // SAFETY: the call takes three integers, and closes nothing before `exec`.
    unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) };
}

/// The processes of a session, and their descendants: `timeout` and `setsid` leave the group.
pub fn family(session: Pid) -> Vec<Pid> {
    let mut others: Vec<Process> = pids().filter_map(Process::read).collect();
    let mut found = Vec::new();
    while let Some(at) =
        others.iter().position(|other| other.session == session || found.contains(&other.parent))
    {
        found.push(others.swap_remove(at).pid);
    }
    found
}

/// The processes that were started with a `NAME=VALUE` that begins so.
pub fn with_variable(start: &str) -> Vec<Pid> {
    let has_it = |pid: &i32| {
        let variables = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        variables.split(|byte| *byte == 0).any(|variable| variable.starts_with(start.as_bytes()))
    };
    pids().filter(has_it).map(Pid::from_raw).collect()
}

fn pids() -> impl Iterator<Item = i32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

struct Process {
    pid: Pid,
    parent: Pid,
    session: Pid,
}

impl Process {
    fn read(pid: i32) -> Option<Self> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        // After the name, which may hold any byte, come the state, parent, group and session.
        let fields = str::from_utf8(stat.rsplit(|byte| *byte == b')').next()?).ok()?;
        let field = |at| fields.split_whitespace().nth(at)?.parse().ok().map(Pid::from_raw);
        Some(Self { pid: Pid::from_raw(pid), parent: field(1)?, session: field(3)? })
    }
}
