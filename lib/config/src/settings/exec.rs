//! Settings of the shell's sandbox.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Settings of the shell's sandbox.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Sandbox {}
