//! Python with other people's clients in it, to check our servers and mocks against.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
};

use super::repo;

/// A Python that has the packages pinned in this file of the repository. They are installed once.
pub fn python_with(requirements: &str) -> PathBuf {
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join(requirements.replace(['/', '.'], "-"));
    let lock = File::create(dir.with_extension("lock")).unwrap();
    lock.lock().unwrap();
    let (wanted, installed) = (repo(requirements), dir.join("installed"));
    if fs::read(&installed).ok() != Some(fs::read(&wanted).unwrap()) {
        let install = r#"python3 -m venv --clear "$0" &&
            "$0/bin/pip" install -q --no-compile --disable-pip-version-check -r "$1" && cp "$1" "$2""#;
        let status =
            Command::new("sh").args(["-c", install]).args([&dir, &wanted, &installed]).status();
        assert!(status.unwrap().success(), "cannot install {requirements}");
    }
    dir.join("bin/python")
}
