//! The search of a folder for what must be hidden or protected. It is made once a turn.

use std::{
    collections::VecDeque,
    ffi::OsStr,
    fs::{self, DirEntry},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use tc_config::{
    access::{Access, GIT_CONTROLS, Zone, resolve},
    paths::WORKSPACE_DIR,
    rule::Place,
};

/// How many names outside the workspace are looked at, the nearest to the top first.
const MOST_OUTSIDE: usize = 100_000;

/// What a search of `/` passes by.
const SYSTEM: [&str; 7] = ["/proc", "/sys", "/dev", "/usr", "/nix", "/snap", "/etc/ssl/certs"];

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
    /// It fails when `patience` runs out, as what was not searched would not be hidden.
    pub fn take(
        roots: &[PathBuf],
        access: &Access,
        denied: &Denied,
        patience: Duration,
    ) -> io::Result<Self> {
        let (mut survey, mut folders, start) = (Self::default(), roots.to_vec(), Instant::now());
        folders
            .extract_if(.., |it| it.ends_with(".git"))
            .for_each(|it| survey.protect_git_folder(&it));
        let (mut folders, mut seen_outside) = (VecDeque::from(folders), 0);
        while let Some(dir) = folders.pop_front() {
            let is_outside =
                !dir.starts_with(access.workspace()) && !access.workspace().starts_with(&dir);
            if is_outside && seen_outside > MOST_OUTSIDE {
                continue;
            }
            if start.elapsed() > patience {
                return Err(io::Error::other(
                    "searching the workspace for secrets took longer than sandbox.timeoutSec; \
                     raise that, or choose a smaller workspace with -C",
                ));
            }
            let all_secret = access.zone(&dir) == Zone::Secret;
            let goes_by_names = !all_secret
                && denied.read.is_empty()
                && denied.write.is_empty()
                && access.goes_by_names(&dir);
            let (mut subfolders, mut is_marked) = (Vec::new(), false);
            for entry in entries(&dir) {
                let name = entry.file_name();
                seen_outside += usize::from(is_outside);
                is_marked |= MARKERS.iter().any(|marker| name == *marker);
                if !goes_by_names || is_folder(&entry) || is_of_interest(&name, access) {
                    subfolders.extend(survey.note(&entry, all_secret, access, denied));
                }
            }
            // `python -m venv .` marks a folder that is also the user's own.
            if !is_marked || access.workspace().starts_with(&dir) {
                folders.extend(subfolders);
            }
        }
        Ok(survey)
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
            for entry in entries(&folder) {
                if entry.path().join("HEAD").exists() && !entry.path().is_symlink() {
                    self.protect_git_folder(&entry.path());
                } else if is_folder(&entry) {
                    nested.push(entry.path());
                }
            }
        }
    }
}

/// The secrets in a folder outside the workspace, and in those `depth` levels below it.
pub fn glance(dir: &Path, depth: u32, access: &Access) -> Vec<PathBuf> {
    let mut secrets = Vec::new();
    for entry in entries(dir) {
        if is_folder(&entry) {
            secrets.extend(
                depth.checked_sub(1).into_iter().flat_map(|it| glance(&entry.path(), it, access)),
            );
        } else if access.is_secret_name(&entry.file_name())
            && entry
                .metadata()
                .is_ok_and(|it| it.is_file() && !is_certificate(&entry.path(), it.mode()))
            && access.is_secret_file(&entry.path(), false)
        {
            secrets.push(entry.path());
        }
    }
    secrets
}

/// A system's certificates and signing keys are named like private keys, but anyone may read them.
fn is_certificate(file: &Path, mode: u32) -> bool {
    mode & 0o004 != 0 && file.extension().is_some_and(|end| end == "pem" || end == "key")
}

fn entries(dir: &Path) -> impl Iterator<Item = DirEntry> {
    fs::read_dir(dir).into_iter().flatten().flatten()
}

fn is_folder(entry: &DirEntry) -> bool {
    entry.file_type().is_ok_and(|kind| kind.is_dir())
}

fn is_of_interest(file: &OsStr, access: &Access) -> bool {
    file == ".git" || file == WORKSPACE_DIR || access.is_secret_name(file)
}

fn is_searched(dir: &Path, access: &Access) -> bool {
    let is_system =
        SYSTEM.iter().any(|it| dir.as_os_str() == *it && !access.workspace().starts_with(dir));
    !is_system && !access.state().iter().any(|state| state.as_os_str() == dir.as_os_str())
}
