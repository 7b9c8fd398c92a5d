//! Which files a command may use under some leave, whatever is going to enforce it.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    path::{Path, PathBuf},
    time::Duration,
};

use tc_config::{
    access::{Access, Zone, resolve},
    paths,
    rule::{Leave, Place, Rule, Subject},
};

use super::{
    git::Repository,
    survey::{self, Denied, Survey},
};

/// What may be done with a path and all beneath it. Each includes those before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Right {
    List,
    Read,
    Write,
}

/// Paths without links, each with a right.
#[derive(Clone, Default)]
pub struct Grants {
    pub rights: BTreeMap<PathBuf, Right>,
    /// The folders that were granted child by child, in which a new child has no right yet.
    pub split: Vec<PathBuf>,
}

impl Grants {
    pub fn add(&mut self, path: PathBuf, right: Right) {
        if !self.allow(&path, right) {
            self.rights.insert(path, right);
        }
    }

    pub fn allow(&self, path: &Path, right: Right) -> bool {
        path.ancestors().any(|above| self.rights.get(above).is_some_and(|held| *held >= right))
    }

    /// Grants all of `path` but the holes. Landlock cannot take a right away, so a folder that holds
    /// a hole gets only `fallback`, and its other children are granted one by one.
    pub fn add_around(
        &mut self,
        path: PathBuf,
        right: Right,
        holes: &BTreeSet<PathBuf>,
        fallback: Right,
    ) {
        match holes.range(path.clone()..).next().filter(|hole| hole.starts_with(&path)) {
            None => self.add(path, right),
            Some(hole) if *hole == path => {}
            Some(_) => {
                let entries = fs::read_dir(&path).into_iter().flatten().flatten();
                for entry in entries.filter(|it| it.file_type().is_ok_and(|it| !it.is_symlink())) {
                    self.add_around(entry.path(), right, holes, fallback);
                }
                self.split.push(path.clone());
                self.add(path, fallback);
            }
        }
    }
}

/// How much it matters that a path is out of reach.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Bar {
    /// We found it by its name. It gives way where it would stop everyday work.
    Found,
    /// It is ours, or the user named it. It never gives way.
    Firm,
}

pub struct Reach<'a> {
    pub access: &'a Access,
    pub leave: &'a Leave,
    pub grants: Grants,
    /// What may not be read, though a grant holds it.
    pub hidden: BTreeMap<PathBuf, Bar>,
    /// What may not be changed, though a grant holds it.
    pub guarded: BTreeMap<PathBuf, Bar>,
    /// The workspace and the paths in the leave, but for those that lie in another.
    pub searched: Vec<PathBuf>,
    /// The repository of which the workspace is a subfolder.
    pub larger_repository: Option<Repository>,
}

impl<'a> Reach<'a> {
    /// The workspace, its repository and the paths in the leave.
    pub fn new(
        access: &'a Access,
        leave: &'a Leave,
        deny: &[Rule],
        patience: Duration,
    ) -> io::Result<Self> {
        let (grants, hidden, guarded, searched, larger_repository) = Default::default();
        let mut reach =
            Self { access, leave, grants, hidden, guarded, searched, larger_repository };
        let right = if leave.write { Right::Write } else { Right::Read };
        reach.grants.add_around(access.workspace().into(), right, &dot_names(access), Right::List);
        leave.read_paths.iter().for_each(|path| reach.grants.add(path.clone(), Right::Read));
        leave.write_paths.iter().for_each(|path| reach.grants.add(path.clone(), Right::Write));
        reach.searched = reach.roots();
        reach.bar(deny, patience)?;
        reach.add_repository();
        reach.add_readable([access.skills().into()].into_iter());
        Ok(reach)
    }

    /// Adds paths that the settings name.
    pub fn add_readable(&mut self, paths: impl Iterator<Item = PathBuf>) {
        for path in paths.map(|path| self.access.workspace().join(paths::expand_home(&path))) {
            self.add_outside([path.clone()], Right::Read);
            self.hide_near_top(&path, 1);
        }
    }

    /// Hides the secrets near the top of a folder that is too large to search at every turn.
    pub fn hide_near_top(&mut self, dir: &Path, depth: u32) {
        let is_searched = |real: &PathBuf| self.searched.iter().any(|root| real.starts_with(root));
        let Some(real) = fs::canonicalize(dir).ok().filter(|it| !is_searched(it)) else { return };
        for secret in survey::glance(&real, depth, self.access) {
            if !self.searched.iter().any(|root| secret.starts_with(root)) {
                self.hidden.entry(secret).or_insert(Bar::Found);
            }
        }
    }

    /// Adds files that the environment names as certificates, though they are named like keys.
    pub fn add_certificates(&mut self, files: Vec<PathBuf>) {
        for file in
            files.into_iter().filter(|it| !self.searched.iter().any(|root| it.starts_with(root)))
        {
            if let Ok(real) = fs::canonicalize(file)
                && real.is_file()
                && !self.is_denied(&real)
            {
                self.grants.add(real, Right::Read);
            }
        }
    }

