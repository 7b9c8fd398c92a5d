//! One turn of `tc-tool`, fed commands with the leave that a test chooses.

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader, Write},
    os::unix::process::CommandExt,
    process::{ChildStdout, Command, Stdio},
};

use nix::{libc, unistd::Uid};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use serde_json::{Value, json};

use crate::support::*;

pub const NONE: &[&str] = &[];
pub const WRITE: &[&str] = &["write"];
pub const HOST: &[&str] = &["host"];

const NOBODY: u32 = 65534;

/// Who runs the tool, and on what kind of system.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum System {
    AsItIs,
    /// As `nobody`, when the tests run as root.
    OrdinaryUser,
    /// As in Docker, or on Ubuntu with its default AppArmor settings.
    NoNamespaces,
    NoLandlock,
}

/// The systems on which the whole sandbox works.
pub fn whole_systems() -> Vec<System> {
    if tc_config::confine::with_own_mounts(|| ()).is_none() {
        skip_loudly("this system allows no mount namespace");
        return Vec::new();
    }
    let can_switch = || {
        let mut probe = Command::new(bin_dir().join("tc-tool"));
        probe.uid(NOBODY).gid(NOBODY).arg("--help").output().is_ok()
    };
    if Uid::effective().is_root() && !can_switch() {
        skip_loudly("an ordinary user cannot reach the built programs");
    }
    let both = [System::AsItIs, System::OrdinaryUser];
    both[..if Uid::effective().is_root() && can_switch() { 2 } else { 1 }].into()
}

/// Those, and one with Landlock and seccomp alone.
pub fn all_systems() -> Vec<System> {
    [whole_systems(), vec![System::NoNamespaces]].concat()
}

pub struct Turn {
    pub tool: Running,
    results: BufReader<ChildStdout>,
    system: System,
    calls: u32,
}

impl Turn {
    pub fn start(home: &Home, system: System) -> Self {
        Self::with_options(home, system, json!({}))
    }

    pub fn with_options(home: &Home, system: System, mut turn: Value) -> Self {
        let mut command = home.command(&["tc-tool"]);
        match system {
            System::AsItIs => {}
            System::OrdinaryUser => {
                home.run(&[
                    "chown",
                    "-R",
                    &format!("{NOBODY}:{NOBODY}"),
                    home.root.to_str().unwrap(),
                ])
                .ok();
                command.uid(NOBODY).gid(NOBODY);
            }
            System::NoNamespaces => take_away(&mut command, libc::SYS_unshare),
            System::NoLandlock => take_away(&mut command, libc::SYS_landlock_create_ruleset),
        }
        let mut tool = Running::interactive(command.stdin(Stdio::piped()));
        let results = BufReader::new(tool.child.stdout.take().unwrap());
        let mut started = Self { tool, results, system, calls: 0 };
        turn["type"] = "turn".into();
        turn["workspace"] = json!(home.workspace);
        started.send(&turn);
        started
    }

    pub fn send(&mut self, event: &Value) {
        writeln!(self.tool.child.stdin.as_mut().unwrap(), "{event}").unwrap();
    }

    /// Sends a call without waiting for its result.
    pub fn begin(&mut self, args: Value, leave: &[&str]) {
        self.calls += 1;
        let (id, verdict) =
            (format!("c{}", self.calls), json!({"decision": "allow", "leave": leave}));
        self.send(&json!({"type": "tool_call", "id": id, "name": "bash", "args": args, "verdict": verdict}));
        self.send(&json!({"type": "sync"}));
    }

    pub fn call(&mut self, args: Value, leave: &[&str]) -> (bool, String) {
        self.begin(args, leave);
        let lines = (&mut self.results).lines().map(|line| events(&line.unwrap()).remove(0));
        let batch: Vec<Value> = lines.take_while(|event| event["type"] != "sync").collect();
        let result = of_type(&batch, "tool_result")
            .pop()
            .unwrap_or_else(|| panic!("no result in {batch:?}"));
        (result["ok"] == true, result["output"].as_str().unwrap().into())
    }

    /// The output of a command, however it ends.
    pub fn output(&mut self, command: &str, leave: &[&str]) -> String {
        self.call(json!({"command": command}), leave).1
    }

    #[track_caller]
    pub fn succeeds(&mut self, command: &str, leave: &[&str]) -> String {
        let (ok, output) = self.call(json!({"command": command}), leave);
        assert!(ok, "{:?}: `{command}` with {leave:?} failed: {output}", self.system);
        output
    }

    /// The command must have run, and must have failed for more than its syntax or a missing program.
    #[track_caller]
    pub fn fails(&mut self, command: &str, leave: &[&str]) -> String {
        let (ok, output) = self.call(json!({"command": command}), leave);
        let ran = output.contains("[exit ")
            && !output.contains("[exit 127]")
            && !output.contains("yntax");
        assert!(!ok && ran, "{:?}: `{command}` with {leave:?} gave: {output}", self.system);
        output
    }

    pub fn end(self) {
        self.tool.wait().ok();
    }
}

/// Makes one system call fail for the program and all its children.
pub fn take_away(command: &mut Command, call: i64) {
    let (calls, refusal) =
        (BTreeMap::from([(call, Vec::new())]), SeccompAction::Errno(libc::EPERM as u32));
    let architecture = std::env::consts::ARCH.try_into().unwrap();
    let filter = SeccompFilter::new(calls, SeccompAction::Allow, refusal, architecture).unwrap();
    let program = BpfProgram::try_from(filter).unwrap();
    // SAFETY: applying a finished filter is two system calls.
    unsafe {
        command.pre_exec(move || seccompiler::apply_filter(&program).map_err(std::io::Error::other))
    };
}

/// Makes the workspace a repository that holds all its files.
pub fn commit_all(home: &Home) {
    home.put(home.root.join(".gitconfig"), "[include]\n\tpath = .gitconfig-name\n");
    home.put(
        home.root.join(".gitconfig-name"),
        "[user]\n\tname = Test\n\temail = test@example.com\n",
    );
    // Git rereads a file that is as new as its index.
    let backdate = "find . -type f -exec touch -d 2020-01-01 {} +";
    home.sh(&format!(
        "{backdate} && git init -q && git add -A && git commit -qm first --allow-empty"
    ))
    .ok();
}

/// How many processes have `word` in their command line. One that is in the middle of an exec has
/// none, so wait for a count above zero, and do not assert it.
pub fn processes_with(word: &str) -> usize {
    let all = std::fs::read_dir("/proc").unwrap().flatten();
    let lines = all.filter_map(|entry| std::fs::read(entry.path().join("cmdline")).ok());
    lines.filter(|line| String::from_utf8_lossy(line).contains(word)).count()
}

/// How many processes are `sleep NAP` itself, and not a shell that may yet run it.
pub fn naps(nap: &str) -> usize {
    processes_with(&format!("sleep\0{nap}"))
}

/// A time for `sleep` that no other process has.
pub fn unique_nap() -> String {
    format!("300.{:012}", fastrand::u64(..1_000_000_000_000))
}
