//! A daemon leaves its parent, its group and its session, but keeps its environment.
//! So a variable marks each job, and finds what is left of it when it has to be stopped.

use std::{
    process::{self, Command},
    sync::{
        LazyLock,
        atomic::{AtomicU64, Ordering},
    },
    time::SystemTime,
};

use nix::sys::signal::{self, Signal};

use super::system;

const VARIABLE: &str = "TINYCLAW_JOB";

/// A process that is killed may just have started another.
const PASSES: usize = 3;

/// How the marks of this process's jobs start. With the time, as process ids are used again.
static OURS: LazyLock<String> = LazyLock::new(|| {
    let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
    format!("{}.{time:x}.", process::id())
});

/// Marks a command, and gives its mark.
pub fn give(command: &mut Command) -> String {
    static JOBS: AtomicU64 = AtomicU64::new(0);
    let mark = format!("{}{}.", *OURS, JOBS.fetch_add(1, Ordering::Relaxed));
    command.env(VARIABLE, &mark);
    mark
}

/// Kills what is left of one job.
pub fn kill(mark: &str) {
    let start = format!("{VARIABLE}={mark}");
    let found = std::iter::repeat_with(|| system::with_variable(&start)).take(PASSES);
    for pid in found.take_while(|pids| !pids.is_empty()).flatten() {
        let _ = signal::kill(pid, Signal::SIGKILL);
    }
}

/// Kills what is left of all jobs.
pub fn kill_all() {
    kill(&OURS);
}
