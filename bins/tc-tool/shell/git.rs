//! What the sandbox must know of git, read from its files: running git would run their hooks.

use std::{
    cell::OnceCell,
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    rc::Rc,
};

use tc_config::{access::resolve, input, paths};

use super::{index::Index, toolchains};

const USER_FILES: &str = "
    ~/.gitconfig $GIT_CONFIG_GLOBAL $XDG_CONFIG_HOME/git/config $XDG_CONFIG_HOME/git/ignore
    $XDG_CONFIG_HOME/git/attributes";

/// How deep one settings file may include another.
const MAX_INCLUDES: u32 = 3;

#[derive(Clone)]
pub struct Repository {
    /// The top of the working tree.
    pub top: PathBuf,
    /// Its git folder.
    dir: PathBuf,
    /// The git folder that it shares with other working trees.
    pub common: PathBuf,
    index: Rc<OnceCell<Option<Index>>>,
}

/// How a file stands with git.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Untracked,
    /// Git holds these very bytes, and will show them to any command.
    Recorded,
    /// Git tracks it, or might, but holds other bytes.
    Changed,
}

impl Repository {
    /// The repository that `path` is in.
    pub fn around(path: &Path) -> Option<Self> {
        let is_top = |dir: &&Path| dir.join(".git").is_file() || dir.join(".git/HEAD").exists();
        let top = path.ancestors().find(is_top)?;
        let dot_git = top.join(".git");
        let Some(pointer) = read_text(&dot_git) else {
            let is_real = resolve(&dot_git).ok()? == dot_git;
            return is_real.then(|| Self::new(top, &dot_git, &dot_git));
        };
        // A command can write that pointer, so it counts only if the other side agrees.
        let dir = resolve(&top.join(pointer.strip_prefix("gitdir:")?.trim())).ok()?;
        if top.ancestors().any(|above| dir.starts_with(above.join(".git/modules"))) {
            return Some(Self::new(top, &dir, &dir));
        }
        let back = resolve(&dir.join(read_text(&dir.join("gitdir"))?.trim())).ok()?;
        let common = dir.parent().filter(|parent| parent.ends_with("worktrees"))?.parent()?;
        (back == dot_git).then(|| Self::new(top, &dir, common))
    }

    fn new(top: &Path, dir: &Path, common: &Path) -> Self {
        Self { top: top.into(), dir: dir.into(), common: common.into(), index: Rc::default() }
    }

    pub fn index_file(&self) -> PathBuf {
        self.dir.join("index")
    }

    /// `None` if we cannot read it. A new repository has an empty one.
    pub fn index(&self) -> Option<&Index> {
        let load = || read(&self.index_file()).map_or(Some(Index::default()), Index::parse);
        self.index.get_or_init(load).as_ref()
    }

    /// A folder with tracked files counts as changed.
    pub fn standing(&self, path: &Path) -> Standing {
        let Some(index) = self.index() else { return Standing::Changed };
        let (Ok(name), Ok(meta)) = (path.strip_prefix(&self.top), path.metadata()) else {
            return Standing::Untracked;
        };
        match index.find(name).next() {
            None => Standing::Untracked,
            Some(number) if meta.is_file() && index.is_fresh(number, &meta) => Standing::Recorded,
            Some(_) => Standing::Changed,
        }
    }

    /// The list of files that git ignores in this clone alone.
    pub fn exclude_file(&self) -> Option<PathBuf> {
        let path = self.common.join("info/exclude");
        (path.is_file() && resolve(&path).ok()? == path).then_some(path)
    }

    /// A line for that list that matches only `file`.
    pub fn exclude_line(&self, file: &Path) -> Vec<u8> {
        let mut line = b"\n/".to_vec();
        for byte in file.strip_prefix(&self.top).unwrap_or(file).as_os_str().as_bytes() {
            if b"*?[\\ ".contains(byte) {
                line.push(b'\\');
            }
            line.push(if *byte == b'\n' { b'?' } else { *byte });
        }
        line
    }
}

/// The user's git settings, and the files that they name. Git stops if it cannot read one.
pub fn user_files() -> Vec<PathBuf> {
    let mut files = Vec::new();
    for file in toolchains::expand_all(USER_FILES) {
        add_with_includes(file, MAX_INCLUDES, &mut files);
    }
    files
}

fn add_with_includes(file: PathBuf, depth: u32, files: &mut Vec<PathBuf>) {
    let Some(text) = read_text(&file) else { return };
    for (key, value) in text.lines().filter_map(|line| line.split_once('=')) {
        let names_a_file = ["path", "excludesfile", "attributesfile"];
        if depth > 0 && names_a_file.iter().any(|known| key.trim().eq_ignore_ascii_case(known)) {
            let value = value.split(['#', ';']).next().unwrap_or(value).trim().trim_matches('"');
            add_with_includes(
                file.with_file_name(paths::expand_home(value.as_ref())),
                depth - 1,
                files,
            );
        }
    }
    files.push(file);
}

fn read_text(file: &Path) -> Option<String> {
    read(file).map(input::decode)
}

/// Only a regular file: a FIFO would never end.
fn read(file: &Path) -> Option<Vec<u8>> {
    file.is_file().then(|| fs::read(file).ok())?
}
