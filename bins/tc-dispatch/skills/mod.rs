//! Skills: where they are, and which one a name means.

pub mod cli;
mod front_matter;
mod skill;
pub mod tool;

use std::{
    collections::{BTreeMap, HashSet},
    fmt, fs, io,
    path::{Path, PathBuf},
};

use tc_config::{Settings, paths};
use tc_events::{Class, Failure, Result};

pub use skill::Skill;

use crate::{documents, prompt::files::repository_root};

/// The name of the list of skills, as a part of the system prompt.
pub const LIST: &str = "skills";
/// The tool that loads one.
pub const TOOL: &str = "invoke_skill";

/// The file that makes a folder a skill.
const MAIN_FILE: &str = "SKILL.md";
const MAX_FILE_BYTES: u64 = 256 << 10;

macro_rules! built_in {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../../skills/", $name, ".md")))),*] };
}

const BUILT_IN: [(&str, &str); 7] =
    built_in!["commit", "explain", "refactor", "review", "skill-creator", "test", "weather"];

/// The skills on disk. The built-in ones are parsed only when they are asked for.
#[derive(Default)]
pub struct Skills {
    found: BTreeMap<String, Skill>,
    pub broken: Vec<Broken>,
}

/// A skill that cannot be used.
pub struct Broken {
    name: String,
    path: PathBuf,
    cause: io::Error,
}

impl fmt::Display for Broken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "skill {} is skipped: {}: {}", self.name, self.path.display(), self.cause)
    }
}

impl Skills {
    /// Of two skills with one name, the one in the earlier folder wins.
    pub fn load(settings: &Settings) -> Result<Self> {
        let (mut skills, workspace) = (Self::default(), &settings.workspace);
        let shared = paths::home().map(|home| home.join(".agents/skills"));
        let more = settings.skills.dirs.iter().map(|dir| paths::expand_home(dir));
        let own: Vec<_> = shared.into_iter().chain([own_dir()?]).chain(more).collect();
        let of_workspace =
            ["skills", ".agents/skills", ".tinyclaw/skills"].map(|dir| workspace.join(dir));
        for dir in of_workspace.iter().filter(|dir| !own.contains(dir)) {
            skills.add_folder(dir, Some(workspace));
        }
        own.iter().for_each(|dir| skills.add_folder(dir, None));
        Ok(skills)
    }

    /// The skill of this name. A broken one is a failure, so that another never runs in its place.
    pub fn find(&self, name: &str) -> Result<Option<Skill>> {
        if let Some(skill) = self.found.get(name) {
            return Ok(Some(skill.clone()));
        }
        if let Some(broken) = self.broken.iter().find(|broken| broken.name == name) {
            return Err(Failure::new(Class::Input, broken.to_string()));
        }
        Ok(BUILT_IN
            .iter()
            .find(|skill| skill.0 == name)
            .and_then(|(name, text)| Skill::parse(name, text).ok()))
    }

    /// Every skill, the built-in ones too, by name.
    pub fn all(&self) -> Vec<Skill> {
        let mut names: Vec<_> =
            self.found.keys().map(String::as_str).chain(BUILT_IN.map(|it| it.0)).collect();
        names.sort_unstable();
        names.dedup();
        names.into_iter().filter_map(|name| self.find(name).ok()?).collect()
    }

    /// What the model is told of them. The built-in ones are left out, and so cost nothing.
    pub fn list(&self) -> Option<String> {
        let offered = self.found.values().filter(|skill| skill.for_model);
        let lines: Vec<_> =
            offered.map(|skill| format!("- {}: {}", skill.name, skill.description)).collect();
        (!lines.is_empty()).then(|| lines.join("\n"))
    }

    fn add_folder(&mut self, dir: &Path, workspace: Option<&Path>) {
        let Ok(entries) = fs::read_dir(dir) else { return };
        let root = workspace.map(repository_root);
        let mut names: Vec<_> =
            entries.flatten().filter_map(|entry| entry.file_name().into_string().ok()).collect();
        names.sort_unstable();
        let mut seen = HashSet::new();
        for entry in names
            .iter()
            .filter(|name| !name.starts_with('.') && !name.eq_ignore_ascii_case("README.md"))
        {
            let (name, path) = match entry.strip_suffix(".md") {
                Some(stem) => (stem, dir.join(entry)),
                None => (entry.as_str(), main_file(&dir.join(entry))),
            };
            match read(name, &path, root) {
                Ok(skill) if self.broken.iter().any(|nearer| nearer.name == skill.name) => {}
                // A copied skill often keeps the name of its original.
                Ok(skill) if !seen.insert(skill.name.clone()) => {
                    let cause = format!("another in its folder has the name {}", skill.name);
                    self.broken.push(Broken {
                        name: name.into(),
                        path,
                        cause: io::Error::other(cause),
                    });
                }
                Ok(skill) => _ = self.found.entry(skill.name.clone()).or_insert(skill),
                Err(_) if is_no_skill(&dir.join(entry), &path) => {}
                Err(cause) => self.broken.push(Broken { name: name.into(), path, cause }),
            }
        }
    }
}

/// The user's own folder of skills.
fn own_dir() -> Result<PathBuf> {
    Ok(paths::config_dir()?.join("skills"))
}

/// Some file systems ignore case, and the skills that were written on them may too.
fn main_file(folder: &Path) -> PathBuf {
    let [usual, lower] = [MAIN_FILE, &MAIN_FILE.to_lowercase()].map(|name| folder.join(name));
    if !usual.exists() && lower.exists() { lower } else { usual }
}

/// Another kind of file, or a folder without a `SKILL.md`. A link to nowhere is a broken skill.
fn is_no_skill(entry: &Path, path: &Path) -> bool {
    entry.exists() && fs::symlink_metadata(path).is_err()
}

/// `root` is given for a workspace's skill, which may be a stranger's.
fn read(name: &str, path: &Path, root: Option<&Path>) -> io::Result<Skill> {
    root.map(|root| documents::check_inside(path, root)).transpose()?;
    let mut skill = Skill::parse(name, &read_whole(path)?).map_err(io::Error::other)?;
    skill.path = Some(path.into());
    // Where the user's words are sent is not for a workspace to say.
    skill.model = skill.model.filter(|_| root.is_none());
    Ok(skill)
}

/// Half of a set of instructions could do harm, so a file that is too large is not used at all.
fn read_whole(path: &Path) -> io::Result<String> {
    let document = documents::read(path, MAX_FILE_BYTES)?;
    match document.is_partial {
        true => {
            Err(io::Error::other(format!("it is over the limit of {} KiB", MAX_FILE_BYTES >> 10)))
        }
        false => Ok(document.text),
    }
}
