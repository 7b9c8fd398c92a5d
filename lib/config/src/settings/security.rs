//! Settings of policy.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Settings of policy.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Security {}
