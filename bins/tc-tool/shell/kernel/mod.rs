//! The kernel back end: Landlock, seccomp, and where the system allows it a view of its own.
//!
//! All is prepared once. Entering then takes a handful of system calls between fork and exec.

mod calls;
mod files;
mod filter;
mod privileges;
mod view;

use std::{
    ffi::CString,
    io,
    os::unix::{ffi::OsStrExt, process::CommandExt},
    path::PathBuf,
    sync::Arc,
};

use files::Rules;
use filter::Filter;
use nix::unistd::chdir;
use tc_config::confine;
use tc_extend::child::{self, Finished, Job};
use view::View;

use super::{
    Sandbox, Shell, Walls, git,
    layout::{Layout, Means},
    reach::{Reach, Right},
    scratch::Scratch,
    toolchains,
};

struct Kernel {
    entry: Arc<Entry>,
    variables: Vec<(&'static str, PathBuf)>,
}

/// What a new process passes through before it becomes the command.
struct Entry {
    view: Option<View>,
    workspace: CString,
    rules: Rules,
    filter: Filter,
}

pub fn build(mut reach: Reach, scratch: &Scratch) -> io::Result<Sandbox> {
    let (leave, tmp) = (reach.leave, scratch.tmp());
    if leave.write {
        toolchains::make_caches();
    }
    reach.add_outside(toolchains::readable(), Right::Read);
    toolchains::shared_with_secrets()
        .iter()
        .for_each(|(dir, depth)| reach.hide_near_top(dir, *depth));
    reach.add_certificates(toolchains::certificates());
    reach.add_outside(git::user_files(), Right::Read);
    reach.add_outside(toolchains::caches(), if leave.write { Right::Write } else { Right::Read });
    reach.grants.add(tmp.clone(), Right::Write);

    let mut layout = Layout::new(&reach, Means::Both, scratch)?;
    let view = View::new(&layout, &tmp)?;
    if view.is_none() {
        layout = Layout::new(&reach, Means::Landlock, scratch)?;
    }
    let may_write = leave.write || !leave.write_paths.is_empty();
    let refusals = calls::refusals(&calls::Needs {
        landlock: confine::landlock_version(),
        net: leave.net,
        metadata: view.is_some() || may_write,
    });
    let entry = Arc::new(Entry {
        view,
        workspace: CString::new(reach.access.workspace().as_os_str().as_bytes())?,
        rules: Rules::new(&layout.grants)?,
        filter: Filter::compile(&refusals),
    });
    let mut variables = toolchains::moved_caches(&tmp, leave.write);
    variables.push(("TMPDIR", tmp));
    Ok(Sandbox { layout, walls: Box::new(Kernel { entry, variables }) })
}

impl Walls for Kernel {
    fn run(&self, shell: &Shell, script: &str, job: Job) -> io::Result<Finished> {
        let mut command = shell.bash(script);
        shell.environment.withhold_credentials(&mut command);
        command.envs(self.variables.iter().map(|(name, value)| (name, value)));
        let entry = self.entry.clone();
        // SAFETY: entering only makes system calls, on what was prepared before the fork.
        unsafe { command.pre_exec(move || Ok(entry.enter()?)) };
        child::run(command, job)
    }
}

impl Entry {
    /// If any step fails, the command is not run.
    fn enter(&self) -> nix::Result<()> {
        if let Some(view) = &self.view {
            view.enter()?;
            chdir(self.workspace.as_c_str())?;
        }
        privileges::drop_for_good()?;
        self.rules.enforce()?;
        self.filter.enforce()
    }
}
