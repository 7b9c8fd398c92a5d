//! The tools of MCP servers, from lists that `tc-mcp` saved, so that no server starts to be asked.

use std::{fs, path::PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tc_config::{Settings, paths, program, settings::plugins::McpServer, state};
use tc_events::{Class, OrFail, Result, ToolSpec};

use crate::{
    child::{self, Job},
    drop_in,
    tools::{Catalog, Runner, Tool},
};

const PROGRAM: &str = "tc-mcp";

/// What a server last said of its tools.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Listing {
    /// Those that are offered.
    pub tools: Vec<Listed>,
    /// Why the server, or some of its tools, cannot be used.
    pub warnings: Vec<String>,
    /// The server needs `initialize`.
    pub has_handshake: bool,
    /// For a server that failed: when to ask again, in Unix seconds.
    pub expires: Option<i64>,
}

/// A server's tool.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Listed {
    /// As the model sees it.
    pub spec: ToolSpec,
    /// What the server calls it.
    pub own_name: String,
}

impl Listing {
    /// The saved list, unless the server's settings or the files in its command have changed.
    pub fn saved(settings: &Settings, name: &str, server: &McpServer) -> Option<Self> {
        serde_json::from_slice(&fs::read(file(settings, name, server).ok()?).ok()?).ok()
    }

    /// Saves it for later runs.
    pub fn save(&self, settings: &Settings, name: &str, server: &McpServer) -> Result<()> {
        let bytes = serde_json::to_vec(self).or_fail(Class::Unknown, name)?;
        state::replace(&file(settings, name, server)?, &bytes)
    }

    fn is_current(&self) -> bool {
        self.expires.is_none_or(|at| Timestamp::now().as_second() < at)
    }
}

fn file(settings: &Settings, name: &str, server: &McpServer) -> Result<PathBuf> {
    let version = |word: &String| {
        let meta = settings.workspace.join(word).metadata().ok()?;
        meta.is_file().then(|| drop_in::version(&meta))
    };
    let files: Vec<_> = server.command.iter().map(version).collect();
    let key = serde_json::to_vec(&(name, server, files)).or_fail(Class::Config, name)?;
    Ok(paths::cache_dir()?.join(format!("mcp-{}.json", &blake3::hash(&key).to_hex()[..16])))
}

/// Adds every server's tools, and has `tc-mcp` ask those of which no list is saved.
pub(crate) fn add_servers(catalog: &mut Catalog, settings: &Settings) {
    let load = || -> Vec<_> {
        let servers = settings.mcp.in_use();
        servers.map(|(name, server)| (name, Listing::saved(settings, name, server))).collect()
    };
    let mut listings = load();
    let unknown = listings.iter().filter(|(_, it)| !it.as_ref().is_some_and(Listing::is_current));
    let unknown: Vec<_> = unknown.map(|(name, _)| *name).collect();
    if !unknown.is_empty() {
        let mut list = program::command(PROGRAM);
        list.args(["list", "-C"]).arg(&settings.workspace).arg("--").args(unknown);
        if let Err(error) = child::run(list, Job::default()) {
            return catalog.warnings.push(format!("mcp.servers: cannot start {PROGRAM}: {error}"));
        }
        listings = load();
    }
    for (name, listing) in listings {
        let Some(Listing { tools, mut warnings, .. }) = listing else {
            catalog.warnings.push(format!("the MCP server {name} has no tools; see `tc-mcp list`"));
            continue;
        };
        for Listed { spec, own_name } in tools {
            let added = catalog.add(Tool::extension(spec, Runner::Program(PROGRAM)));
            warnings.extend(added.err().map(|cause| format!("skipped {own_name}: {cause}")));
        }
        catalog.warnings.extend(warnings.iter().map(|it| format!("the MCP server {name}: {it}")));
    }
}
