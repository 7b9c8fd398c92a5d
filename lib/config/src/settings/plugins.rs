//! Settings of plugins and MCP servers.

use std::{
    collections::BTreeMap,
    num::NonZeroU32,
    path::{Path, PathBuf},
    time::Duration,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Secret;

const DEFAULT_TIMEOUT_SEC: u32 = 120;

/// Which plugins are loaded.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Plugins {
    /// Folders to load beside `plugins/`. Each is a plugin, or holds some.
    pub paths: Vec<PathBuf>,
    /// The bundled plugins to load. All others load once they are installed.
    pub enable: Vec<String>,
    /// If given, only these are loaded.
    pub allow: Option<Vec<String>>,
    /// These are never loaded. A name may have a `*`.
    pub deny: Vec<String>,
}

/// The client of the Model Context Protocol.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Mcp {
    /// With `false`, no server's tools are offered.
    pub enabled: Option<bool>,
    /// The servers, by name. A server's tool is offered as `NAME__TOOL`.
    pub servers: BTreeMap<String, McpServer>,
}

impl Mcp {
    /// The servers that are not switched off.
    pub fn in_use(&self) -> impl Iterator<Item = (&String, &McpServer)> {
        let is_on = |enabled: Option<bool>| enabled != Some(false);
        self.servers.iter().filter(move |(_, server)| is_on(self.enabled) && is_on(server.enabled))
    }
}

/// An MCP server. It has either a `command` or a `url`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct McpServer {
    /// The program and its arguments, for a server that speaks on stdin and stdout. An argument `.` is the workspace.
    pub command: Vec<String>,
    /// Start it in the workspace, whose code it may then load. A workspace's own servers start there.
    pub in_workspace: bool,
    /// Variables for that program. It gets no key that is not given here.
    pub env: BTreeMap<String, Secret>,
    /// The address, for a server that speaks streamable HTTP.
    pub url: Option<String>,
    /// Headers for that address, such as `Authorization: "Bearer ${TOKEN}"`.
    pub headers: BTreeMap<String, Secret>,
    /// The tools to offer, by the server's own names, which may have a `*` [default: all].
    pub tools: Option<Vec<String>>,
    /// The longest that a call may take, the server's start included [default: 120].
    pub timeout_sec: Option<NonZeroU32>,
    /// With `false`, it is left out.
    pub enabled: Option<bool>,
}

impl McpServer {
    /// Its `command`, as it is run for `workspace`.
    pub fn words(&self, workspace: &Path) -> Vec<String> {
        let resolve = |word: &String| {
            if word == "." { workspace.display().to_string() } else { word.clone() }
        };
        self.command.iter().map(resolve).collect()
    }

    /// The longest that a call may take.
    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout_sec.map_or(DEFAULT_TIMEOUT_SEC, NonZeroU32::get).into())
    }
}
