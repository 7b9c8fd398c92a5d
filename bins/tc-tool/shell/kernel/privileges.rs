//! Takes away what makes root more than an owner of files.

use nix::{errno::Errno, libc, sys::prctl};

/// `CAP_CHOWN`, `CAP_DAC_OVERRIDE` and `CAP_FOWNER`, with which root works in another user's
/// workspace. Landlock and read-only mounts hold against them.
const KEPT: u32 = 1 << 0 | 1 << 1 | 1 << 3;

const VERSION_3: u32 = 0x2008_0522;

/// Drops the other capabilities, and makes sure that no program, even `sudo`, brings any back.
pub fn drop_for_good() -> nix::Result<()> {
    prctl::set_no_new_privs()?;
    let mut this_process = [VERSION_3, 0];
    // The effective, permitted and inheritable sets: first their low words, then their high ones.
    let mut held = [0u32; 6];
    // SAFETY: both arrays have the layout that version 3 of the calls reads and writes.
    unsafe {
        Errno::result(libc::syscall(libc::SYS_capget, &raw mut this_process, &raw mut held))?;
        let kept = [held[0] & KEPT, held[1] & KEPT, 0, 0, 0, 0];
        Errno::result(libc::syscall(libc::SYS_capset, &raw mut this_process, &raw const kept))
            .map(drop)
    }
}
