//! `tinyclaw trust`: shows a workspace's own config, tools, hooks and plugins, and trusts them.

use std::{fs, io::ErrorKind, path::Path};

use clap::Args;
use tc_config::{
    input,
    layers::Layer,
    paths, state,
    trust::{self, Snapshot, Trust},
};
use tc_events::{Class, OrFail, Output, Result, exit};

use crate::preview::visible;

#[derive(Args)]
pub struct Arguments {
    /// Only show what would be trusted; exit 1 if it is not trusted now
    #[arg(long, conflicts_with = "revoke")]
    show: bool,
    /// Stop trusting the workspace
    #[arg(long)]
    revoke: bool,
}

pub fn run(arguments: &Arguments, workspace: &Path) -> Result<u8> {
    let (mut out, name) = (Output::default(), workspace.display());
    let (outcome, code) = match trust::check(workspace)? {
        _ if arguments.revoke => (revoke(workspace)?, 0),
        Trust::Unneeded => (format!("{name} has nothing of its own that needs trust."), 0),
        standing => {
            let snapshot = Snapshot::take(workspace)?;
            show(&snapshot, &mut out)?;
            match standing {
                Trust::Untrusted if arguments.show => {
                    (format!("{name} is not trusted."), exit::FAILED)
                }
                Trust::Lapsed if arguments.show => {
                    (format!("{name} has changed since it was trusted."), exit::FAILED)
                }
                _ if arguments.show => (format!("{name} is trusted."), 0),
                _ => {
                    snapshot.trust()?;
                    (format!("Trusted {name}, until one of these files changes."), 0)
                }
            }
        }
    };
    out.copy(visible(&outcome));
    out.flush().map(|()| code)
}

fn revoke(workspace: &Path) -> Result<String> {
    let (record, name) = (trust::record_file("trust", workspace)?, workspace.display());
    match fs::remove_file(&record) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(format!("{name} was not trusted.")),
        removed => removed
            .map(|()| format!("{name} is no longer trusted."))
            .or_fail(Class::Storage, record.display()),
    }
}

fn show(now: &Snapshot, out: &mut Output) -> Result<()> {
    let then = Snapshot::trusted(&now.workspace)?;
    let mut say = |path: &Path, mark: &str| {
        out.copy(visible(&format!("{}{mark}", path.display())).replace('\n', "\\n"));
    };
    for (path, hash) in &now.files {
        match then.as_ref().map(|then| then.files.get(path)) {
            Some(None) => say(path, " (new)"),
            Some(Some(old)) if old != hash => say(path, " (changed)"),
            _ => say(path, ""),
        }
    }
    let earlier = then.iter().flat_map(|then| then.files.keys());
    earlier.filter(|path| !now.files.contains_key(*path)).for_each(|path| say(path, " (removed)"));

    let config = now.workspace.join(paths::WORKSPACE_DIR).join(paths::CONFIG_FILE);
    if let Some(bytes) = state::read(&config)? {
        // What was parsed is shown, as comments and layout can hide what a file says.
        let settings = Layer::parse(config.display(), &input::decode(bytes))?.value;
        out.copy(visible(&format!("\nIts settings: {settings:#}\n")));
    }
    Ok(())
}
