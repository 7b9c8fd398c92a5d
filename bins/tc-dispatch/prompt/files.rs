//! Finds the files that go into the system prompt: the persona's and the workspace's.

use std::{fs, io, os::unix::fs::MetadataExt, path::Path};

use jiff::Timestamp;
use tc_config::{
    Settings, paths,
    settings::prompt::{DEFAULT_AGENT, Persona},
};
use tc_events::{Origin, Result, Via};

use super::{Text, budget};
use crate::{
    agents::Responder,
    documents,
    request::is_conversation,
    skills::{self, Skills},
};

const NAMES: [&str; 9] = [
    "SOUL.md",
    "IDENTITY.md",
    "USER.md",
    "TOOLS.md",
    "TINYCLAW.md",
    "CLAUDE.md",
    "AGENTS.md",
    "BOOTSTRAP.md",
    "MEMORY.md",
];
/// All that a guest's turn gets.
const PUBLIC: [&str; 2] = ["SOUL.md", "IDENTITY.md"];
/// What is known of the owner. With the daily notes, it stays out of groups.
const PERSONAL: [&str; 2] = ["USER.md", "MEMORY.md"];

/// The folder of daily notes, named `YYYY-MM-DD.md`.
const NOTES: &str = "memory";

/// The most bytes that make one character, in UTF-8 or as a CRLF in UTF-16.
const WIDEST: u64 = 4;

/// The list of skills, and then the files, in their order.
pub fn gather(
    responder: Responder<'_>,
    origin: &Origin,
    skills: &Skills,
    warnings: &mut Vec<String>,
) -> Result<Vec<Text>> {
    let settings = responder.settings;
    let workspace = settings.workspace.as_path();
    let persona = has_persona(responder, origin).then(paths::config_dir).transpose()?;
    let root = repository_root(workspace);
    let mut names: Vec<String> =
        NAMES.into_iter().filter(|name| may_show(name, origin)).map(String::from).collect();
    let has_notes = |dir: &Path| dir.join(NOTES).is_dir();
    if !origin.guest
        && !origin.group
        && (has_notes(workspace) || persona.as_deref().is_some_and(has_notes))
    {
        names.extend(note_names(settings)?);
    }

    let list =
        skills.list().map(|text| Text { name: skills::LIST.into(), text, is_partial: false });
    let mut texts = Vec::from_iter(list);
    for name in &names {
        let top = if name == "AGENTS.md" { root } else { workspace };
        let mut dirs: Vec<_> =
            workspace.ancestors().take_while(|dir| dir.starts_with(top)).collect();
        dirs.reverse();
        let own = persona.iter().map(|dir| (dir.join(name), None));
        for (path, root) in own.chain(dirs.into_iter().map(|dir| (dir.join(name), Some(root)))) {
            match read(settings, &path, root) {
                // CLAUDE.md is often a copy of AGENTS.md, or a link to it.
                Ok(Some(text)) if texts.iter().all(|known| known.text != text.text) => {
                    texts.push(text)
                }
                Ok(_) => {}
                Err(cause) => warnings
                    .push(format!("{} is left out of the system prompt: {cause}", path.display())),
            }
        }
    }
    Ok(texts)
}

/// The top of the repository that holds a folder, or else that folder. Another user's repository
/// higher up, as anyone can make in `/tmp`, does not count.
pub fn repository_root(dir: &Path) -> &Path {
    let owner = |path: &Path| fs::metadata(path).ok().map(|meta| meta.uid());
    let found = dir.ancestors().find_map(|top| Some((top, owner(&top.join(".git"))?)));
    found.filter(|(top, uid)| *top == dir || owner(dir) == Some(*uid)).map_or(dir, |(top, _)| top)
}

/// The user's own folder belongs to the default agent: another has its workspace.
fn has_persona(Responder { settings, agent }: Responder<'_>, origin: &Origin) -> bool {
    let is_wanted = match settings.prompt.persona {
        Persona::Chats => is_conversation(origin),
        Persona::Always => origin.via != Via::Task,
        Persona::Never => false,
    };
    is_wanted && agent.is_none_or(|agent| agent.id == DEFAULT_AGENT)
}

fn may_show(name: &str, origin: &Origin) -> bool {
    match origin.guest {
        true => PUBLIC.contains(&name),
        false => !origin.group || !PERSONAL.contains(&name),
    }
}

/// Today's note and yesterday's.
fn note_names(settings: &Settings) -> Result<[String; 2]> {
    let today = Timestamp::now().to_zoned_datetime(settings.agent.zone()?).date();
    Ok([today, today.yesterday().unwrap_or(today)].map(|date| format!("{NOTES}/{date}.md")))
}

/// A file, unless it is absent or empty. With a `root`, it may not lead out of that.
fn read(settings: &Settings, path: &Path, root: Option<&Path>) -> io::Result<Option<Text>> {
    if fs::symlink_metadata(path).is_err() {
        return Ok(None);
    }
    root.map(|root| documents::check_inside(path, root)).transpose()?;
    let name =
        path.strip_prefix(&settings.workspace).unwrap_or(path).to_string_lossy().into_owned();
    let max_bytes = (budget(settings, &name) as u64).saturating_add(1).saturating_mul(WIDEST);
    let documents::Document { text, is_partial } = documents::read(path, max_bytes)?;
    Ok((!text.is_empty()).then_some(Text { name, text, is_partial }))
}
