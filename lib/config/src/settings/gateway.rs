//! Settings of the gateway.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Settings of the gateway.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Gateway {}
