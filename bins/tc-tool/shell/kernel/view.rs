//! A mount namespace in which all is read-only but what may be written, and secrets are covered.
//!
//! It does what Landlock cannot: an exception inside a writable tree, and `chmod` by path.

use std::{
    fs::File,
    io,
    os::fd::{AsRawFd, FromRawFd, OwnedFd},
    path::Path,
};

use nix::{
    NixPath,
    errno::Errno,
    libc,
    sched::{CloneFlags, setns},
    unistd::Uid,
};
use tc_config::confine;

use crate::shell::{layout::Layout, reach::Right};

/// Where POSIX semaphores live. Python's `multiprocessing` needs it.
const SHARED_MEMORY: &str = "/dev/shm";

pub struct View {
    /// Root needs no user namespace.
    user: Option<File>,
    mounts: File,
}

impl View {
    /// `None` if this system lets us have no mounts of our own.
    pub fn new(layout: &Layout, tmp: &Path) -> io::Result<Option<Self>> {
        let made = confine::with_own_mounts(|| {
            arrange(layout, tmp)?;
            let user = (!Uid::effective().is_root()).then(|| File::open("/proc/self/ns/user"));
            Ok(Self { user: user.transpose()?, mounts: File::open("/proc/self/ns/mnt")? })
        });
        made.transpose()
    }

    pub fn enter(&self) -> nix::Result<()> {
        self.user.iter().try_for_each(|user| setns(user, CloneFlags::CLONE_NEWUSER))?;
        setns(&self.mounts, CloneFlags::CLONE_NEWNS)
    }
}

fn arrange(layout: &Layout, tmp: &Path) -> io::Result<()> {
    let rights = &layout.grants.rights;
    let granted = rights.iter().filter(|(_, right)| **right == Right::Write).map(|(path, _)| path);
    let mut writable: Vec<_> =
        granted.chain(&layout.pins).map(|it| (it.as_path(), it.as_path())).collect();
    if !rights.keys().any(|path| path.starts_with(SHARED_MEMORY)) {
        writable.push((Path::new(SHARED_MEMORY), tmp));
    }
    writable.retain(|(target, _)| target.exists());
    writable.sort();

    // These are copied first, so that they stay as writable as they really are.
    let copies = writable.iter().map(|(_, source)| copy(source)).collect::<io::Result<Vec<_>>>()?;
    if !layout.grants.allow(Path::new("/"), Right::Write) {
        make_read_only(&File::open("/")?.into())?;
    }
    for ((target, _), copy) in writable.iter().zip(copies) {
        attach(&copy, target)?;
    }
    for (target, source) in &layout.covers {
        let cover = copy(source)?;
        make_read_only(&cover)?;
        attach(&cover, target)?;
    }
    Ok(())
}

/// A copy of the mounts at `source`, attached nowhere.
fn copy(source: &Path) -> io::Result<OwnedFd> {
    let flags = libc::OPEN_TREE_CLONE | (libc::O_CLOEXEC | libc::AT_RECURSIVE) as u32;
    // SAFETY: the path is a C string that outlives the call.
    let fd = source.with_nix_path(|path| unsafe {
        libc::syscall(libc::SYS_open_tree, libc::AT_FDCWD, path.as_ptr(), flags)
    })?;
    // SAFETY: the descriptor is new, so nothing else owns it.
    checked(fd, source).map(|fd| unsafe { OwnedFd::from_raw_fd(fd) })
}

fn attach(mount: &OwnedFd, target: &Path) -> io::Result<()> {
    let (from, flags) = (mount.as_raw_fd(), libc::MOVE_MOUNT_F_EMPTY_PATH);
    // SAFETY: both paths are C strings that outlive the call.
    let done = target.with_nix_path(|path| unsafe {
        libc::syscall(
            libc::SYS_move_mount,
            from,
            c"".as_ptr(),
            libc::AT_FDCWD,
            path.as_ptr(),
            flags,
        )
    })?;
    checked(done, target).map(drop)
}

fn make_read_only(mount: &OwnedFd) -> io::Result<()> {
    // The attributes to set, those to clear, the propagation and a user namespace.
    let change: [u64; 4] = [libc::MOUNT_ATTR_RDONLY, 0, 0, 0];
    let (fd, flags) = (mount.as_raw_fd(), libc::AT_EMPTY_PATH | libc::AT_RECURSIVE);
    // SAFETY: `change` has the layout of `mount_attr`, and its size is given.
    let done = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            fd,
            c"".as_ptr(),
            flags,
            &raw const change,
            size_of_val(&change),
        )
    };
    Ok(Errno::result(done).map(drop)?)
}

fn checked(returned: libc::c_long, path: &Path) -> io::Result<i32> {
    let failed = |error| io::Error::other(format!("cannot mount {}: {error}", path.display()));
    Errno::result(returned as i32).map_err(failed)
}
