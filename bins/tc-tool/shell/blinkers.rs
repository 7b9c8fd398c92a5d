//! Keeps git from looking at what a command cannot read. It would stop with an error, report a
//! change that was never made, or record a cover in place of the real file.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
};

use super::{
    git::{Repository, Standing},
    reach::{Reach, Right},
    scratch::Scratch,
};

pub struct Blinkers<'a> {
    reach: &'a Reach<'a>,
    /// By the top of each working tree.
    known: BTreeMap<PathBuf, Known>,
}

struct Known {
    repository: Repository,
    /// Lines to add to its list of ignored files.
    ignored: Vec<u8>,
    /// What it must take to be unchanged.
    hidden: Vec<PathBuf>,
}

/// The files to mount over git's own.
#[derive(Default)]
pub struct Copies {
    pub covers: Vec<(PathBuf, PathBuf)>,
    /// Whether git may then miss a change.
    pub may_mislead: bool,
}

impl<'a> Blinkers<'a> {
    pub fn new(reach: &'a Reach<'a>) -> Self {
        Self { reach, known: BTreeMap::new() }
    }

    pub fn is_recorded(&mut self, file: &Path) -> bool {
        self.around(file).is_some_and(|known| known.repository.standing(file) == Standing::Recorded)
    }

    /// Makes git pass over `path`, and says whether it will.
    pub fn pass_over(&mut self, path: &Path, is_writable: bool) -> bool {
        let reach = self.reach;
        let Some(Known { repository, ignored, hidden }) = self.around(path) else { return true };
        match repository.standing(path) {
            Standing::Untracked if !is_writable || path.is_dir() => true,
            Standing::Untracked => {
                ignored.extend(repository.exclude_line(path));
                repository.exclude_file().is_some()
            }
            _ => {
                hidden.push(path.into());
                can_cover_index(repository, reach)
            }
        }
    }

    pub fn copies(mut self, scratch: &Scratch) -> io::Result<Copies> {
        let (reach, mut copies) = (self.reach, Copies::default());
        if let Some(repository) = reach.larger_repository.clone() {
            self.know(repository);
        }
        for Known { repository, ignored, hidden } in self.known.into_values() {
            if let Some(list) = repository.exclude_file().filter(|_| !ignored.is_empty()) {
                let longer = scratch.file(&[fs::read(&list)?, ignored].concat(), &list)?;
                copies.covers.push((list, longer));
            }
            let is_partial = !reach.grants.allow(&repository.top, Right::Read);
            if hidden.is_empty() && !is_partial || !can_cover_index(&repository, reach) {
                continue;
            }
            let Some(index) = repository.index() else { continue };
            let mut is_unseen = vec![is_partial; index.names().len()];
            let shown = reach.searched.iter().map(|path| (path, false));
            for (path, value) in shown.chain(hidden.iter().map(|path| (path, true))) {
                if let Ok(name) = path.strip_prefix(&repository.top) {
                    index.find(name).for_each(|number| is_unseen[number] = value);
                }
            }
            if is_unseen.contains(&true) {
                let unseen = (0..is_unseen.len()).filter(|number| is_unseen[*number]);
                let file = repository.index_file();
                let copy = scratch.file(&index.assuming_unchanged(unseen), &file)?;
                copies.covers.push((file, copy));
                copies.may_mislead |= is_partial
                    || hidden.iter().any(|path| repository.standing(path) != Standing::Recorded);
            }
        }
        Ok(copies)
    }

    /// The repository that holds `path`, if a command can use it.
    fn around(&mut self, path: &Path) -> Option<&mut Known> {
        let found = Repository::around(path.parent()?)?;
        self.reach.grants.allow(&found.common, Right::Read).then(|| self.know(found))
    }

    fn know(&mut self, repository: Repository) -> &mut Known {
        let entry = self.known.entry(repository.top.clone());
        entry.or_insert(Known { repository, ignored: Vec::new(), hidden: Vec::new() })
    }
}

/// A command that may change the index must have the real one.
fn can_cover_index(repository: &Repository, reach: &Reach) -> bool {
    let file = repository.index_file();
    reach.grants.allow(&file, Right::Read)
        && !reach.grants.allow(&file, Right::Write)
        && !file.ancestors().any(|above| reach.hidden.contains_key(above))
        && !file.is_symlink()
        && repository.index().is_some()
}
