//! Other systems, and processors for which we have no seccomp filter, confine nothing.

/// There is no Landlock to use.
pub fn landlock_version() -> i32 {
    0
}

/// There are no mounts of our own to work in.
pub fn with_own_mounts<T>(_work: impl FnMut() -> T) -> Option<T> {
    None
}
