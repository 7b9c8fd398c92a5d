//! Settings of chat platforms.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Settings of chat platforms.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Channels {}

/// Settings of chat platforms.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Pipeline {}
