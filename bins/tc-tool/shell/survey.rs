//! The search of a folder for what must be hidden or protected. It is made once a turn.

use std::{
    collections::VecDeque,
    fs::{self, DirEntry},
    path::{Path, PathBuf},
};

use tc_config::{
    access::{Access, GIT_CONTROLS, Zone, resolve},
    paths::WORKSPACE_DIR,
    rule::Place,
};

/// How many names are looked at, the nearest to the top first.
const MAX_ENTRIES: usize = 250_000;

/// Folders of other people's code, whose test keys and certificates are no secret of the user's.
const DEPENDENCIES: [&str; 3] = ["node_modules", "site-packages", "__pycache__"];

/// Files that mark their folder as a build cache or a Python environment.
const MARKERS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];

/// The paths that `--deny` names.
pub struct Denied {
    pub read: Vec<Place>,
    pub write: Vec<Place>,
}

#[derive(Default)]
pub struct Survey {
    /// Files that are secret by the list.
    pub secrets: Vec<PathBuf>,
    /// What a rule forbids reading.
    pub unreadable: Vec<PathBuf>,
    /// What a rule forbids changing.
    pub unwritable: Vec<PathBuf>,
    /// What git or we would later run unconfined.
    pub protected: Vec<PathBuf>,
}

impl Survey {
    pub fn take(roots: Vec<PathBuf>, access: &Access, denied: &Denied) -> Self {
        let mut survey = Self::default();
        let (mut queue, mut seen) = (VecDeque::from(roots), 0);
        while let Some(dir) = queue.pop_front().filter(|_| seen < MAX_ENTRIES) {
            let entries: Vec<_> = fs::read_dir(&dir).into_iter().flatten().flatten().collect();
            seen += entries.len();
            let is_marker =
                |entry: &DirEntry| MARKERS.iter().any(|name| entry.file_name() == *name);
            // `python -m venv .` marks a folder that is also the user's own.
            let is_foreign = dir != access.workspace() && entries.iter().any(is_marker);
            let all_secret = access.zone(&dir) == Zone::Secret;
            for entry in entries {
                let subfolder = survey.note(&entry, all_secret, access, denied);
                queue.extend(subfolder.filter(|_| !is_foreign));
            }
        }
        survey
    }

    /// Records an entry, and gives it back if it is a folder to search.
    fn note(
        &mut self,
        entry: &DirEntry,
        all_secret: bool,
        access: &Access,
        denied: &Denied,
    ) -> Option<PathBuf> {
        let (path, kind) = (entry.path(), entry.file_type().ok()?);
        if denied.read.iter().any(|place| place.contains(&path)) {
            self.unreadable.extend(resolve(&path));
            return None;
        }
        let starts_here = |place: &Place| {
            place.contains(&path) && !path.parent().is_some_and(|up| place.contains(up))
        };
        if denied.write.iter().any(starts_here) {
            self.unwritable.extend(resolve(&path));
        }
        match path.file_name()?.to_str() {
            Some(".git") if kind.is_dir() => self.protect_git_folder(&path),
            Some(".git" | WORKSPACE_DIR) => self.protected.extend(resolve(&path)),
            Some(name) if kind.is_dir() && DEPENDENCIES.contains(&name) => {}
            _ if kind.is_dir() => return is_searched(&path, access).then_some(path),
            _ if access.is_secret_file(&path, all_secret) => {
                self.secrets.extend(resolve(&path).ok().filter(|real| real.is_file()));
            }
            _ => {}
        }
        None
    }

    fn protect_git_folder(&mut self, dir: &Path) {
        self.protected.extend(GIT_CONTROLS.iter().filter_map(|name| resolve(&dir.join(name)).ok()));
        let mut nested = vec![dir.join("modules"), dir.join("worktrees")];
        while let Some(folder) = nested.pop() {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                if entry.path().join("HEAD").exists() && !entry.path().is_symlink() {
                    self.protect_git_folder(&entry.path());
                } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    nested.push(entry.path());
                }
            }
        }
    }
}

fn is_searched(dir: &Path, access: &Access) -> bool {
    let is_virtual = ["/proc", "/sys", "/dev"].iter().any(|it| dir.as_os_str() == *it);
    !is_virtual && !access.state().iter().any(|state| state.as_os_str() == dir.as_os_str())
}
