//! Settings of hooks.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A command that runs at a moment of a turn.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Hook {
    /// The moment.
    pub event: Moment,
    /// The program and its arguments.
    pub run: Vec<String>,
    /// A higher one runs first.
    #[serde(default)]
    pub priority: i32,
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
