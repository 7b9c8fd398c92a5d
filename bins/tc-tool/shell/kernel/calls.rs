//! The system calls that a command may not make: all that Landlock and the view leave open.

use nix::libc::{self, c_long};

use super::filter::{Rule, Test};

/// The versions of Landlock that keep signals, and Unix sockets, inside the sandbox.
const SCOPES_SIGNALS: i32 = 6;
const SCOPES_SOCKETS: i32 = 9;

// Calls too new for `libc`. Their numbers are the same on every architecture.
const FCHMODAT2: c_long = 452;
const SETXATTRAT: c_long = 463;
const REMOVEXATTRAT: c_long = 466;
const OPEN_TREE_ATTR: c_long = 467;
const FILE_SETATTR: c_long = 469;

const FS_IOC_FSSETXATTR: i32 = 0x401c_5820;
const F_SETOWN_EX: i32 = 15;
const FIOSETOWN: i32 = 0x8901;
const SIOCSPGRP: i32 = 0x8902;
const SOCKET_TYPE_MASK: i32 = 0xf;

/// Ways round the filter or the mounts, and what is shared with other processes but is no file.
const ALWAYS: &[c_long] = &[
    libc::SYS_io_uring_setup,
    libc::SYS_open_by_handle_at,
    libc::SYS_open_tree,
    OPEN_TREE_ATTR,
    libc::SYS_mount_setattr,
    libc::SYS_fsopen,
    libc::SYS_fspick,
    libc::SYS_bpf,
    libc::SYS_syslog,
    libc::SYS_add_key,
    libc::SYS_request_key,
    libc::SYS_keyctl,
    libc::SYS_shmget,
    libc::SYS_shmat,
    libc::SYS_shmctl,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_semctl,
    libc::SYS_semget,
    libc::SYS_msgget,
    libc::SYS_msgsnd,
    libc::SYS_msgrcv,
    libc::SYS_msgctl,
    libc::SYS_mq_open,
    libc::SYS_mq_unlink,
];

/// Changes to a file's mode, owner, times and attributes.
const METADATA: &[c_long] = &[
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    FCHMODAT2,
    libc::SYS_fchown,
    libc::SYS_fchownat,
    libc::SYS_utimensat,
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    SETXATTRAT,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    libc::SYS_fremovexattr,
    REMOVEXATTRAT,
    FILE_SETATTR,
];

#[cfg(target_arch = "x86_64")]
const OLD_METADATA: &[c_long] = &[
    libc::SYS_chmod,
    libc::SYS_chown,
    libc::SYS_lchown,
    libc::SYS_utime,
    libc::SYS_utimes,
    libc::SYS_futimesat,
];
#[cfg(not(target_arch = "x86_64"))]
const OLD_METADATA: &[c_long] = &[];

const SIGNALS: &[c_long] = &[
    libc::SYS_kill,
    libc::SYS_tkill,
    libc::SYS_tgkill,
    libc::SYS_rt_sigqueueinfo,
    libc::SYS_rt_tgsigqueueinfo,
    libc::SYS_pidfd_send_signal,
];

/// What the filter must leave open.
pub struct Needs {
    /// The kernel's version of Landlock.
    pub landlock: i32,
    pub net: bool,
    /// Changes of metadata, which a filter can only allow everywhere or nowhere.
    pub metadata: bool,
}

pub fn refusals(needs: &Needs) -> Vec<Rule> {
    let mut rules = sockets(needs);
    // Programs take "not implemented" as a reason to do without.
    rules.extend(ALWAYS.iter().map(|call| refuse(*call, &[], libc::ENOSYS)));
    // A limit or a priority can cripple another process as well as a signal can.
    rules.extend([
        allow(libc::SYS_prlimit64, &[Test::is(0, 0)]),
        allow(libc::SYS_prlimit64, &Test::is_null(2)),
        refuse(libc::SYS_prlimit64, &[], libc::EPERM),
        allow(libc::SYS_setpriority, &[Test::is(0, libc::PRIO_PROCESS as i32), Test::is(1, 0)]),
        refuse(libc::SYS_setpriority, &[], libc::EPERM),
    ]);
    if needs.landlock < SCOPES_SIGNALS {
        rules.extend(signals());
    }
    if !needs.metadata {
        rules.extend(metadata());
    }
    rules
}

fn sockets(needs: &Needs) -> Vec<Rule> {
    let family = |family| Test::is(0, family);
    // This is how a program lists the machine's own addresses.
    let routes = [family(libc::AF_NETLINK), Test::is(2, libc::NETLINK_ROUTE)];
    let mut rules = vec![allow(libc::SYS_socket, &routes)];
    for internet in [libc::AF_INET, libc::AF_INET6] {
        let error = (!needs.net).then_some(libc::ENETUNREACH);
        rules.push(Rule { call: libc::SYS_socket, tests: vec![family(internet)], error });
    }
    if needs.landlock >= SCOPES_SOCKETS {
        rules.extend(
            [libc::SYS_socket, libc::SYS_socketpair]
                .map(|call| allow(call, &[family(libc::AF_UNIX)])),
        );
    } else {
        // Unlike a pair of datagram sockets, these cannot be pointed anywhere else.
        for kind in [libc::SOCK_STREAM, libc::SOCK_SEQPACKET] {
            let tests = [family(libc::AF_UNIX), Test::bits(1, SOCKET_TYPE_MASK, kind)];
            rules.push(allow(libc::SYS_socketpair, &tests));
        }
    }
    rules.extend(
        [libc::SYS_socket, libc::SYS_socketpair].map(|call| refuse(call, &[], libc::EACCES)),
    );
    rules
}

/// A filter cannot tell whose a process is, so only the caller's own group may be signalled.
fn signals() -> Vec<Rule> {
    let mut rules =
        vec![allow(libc::SYS_kill, &[Test::is(0, 0)]), allow(libc::SYS_kill, &[Test::is(1, 0)])];
    rules.extend(SIGNALS.iter().map(|call| refuse(*call, &[], libc::EPERM)));
    let owners = [
        (libc::SYS_fcntl, libc::F_SETOWN),
        (libc::SYS_fcntl, F_SETOWN_EX),
        (libc::SYS_ioctl, FIOSETOWN),
        (libc::SYS_ioctl, SIOCSPGRP),
    ];
    rules.extend(owners.map(|(call, request)| refuse(call, &[Test::is(1, request)], libc::EPERM)));
    rules
}

fn metadata() -> Vec<Rule> {
    // `touch` sets the times of the file that it has just made. That is skipped, with no error.
    let touch = [Test::is_null(1), Test::is_null(2)].concat();
    let mut rules = vec![refuse(libc::SYS_utimensat, &touch, 0)];
    rules.extend(METADATA.iter().chain(OLD_METADATA).map(|call| refuse(*call, &[], libc::EPERM)));
    let flags = [libc::FS_IOC_SETFLAGS as i32, FS_IOC_FSSETXATTR];
    rules
        .extend(flags.map(|request| refuse(libc::SYS_ioctl, &[Test::is(1, request)], libc::EPERM)));
    rules
}

fn allow(call: c_long, tests: &[Test]) -> Rule {
    Rule { call, tests: tests.into(), error: None }
}

fn refuse(call: c_long, tests: &[Test], error: i32) -> Rule {
    Rule { call, tests: tests.into(), error: Some(error) }
}
