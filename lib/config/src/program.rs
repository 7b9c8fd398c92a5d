//! How a program starts and ends, and how it finds the others.

use std::{
    env,
    io::{self, Write},
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Command, Stdio},
    sync::LazyLock,
    thread,
};

use tc_events::{Approval, Class, Event, Failure, OrFail, Output, RawLine, Result, stage, text};

use crate::{Settings, input, logs, paths};

/// The process id of the driver, in the stages that it starts.
pub const DRIVER_VAR: &str = "TINYCLAW_DRIVER";

/// Each subcommand of `tinyclaw`, its owner and its job. An owner gets the subcommand's name as
/// its first argument, unless the owner is named after it.
pub const SUBCOMMANDS: &[(&str, &str, &str)] = &[
    ("run", "tinyclaw", "Run a turn, with a prompt that may look like a command"),
    ("resume", "tinyclaw", "Carry on a turn that was parked, interrupted or ended by a limit"),
    ("chat", "tc-chat", "Open the REPL"),
    (
        "replay",
        "tc-replay",
        "Show a transcript, check it against today's rules, or print a request",
    ),
    ("undo", "tc-tool", "Put back the files that the last turn's file tools changed"),
    ("batch", "tc-batch", "Run a turn for each record on stdin"),
    ("sessions", "tc-replay", "List, show, search, fork, export or remove sessions"),
    ("usage", "tc-model", "Sum tokens and cost by day, model or session"),
    ("models", "tc-model", "List the models that are usable here, or store a key"),
    ("providers", "tc-model", "List the providers"),
    ("skills", "tc-dispatch", "List, show or create skills"),
    ("memory", "tc-memory", "Add, search, list or forget memories"),
    ("trust", "tc-policy", "Trust this workspace's own config, tools, hooks and plugins"),
    ("approvals", "tc-policy", "List or revoke what was answered with \"always\""),
    ("plugins", "tc-setup", "List, show or create plugins"),
    ("serve", "tc-gateway", "Run the gateway, the chat channels and the scheduler"),
    ("cron", "tc-cron", "Add, list, run or remove scheduled jobs"),
    ("pair", "tc-inbox", "Approve, list or revoke the senders who may chat"),
    ("send", "tc-channel", "Deliver stdin to a chat"),
    ("worker", "tc-queue", "Run the records of batches from a queue"),
    ("queue", "tc-queue", "List or remove the jobs on a queue"),
    ("onboard", "tc-setup", "Find a model, prove it and write a config"),
    ("doctor", "tc-setup", "Check the set-up, with a remedy for each fault"),
    ("config", "tc-setup", "Show or change the settings"),
    ("logs", "tc-setup", "Show or follow the logs"),
];

/// The whole of a `main`: `run` gives the exit code, or a failure to print on stderr.
pub fn main(run: impl FnOnce() -> Result<u8>) -> ! {
    logs::catch_panics();
    let code = run().unwrap_or_else(|failure| {
        if failure.class != Class::Closed {
            text::complain(&failure);
        }
        failure.code()
    });
    let _ = io::stdout().flush();
    // SAFETY: the call takes an integer. It skips the C library's tidying, of which we need none.
    unsafe { nix::libc::_exit(code.into()) }
}

/// As [`main`], for a stage: it dies with its driver, and a failure is an `error` event.
pub fn stage_main(run: impl FnOnce() -> Result<u8>) -> ! {
    main(|| {
        if env::var_os(DRIVER_VAR).is_some() {
            die_with_parent();
        }
        run().or_else(|failure| {
            let (mut out, code) = (Output::default(), failure.code());
            stage::report(failure, &mut out);
            out.flush().map(|()| code)
        })
    })
}

/// Asks for SIGTERM when this process's parent ends. Elsewhere than on Linux, the end of a
/// stage's input does that job alone.
pub fn die_with_parent() {
    #[cfg(target_os = "linux")]
    let _ = nix::sys::prctl::set_pdeathsig(nix::sys::signal::SIGTERM);
}

