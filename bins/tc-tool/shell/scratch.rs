//! A turn's private folder: `$TMPDIR`, and beside it what is mounted over hidden paths.

use std::{
    env,
    fs::{self, Permissions},
    io::{self, Write},
    os::unix::{fs::PermissionsExt, net::UnixListener},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::{Mutex, MutexGuard, PoisonError},
};

use tc_config::access::resolve;
use tc_extend::child;
use tempfile::NamedTempFile;

/// The folders that exist, for when a signal leaves no time to drop their owners.
static IN_USE: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn remove_all() {
    in_use().drain(..).for_each(|folder| remove(&folder));
}

fn in_use() -> MutexGuard<'static, Vec<PathBuf>> {
    IN_USE.lock().unwrap_or_else(PoisonError::into_inner)
}

fn remove(folder: &Path) {
    if fs::remove_dir_all(folder).is_err() {
        // Go and Nix make their folders read-only.
        let _ =
            Command::new("chmod").args(["-R", "u+rwX"]).arg(folder).stderr(Stdio::null()).status();
        let _ = fs::remove_dir_all(folder);
    }
}

pub struct Scratch(PathBuf);

impl Drop for Scratch {
    fn drop(&mut self) {
        // If a signal came just before the end of our input, the process must not end before it has tidied.
        let _hold = child::Hold::new();
        remove(&self.0);
        in_use().retain(|folder| *folder != self.0);
    }
}

impl Scratch {
    pub fn new() -> io::Result<Self> {
        child::tidy_at_signal(remove_all)?;
        let parent = resolve(&std::path::absolute(env::temp_dir())?)?;
        let private = Permissions::from_mode(0o700);
        let dir =
            tempfile::Builder::new().prefix("tinyclaw-").permissions(private).tempdir_in(parent);
        let scratch = Self(dir?.keep());
        in_use().push(scratch.0.clone());
        fs::create_dir(scratch.tmp())?;
        Ok(scratch)
    }

    /// The only part that commands can change.
    pub fn tmp(&self) -> PathBuf {
        self.0.join("tmp")
    }

    /// A new file with these bytes, as old as `original`: git trusts its index by that time.
    pub fn file(&self, bytes: &[u8], original: &Path) -> io::Result<PathBuf> {
        let (mut file, path) = NamedTempFile::new_in(&self.0)?.keep()?;
        file.write_all(bytes)?;
        file.set_modified(original.metadata()?.modified()?).map(|()| path)
    }

    /// A file that says why it is not what was expected, in a form that `.env` parsers skip.
    pub fn notice(&self) -> io::Result<PathBuf> {
        let text = "# This file is hidden from sandboxed commands. Reading it needs [\"host\"].\n";
        self.once("notice", |path| fs::write(path, text))
    }

    /// Something that not even root can open: a socket.
    pub fn sealed(&self) -> io::Result<PathBuf> {
        self.once("sealed", |path| UnixListener::bind(path).map(drop))
    }

    /// An empty folder.
    pub fn empty(&self) -> io::Result<PathBuf> {
        self.once("empty", |path| fs::create_dir(path))
    }

    fn once(&self, name: &str, make: impl Fn(&PathBuf) -> io::Result<()>) -> io::Result<PathBuf> {
        let path = self.0.join(name);
        if !path.exists() {
            make(&path)?;
        }
        Ok(path)
    }
}
