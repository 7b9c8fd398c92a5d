//! Starts Chromium on a scratch profile, and ends it.

use std::{
    env, fs,
    io::{self, Read},
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Child, ChildStdin, ChildStdout, Command, Stdio},
    time::Duration,
};

use nix::{
    sys::signal::{Signal, killpg},
    unistd::{Pid, Uid},
};
use tc_config::{Secrets, Settings, input, paths};
use tc_events::{Class, Failure, OrFail, Result};
use tc_extend::child::Hold;
use tempfile::TempDir;

use crate::page::one_line;

/// The least time that a browser is given to start.
pub const START: Duration = Duration::from_secs(60);

const NAMES: [&str; 4] = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable"];

/// Chromium speaks on descriptors 3 and 4, and ends when they close. So however we end, it does
/// too. `tail` waits for the last of its processes, and then the shell removes the profile.
const WRAPPER: &str = r#"exec 3<&0 4>&1 </dev/null; "$@" 2>&1 | tail -n 5 >&2; rm -rf "$0""#;

const FLAGS: [&str; 17] = [
    "--headless",
    "--remote-debugging-pipe",
    "--window-size=1280,900",
    "--no-first-run",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-extensions",
    "--disable-breakpad",
    "--password-store=basic",
    // The browser itself can find no host. Only the page's context has a way out: the gate.
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-features=AutofillServerCommunication,MediaRouter,OptimizationHints,Translate",
    // UDP would not pass through the gate.
    "--disable-quic",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
];

pub struct Process {
    shell: Child,
    profile: TempDir,
}

impl Process {
    /// The process, with the ends of its DevTools pipe.
    pub fn start(settings: &Settings) -> Result<(Self, ChildStdin, ChildStdout)> {
        let program = find(settings)?;
        let start = || -> io::Result<_> {
            let profile = TempDir::with_prefix("tinyclaw-browser-")?;
            let mut command = Command::new("sh");
            command.args(["-c", WRAPPER]).arg(profile.path()).arg(&program).args(FLAGS);
            command.arg(format!("--user-data-dir={}", profile.path().display()));
            // Chromium refuses to start as root with its sandbox.
            if settings.browser.no_sandbox || Uid::effective().is_root() {
                command.arg("--no-sandbox");
            }
            Secrets::gather(settings).withhold(&mut command);
            for variable in ["TMPDIR", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"] {
                command.env(variable, profile.path());
            }
            command.arg("about:blank").current_dir(profile.path()).process_group(0);
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
            let mut shell = command.spawn()?;
            let pipes = shell.stdin.take().zip(shell.stdout.take());
            let (to, from) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
            Ok((Self { shell, profile }, to, from))
        };
        start().or_fail(Class::Unknown, format_args!("cannot start {}", program.display()))
    }

    /// The failure of a browser that closed its pipe.
    pub fn ended(&mut self) -> Failure {
        let mut said = Vec::new();
        self.shell.stderr.take().map(|mut stderr| stderr.read_to_end(&mut said));
        let said = one_line(&input::decode(said));
        Failure::new(Class::Stage, format!("the browser ended: {said:.600}"))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // With the shell gone, a signal must not end us before the profile is removed.
        let _hold = Hold::new();
        let _ = killpg(Pid::from_raw(self.shell.id() as i32), Signal::SIGKILL);
        let _ = self.shell.wait();
        let _ = fs::remove_dir_all(&self.profile);
    }
}

fn find(settings: &Settings) -> Result<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    // A relative folder on PATH would be the workspace, whose files are not ours to run.
    let folders: Vec<PathBuf> = env::split_paths(&path).filter(|it| it.is_absolute()).collect();
    let names = match &settings.browser.executable_path {
        Some(path) => vec![paths::expand_home(path)],
        None => NAMES.map(PathBuf::from).into(),
    };
    let places = |name| folders.iter().map(move |folder| folder.join(name));
    names.iter().flat_map(places).find(|path| path.is_file()).ok_or_else(|| {
        let wanted = names[0].display();
        let message = format!("{wanted} was not found; install it, or set browser.executablePath");
        Failure::new(Class::Config, message)
    })
}
