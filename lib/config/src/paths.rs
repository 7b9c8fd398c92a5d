//! Where files live: by XDG, or all in `TINYCLAW_HOME`.

use std::{
    env,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use nix::unistd::{Uid, User};
use tc_events::{Class, Failure, Result};

use crate::databases;

/// The folder of a workspace's own config, tools, hooks and plugins.
pub const WORKSPACE_DIR: &str = ".tinyclaw";

/// The name of a settings file.
pub const CONFIG_FILE: &str = "config.json5";

const MAX_NAME_BYTES: usize = 200;

/// The user's home folder. A system service has no `HOME`, so the user database is asked too.
pub fn home() -> Option<PathBuf> {
    static LISTED: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
        let (user, has_modules) = (Uid::current(), databases::shun_modules("passwd"));
        match User::from_uid(user) {
            Ok(Some(user)) => Some(user.dir),
            _ if !has_modules => None,
            _ => Some(databases::getent("passwd", &user.to_string())?.split(':').nth(5)?.into()),
        }
    });
    absolute_var("HOME").or_else(|| LISTED.clone())
}

/// What the user writes: settings, keys, skills, tools and plugins.
pub fn config_dir() -> Result<PathBuf> {
    base("XDG_CONFIG_HOME", ".config")
}

/// What the programs write and keep: transcripts, memories, ledgers and logs.
pub fn state_dir() -> Result<PathBuf> {
    base("XDG_STATE_HOME", ".local/state")
}

/// What can be made again.
pub fn cache_dir() -> Result<PathBuf> {
    Ok(state_dir()?.join("cache"))
}

/// The user's settings file, or the one that `--config` named.
pub fn config_file() -> Result<PathBuf> {
    match var(crate::layers::CONFIG_VAR) {
        Some(path) => Ok(path),
        None => Ok(config_dir()?.join(CONFIG_FILE)),
    }
}

/// The settings file that holds stored keys.
pub fn credentials_file() -> Result<PathBuf> {
    Ok(config_dir()?.join("credentials.json5"))
}

/// The folder of transcripts.
pub fn sessions_dir() -> Result<PathBuf> {
    Ok(state_dir()?.join("sessions"))
}

/// A session's transcript.
pub fn session_file(name: &str) -> Result<PathBuf> {
    if name.contains(char::is_whitespace) {
        let message = "a session's name has no spaces; to set the system prompt, use --system";
        return Err(Failure::new(Class::Usage, message));
    }
    Ok(sessions_dir()?.join(format!("{}.jsonl", file_name(name)?)))
}

/// The transcript that a user means by `FILE|NAME`: a file if there is one, else a session's.
pub fn transcript(file_or_name: &str) -> Result<PathBuf> {
    let path = Path::new(file_or_name);
    if file_or_name.contains('/') || file_or_name.ends_with(".jsonl") && path.exists() {
        return Ok(path.into());
    }
    session_file(file_or_name)
}

/// Checks that a name chosen by a user is fit to be a file's.
pub fn file_name(name: &str) -> Result<&str> {
    let fits = |c: char| c.is_alphanumeric() || "-_.:@+=,%".contains(c);
    if (1..=MAX_NAME_BYTES).contains(&name.len())
        && name.chars().all(fits)
        && !name.starts_with(['.', '-'])
    {
        return Ok(name);
    }
    let message = format!(
        "{name:?} cannot be a name: use up to {MAX_NAME_BYTES} bytes of letters, digits and -_.:@+=,% \
         that start with neither a dot nor a dash"
    );
    Err(Failure::new(Class::Usage, message))
}

/// `path` with a leading `~` replaced by the home folder.
pub fn expand_home(path: &Path) -> PathBuf {
    match path.strip_prefix("~").ok().zip(path.starts_with("~").then(home).flatten()) {
        Some((rest, home)) => home.join(rest),
        None => path.into(),
    }
}

fn base(xdg_var: &str, under_home: &str) -> Result<PathBuf> {
    if let Some(dir) = var("TINYCLAW_HOME") {
        return Ok(std::path::absolute(&dir).unwrap_or(dir));
    }
    let dir = absolute_var(xdg_var).or_else(|| Some(home()?.join(under_home)));
    let missing = || Failure::new(Class::Config, "there is no home folder: set TINYCLAW_HOME");
    Ok(dir.ok_or_else(missing)?.join("tinyclaw"))
}

fn var(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn absolute_var(name: &str) -> Option<PathBuf> {
    var(name).filter(|path| path.is_absolute())
}
