//! Settings of speech.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Settings of speech.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Speech {}
