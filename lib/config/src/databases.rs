//! The system's databases of users and hosts, for programs that may be linked statically.
//!
//! glibc loads a module for each source but `files` and `dns`, which can crash such a program.
//! So it asks only those two itself, and leaves the others to getent(1).

use std::{
    env,
    ffi::OsString,
    fs,
    process::Command,
    sync::atomic::{AtomicBool, Ordering},
};

use crate::program;

static MAY_BE_STATIC: AtomicBool = AtomicBool::new(false);

pub(crate) fn beware() {
    MAY_BE_STATIC.store(true, Ordering::Relaxed);
}

/// Keeps glibc from loading modules for `database`, and says whether that leaves a source out.
pub fn shun_modules(database: &str) -> bool {
    if !MAY_BE_STATIC.load(Ordering::Relaxed) {
        return false;
    }
    let settings = fs::read_to_string("/etc/nsswitch.conf").unwrap_or_default();
    let lines = settings.lines().filter_map(|line| line.split('#').next()?.split_once(':'));
    let listed = lines.filter(|(name, _)| name.trim() == database);
    let (built_in, modules): (Vec<_>, Vec<_>) = listed
        .flat_map(|(_, sources)| sources.split_whitespace())
        .partition(|source| ["files", "dns"].contains(source));
    if !modules.is_empty() {
        use_only(database, if built_in.contains(&"dns") { "files dns" } else { "files" });
    }
    !modules.is_empty()
}

/// What getent(1) prints for a key. It gets none of our variables, and ends with this thread.
pub fn getent(database: &str, key: &str) -> Option<String> {
    // The system's comes first, as a folder on `PATH` may be one that commands can change.
    let mut path = OsString::from("/usr/bin:/bin:");
    path.push(env::var_os("PATH").unwrap_or_default());
    let mut command = Command::new("getent");
    command.args([database, "--", key]).env_clear().env("PATH", path).current_dir("/");
    String::from_utf8(program::tie_to_this_thread(&mut command).output().ok()?.stdout).ok()
}

#[cfg(target_env = "gnu")]
fn use_only(database: &str, sources: &str) {
    use std::ffi::{c_char, c_int};
    unsafe extern "C" {
        fn __nss_configure_lookup(database: *const c_char, sources: *const c_char) -> c_int;
    }
    let [database, sources] = [database, sources].map(|text| format!("{text}\0"));
    // SAFETY: both are C strings, which the call does not keep.
    unsafe { __nss_configure_lookup(database.as_ptr().cast(), sources.as_ptr().cast()) };
}

#[cfg(not(target_env = "gnu"))]
fn use_only(_: &str, _: &str) {}
