//! Whether a workspace's own config, tools, hooks and plugins may be used.

use std::path::Path;

use tc_events::Result;

/// What the user has said of a workspace's `.tinyclaw` folder.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Trust {
    /// There is nothing in it that needs trust.
    #[default]
    Unneeded,
    /// It is as it was when it was trusted.
    Trusted,
    /// It was never trusted.
    Untrusted,
    /// It has changed since it was trusted.
    Lapsed,
}

/// The workspace's standing.
pub fn check(workspace: &Path) -> Result<Trust> {
    Ok(if workspace.join(crate::paths::WORKSPACE_DIR).exists() {
        Trust::Untrusted
    } else {
        Trust::Unneeded
    })
}
