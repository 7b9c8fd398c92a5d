//! The gateway's own memory. Left alone, glibc keeps what a burst of turns needed.

use std::fs;

/// Has all threads share one heap, since only the first is given back in full.
pub fn share() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes no pointer.
    unsafe {
        nix::libc::mallopt(nix::libc::M_ARENA_MAX, 1);
    }
}

pub fn return_free() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes no pointer, and may be called from any thread.
    unsafe {
        nix::libc::malloc_trim(0);
    }
}

/// Where Linux tells it.
pub fn bytes() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let kilobytes: u64 =
        status.split_once("RssAnon:")?.1.split_whitespace().next()?.parse().ok()?;
    Some(kilobytes << 10)
}
