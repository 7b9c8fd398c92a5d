//! Starts an extension: in the right folder, without our keys, and saying plainly why it failed.

use std::{
    env,
    fs::File,
    io::{self, ErrorKind, Read},
    path::{Path, PathBuf},
    process::Command,
};

use tc_config::{Secrets, Settings, input, paths, state};

use crate::child::{self, Finished, Job};

/// How much of a failed extension's stderr a message quotes.
const QUOTED_BYTES: usize = 500;

/// Starts the extensions of one workspace.
pub struct Launcher<'a> {
    workspace: &'a Path,
    /// Where they start.
    folder: PathBuf,
    secrets: Secrets,
}

impl<'a> Launcher<'a> {
    /// For extensions that are asked to work on the workspace, and so start in it.
    pub fn new(settings: &'a Settings) -> Self {
        let workspace = &settings.workspace;
        Self { workspace, folder: workspace.clone(), secrets: Secrets::gather(settings) }
    }

    /// For all others, which start in a folder of their own. `python3 -m`, `python3 -c`, `npx` and
    /// their like take code from where they start, and a workspace may be a stranger's checkout.
    pub fn apart(settings: &'a Settings) -> Self {
        let own = paths::state_dir().map(|state| state.join("extensions"));
        // A run with --no-session works without a state folder.
        let folder = own.and_then(|own| state::make_dir(&own).map(|()| own)).unwrap_or("/".into());
        Self { folder, ..Self::new(settings) }
    }

    /// As the setting `inWorkspace` of a hook or a server says.
    pub fn chosen(settings: &'a Settings, in_workspace: bool) -> Self {
        if in_workspace { Self::new(settings) } else { Self::apart(settings) }
    }

    /// What extensions must not be given.
    pub fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    /// A command for `program`, for a caller that keeps it running.
    pub fn command(&self, program: &Path, args: &[String]) -> Command {
        let mut command = Command::new(self.locate(program));
        command.args(args).current_dir(&self.folder);
        self.secrets.withhold(&mut command);
        command.env("TINYCLAW_WORKSPACE", self.workspace);
        // A relative one would mean another folder where the extension starts.
        if let (Some(_), Ok(home)) = (env::var_os("TINYCLAW_HOME"), paths::state_dir()) {
            command.env("TINYCLAW_HOME", home);
        }
        command
    }

    /// Why `program` could not be started, in words that name the remedy.
    pub fn explain(&self, program: &Path, error: &io::Error) -> String {
        explain(&self.folder.join(self.locate(program)), error)
    }

    /// Paths in files are resolved already. One that `--set` gave is from the workspace.
    fn locate(&self, program: &Path) -> PathBuf {
        let is_path = program.as_os_str().as_encoded_bytes().contains(&b'/');
        if is_path { self.workspace.join(paths::expand_home(program)) } else { program.into() }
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
        // The system hands a script whose first line it cannot read to `sh`, which quotes that line.
        if stderr.contains("\u{feff}#!") {
            return "it starts with a byte order mark; save it without".into();
        }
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
        (None, ErrorKind::NotFound) => {
            "there is no such program; a command is a list, with one word in each string".into()
        }
        _ => format!("it cannot be started: {error}"),
    }
}
