//! Settings of the browser tool.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Settings of the browser tool.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Browser {
    /// Offer the tool without its being named.
    pub enabled: bool,
    /// Chromium, or a browser built on it [default: chromium or google-chrome, on `PATH`].
    pub executable_path: Option<PathBuf>,
    /// Turn off Chromium's own sandbox, where the system cannot run it. For root it is always off.
    pub no_sandbox: bool,
}
