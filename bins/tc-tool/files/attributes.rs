//! Extended attributes, among them access lists and SELinux labels.

use std::{ffi::CStr, fs::File, os::fd::AsRawFd};

use nix::libc;

/// The kernel's limit on the list of names, and on one value.
const MAX_BYTES: usize = 64 << 10;

/// These vouch for the old bytes, and the kernel drops or renews them at a write.
const OF_THE_BYTES: [&CStr; 3] = [c"security.capability", c"security.ima", c"security.evm"];

/// Copies those that we may set.
pub fn copy(from: &File, to: &File) {
    let (from, to) = (from.as_raw_fd(), to.as_raw_fd());
    let (mut names, mut value) = (vec![0u8; MAX_BYTES], vec![0u8; MAX_BYTES]);
    // SAFETY: the buffer has the size that is given.
    let length = unsafe { libc::flistxattr(from, names.as_mut_ptr().cast(), MAX_BYTES) };
    let names = names[..length.max(0) as usize].split_inclusive(|byte| *byte == 0);
    for name in names.flat_map(CStr::from_bytes_with_nul).filter(|it| !OF_THE_BYTES.contains(it)) {
        // SAFETY: the name is a C string, and the buffer holds the sizes that are given.
        unsafe {
            let length = libc::fgetxattr(from, name.as_ptr(), value.as_mut_ptr().cast(), MAX_BYTES);
            if let Ok(length) = usize::try_from(length) {
                libc::fsetxattr(to, name.as_ptr(), value.as_ptr().cast(), length, 0);
            }
        }
    }
}
