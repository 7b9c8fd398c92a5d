//! The container back end: each command runs in a new Docker or Podman container.

use std::{ffi::OsString, io, path::Path, process::Command, time::Duration};

use nix::unistd::{Gid, Uid};
use tc_config::Settings;
use tc_extend::child::{self, End, Finished, Hold, Job};

use super::{
    BASH_ARGS, Sandbox, Shell, Walls,
    layout::{Layout, Means},
    reach::{Reach, Right},
    scratch::Scratch,
};

/// What every container is run with. `--init` passes on the signal that tells of our death.
const HARDENING: [&str; 7] = [
    "--rm",
    "--init",
    "--label=tinyclaw=sandbox",
    "--read-only",
    "--cap-drop=ALL",
    "--security-opt=no-new-privileges",
    "--pids-limit=1024",
];

/// How long the engine may take to remove a container.
const REMOVAL: Duration = Duration::from_secs(10);

struct Container {
    engine: &'static str,
    /// The arguments of `run`, up to the image.
    options: Vec<OsString>,
}

pub fn build(
    engine: &'static str,
    reach: &Reach,
    scratch: &Scratch,
    settings: &Settings,
) -> io::Result<Sandbox> {
    let layout = Layout::new(reach, Means::Mounts, scratch)?;
    let limits = &settings.sandbox.container;
    let mut options: Vec<String> = HARDENING.map(Into::into).into();
    options.extend([
        format!("--memory={}m", limits.memory_mib),
        format!("--memory-swap={}m", limits.memory_mib),
        format!("--cpus={}", limits.cpus),
        format!("--network={}", if reach.leave.net { &limits.network } else { "none" }),
        format!("--user={}:{}", Uid::effective(), Gid::effective()),
        format!("--workdir={}", text(reach.access.workspace())?),
    ]);
    if engine == "podman" && !Uid::effective().is_root() {
        options.push("--userns=keep-id".into());
    }
    let tmp = scratch.tmp();
    options
        .extend([format!("--env=TMPDIR={}", text(&tmp)?), format!("--env=HOME={}", text(&tmp)?)]);
    options.extend(settings.sandbox.pass_env.iter().map(|name| format!("--env={name}")));

    options.push(mount(&tmp, &tmp, Right::Write)?);
    for (path, right) in &layout.grants.rights {
        // The image has its own root.
        if *right > Right::List
            && path.exists()
            && path.parent().is_some()
            && !layout.covers.contains_key(path)
        {
            options.push(mount(path, path, *right)?);
        }
    }
    for pin in layout.pins.iter().filter(|pin| !layout.grants.rights.contains_key(*pin)) {
        options.push(mount(pin, pin, Right::Write)?);
    }
    for (target, source) in &layout.covers {
        options.push(mount(source, target, Right::Read)?);
    }
    options.extend(["--entrypoint=bash".into(), "--".into(), limits.image.clone()]);
    let options = options.into_iter().map(Into::into).collect();
    Ok(Sandbox { layout, walls: Box::new(Container { engine, options }) })
}

impl Walls for Container {
    fn run(&self, shell: &Shell, script: &str, job: Job) -> io::Result<Finished> {
        let engine = |args: &[&str]| {
            let mut command = Command::new(self.engine);
            shell.environment.withhold_ours(command.args(args));
            command
        };
        let _hold = Hold::new()?;
        let name = format!("tinyclaw-{:016x}", fastrand::u64(..));
        let mut run = engine(&["run", "--name", &name]);
        run.args(&self.options).args(BASH_ARGS).arg(script);
        let finished = child::run(run, Job { polite: true, ..job })?;
        if !matches!(finished.end, End::Exited(_)) {
            // The container is the engine's child, not ours.
            let job = Job { timeout: Some(REMOVAL), ..Job::default() };
            child::run(engine(&["kill", &name]), job)?;
        }
        Ok(Finished { leftovers: None, ..finished })
    }
}

/// The value is CSV, so quotes keep a comma in a file's name from starting another field.
fn mount(source: &Path, target: &Path, right: Right) -> io::Result<String> {
    let quoted = |path| text(path).map(|text| text.replace('"', "\"\""));
    let (source, target) = (quoted(source)?, quoted(target)?);
    let mode = if right == Right::Write { "" } else { ",readonly" };
    Ok(format!("--mount=type=bind,\"source={source}\",\"target={target}\"{mode}"))
}

fn text(path: &Path) -> io::Result<&str> {
    let unfit = || format!("a container cannot mount {}, whose name is not UTF-8", path.display());
    path.to_str().ok_or_else(|| io::Error::other(unfit()))
}
