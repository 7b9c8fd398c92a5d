//! Puts off a signal that would end this process until its children have been stopped.

use std::{
    io::{self, PipeReader, PipeWriter},
    os::fd::{AsFd, BorrowedFd},
    sync::{
        Mutex, OnceLock, PoisonError,
        atomic::{AtomicI32, Ordering},
    },
    thread,
};

use nix::{
    errno::Errno,
    libc,
    poll::{PollFd, PollFlags, PollTimeout, poll},
    sys::signal::{self, SigHandler, Signal},
    unistd,
};

const ENDING: [Signal; 3] = [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP];

static CAUGHT: AtomicI32 = AtomicI32::new(0);
/// It is never read, so once it has rung it wakes every thread that polls it.
static BELL: OnceLock<(PipeReader, PipeWriter)> = OnceLock::new();
static HOLDS: Mutex<usize> = Mutex::new(0);
static TIDY: OnceLock<fn()> = OnceLock::new();

/// From now on, one of those signals ends this process only after `tidy`, whatever it is doing.
pub fn tidy_at_signal(tidy: fn()) -> io::Result<()> {
    let hold = Hold::new()?;
    if TIDY.set(tidy).is_ok() {
        let bell = hold.0.as_fd();
        thread::Builder::new().spawn(move || {
            let mut bell = [PollFd::new(bell, PollFlags::POLLIN)];
            while poll(&mut bell, PollTimeout::NONE) == Err(Errno::EINTR) {}
            drop(Hold::new());
        })?;
    }
    Ok(())
}

/// While one lives, SIGINT, SIGTERM and SIGHUP stop the children; when the last is dropped, the
/// signal ends this process. One that the program handles or ignores is left to it.
#[derive(Debug)]
pub struct Hold(&'static PipeReader);

impl Hold {
    /// Starts to put signals off.
    pub fn new() -> io::Result<Self> {
        let mut holds = HOLDS.lock().unwrap_or_else(PoisonError::into_inner);
        let (bell, _) = match BELL.get() {
            Some(bell) => bell,
            None => io::pipe().map(|pipe| BELL.get_or_init(|| pipe))?,
        };
        if *holds == 0 && TIDY.get().is_none() {
            replace_handlers(libc::SIG_DFL, SigHandler::Handler(catch));
        }
        *holds += 1;
        Ok(Self(bell))
    }

    /// The signal that is being put off.
    pub fn caught(&self) -> Option<Signal> {
        Signal::try_from(CAUGHT.load(Ordering::SeqCst)).ok()
    }

    /// Becomes readable when a signal is caught.
    pub fn bell(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let mut holds = HOLDS.lock().unwrap_or_else(PoisonError::into_inner);
        *holds -= 1;
        if *holds > 0 {
            return;
        }
        let restore =
            || replace_handlers(catch as *const () as libc::sighandler_t, SigHandler::SigDfl);
        if TIDY.get().is_none() && self.caught().is_none() {
            restore();
        }
        if let Some(caught) = self.caught() {
            super::marks::kill_all();
            TIDY.get().inspect(|tidy| tidy());
            // Only now, as the driver's SIGTERM follows the terminal's SIGINT.
            restore();
            let _ = signal::raise(caught);
        }
    }
}

extern "C" fn catch(number: libc::c_int) {
    CAUGHT.store(number, Ordering::SeqCst);
    if let Some((_, bell)) = BELL.get() {
        let _ = unistd::write(bell, b"!");
    }
}

fn replace_handlers(old: libc::sighandler_t, new: SigHandler) {
    for ending in ENDING {
        // SAFETY: zeroes are a valid `sigaction`, and `catch` only stores a number and calls `write`.
        unsafe {
            let mut current: libc::sigaction = std::mem::zeroed();
            libc::sigaction(ending as i32, std::ptr::null(), &mut current);
            if current.sa_sigaction == old {
                let _ = signal::signal(ending, new);
            }
        }
    }
}
