//! The `bash` tool: runs a command with exactly the leave that its verdict gives.

mod blinkers;
mod container;
mod environment;
mod git;
mod index;
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod kernel;
mod layout;
mod reach;
mod report;
mod scratch;
mod survey;
mod toolchains;

use std::{
    io,
    process::Command,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use environment::Environment;
use layout::Layout;
use reach::Reach;
use scratch::Scratch;
use tc_config::{
    Settings,
    access::Access,
    confine,
    rule::{Leave, Rule},
};
use tc_extend::child::{self, Finished, Group, Job};

use crate::call::Answer;

/// The kernel's limit on one argument, with its closing NUL.
const MAX_COMMAND_BYTES: usize = (128 << 10) - 1;

/// The arguments before the command. Under `ssh`, bash would otherwise read `~/.bashrc`.
const BASH_ARGS: [&str; 3] = ["--norc", "-c", "--"];

/// Whether a command with this leave can change files outside its `$TMPDIR`.
pub fn may_write(leave: &Leave) -> bool {
    leave.write || leave.host || !leave.write_paths.is_empty()
}

/// Whether a command seems to ask git what has changed.
fn asks_git(script: &str) -> bool {
    script.contains("git ") && (script.contains(" status") || script.contains(" diff"))
}

/// The shell of one turn. Dropping it kills what commands left running and removes `$TMPDIR`.
pub struct Shell {
    settings: Settings,
    deny: Vec<String>,
    environment: Environment,
    kept: Mutex<Kept>,
}

/// What lasts from one command to the next.
#[derive(Default)]
struct Kept {
    background: Vec<Group>,
    sandboxes: Vec<(Leave, Arc<Sandbox>)>,
    scratch: Option<Scratch>,
}

/// Confinement for one kind of leave, made once and used until the files it rests on change.
struct Sandbox {
    layout: Layout,
    walls: Box<dyn Walls>,
}

/// A back end, ready to run commands.
trait Walls: Send + Sync {
    fn run(&self, shell: &Shell, script: &str, job: Job) -> io::Result<Finished>;
}

impl Shell {
    /// `deny` holds the rules of `--deny`, whose paths are kept from commands too.
    pub fn new(settings: &Settings, deny: &[String]) -> Self {
        let environment = Environment::new(settings);
        Self { settings: settings.clone(), deny: deny.into(), environment, kept: Mutex::default() }
    }

    /// What the model is told of the command: `Ok` if it exited with 0.
    pub fn run(&self, script: &str, timeout_s: Option<f64>, leave: &Leave) -> Answer {
        if script.len() > MAX_COMMAND_BYTES {
            return Err(
                "`command` is over the limit of 128 KiB; put it in a file, and run that".into()
            );
        }
        let seconds = timeout_s.unwrap_or(self.settings.sandbox.timeout_sec.get() as f64);
        let timeout = Duration::try_from_secs_f64(seconds).ok().filter(|time| !time.is_zero());
        let timeout = timeout.ok_or("`timeout_s` must be a number of seconds above 0")?;

        let job = Job { timeout: Some(timeout), merge: true, ..Job::default() };
        let failed = |error| format!("cannot run the command: {error}");
        let sandbox = (!leave.host).then(|| self.sandbox(leave)).transpose().map_err(failed)?;
        let finished = match &sandbox {
            Some(sandbox) => sandbox.walls.run(self, script, job),
            None => self.run_unconfined(script, job),
        };
        let mut finished = finished.map_err(failed)?;
        let is_misled = sandbox.is_some_and(|it| it.layout.may_mislead_git) && asks_git(script);
        let text = report::describe(&finished, seconds, leave, is_misled);
        self.kept().background.extend(finished.leftovers.take());
        if finished.ok() { Ok(text) } else { Err(text) }
    }

    fn run_unconfined(&self, script: &str, job: Job) -> io::Result<Finished> {
        let mut command = self.bash(script);
        command.env("TMPDIR", self.kept().scratch()?.tmp());
        let finished = child::run(command, job);
        // It may have made or moved a secret anywhere.
        self.kept().sandboxes.clear();
        finished
    }

    fn bash(&self, script: &str) -> Command {
        let mut command = Command::new("bash");
        command.args(BASH_ARGS).arg(script).current_dir(&self.settings.workspace);
        self.environment.withhold_ours(&mut command);
        command
    }

    fn sandbox(&self, leave: &Leave) -> io::Result<Arc<Sandbox>> {
        let mut kept = self.kept();
        kept.sandboxes.retain(|(made_for, it)| made_for != leave || it.layout.is_current());
        if let Some((_, sandbox)) = kept.sandboxes.iter().find(|(made_for, _)| made_for == leave) {
            return Ok(sandbox.clone());
        }
        let sandbox = Arc::new(self.build_sandbox(leave, kept.scratch()?)?);
        kept.sandboxes.push((leave.clone(), sandbox.clone()));
        Ok(sandbox)
    }

    fn build_sandbox(&self, leave: &Leave, scratch: &Scratch) -> io::Result<Sandbox> {
        let unconfined =
            |why| io::Error::other(format!("{why}. It needs [\"host\"] to run unconfined"));
        let engine = confine::check(&self.settings).map_err(unconfined)?.engine();
        let access = Access::new(&self.settings).map_err(io::Error::other)?;
        let mut deny = Rule::parse_all(&self.deny).map_err(io::Error::other)?;
        deny.extend(self.settings.security.deny.iter().cloned());
        let patience = Duration::from_secs(self.settings.sandbox.timeout_sec.get());
        let mut reach = Reach::new(&access, leave, &deny, patience)?;
        reach.add_readable(self.settings.sandbox.readable.iter().cloned());
        match engine {
            Some(engine) => container::build(engine, &reach, scratch, &self.settings),
            #[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
            None => kernel::build(reach, scratch),
            #[allow(unreachable_patterns, reason = "only where there is a kernel back end")]
            None => Err(io::ErrorKind::Unsupported.into()),
        }
    }

    fn kept(&self) -> MutexGuard<'_, Kept> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Kept {
    fn scratch(&mut self) -> io::Result<&Scratch> {
        let scratch = self.scratch.take().map_or_else(Scratch::new, Ok)?;
        Ok(self.scratch.insert(scratch))
    }
}
