//! Starts an extension: in the workspace, without our keys, and saying plainly why it failed.

use std::{
    fs::File,
    io::{self, ErrorKind, Read},
    path::Path,
    process::Command,
};

use nix::errno::Errno;
use tc_config::{Secrets, Settings, input, paths};

use crate::child::{self, Finished, Job};

/// How much of a failed extension's stderr a message quotes.
const QUOTED_BYTES: usize = 500;

/// Starts the extensions of one workspace.
pub struct Launcher<'a> {
    workspace: &'a Path,
    secrets: Secrets,
}

impl<'a> Launcher<'a> {
    /// For the workspace that `settings` were loaded for.
    pub fn new(settings: &'a Settings) -> Self {
        Self { workspace: &settings.workspace, secrets: Secrets::gather(settings) }
    }

    /// What extensions must not be given.
    pub fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    /// A command for `program`, for a caller that keeps it running.
    pub fn command(&self, program: &Path, args: &[String]) -> Command {
        let mut command = Command::new(paths::expand_home(program));
        command.args(args).current_dir(self.workspace);
        self.secrets.withhold(&mut command);
        command
    }

    /// Why `program` could not be started, in words that name the remedy.
    pub fn explain(&self, program: &Path, error: &io::Error) -> String {
        explain(&self.workspace.join(paths::expand_home(program)), error)
    }

    /// Runs `program` to its end. It is an error only if it cannot be started.
    pub fn run(&self, program: &Path, args: &[String], job: Job<'_>) -> Result<Finished, String> {
        child::run(self.command(program, args), job).map_err(|error| self.explain(program, &error))
    }

    /// What `program` prints, if it succeeds.
    pub fn output(&self, program: &Path, args: &[String], job: Job<'_>) -> Result<String, String> {
        let finished = self.run(program, args, job)?;
        match finished.ok() {
            true => Ok(finished.stdout.text()),
            false => Err(self.complaint(&finished)),
        }
    }

    /// How an extension ended, and the last that it said on stderr.
    pub fn complaint(&self, finished: &Finished) -> String {
        let stderr = finished.stderr.text();
        let stderr = self.secrets.redact(stderr.trim());
        let start = stderr.ceil_char_boundary(stderr.len().saturating_sub(QUOTED_BYTES));
        match stderr.is_empty() {
            true => finished.end.to_string(),
            false => format!("{}: {}", finished.end, &stderr[start..]),
        }
    }
}

/// The start of a file, where a script names its interpreter.
pub(crate) fn first_line(path: &Path) -> Option<String> {
    let mut start = Vec::new();
    File::open(path).ok()?.take(256).read_to_end(&mut start).ok()?;
    input::decode(start).split('\n').next().map(Into::into)
}

/// The kernel says "not found" of a script that is there, when its interpreter is not.
fn explain(program: &Path, error: &io::Error) -> String {
    let line = program.is_file().then(|| first_line(program)).flatten();
    match (line, error.kind()) {
        (Some(line), _) if line.starts_with("#!") && line.ends_with('\r') => {
            "it has Windows line ends; save it with LF".into()
        }
        (Some(_), ErrorKind::PermissionDenied) => "it is not executable; use chmod +x".into(),
        (Some(line), ErrorKind::NotFound) if line.starts_with("#!") => {
            format!("the interpreter of its first line, {line}, was not found")
        }
        (Some(_), _) if error.raw_os_error() == Some(Errno::ENOEXEC as i32) => {
            "a script must start with a line such as #!/bin/sh, and no byte order mark".into()
        }
        _ => format!("it cannot be started: {error}"),
    }
}
