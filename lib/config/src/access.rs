//! Which paths a run may look at, and which hold secrets.

mod patterns;

use std::{
    ffi::OsStr,
    fs, io,
    os::fd::OwnedFd,
    path::{Component, Path, PathBuf},
};

use nix::errno::Errno;
use patterns::Patterns;
use tc_events::{Class, OrFail, Result};

use crate::{Secrets, Settings, paths};

/// As many links as the kernel follows in one path.
const MAX_LINKS: u32 = 40;

/// The parts of a git folder that name programs for git to run, or say where those parts are.
pub const GIT_CONTROLS: [&str; 4] = ["hooks", "config", "config.worktree", "commondir"];

/// Where a path is, from the laxest to the strictest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Zone {
    /// In the workspace.
    Workspace,
    /// In the workspace, but what is written there is later run unconfined.
    Protected,
    /// Elsewhere, or under one of the home folder's dot-names.
    Outside,
    /// A key or a credential.
    Secret,
    /// Our own settings, keys and transcripts.
    State,
}

/// Tells the zone of a path, for one workspace.
#[derive(Debug)]
pub struct Access {
    workspace: PathBuf,
    home: Option<PathBuf>,
    state: Vec<PathBuf>,
    skills: PathBuf,
    secrets: Patterns,
}

impl Access {
    /// For the workspace of these settings.
    pub fn new(settings: &Settings) -> Result<Self> {
        let real = |path: &Path| {
            let resolved = std::path::absolute(path).and_then(|path| resolve(&path));
            resolved.or_fail(Class::Usage, path.display())
        };
        let workspace = real(&settings.workspace)?;
        let mut secrets = Patterns::new(&workspace, &settings.sandbox.secrets);
        for file in Secrets::gather(settings).files() {
            secrets.add_place(&real(file)?, true);
        }
        let (config, file) = (real(&paths::config_dir()?)?, real(&paths::config_file()?)?);
        let (credentials, skills) = (real(&paths::credentials_file()?)?, config.join("skills"));
        let state = vec![config, real(&paths::state_dir()?)?, file, credentials];
        let home = paths::home().and_then(|home| real(&home).ok());
        Ok(Self { workspace, home, state, skills, secrets })
    }

    /// The workspace, without links.
    pub fn workspace(&self) -> &Path {
        &self.workspace
    }

    /// The home folder, without links.
    pub fn home(&self) -> Option<&Path> {
        self.home.as_deref()
    }

    /// The user's own skills, whose files a model is meant to read.
    pub fn skills(&self) -> &Path {
        &self.skills
    }

    /// Our own folders and files.
    pub fn state(&self) -> &[PathBuf] {
        &self.state
    }

    /// The secrets that are known by their place, whether or not they exist.
    pub fn secret_places(&self) -> impl Iterator<Item = &Path> {
        self.secrets.places()
    }

    /// Where a path that a model gave leads, and its zone. A link named `.env` is as secret as a file.
    pub fn locate(&self, path: &Path) -> io::Result<(PathBuf, Zone)> {
        let asked = self.workspace.join(paths::expand_home(path));
        let real = resolve(&asked)?;
        let is_plain = !asked.components().any(|part| part == Component::ParentDir);
        let by_name = (is_plain && asked != real && asked.starts_with(&self.workspace))
            .then(|| self.zone(&asked))
            .filter(|zone| *zone != Zone::Outside);
        let zone = self.zone(&real).max(by_name.unwrap_or(Zone::Workspace));
        Ok((real, zone))
    }

    /// As [`Self::locate`], but a link at the end of the path means itself, as when it is deleted.
    pub fn locate_entry(&self, path: &Path) -> io::Result<(PathBuf, Zone)> {
        let parts = path.parent().zip(path.file_name()).filter(|_| path != Path::new("~"));
        let Some((folder, name)) = parts else { return self.locate(path) };
        let real = self.locate(folder)?.0.join(name);
        let zone = self.zone(&real);
        Ok((real, zone))
    }

    /// The zone of a path that is absolute and has no links.
    pub fn zone(&self, path: &Path) -> Zone {
        if self.state.iter().any(|state| path.starts_with(state) && !self.is_within(state, path)) {
            return if path.starts_with(&self.skills) { Zone::Outside } else { Zone::State };
        }
        if self.is_secret(path) {
            return Zone::Secret;
        }
        match path.strip_prefix(&self.workspace) {
            Ok(_) if self.is_dot_name_of_home(path) => Zone::Outside,
            Ok(inner) if is_protected(inner) => Zone::Protected,
            Ok(_) => Zone::Workspace,
            Err(_) => Zone::Outside,
        }
    }

