//! Signals, as something that `poll` can wait for.

use std::{
    io::Read,
    os::{
        fd::{AsFd, BorrowedFd},
        unix::net::UnixStream,
    },
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
};

use signal_hook::{
    consts::{SIGINT, SIGUSR1},
    flag,
    low_level::pipe,
};
use tc_config::program;
use tc_events::{Class, Failure, OrFail, Result};

pub struct Signals {
    wake: UnixStream,
    /// The signal that ends the driver, or 0.
    ending: Arc<AtomicUsize>,
    /// SIGUSR1 came, which ends only the turn.
    stop_turn: Arc<AtomicBool>,
}

impl Signals {
    pub fn catch() -> Result<Self> {
        let catch = || {
            let (wake, ring) = UnixStream::pair()?;
            wake.set_nonblocking(true)?;
            let signals = Self { wake, ending: Arc::default(), stop_turn: Arc::default() };
            for number in program::ending_signals() {
                flag::register_usize(number, signals.ending.clone(), number as usize)?;
                pipe::register(number, ring.try_clone()?)?;
            }
            flag::register(SIGUSR1, signals.stop_turn.clone())?;
            pipe::register(SIGUSR1, ring).map(|_| signals)
        };
        catch().or_fail(Class::Unknown, "cannot catch signals")
    }

    /// Becomes readable at a signal, until [`Self::acknowledge`].
    pub fn fd(&self) -> BorrowedFd<'_> {
        self.wake.as_fd()
    }

    pub fn acknowledge(&self) {
        let _ = (&self.wake).read(&mut [0; 64]);
    }

    /// The signal that ends the driver, if one has come.
    pub fn ending(&self) -> Option<i32> {
        Some(self.ending.load(Ordering::Relaxed) as i32).filter(|number| *number != 0)
    }

    /// Why the turn must stop, if it must.
    pub fn check(&self) -> Result<()> {
        match (self.ending(), self.stop_turn.swap(false, Ordering::Relaxed)) {
            (Some(number), _) => Err(Failure::signal(number)),
            (None, true) => Err(Failure { message: "stopped".into(), ..Failure::signal(SIGINT) }),
            (None, false) => Ok(()),
        }
    }

    /// A shell leaves its loop only if the command died of the Ctrl-C; exit code 130 is not enough.
    pub fn die_if_interrupted(&self) {
        if self.ending() == Some(SIGINT) {
            let _ = signal_hook::low_level::emulate_default_handler(SIGINT);
        }
    }
}
