//! Settings of the scheduler.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Settings of the scheduler.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Cron {}
