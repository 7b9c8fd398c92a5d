//! Turns a reach into grants and mounts, by what a back end can enforce.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use tc_config::{paths::WORKSPACE_DIR, state};

use super::{
    blinkers::Blinkers,
    reach::{Bar, Grants, Reach, Right},
    scratch::Scratch,
};

/// What a back end has to work with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Means {
    /// Grants to whole trees, with no way to make an exception inside one.
    Landlock,
    /// Mounts, with which one path can be put in the place of another.
    Mounts,
    Both,
}

#[derive(Default)]
pub struct Layout {
    pub grants: Grants,
    /// Writable folders that are mounted on themselves, so that they cannot be renamed.
    pub pins: BTreeSet<PathBuf>,
    /// Each path that has another mounted over it, read-only; or itself, if it is only guarded.
    pub covers: BTreeMap<PathBuf, PathBuf>,
    /// Whether git is kept from files that may have changed.
    pub may_mislead_git: bool,
    watched: Vec<Watch>,
}

impl Layout {
    pub fn new(reach: &Reach, means: Means, scratch: &Scratch) -> io::Result<Self> {
        let (layout, fenced) = Default::default();
        let mut plan = Plan { reach, means, scratch, layout, fenced, git: Blinkers::new(reach) };
        for (path, bar) in &reach.hidden {
            plan.hide(path, *bar)?;
        }
        let mut unwritable = BTreeSet::new();
        for (path, bar) in &reach.guarded {
            unwritable.extend(plan.guard(path, *bar));
        }
        plan.finish(&unwritable)
    }

    /// Whether the files that it was made for are still the ones there.
    pub fn is_current(&self) -> bool {
        self.watched.iter().all(|watch| watch.stamp() == watch.first)
    }

    fn watch(&mut self, path: &Path, with_contents: bool) {
        let watch = Watch { path: path.into(), with_contents, first: None };
        self.watched.push(Watch { first: watch.stamp(), ..watch });
    }
}

struct Watch {
    path: PathBuf,
    with_contents: bool,
    first: Option<(u64, i64, i64)>,
}

impl Watch {
    fn stamp(&self) -> Option<(u64, i64, i64)> {
        let meta = self.path.symlink_metadata().ok()?;
        // The time counts for every file, as a new one may get the number of the one it replaced.
        let is_timed = self.with_contents || !meta.is_dir();
        Some(if is_timed {
            (meta.ino(), meta.mtime(), meta.mtime_nsec())
        } else {
            (meta.ino(), 0, 0)
        })
    }
}

struct Plan<'a> {
    reach: &'a Reach<'a>,
    means: Means,
    scratch: &'a Scratch,
    layout: Layout,
    /// What the grants must go around.
    fenced: BTreeSet<PathBuf>,
    git: Blinkers<'a>,
}

impl Plan<'_> {
    fn hide(&mut self, path: &Path, bar: Bar) -> io::Result<()> {
        let grants = &self.reach.grants;
        if !grants.allow(path, Right::Read) || self.is_covered(path) {
            return Ok(());
        }
        let is_writable = grants.allow(path, Right::Write);
        let is_ours = self.reach.access.state().iter().any(|state| state == path);
        if is_writable && is_ours && !path.exists() {
            // Or a command could make it, with settings of its own.
            state::make_dir(path).map_err(io::Error::other)?;
        }
        self.layout.watch(path, false);
        if !path.exists() {
            return Ok(());
        }
        let holds_a_grant = grants.rights.keys().any(|granted| granted.starts_with(path));
        // A folder that is granted child by child can get no new files, which would stop all work.
        let gives_way = is_writable && bar == Bar::Found;
        if holds_a_grant && path.is_dir() || self.means == Means::Landlock && !gives_way {
            self.fenced.insert(path.into());
        } else if self.means != Means::Landlock && !(gives_way && self.git.is_recorded(path)) {
            let cover = match self.git.pass_over(path, is_writable) {
                _ if path.is_dir() => self.scratch.empty(),
                true => self.scratch.notice(),
                // Git must never record a cover in place of the real file.
                false => self.scratch.sealed(),
            };
            self.layout.covers.insert(path.into(), cover?);
        }
        if bar == Bar::Firm {
            self.pin_folders_above(path, Path::new("/"));
        }
        Ok(())
    }

    /// Makes `path` read-only, or gives it back if only the grants can.
    fn guard(&mut self, path: &Path, bar: Bar) -> Option<PathBuf> {
        if !self.reach.grants.allow(path, Right::Write) || self.is_covered(path) {
            return None;
        }
        if self.means != Means::Landlock && bar == Bar::Found && path.ends_with("hooks") {
            // Only what exists can be mounted on.
            let _ = fs::create_dir(path);
        }
        self.layout.watch(path, false);
        if self.means == Means::Landlock || !path.exists() {
            return (bar == Bar::Firm).then(|| path.into());
        }
        self.layout.covers.insert(path.into(), path.into());
        let git_folder = path.ancestors().find(|above| above.ends_with(".git"));
        let limit = if bar == Bar::Firm { Some(Path::new("/")) } else { git_folder };
        self.pin_folders_above(path, limit.unwrap_or(path));
        None
    }

    /// Or a command could move the folder aside, and put a copy of its own in its place.
    fn pin_folders_above(&mut self, path: &Path, limit: &Path) {
        let can_move =
            |dir: &Path| dir.parent().is_some_and(|up| self.reach.grants.allow(up, Right::Write));
        let above =
            path.ancestors().skip(1).take_while(|dir| dir.starts_with(limit) && can_move(dir));
        self.layout.pins.extend(above.map(Path::to_owned));
    }

    /// Whether a folder above `path`, or the path itself, has been replaced already.
    fn is_covered(&self, path: &Path) -> bool {
        path.ancestors().any(|above| self.layout.covers.get(above).is_some_and(|by| by != above))
    }

    fn finish(mut self, unwritable: &BTreeSet<PathBuf>) -> io::Result<Layout> {
        if self.means != Means::Landlock {
            let copies = self.git.copies(self.scratch)?;
            copies.covers.iter().for_each(|(original, _)| self.layout.watch(original, false));
            self.layout.covers.extend(copies.covers);
            self.layout.may_mislead_git = copies.may_mislead;
        }
        // Even leave to read `/` does not reach disks and terminals.
        self.fenced.insert("/dev".into());
        let no_writing = self.fenced.union(unwritable).cloned().collect();
        let mut layout = self.layout;
        for (path, right) in &self.reach.grants.rights {
            match right {
                Right::List => layout.grants.add(path.clone(), Right::List),
                _ => layout.grants.add_around(path.clone(), Right::Read, &self.fenced, Right::List),
            }
            if *right == Right::Write {
                layout.grants.add_around(path.clone(), Right::Write, &no_writing, Right::List);
            }
        }
        layout.pins.retain(|pin| layout.grants.allow(pin, Right::Write));
        for folder in [&layout.grants.split[..], &self.reach.grants.split].concat() {
            layout.watch(&folder, true);
        }
        for name in [".git", WORKSPACE_DIR] {
            layout.watch(&self.reach.access.workspace().join(name), false);
        }
        Ok(layout)
    }
}
