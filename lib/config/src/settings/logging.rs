//! Settings of the log files.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tc_events::Level;

/// Log files.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Logging {
    /// The least that is logged: trace, debug, info, warn, error or fatal.
    #[schemars(with = "String")]
    pub level: Level,
}
