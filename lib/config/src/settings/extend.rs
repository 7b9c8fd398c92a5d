//! Settings of hooks and tools.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A command that runs at a moment of a turn.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Hook {
    /// The moment.
    pub event: Moment,
    /// The program and its arguments.
    pub run: Vec<String>,
    /// A higher one runs first.
    #[serde(default)]
    pub priority: i32,
    /// Start it in the workspace, whose code it may then load. A workspace's own hooks start there.
    #[serde(default)]
    pub in_workspace: bool,
}

/// When a hook runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Moment {
    Boot,
    Shutdown,
    ConfigReload,
    ChannelConnect,
    ChannelDisconnect,
    MessageInbound,
    MessageOutbound,
    SessionStart,
    SessionEnd,
    PreRun,
    PostRun,
    ToolStart,
    ToolEnd,
    Error,
    #[serde(rename = "*")]
    Every,
}

/// Which tools are offered.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Tools {
    /// Tools to offer beside the default ones, such as `apply_patch` or `view_image`.
    pub enable: Vec<String>,
    /// Folders of drop-in tools, beside `tools/`.
    pub folders: Vec<PathBuf>,
}

/// A program of the user's that does one named job.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Executable {
    /// The program and its first arguments.
    pub run: Vec<String>,
}
