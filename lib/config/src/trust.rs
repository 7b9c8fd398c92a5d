//! Whether a workspace's own config, tools, hooks and plugins may be used.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Read},
    os::unix::{ffi::OsStrExt, fs::PermissionsExt},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tc_events::{Class, OrFail, Result};

use crate::{input, paths, state};

/// What needs trust. Skills and prompt files are only words, and policy judges what comes of them.
const ACTIVE: [&str; 4] = [paths::CONFIG_FILE, "tools", "hooks", "plugins"];

/// Every run reads all that is trusted.
const MAX_FILES: usize = 10_000;
const MAX_BYTES: u64 = 64 << 20;

/// The format of the records that this build writes, and the newest that it reads.
const RECORD_VERSION: u32 = 1;

/// What the user has said of a workspace's `.tinyclaw` folder.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Trust {
    /// There is nothing in it that needs trust.
    #[default]
    Unneeded,
    /// It is as it was when it was trusted.
    Trusted,
    /// It was never trusted.
    Untrusted,
    /// It has changed since it was trusted.
    Lapsed,
}

/// The workspace's standing.
pub fn check(workspace: &Path) -> Result<Trust> {
    if !is_needed(workspace)? {
        return Ok(Trust::Unneeded);
    }
    Ok(match Snapshot::trusted(workspace)? {
        None => Trust::Untrusted,
        Some(then) if Snapshot::take(workspace).is_ok_and(|now| now == then) => Trust::Trusted,
        Some(_) => Trust::Lapsed,
    })
}

fn is_needed(workspace: &Path) -> Result<bool> {
    let dir = workspace.join(paths::WORKSPACE_DIR);
    if !dir.exists() || !ACTIVE.iter().any(|name| dir.join(name).exists()) {
        return Ok(false);
    }
    // With TINYCLAW_HOME=~/.tinyclaw, the home folder's `.tinyclaw` is the user's own.
    Ok(dir.canonicalize().ok() != paths::config_dir()?.canonicalize().ok())
}

/// The file in a state folder that holds what is known of one workspace.
pub fn record_file(folder: &str, workspace: &Path) -> Result<PathBuf> {
    let hash = blake3::hash(workspace.as_os_str().as_bytes()).to_hex();
    Ok(paths::state_dir()?.join(folder).join(format!("{}.json", &hash[..32])))
}

/// A record's bytes, if there is one. One from a newer version is refused.
pub fn read_record(path: &Path) -> Result<Option<Vec<u8>>> {
    let bytes = state::read(path)?;
    state::check_version(path.display(), bytes.as_deref().unwrap_or_default(), RECORD_VERSION)?;
    Ok(bytes)
}

/// Replaces a record, and marks it with its format.
pub fn write_record(path: &Path, record: &impl Serialize) -> Result<()> {
    let mut value = serde_json::to_value(record).or_fail(Class::Storage, path.display())?;
    value["v"] = RECORD_VERSION.into();
    state::replace(path, format!("{value:#}\n").as_bytes())
}

/// The files that trust covers, at one moment.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    /// The workspace.
    pub workspace: PathBuf,
    /// A hash of each, by its path within the workspace.
    pub files: BTreeMap<PathBuf, String>,
}

impl Snapshot {
    /// The workspace as it is now.
    pub fn take(workspace: &Path) -> Result<Self> {
        let snapshot = Self { workspace: workspace.into(), ..Self::default() };
        let mut walk = Walk { snapshot, entries: 0, bytes: 0 };
        let dir = Path::new(paths::WORKSPACE_DIR);
        ACTIVE.iter().try_for_each(|name| walk.add(&dir.join(name)))?;
        // A hook may be a script anywhere in the workspace, where `write` could change it.
        let config = workspace.join(dir).join(paths::CONFIG_FILE);
        let bytes = if config.is_file() { state::read(&config)? } else { None };
        let settings = json5::from_str(&input::decode(bytes.unwrap_or_default()));
        for word in command_words(&settings.unwrap_or_default(), false) {
            let path = workspace.join(word);
            if let Ok(inside) = path.strip_prefix(workspace)
                && path.is_file()
            {
                walk.add(inside)?;
            }
        }
        Ok(walk.snapshot)
    }

    /// The workspace as it was when it was trusted.
    pub fn trusted(workspace: &Path) -> Result<Option<Self>> {
        let bytes = read_record(&record_file("trust", workspace)?)?;
        // A damaged record trusts nothing, and trusting again replaces it.
        Ok(bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
    }

    /// Trusts the workspace for as long as it stays like this.
    pub fn trust(&self) -> Result<()> {
        write_record(&record_file("trust", &self.workspace)?, self)
    }
}

/// The words of every command that settings name.
fn command_words(value: &Value, is_command: bool) -> Vec<&str> {
    match value {
        Value::String(word) if is_command => vec![word],
        Value::Array(items) => items.iter().flat_map(|it| command_words(it, is_command)).collect(),
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(key, inner)| {
                let holds_one = matches!(key.as_str(), "run" | "command" | "args" | "stages");
                command_words(inner, is_command || holds_one)
            })
            .collect(),
        _ => Vec::new(),
    }
}

struct Walk {
    snapshot: Snapshot,
    entries: usize,
    bytes: u64,
}

impl Walk {
    fn add(&mut self, name: &Path) -> Result<()> {
        let inner = self.visit(name);
        let inner = inner.or_fail(Class::Input, format_args!("cannot trust {}", name.display()))?;
        inner.iter().try_for_each(|name| self.add(name))
    }

    /// Hashes a file, or lists a folder. Links are followed, as their target is what would run.
    fn visit(&mut self, name: &Path) -> io::Result<Vec<PathBuf>> {
        let path = self.snapshot.workspace.join(name);
        let meta = match path.metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            meta => meta?,
        };
        self.entries += 1;
        self.bytes += if meta.is_file() { meta.len() } else { 0 };
        if self.entries > MAX_FILES || self.bytes > MAX_BYTES {
            let mib = MAX_BYTES >> 20;
            return Err(io::Error::other(format!("the limit is {MAX_FILES} files and {mib} MiB")));
        }
        if meta.is_dir() {
            return fs::read_dir(&path)?.map(|entry| Ok(name.join(entry?.file_name()))).collect();
        }
        if !meta.is_file() {
            return Err(io::Error::other("it is neither a file nor a folder"));
        }
        let mut hasher = blake3::Hasher::new();
        hasher.update(&[u8::from(meta.permissions().mode() & 0o111 != 0)]);
        hasher.update_reader(fs::File::open(&path)?.take(MAX_BYTES))?;
        self.snapshot.files.insert(name.into(), hasher.finalize().to_string());
        Ok(Vec::new())
    }
}
