//! What the kernel can confine.

#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
#[path = "confine/linux.rs"]
mod system;
#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
#[path = "confine/portable.rs"]
mod system;

pub use system::{landlock_version, with_own_mounts};

pub use crate::settings::exec::Backend;
use crate::{Settings, program};

/// The first version of Landlock that can stop a file being emptied (Linux 6.2).
const OLDEST_LANDLOCK: i32 = 3;

/// The back end that will confine commands, or why none can.
pub fn check(settings: &Settings) -> Result<Backend, String> {
    let backend = settings.sandbox.backend;
    let lack = match backend.engine() {
        Some(engine) if program::is_on_path(engine) => return Ok(backend),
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
        Ok(None) => {
            let mounts = with_own_mounts(|| "and a mount namespace").unwrap_or(
                "but no mount namespace, so `write` also opens .env, .git/hooks and .git/config",
            );
            format!("Landlock version {}, seccomp, {mounts}", landlock_version())
        }
        Err(why) => format!("none, so every command needs leave for `host`: {why}"),
    }
}
