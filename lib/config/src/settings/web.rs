//! Settings of the web tools.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Settings of the web tools.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Web {}
