//! Our own files, which only their owner may read.

use std::{
    fmt::Display,
    fs::{self, DirBuilder, File, OpenOptions},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::Path,
};

use serde::Deserialize;
use tc_events::{Class, Failure, OrFail, Result};

/// Makes a folder and its parents, with mode 0700.
pub fn make_dir(dir: &Path) -> Result<()> {
    let made = DirBuilder::new().recursive(true).mode(0o700).create(dir);
    made.or_fail(Class::Storage, format_args!("cannot make {}", dir.display()))
}

/// Waits until no other process holds this folder, and holds it while the file is open.
pub fn lock_dir(dir: &Path) -> Result<File> {
    let held = File::open(dir).and_then(|folder| folder.lock().map(|()| folder));
    held.or_fail(Class::Storage, format_args!("cannot lock {}", dir.display()))
}

/// Opens a file to read and write, making it with mode 0600, and its folder, if need be.
pub fn open(path: &Path) -> Result<File> {
    open_with(path, OpenOptions::new().write(true))
}

/// As [`open`], with every write going to the file's end.
pub fn open_to_append(path: &Path) -> Result<File> {
    open_with(path, OpenOptions::new().append(true))
}

fn open_with(path: &Path, options: &mut OpenOptions) -> Result<File> {
    let options = options.read(true).create(true).mode(0o600);
    let opened = match options.open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            make_dir(folder_of(path))?;
            options.open(path)
        }
        opened => opened,
    };
    opened.or_fail(Class::Storage, format_args!("cannot open {}", path.display()))
}

/// A file's bytes, or `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => {
            read.map(Some).or_fail(Class::Storage, format_args!("cannot read {}", path.display()))
        }
    }
}

/// Replaces a file whole: after a crash it has either the old bytes or the new.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    make_dir(folder_of(path))?;
    let write = || -> io::Result<()> {
        let mut draft = tempfile::NamedTempFile::new_in(folder_of(path))?;
        draft.write_all(bytes)?;
        draft.as_file().sync_data()?;
        draft.persist(path)?;
        File::open(folder_of(path))?.sync_all()
    };
    write().or_fail(Class::Storage, format_args!("cannot write {}", path.display()))
}

/// Refuses a JSON object whose `v` is above `known`. Only `v` is read, as a later format may give
/// all else another shape, and must not be taken for damage.
pub fn check_version(what: impl Display, json: &[u8], known: u32) -> Result<()> {
    #[derive(Deserialize)]
    struct Header {
        v: u64,
    }
    match serde_json::from_slice(json) {
        Ok(Header { v }) if v > known.into() => {
            let cause = format!("is from a newer version of TinyClaw (format version {v})");
            Err(Failure::new(Class::Config, format!("{what} {cause}; upgrade to use it")))
        }
        _ => Ok(()),
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
