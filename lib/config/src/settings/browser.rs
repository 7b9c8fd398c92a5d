//! Settings of the browser tool.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Settings of the browser tool.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Browser {}
