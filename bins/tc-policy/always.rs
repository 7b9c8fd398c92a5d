//! What a person answered with "always", kept for each workspace, and `tinyclaw approvals`.

use std::{
    fmt, fs,
    path::{Path, PathBuf},
};

use clap::{Args, Subcommand};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tc_config::{
    paths,
    rule::{Rule, Subject},
    state, trust,
};
use tc_events::{Class, Failure, OrFail, Output, Result};

use crate::{case::Case, preview::visible};

const FOLDER: &str = "approvals";

/// So many approvals of a safe prefix count as "always".
pub const ENOUGH: u32 = 3;

/// Leave that holds while a person is present.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    pub rule: Rule,
    /// The commands that it is for. With none, it is for every tool but the shell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commands: Option<Commands>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Commands {
    Matching(String),
    Exactly(String),
}

impl Grant {
    /// Grants for the safe prefixes of a call's command; or, if it has any other part, for its text.
    pub fn for_command(subject: &Subject, case: &Case) -> Vec<Self> {
        let commands = match case.script().safe_patterns(*subject != Subject::Host) {
            Some(patterns) => patterns.into_iter().map(Commands::Matching).collect(),
            None => vec![Commands::Exactly(case.text("command").into())],
        };
        let rule = Rule { subject: subject.clone(), pattern: None };
        commands.into_iter().map(|it| Self { rule: rule.clone(), commands: Some(it) }).collect()
    }

    pub fn is_prefix(&self) -> bool {
        matches!(self.commands, Some(Commands::Matching(_)))
    }
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rule = &self.rule;
        match &self.commands {
            Some(Commands::Matching(pattern)) => write!(f, "{rule} for `{pattern}`"),
            Some(Commands::Exactly(text)) => write!(f, "{rule} for exactly {text:?}"),
            None if matches!(rule.subject, Subject::Tool(_)) => write!(f, "{rule}"),
            None => write!(f, "{rule} for the file tools"),
        }
    }
}

/// One workspace's file.
#[derive(Default, Serialize, Deserialize)]
pub struct Store {
    workspace: PathBuf,
    entries: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    #[serde(flatten)]
    grant: Grant,
    approvals: u32,
    /// Since when it holds. Until then, approvals are only counted.
    since: Option<Timestamp>,
}

impl Store {
    pub fn load(workspace: &Path) -> Result<Self> {
        let store = Self::read(&trust::record_file(FOLDER, workspace)?)?;
        Ok(Self { workspace: workspace.into(), ..store })
    }

    /// Loads, changes and saves it under a lock, so that a revoked grant cannot come back.
    pub fn update<T>(workspace: &Path, change: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let path = trust::record_file(FOLDER, workspace)?;
        let lock = state::open(&path.with_file_name("lock"))?;
        lock.lock().or_fail(Class::Storage, "cannot lock the approvals")?;
        let mut store = Self::load(workspace)?;
        let result = change(&mut store)?;
        trust::write_record(&path, &store).map(|()| result)
    }

    /// Those that hold, each with the time since when.
    pub fn grants(self) -> Vec<(Grant, Timestamp)> {
        self.entries.into_iter().filter_map(|entry| Some((entry.grant, entry.since?))).collect()
    }

    /// Adds to a grant's approvals, and says whether that made it hold.
    pub fn approve(&mut self, grant: &Grant, times: u32) -> bool {
        let known = self.entries.iter().position(|entry| entry.grant == *grant);
        let entry = match known {
            Some(at) => &mut self.entries[at],
            None => {
                self.entries.push_mut(Entry { grant: grant.clone(), approvals: 0, since: None })
            }
        };
        entry.approvals += times;
        let is_new = entry.since.is_none() && entry.approvals >= ENOUGH;
        if is_new {
            entry.since = Some(Timestamp::now());
        }
        is_new
    }

    /// Starts the count again for grants that do not hold yet.
    pub fn refuse(&mut self, grants: &[Grant]) {
        self.entries.retain(|entry| entry.since.is_some() || !grants.contains(&entry.grant));
    }

    fn read(path: &Path) -> Result<Self> {
        let Some(bytes) = trust::read_record(path)? else { return Ok(Self::default()) };
        let what = format_args!("{} is damaged; delete it to start afresh", path.display());
        serde_json::from_slice(&bytes).or_fail(Class::Storage, what)
    }

    fn revoke(&mut self, id: &str) -> Result<()> {
        let found = self.entries.iter().position(|entry| entry.id() == id);
        let message = || format!("this workspace has no approval {id}; see `tinyclaw approvals`");
        self.entries.remove(found.ok_or_else(|| Failure::new(Class::Usage, message()))?);
        Ok(())
    }

    fn list(&self, out: &mut Output) {
        for entry in &self.entries {
            if let Some(since) = entry.since {
                let grant = visible(&entry.grant.to_string());
                out.copy(format!("{}  {}  {grant}", entry.id(), since.strftime("%F")));
            }
        }
    }
}

impl Entry {
    fn id(&self) -> String {
        blake3::hash(self.grant.to_string().as_bytes()).to_hex()[..8].into()
    }
}

#[derive(Args)]
pub struct Arguments {
    #[command(subcommand)]
    verb: Option<Verb>,
}

#[derive(Subcommand)]
enum Verb {
    /// Show this workspace's approvals
    List {
        /// Show those of every workspace
        #[arg(long)]
        all: bool,
    },
    /// Take approvals back
    Revoke {
        /// From the list's first column
        #[arg(value_name = "ID", required_unless_present = "all")]
        ids: Vec<String>,
        /// Take back all of this workspace's
        #[arg(long, conflicts_with = "ids")]
        all: bool,
    },
}

pub fn run(arguments: &Arguments, workspace: &Path) -> Result<u8> {
    let mut out = Output::default();
    match &arguments.verb {
        None | Some(Verb::List { all: false }) => Store::load(workspace)?.list(&mut out),
        Some(Verb::List { all: true }) => list_all(&mut out)?,
        Some(Verb::Revoke { ids, all }) => Store::update(workspace, |store| {
            store.entries.retain(|_| !all);
            ids.iter().try_for_each(|id| store.revoke(id))
        })?,
    }
    out.flush().map(|()| 0)
}

fn list_all(out: &mut Output) -> Result<()> {
    let files = fs::read_dir(paths::state_dir()?.join(FOLDER)).into_iter().flatten().flatten();
    let files = files.map(|file| file.path()).filter(|it| it.extension() == Some("json".as_ref()));
    let mut stores = files.map(|path| Store::read(&path)).collect::<Result<Vec<_>>>()?;
    stores.retain(|store| store.entries.iter().any(|entry| entry.since.is_some()));
    stores.sort_by(|a, b| a.workspace.cmp(&b.workspace));
    for store in stores {
        out.copy(visible(&format!("{}:", store.workspace.display())));
        store.list(out);
    }
    Ok(())
}
