//! Landlock: files, and on newer kernels signals and Unix sockets. It also shuts `/proc` of others.

use std::{
    io,
    os::fd::{AsRawFd, OwnedFd},
    path::Path,
};

use landlock::{
    ABI, Access, AccessFs, BitFlags, PathBeneath, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope,
};
use nix::{errno::Errno, libc};
use tc_config::access::open_plain;

use crate::shell::reach::{Grants, Right};

/// The newest version that we use. On an older kernel the seccomp filter makes up the difference.
const VERSION: ABI = ABI::V9;

const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];

pub struct Rules(OwnedFd);

impl Rules {
    pub fn new(grants: &Grants) -> io::Result<Self> {
        let granted = grants.rights.iter().map(|(path, right)| (path.as_path(), access(*right)));
        let devices = DEVICES.map(|it| (Path::new(it), AccessFs::ReadFile | AccessFs::WriteFile));
        // A path that is gone, or has become a link since it was judged, is not granted.
        let rules = granted.chain(devices).filter_map(|(path, access)| {
            Some(Ok::<_, landlock::RulesetError>(PathBeneath::new(open_plain(path).ok()?, access)))
        });
        let ruleset = Ruleset::default()
            .handle_access(AccessFs::from_all(VERSION))
            .and_then(|ruleset| ruleset.scope(Scope::from_all(VERSION)))
            .and_then(|ruleset| ruleset.create()?.add_rules(rules))
            .map_err(io::Error::other)?;
        Option::from(ruleset).map(Self).ok_or_else(|| io::Error::other("Landlock is not enforced"))
    }

    pub fn enforce(&self) -> nix::Result<()> {
        // SAFETY: the call takes a descriptor, which is open, and flags.
        let done =
            unsafe { libc::syscall(libc::SYS_landlock_restrict_self, self.0.as_raw_fd(), 0) };
        Errno::result(done).map(drop)
    }
}

fn access(right: Right) -> BitFlags<AccessFs> {
    match right {
        Right::List => AccessFs::ReadDir.into(),
        Right::Read => AccessFs::from_read(VERSION),
        Right::Write => {
            AccessFs::from_all(VERSION)
                & !(AccessFs::MakeChar | AccessFs::MakeBlock | AccessFs::IoctlDev)
        }
    }
}
