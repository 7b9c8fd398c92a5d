//! A quicker way into `main`, for the programs that every turn starts.
//!
//! Rust's own reads `/proc/self/maps` and maps a second stack, only to say more of a stack overflow.

use nix::{
    libc,
    sys::signal::{SigHandler, Signal, signal},
};

/// Enters the crate's `main` straight from the C library.
/// The crate starts with `#![cfg_attr(all(target_env = "gnu", not(test)), no_main)]`: only glibc
/// gives Rust the arguments then.
#[macro_export]
macro_rules! quick_start {
    () => {
        #[cfg(all(target_env = "gnu", not(test)))]
        #[unsafe(export_name = "main")]
        extern "C" fn enter() -> std::ffi::c_int {
            $crate::start::prepare();
            main()
        }
    };
}

/// Does the part of Rust's own start that programs rely on. These are the programs that
/// `build.rs` links statically.
pub fn prepare() {
    crate::databases::beware();
    // SAFETY: no handler is installed, so no code runs in a signal's context.
    let _ = unsafe { signal(Signal::SIGPIPE, SigHandler::SigIgn) };
    for stream in 0..=2 {
        // SAFETY: the call only reads a descriptor's flags.
        if unsafe { libc::fcntl(stream, libc::F_GETFD) } < 0 {
            // Or the next file that is opened would take the closed stream's place.
            // SAFETY: the path is a C string.
            unsafe { libc::open(c"/dev/null".as_ptr(), libc::O_RDWR) };
        }
    }
}