/// Has the child that `command` starts get SIGTERM when the thread that starts it ends.
pub fn tie_to_this_thread(command: &mut Command) -> &mut Command {
    // SAFETY: the closure makes one system call, which is safe between fork and exec.
    unsafe {
        command.pre_exec(|| {
            die_with_parent();
            Ok(())
        })
    }
}

/// The signals that end a run. SIGHUP is not among them under `nohup`.
pub fn ending_signals() -> Vec<i32> {
    use nix::libc::{SIG_IGN, SIGHUP, SIGINT, SIGTERM, sigaction};
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only reads.
    let hangup = unsafe {
        let mut current: sigaction = std::mem::zeroed();
        sigaction(SIGHUP, std::ptr::null(), &mut current);
        current.sa_sigaction
    };
    [SIGINT, SIGTERM].into_iter().chain((hangup != SIG_IGN).then_some(SIGHUP)).collect()
}

/// One of our programs: the one beside this program, so that versions match, else by `PATH`.
pub fn path(name: &str) -> PathBuf {
    static THIS: LazyLock<Option<PathBuf>> = LazyLock::new(|| env::current_exe().ok());
    let beside = THIS.as_ref().map(|this| this.with_file_name(name));
    beside.filter(|path| path.exists()).unwrap_or_else(|| name.into())
}

/// Whether a folder on `PATH` has a file of this name.
pub fn is_on_path(name: &str) -> bool {
    let has_it = |dirs| env::split_paths(&dirs).any(|dir| dir.join(name).is_file());
    env::var_os("PATH").is_some_and(has_it)
}

/// A command that runs one of our programs, apart from any driver that runs this one.
pub fn command(name: &str) -> Command {
    let mut command = Command::new(path(name));
    for var in [DRIVER_VAR, stage::SUPERVISED] {
        if env::var_os(var).is_some() {
            command.env_remove(var);
        }
    }
    command
}

/// A command that runs a stage (`model`, `policy`, ...), or what the settings put in its place.
pub fn stage_command(settings: &Settings, stage: &str) -> Command {
    match settings.stages.get(stage).and_then(<[String]>::split_first) {
        Some((program, args)) => {
            let mut command = Command::new(paths::expand_home(program.as_ref()));
            command.args(args);
            command
        }
        None => command(&format!("tc-{stage}")),
    }
}

/// The failure of a command that could not be started.
pub fn cannot_start(command: &Command, error: &io::Error) -> Failure {
    Failure::new(Class::Stage, format!("cannot start {}: {error}", command.get_program().display()))
}

/// What one of our programs prints for an input. A failure has its own words and exit code.
pub fn output(mut command: Command, stdin: &[u8]) -> Result<String> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().map_err(|error| cannot_start(&command, &error))?;
    let pipe = child.stdin.take();
    let output = thread::scope(|scope| {
        // If it stops reading, its own words say more than this error would.
        scope.spawn(|| pipe.map(|mut pipe| pipe.write_all(stdin)));
        child.wait_with_output().or_fail(Class::Stage, command.get_program().display())
    })?;
    if output.status.success() {
        return Ok(input::decode(output.stdout));
    }
    let failure = Failure::new(Class::Unknown, input::decode(output.stderr).trim());
    let exit = output.status.code().and_then(|code| u8::try_from(code).ok());
    Err(Failure { exit: exit.or(failure.exit), ..failure })
}

/// Asks at the terminal about a session's parked call. With no answer, it stays parked.
pub fn ask_person(session: &str) -> Option<Approval> {
    let mut ask = command("tc-policy");
    ask.args(["ask", "-s", session]).stdin(Stdio::null()).stderr(Stdio::inherit());
    let answer = ask.output().ok()?.stdout;
    match (RawLine { bytes: answer.trim_ascii(), number: 1 }).parse().ok()?.event {
        Event::Approval(approval) => Some(approval),
        _ => None,
    }
}
