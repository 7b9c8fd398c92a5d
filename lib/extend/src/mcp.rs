//! The tools of MCP servers, from lists that `tc-mcp` saved, so that no server starts to be asked.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tc_config::{Settings, paths, program, settings::plugins::McpServer, state};
use tc_events::{Class, OrFail, Result, ToolSpec};

use crate::{
    child::{self, Job},
    drop_in::{self, Version},
    tools::{Catalog, Runner, Tool},
};

const PROGRAM: &str = "tc-mcp";
const FILE_PREFIX: &str = "mcp-";
/// Nothing tells which lists belong to settings that are gone. One still in use is made again.
const KEPT: Duration = Duration::from_hours(30 * 24);

/// What a server last said of its tools.
#[derive(Default, Serialize, Deserialize)]
pub struct Listing {
    /// Those that are offered.
    pub tools: Vec<Listed>,
    /// Why the server, or some of its tools, cannot be used.
    pub warnings: Vec<String>,
    /// The server needs `initialize`.
    pub has_handshake: bool,
    /// For a server that failed: when to ask again, in Unix seconds.
    pub expires: Option<i64>,
    /// The files in its command, as they were.
    pub files: Vec<Version>,
}

/// A server's tool.
#[derive(Serialize, Deserialize)]
pub struct Listed {
    /// As the model sees it.
    pub spec: ToolSpec,
    /// What the server calls it.
    pub own_name: String,
}

impl Listing {
    /// An empty list, for a server that is about to be asked.
    pub fn new(settings: &Settings, server: &McpServer) -> Self {
        Self { files: versions(settings, server), ..Self::default() }
    }

    /// The list that was saved for a server with these very settings.
    pub fn saved(settings: &Settings, name: &str, server: &McpServer) -> Option<Self> {
        serde_json::from_slice(&fs::read(file(settings, name, server).ok()?).ok()?).ok()
    }

    /// Saves it for later runs, and removes old lists.
    pub fn save(&self, settings: &Settings, name: &str, server: &McpServer) -> Result<()> {
        let bytes = serde_json::to_vec(self).or_fail(Class::Unknown, name)?;
        state::replace(&file(settings, name, server)?, &bytes)?;
        prune(&paths::cache_dir()?);
        Ok(())
    }

    fn is_current(&self, settings: &Settings, server: &McpServer) -> bool {
        self.expires.is_none_or(|at| Timestamp::now().as_second() < at)
            && self.files == versions(settings, server)
    }
}

fn file(settings: &Settings, name: &str, server: &McpServer) -> Result<PathBuf> {
    let folder = server.in_workspace.then(|| settings.workspace.to_string_lossy());
    let key = (name, server, server.words(&settings.workspace), folder);
    let hash = blake3::hash(&serde_json::to_vec(&key).or_fail(Class::Config, name)?).to_hex();
    Ok(paths::cache_dir()?.join(format!("{FILE_PREFIX}{}.json", &hash[..16])))
}

fn versions(settings: &Settings, server: &McpServer) -> Vec<Version> {
    let found = server.command.iter().flat_map(|word| settings.workspace.join(word).metadata());
    found.filter(|meta| meta.is_file()).map(|meta| drop_in::version(&meta)).collect()
}

fn prune(cache: &Path) {
    for entry in fs::read_dir(cache).into_iter().flatten().flatten() {
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        if entry.file_name().to_string_lossy().starts_with(FILE_PREFIX) && age() > Some(KEPT) {
            // One that stays only takes room.
            let _ = fs::remove_file(entry.path());
        }
    }
}

/// Adds every server's tools, and has `tc-mcp` ask those of which no current list is saved.
pub(crate) fn add_servers(catalog: &mut Catalog, settings: &Settings) {
    let current = |(name, server): (&String, &McpServer)| {
        Listing::saved(settings, name, server).filter(|it| it.is_current(settings, server))
    };
    let mut listings: Vec<_> = settings.mcp.in_use().map(|it| (it, current(it))).collect();
    let unknown: Vec<_> = listings.iter_mut().filter(|(_, listing)| listing.is_none()).collect();
    if !unknown.is_empty() {
        let mut list = program::command(PROGRAM);
        list.args(["list", "-C"]).arg(&settings.workspace).arg("--");
        list.args(unknown.iter().map(|((name, _), _)| name));
        if let Err(error) = child::run(list, Job::default()) {
            return catalog.warnings.push(format!("mcp.servers: cannot start {PROGRAM}: {error}"));
        }
        for ((name, server), listing) in unknown {
            *listing = Listing::saved(settings, name, server);
        }
    }
    for ((name, _), listing) in listings {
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
