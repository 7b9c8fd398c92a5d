//! Settings of the log files.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Settings of the log files.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Logging {}
