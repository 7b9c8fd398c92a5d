//! A gateway's own folder, for its copy of the settings and the files of running turns.

use std::{
    fs::{self, File},
    io,
    path::PathBuf,
};

use tc_config::{paths, state};
use tc_events::{Class, OrFail, Result};

pub struct Scratch {
    pub path: PathBuf,
    _lock: File,
}

impl Scratch {
    /// Makes a new folder, and removes those of gateways that were killed.
    pub fn make() -> Result<Self> {
        let all = paths::state_dir()?.join("gateway");
        state::make_dir(&all)?;
        let make = || -> io::Result<Self> {
            // No other start may see the new folder before it is locked.
            let parent = File::open(&all)?;
            parent.lock()?;
            for entry in fs::read_dir(&all)? {
                let path = entry?.path();
                if path.is_dir() && File::open(&path).is_ok_and(|it| it.try_lock().is_ok()) {
                    fs::remove_dir_all(path)?;
                }
            }
            let path = tempfile::TempDir::with_prefix_in("run-", &all)?.keep();
            let lock = File::open(&path)?;
            lock.lock()?;
            Ok(Self { path, _lock: lock })
        };
        make().or_fail(Class::Storage, all.display())
    }

    pub fn remove(&self) -> Result<()> {
        fs::remove_dir_all(&self.path).or_fail(Class::Storage, self.path.display())
    }
}