    /// Adds what lies outside the workspace and exists, but never the home folder or a secret.
    pub fn add_outside(&mut self, paths: impl IntoIterator<Item = PathBuf>, right: Right) {
        let home: BTreeSet<PathBuf> = self.access.home().map(Into::into).into_iter().collect();
        for path in paths.into_iter().filter(|path| path.is_absolute()) {
            // A command could have made a path in the workspace into a link to anywhere.
            if self.grants.allow(&path, right) || self.hidden.contains_key(&path) {
                continue;
            }
            // Most toolchains are not installed, which one call tells sooner than one for each folder.
            if path.exists()
                && let Ok(real) = fs::canonicalize(&path)
                && [&path, &real].iter().all(|it| self.access.zone(it) == Zone::Outside)
                && !self.is_denied(&real)
            {
                self.grants.add_around(real, right, &home, Right::List);
            }
        }
    }

    fn is_denied(&self, path: &Path) -> bool {
        let is_ours = |above: &Path| self.access.state().iter().any(|state| state == above);
        path.ancestors().any(|above| self.hidden.contains_key(above) && !is_ours(above))
    }

    /// Lets git work from a subfolder or a linked working tree. A home folder's history stays shut.
    fn add_repository(&mut self) {
        let workspace = self.access.workspace();
        let Some(repository) = Repository::around(workspace) else { return };
        let top = &repository.top;
        if self.access.home().is_some_and(|home| home.starts_with(top)) {
            return;
        }
        let above = workspace.ancestors().skip(1).take_while(|dir| dir.starts_with(top));
        let names = [".git", ".gitignore", ".gitattributes", ".gitmodules"];
        let files = above.flat_map(|dir| names.map(|name| dir.join(name)));
        let mut files: Vec<PathBuf> = files.collect();
        if let Some(index) = (top != workspace).then(|| repository.index()).flatten() {
            // `git status` reads those of every folder.
            let lists = index.names().filter(|name| name.ends_with(".gitignore"));
            files.extend(lists.map(|name| top.join(name)).filter(|file| file.is_file()));
        }
        let is_real =
            |file: &PathBuf| resolve(file).is_ok_and(|real| real == *file && real.starts_with(top));
        self.add_outside(files.into_iter().filter(is_real), Right::Read);
        self.add_outside([repository.common.clone()], Right::Read);
        self.grants.add(top.clone(), Right::List);
        self.larger_repository = (top != workspace).then_some(repository);
    }

    /// Finds what is hidden and guarded in what has been granted so far.
    fn bar(&mut self, deny: &[Rule], patience: Duration) -> io::Result<()> {
        let (access, leave) = (self.access, self.leave);
        let places = |subject| {
            let rules = deny.iter().filter(|rule| rule.subject == subject);
            rules.filter_map(|rule| rule.place(access.workspace())).collect()
        };
        let denied = Denied { read: places(Subject::Read), write: places(Subject::Write) };
        let survey = Survey::take(&self.searched, access, &denied, patience)?;

        // Leave opens a secret only by naming it, or a secret folder that holds it.
        let named = leave.read_paths.iter().chain(&leave.write_paths);
        let named: Vec<_> = named.filter(|path| access.zone(path) >= Zone::Secret).collect();
        let known = access.state().iter().map(PathBuf::as_path).chain(access.secret_places());
        let secrets = survey.secrets.into_iter().map(|path| (path, Bar::Found));
        let secrets = secrets.chain(known.map(|path| (path.into(), Bar::Firm)));
        self.hidden
            .extend(secrets.filter(|(path, _)| !named.iter().any(|it| path.starts_with(it))));
        let protected = survey.protected.into_iter().filter(|it| !leave.write_paths.contains(it));
        self.guarded.extend(protected.map(|path| (path, Bar::Found)));

        let all = |places: &[Place], found: Vec<PathBuf>| -> Vec<(PathBuf, Bar)> {
            let literal = places.iter().filter_map(|place| resolve(place.literal()?).ok());
            literal.chain(found).map(|path| (path, Bar::Firm)).collect()
        };
        self.hidden.extend(all(&denied.read, survey.unreadable));
        self.guarded.extend(all(&denied.write, survey.unwritable));
        self.grants.rights.retain(|path, right| {
            if denied.write.iter().any(|place| place.contains(path)) {
                *right = Right::Read.min(*right);
            }
            !denied.read.iter().any(|place| place.contains(path))
        });
        Ok(())
    }

    /// The granted paths that lie in no other.
    fn roots(&self) -> Vec<PathBuf> {
        let is_nested =
            |path: &Path| path.parent().is_some_and(|up| self.grants.allow(up, Right::Read));
        let readable = self.grants.rights.iter().filter(|(_, right)| **right >= Right::Read);
        readable.map(|(path, _)| path.clone()).filter(|path| !is_nested(path)).collect()
    }
}

/// The home folder's dot-names, if the workspace holds them.
fn dot_names(access: &Access) -> BTreeSet<PathBuf> {
    let Some(home) = access.home().filter(|home| home.starts_with(access.workspace())) else {
        return BTreeSet::new();
    };
    let entries = fs::read_dir(home).into_iter().flatten().flatten().map(|entry| entry.path());
    // One is named whether or not it exists, so that home is never granted whole.
    let barred = entries.filter(|path| access.zone(path) > Zone::Workspace);
    barred.chain([home.join(".profile")]).collect()
}
