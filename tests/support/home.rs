//! Runs the built programs as cron would: a bare environment, a scratch home and no terminal.

use std::{
    collections::BTreeMap,
    fs,
    io::{Read, Write},
    os::unix::{
        fs::PermissionsExt,
        process::{CommandExt, ExitStatusExt},
    },
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::LazyLock,
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use jiff::{Timestamp, tz::TimeZone};
use nix::{
    sys::signal::{SigHandler, Signal, kill, killpg, signal},
    unistd::{Pid, setsid},
};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Api, Provider, Step};

/// The mock provider's key, which must never be seen anywhere else.
pub const KEY: &str = "sk-test-7f3a9c1e5b2d4086";

/// Generous, since it only bounds a test that has already gone wrong.
const PATIENCE: Duration = Duration::from_secs(90);

/// The programs under test. `scripts/bench` names the optimised ones.
pub fn bin_dir() -> &'static Path {
    static NAMED: LazyLock<Option<PathBuf>> =
        LazyLock::new(|| std::env::var_os("TINYCLAW_BIN").map(PathBuf::from));
    NAMED.as_deref().unwrap_or(Path::new(env!("CARGO_BIN_EXE_tinyclaw")).parent().unwrap())
}

/// A file of the repository.
pub fn repo(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub struct Home {
    /// `HOME`.
    pub root: PathBuf,
    /// `TINYCLAW_HOME`.
    pub state: PathBuf,
    /// The workspace, in which programs start.
    pub workspace: PathBuf,
    pub env: BTreeMap<String, String>,
    _dir: TempDir,
}

impl Home {
    pub fn new() -> Self {
        let dir = TempDir::with_prefix("tinyclaw-").unwrap();
        let root = dir.path().canonicalize().unwrap();
        let (state, workspace) = (root.join(".tc"), root.join("project"));
        fs::create_dir(&state).unwrap();
        fs::create_dir(&workspace).unwrap();
        let env = [
            ("PATH", format!("{}:/usr/bin:/bin", bin_dir().display())),
            ("HOME", root.display().to_string()),
            ("TINYCLAW_HOME", state.display().to_string()),
            ("MOCK_KEY", KEY.into()),
        ];
        let env = env.into_iter().map(|(name, value)| (name.into(), value)).collect();
        Self { root, state, workspace, env, _dir: dir }
    }

    /// Starts a provider named `mock`, with the models `big` (the default) and `small`.
    pub fn serve(&self, script: impl IntoIterator<Item = Step>) -> Provider {
        self.serve_api(Api::Chat, script)
    }

    pub fn serve_api(&self, api: Api, script: impl IntoIterator<Item = Step>) -> Provider {
        let provider = Provider::start(script);
        let model = |id| json!({"id": id, "contextWindow": 200_000, "maxTokens": 1000, "price": {"input": 10, "output": 10}});
        self.configure(json!({
            "agent": {"model": "mock/big"},
            "models": {"providers": {"mock": {
                "api": api.setting(),
                "baseUrl": provider.url,
                "apiKeys": ["${MOCK_KEY}"],
                "models": [model("big"), model("small")],
            }}},
        }));
        provider
    }

    /// Lays `settings` over the user's file: objects merge, and all else replaces.
    pub fn configure(&self, settings: Value) {
        fn merge(under: &mut Value, over: Value) {
            match over {
                Value::Object(fields) if under.is_object() => {
                    fields.into_iter().for_each(|(key, value)| merge(&mut under[key], value));
                }
                over => *under = over,
            }
        }
        let path = self.state.join("config.json5");
        let mut all =
            fs::read_to_string(&path).map_or(json!({}), |text| json5::from_str(&text).unwrap());
        merge(&mut all, settings);
        self.put(path, serde_json::to_string_pretty(&all).unwrap());
    }

    /// Sets a time zone in which it is about noon, so that no midnight passes during the test.
    pub fn at_noon(&self) -> String {
        let hours = 12 - Timestamp::now().to_zoned_datetime(TimeZone::UTC).hour();
        let zone = format!("Etc/GMT{:+}", -hours);
        self.configure(json!({"agent": {"timezone": zone}}));
        zone
    }

    pub fn set_env(&mut self, name: &str, value: impl ToString) {
        self.env.insert(name.into(), value.to_string());
    }

    /// Writes a file; a relative path is in the workspace.
    pub fn put(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.workspace.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Writes an executable `sh` script.
    pub fn script(&self, path: impl AsRef<Path>, body: &str) -> PathBuf {
        // Written by a child: a file that one test thread has open while another forks is "busy".
        let path = self.put(path, "");
        let mut write = Command::new("sh");
        write
            .args(["-c", r#"printf '#!/bin/sh\n%s\n' "$1" > "$0".new && mv "$0".new "$0""#])
            .arg(&path)
            .arg(body);
        assert!(write.status().unwrap().success());
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.workspace.join(path);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    pub fn has(&self, path: impl AsRef<Path>) -> bool {
        self.workspace.join(path).exists()
    }

    pub fn session_file(&self, name: &str) -> PathBuf {
        self.state.join(format!("sessions/{name}.jsonl"))
    }

    /// A session's stored events.
    pub fn session(&self, name: &str) -> Vec<Value> {
        events(&self.read(self.session_file(name)))
    }

    /// A command in a session of its own, so that it has no terminal and can be killed whole.
    pub fn command(&self, argv: &[&str]) -> Command {
        let mut command = Command::new(argv[0]);
        command.args(&argv[1..]).current_dir(&self.workspace).env_clear().envs(&self.env);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // SAFETY: these are system calls, which are safe between fork and exec.
        unsafe {
            command.pre_exec(|| {
                // A shell's background job, or `nohup`, would pass these on as ignored.
                for number in [Signal::SIGINT, Signal::SIGQUIT, Signal::SIGHUP, Signal::SIGTERM] {
                    signal(number, SigHandler::SigDfl)?;
                }
                Ok(setsid().map(drop)?)
            })
        };
        command
    }

    pub fn start(&self, argv: &[&str]) -> Running {
        Running::start(&mut self.command(argv))
    }

    pub fn run(&self, argv: &[&str]) -> Ran {
        self.start(argv).wait()
    }

    /// Runs a program with `input` piped to it.
    pub fn pipe(&self, input: impl AsRef<[u8]>, argv: &[&str]) -> Ran {
        let mut running = Running::start(self.command(argv).stdin(Stdio::piped()));
        let (mut stdin, input) = (running.child.stdin.take().unwrap(), input.as_ref().to_vec());
        thread::spawn(move || stdin.write_all(&input));
        running.wait()
    }

    pub fn claw(&self, args: &[&str]) -> Ran {
        self.run(&[&["tinyclaw"], args].concat())
    }

    pub fn sh(&self, script: &str) -> Ran {
        self.run(&["bash", "-c", script])
    }
}

/// A program that was started. Its process group is killed if the test ends first.
pub struct Running {
    pub child: Child,
    output: [Option<JoinHandle<String>>; 2],
}

impl Running {
    /// Collects stdout and stderr where they are piped.
    pub fn start(command: &mut Command) -> Self {
        let mut running = Self::interactive(command);
        running.output[0] = running.child.stdout.take().map(collect);
        running
    }

    /// Leaves stdout in `child`, for the test to read as it comes.
    pub fn interactive(command: &mut Command) -> Self {
        let mut child = command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let output = [None, child.stderr.take().map(collect)];
        Self { child, output }
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id() as i32)
    }

    pub fn signal(&self, signal: Signal) {
        kill(self.pid(), signal).unwrap();
    }

    /// As Ctrl-C and `timeout` do.
    pub fn signal_group(&self, signal: Signal) {
        killpg(self.pid(), signal).unwrap();
    }

    pub fn wait(mut self) -> Ran {
        self.child.stdin = None;
        wait_for("the program to end", || self.child.try_wait().unwrap().is_some());
        let status = self.child.wait().unwrap();
        wait_for("its output to close", || {
            self.output.iter().flatten().all(JoinHandle::is_finished)
        });
        let [stdout, stderr] = std::mem::take(&mut self.output)
            .map(|it| it.map(|it| it.join().unwrap()).unwrap_or_default());
        Ran {
            code: status.code().unwrap_or_else(|| 128 + status.signal().unwrap()),
            stdout,
            stderr,
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            let _ = killpg(self.pid(), Signal::SIGKILL);
            let _ = self.child.kill();
            let _ = self.child.wait();
        }
    }
}

fn collect(mut pipe: impl Read + Send + 'static) -> JoinHandle<String> {
    thread::spawn(move || {
        let mut bytes = Vec::new();
        let _ = pipe.read_to_end(&mut bytes);
        String::from_utf8_lossy(&bytes).into_owned()
    })
}

/// A program that has ended. A signal's `code` is 128 and its number.
#[derive(Debug)]
#[must_use = "check the exit code"]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// What a program printed, once its exit code has been checked.
#[derive(Debug)]
pub struct Printed {
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Printed {
        assert_eq!(self.code, code, "stderr: {:.2000}\nstdout: {:.2000}", self.stderr, self.stdout);
        Printed { stdout: self.stdout, stderr: self.stderr }
    }

    #[track_caller]
    pub fn ok(self) -> Printed {
        self.exits(0)
    }
}

impl Printed {
    pub fn events(&self) -> Vec<Value> {
        events(&self.stdout)
    }

    pub fn of_type(&self, kind: &str) -> Vec<Value> {
        of_type(&self.events(), kind)
    }
}

#[track_caller]
pub fn events(ndjson: &str) -> Vec<Value> {
    let parse =
        |line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}: {line:.300}"));
    ndjson.lines().filter(|line| !line.is_empty()).map(parse).collect()
}

pub fn of_type(events: &[Value], kind: &str) -> Vec<Value> {
    events.iter().filter(|event| event["type"] == kind).cloned().collect()
}

/// One field of each event.
pub fn field(events: &[Value], name: &str) -> Vec<Value> {
    events.iter().map(|event| event[name].clone()).collect()
}

pub fn ndjson(events: &[Value]) -> String {
    events.iter().map(|event| format!("{event}\n")).collect()
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in: {text:.3000}");
}

#[track_caller]
pub fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "{part:?} is in: {text:.3000}");
}

#[track_caller]
pub fn wait_for(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(3));
    }
}

/// Says that a test did not run, past the harness's capture of output.
pub fn skip_loudly(why: &str) {
    let test = thread::current().name().unwrap_or("a test").to_owned();
    let _ = writeln!(std::io::stderr(), "\n*** SKIPPED {test}: {why} ***");
}

/// Property tests are seeded, so that a failure in CI is a failure everywhere.
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(0x7c1a);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}
