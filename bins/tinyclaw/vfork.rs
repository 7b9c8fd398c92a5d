//! Starts a stage in a handful of system calls, where glibc's `posix_spawn` makes over a hundred.
//!
//! Those reset each signal's handler. Ours only note a signal, so they may run in the child too.

use std::{
    env,
    ffi::{CString, OsStr},
    io::{self, PipeReader, PipeWriter},
    iter,
    os::unix::ffi::OsStrExt,
    process::Command,
    sync::{Mutex, PoisonError},
};

use nix::{
    sched::{CloneFlags, clone},
    sys::{
        signal::{SigHandler, Signal, signal},
        wait::waitpid,
    },
    unistd::{Pid, dup2_stdin, dup2_stdout, execvpe},
};

/// The child's, until it execs. Pages that it does not touch cost nothing.
static STACK: Mutex<[u8; 256 << 10]> = Mutex::new([0; 256 << 10]);

/// Heeds the command's program, arguments and variables.
pub fn spawn(command: &Command, stdin: PipeReader, stdout: PipeWriter) -> io::Result<Pid> {
    let words = iter::once(command.get_program()).chain(command.get_args());
    let words = words.map(|word| CString::new(word.as_bytes())).collect::<Result<Vec<_>, _>>()?;
    let variables = variables(command)?;
    let mut failure = None;
    let child = Box::new(|| {
        // SAFETY: no handler is installed.
        let ready = unsafe { signal(Signal::SIGPIPE, SigHandler::SigDfl) }
            .and_then(|_| dup2_stdin(&stdin))
            .and_then(|()| dup2_stdout(&stdout));
        failure = ready.and_then(|()| execvpe(&words[0], &words, &variables)).err();
        127
    });
    let mut stack = STACK.lock().unwrap_or_else(PoisonError::into_inner);
    let flags = CloneFlags::CLONE_VM | CloneFlags::CLONE_VFORK;
    // SAFETY: the child stands in for the driver's only thread, which sleeps until it execs or ends.
    let pid = unsafe { clone(child, &mut *stack, flags, Some(Signal::SIGCHLD as i32)) }?;
    let Some(failure) = failure else { return Ok(pid) };
    let _ = waitpid(pid, None);
    Err(failure.into())
}

fn variables(command: &Command) -> io::Result<Vec<CString>> {
    let pair = |name: &OsStr, value: &OsStr| {
        CString::new([name.as_bytes(), b"=", value.as_bytes()].concat())
    };
    let kept = env::vars_os().filter(|(name, _)| command.get_envs().all(|(set, _)| set != name));
    let set = command.get_envs().filter_map(|(name, value)| Some(pair(name, value?)));
    Ok(kept.map(|(name, value)| pair(&name, &value)).chain(set).collect::<Result<_, _>>()?)
}