    /// Whether `path` is in a workspace that the user chose inside `folder`.
    fn is_within(&self, folder: &Path, path: &Path) -> bool {
        self.workspace != folder
            && self.workspace.starts_with(folder)
            && path.starts_with(&self.workspace)
    }

    /// Whether `path` is secret by the list.
    fn is_secret(&self, path: &Path) -> bool {
        self.secrets.by_place(path).unwrap_or_else(|| {
            let mut names = path.iter().map(|name| name.to_string_lossy());
            let last = names.next_back().unwrap_or_default();
            let (as_file, as_dir) =
                (self.secrets.by_name(&last, false), self.secrets.by_name(&last, true));
            // A folder named `.env` is a Python environment, so the kind matters.
            let by_last = (as_file || as_dir) && if path.is_dir() { as_dir } else { as_file };
            by_last || names.any(|folder| self.secrets.by_name(&folder, true))
        })
    }

    /// Whether a file is secret, given whether its folder is.
    pub fn is_secret_file(&self, path: &Path, in_secret_folder: bool) -> bool {
        let name = path.file_name().unwrap_or_default();
        self.secrets.by_place(path).unwrap_or_else(|| in_secret_folder || self.is_secret_name(name))
    }

    /// Whether the list has this name for a file: quick enough for every file of a tree.
    pub fn is_secret_name(&self, name: &OsStr) -> bool {
        self.secrets.by_name(&name.to_string_lossy(), false)
    }

    /// Whether only a secret's name can make a file in `dir` less readable than `dir` itself.
    pub fn goes_by_names(&self, dir: &Path) -> bool {
        let text = dir.to_string_lossy();
        self.home() != Some(dir)
            && !self.secrets.has_place_below(&text)
            && !self.state.iter().any(|state| state.to_string_lossy().starts_with(&*text))
    }

    fn is_dot_name_of_home(&self, path: &Path) -> bool {
        let home = self.home.as_ref().filter(|home| home.starts_with(&self.workspace));
        let inner = home.and_then(|home| path.strip_prefix(home).ok());
        inner.is_some_and(|inner| inner.as_os_str().as_encoded_bytes().starts_with(b"."))
    }
}

fn is_protected(inner: &Path) -> bool {
    let names: Vec<_> = inner.iter().map(|name| name.to_string_lossy().to_lowercase()).collect();
    let in_git = names.iter().position(|name| name == ".git").map(|at| &names[at + 1..]);
    let is_control = |name: &String| GIT_CONTROLS.contains(&name.as_str());
    names.iter().any(|name| name == paths::WORKSPACE_DIR)
        || match in_git {
            None => false,
            // A file named `.git` points to a git folder elsewhere.
            Some([]) => true,
            Some([first, rest @ ..]) if first == "modules" || first == "worktrees" => {
                rest.iter().any(is_control)
            }
            Some([first, ..]) => is_control(first),
        }
}

/// Where an absolute path leads, as the kernel would follow it. Its end need not exist.
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
    // If a part is missing, there was no link before it, and there is none after.
    let has_no_link = || matches!(open_plain(path), Ok(_) | Err(Errno::ENOENT));
    if !path.components().any(|part| part == Component::ParentDir) && has_no_link() {
        return Ok(path.components().collect());
    }
    let mut real = PathBuf::new();
    follow(&mut real, path, &mut 0)?;
    Ok(real)
}

/// A handle on what is at a path that has no links, by one system call that only Linux has.
pub fn open_plain(path: &Path) -> nix::Result<OwnedFd> {
    #[cfg(target_os = "linux")]
    {
        use nix::fcntl::{AT_FDCWD, OFlag, OpenHow, ResolveFlag, openat2};
        let how = OpenHow::new().flags(OFlag::O_PATH | OFlag::O_CLOEXEC);
        openat2(AT_FDCWD, path, how.resolve(ResolveFlag::RESOLVE_NO_SYMLINKS))
    }
    #[cfg(not(target_os = "linux"))]
    Err(Errno::ENOSYS)
}

fn follow(real: &mut PathBuf, path: &Path, links: &mut u32) -> io::Result<()> {
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => drop(real.pop()),
            Component::RootDir | Component::Prefix(_) => real.push(part),
            Component::Normal(name) => {
                real.push(name);
                if let Ok(target) = fs::read_link(&real) {
                    *links += 1;
                    if *links > MAX_LINKS {
                        return Err(Errno::ELOOP.into());
                    }
                    real.pop();
                    follow(real, &target, links)?;
                }
            }
        }
    }
    Ok(())
}
