//! What the kernel can confine.

use std::env;

use crate::Settings;
pub use crate::settings::exec::Backend;

/// The first version of Landlock that can stop a file being emptied (Linux 6.2).
const OLDEST_LANDLOCK: i32 = 3;

/// The back end that will confine commands, or why none can.
pub fn check(settings: &Settings) -> Result<Backend, String> {
    let backend = settings.sandbox.backend;
    let lack = match backend.engine() {
        Some(engine) if is_installed(engine) => return Ok(backend),
        Some(engine) => return Err(format!("sandbox.backend is {engine}, which is not on PATH")),
        None => match landlock_version() {
            OLDEST_LANDLOCK.. => return Ok(backend),
            1.. => "this kernel's Landlock is older than that of Linux 6.2",
            _ => "this system has no Landlock",
        },
    };
    Err(format!("{lack}; sandbox.backend can name docker or podman instead"))
}

/// One line on how commands are confined here.
pub fn describe(settings: &Settings) -> String {
    match check(settings).map(Backend::engine) {
        Ok(Some(engine)) => {
            format!("{engine}, with the image {}", settings.sandbox.container.image)
        }
        Ok(None) => format!("Landlock version {} and seccomp", landlock_version()),
        Err(why) => format!("none, so every command needs leave for `host`: {why}"),
    }
}

/// The version of the kernel's Landlock; 0 if it has none, or we have no seccomp filter to go with it.
pub fn landlock_version() -> i32 {
    #[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
    {
        use nix::libc;
        const ASK_VERSION: u32 = 1;
        // SAFETY: with this flag the kernel reads no memory.
        let version = unsafe {
            libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, ASK_VERSION)
        };
        version.max(0) as i32
    }
    #[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
    0
}

fn is_installed(program: &str) -> bool {
    env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .any(|dir| dir.join(program).is_file())
}
