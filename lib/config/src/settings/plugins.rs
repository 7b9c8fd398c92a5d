//! Settings of plugins and MCP servers.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Settings of plugins and MCP servers.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Plugins {}

/// Settings of plugins and MCP servers.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Mcp {}
