//! What Linux offers a sandbox.

use std::{fs, io, ptr};

use nix::{
    errno::Errno,
    libc,
    sched::{CloneFlags, clone, unshare},
    sys::wait::waitpid,
    unistd::{Gid, Uid},
};

const STACK_BYTES: usize = 256 << 10;

/// The version of the kernel's Landlock, or 0 if it has none.
pub fn landlock_version() -> i32 {
    const ASK_VERSION: u32 = 1;
    // SAFETY: with this flag the kernel reads no memory.
    let version =
        unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, ASK_VERSION) };
    version.max(0) as i32
}

/// Does `work` in a new mount namespace, or gives `None` if the system forbids one.
///
/// A program with threads cannot enter a user namespace, so a short-lived process does the work.
/// It shares our memory and descriptors, and this thread waits for it, as with `vfork`.
pub fn with_own_mounts<T>(mut work: impl FnMut() -> T) -> Option<T> {
    let mut outcome = None;
    let helper = Box::new(|| {
        outcome = leave_mounts().ok().map(|()| work());
        0
    });
    let flags = CloneFlags::CLONE_VM | CloneFlags::CLONE_VFORK | CloneFlags::CLONE_FILES;
    // SAFETY: the stack is ample, and the helper stands in for this thread, which is suspended.
    let helper = unsafe { clone(helper, &mut vec![0; STACK_BYTES], flags, Some(libc::SIGCHLD)) };
    let _ = waitpid(helper.ok()?, None);
    outcome
}

fn leave_mounts() -> io::Result<()> {
    let (user, group) = (Uid::effective(), Gid::effective());
    if !user.is_root() {
        unshare(CloneFlags::CLONE_NEWUSER)?;
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
        fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    }
    unshare(CloneFlags::CLONE_NEWNS)?;
    // Or what we mount would show outside too.
    let flags = libc::MS_REC | libc::MS_PRIVATE;
    // SAFETY: the target is a C string, and the kernel ignores the other pointers with these flags.
    let done = unsafe { libc::mount(ptr::null(), c"/".as_ptr(), ptr::null(), flags, ptr::null()) };
    Ok(Errno::result(done).map(drop)?)
}
