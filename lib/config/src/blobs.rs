//! Bytes that transcripts name by hash: attachments, and files saved for `undo`.

use std::{fs::File, path::PathBuf, time::SystemTime};

use tc_events::{Class, Failure, Result};

use crate::{paths, state};

/// Stores `bytes` once, however often they are given, and gives their name.
pub fn put(bytes: &[u8]) -> Result<String> {
    let name = hash(bytes);
    let path = path(&name)?;
    // A fresh time keeps `sessions rm` from taking it before a transcript has named it.
    if File::open(&path).and_then(|file| file.set_modified(SystemTime::now())).is_err() {
        state::replace(&path, bytes)?;
    }
    Ok(name)
}

/// The bytes of this name.
pub fn get(name: &str) -> Result<Vec<u8>> {
    let path = path(name)?;
    let missing = || Failure::new(Class::Storage, format!("{} is missing", path.display()));
    state::read(&path)?.ok_or_else(missing)
}

/// The name that `bytes` have: their BLAKE3 hash, in hex.
pub fn hash(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_string()
}

/// The folder that holds them all.
pub fn dir() -> Result<PathBuf> {
    Ok(paths::state_dir()?.join("blobs"))
}

/// Where the bytes of this name are. The name comes from an event, so it is checked.
pub fn path(name: &str) -> Result<PathBuf> {
    match blake3::Hash::from_hex(name) {
        Ok(_) => Ok(dir()?.join(name)),
        Err(_) => Err(Failure::new(Class::Input, format!("{name:?} is not the name of a blob"))),
    }
}
