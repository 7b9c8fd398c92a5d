//! Keeps a child running.

use std::{
    os::unix::process::CommandExt,
    process::{Command, ExitStatus, Stdio},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};
use tc_config::program;
use tc_events::{Level, exit};
use tokio::{
    process::{Child, ChildStdin, ChildStdout},
    sync::watch,
    time::{sleep, timeout},
};

use crate::gateway::Gateway;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
/// A child that lived this long starts again after the first pause.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// The time between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(5);

/// A child that is started again whenever it ends, until this is stopped or dropped.
pub struct Supervised {
    /// Its receiver lives as long as the supervising task.
    stop: watch::Sender<bool>,
    health: Arc<Health>,
}

#[derive(Default)]
struct Health {
    is_up: AtomicBool,
    restarts: AtomicU32,
}

/// How a child ended.
struct End {
    cause: String,
    /// Its settings or its credentials are wrong, which a quick restart does not mend.
    is_hopeless: bool,
}

impl From<ExitStatus> for End {
    fn from(status: ExitStatus) -> Self {
        let hopeless = [exit::USAGE, exit::CREDENTIALS].map(|code| Some(i32::from(code)));
        Self { cause: status.to_string(), is_hopeless: hopeless.contains(&status.code()) }
    }
}

impl Supervised {
    /// `talk` gets the child's stdin and stdout, once for each of its lives.
    pub fn start<Talk: Future<Output = ()> + Send + 'static>(
        gateway: &Arc<Gateway>,
        name: String,
        mut command: impl FnMut() -> Command + Send + 'static,
        mut talk: impl FnMut(ChildStdin, ChildStdout) -> Talk + Send + 'static,
    ) -> Self {
        let (stop, mut stopped) = watch::channel(false);
        let (gateway, health) = (gateway.clone(), Arc::<Health>::default());
        let supervised = Self { stop, health: health.clone() };
        tokio::spawn(async move {
            let mut pause = FIRST_PAUSE;
            loop {
                let born = Instant::now();
                health.is_up.store(true, Relaxed);
                let end = live(command(), &mut talk, &mut stopped).await;
                health.is_up.store(false, Relaxed);
                let Some(end) = end else { break };
                if end.is_hopeless {
                    pause = LONGEST_PAUSE;
                } else if born.elapsed() > LONGEST_PAUSE {
                    pause = FIRST_PAUSE;
                }
                gateway.log(
                    Level::Warn,
                    format_args!("{name}: {}; next start in {pause:?}", end.cause),
                );
                tokio::select! {
                    () = sleep(pause) => pause = LONGEST_PAUSE.min(pause * 2),
                    _ = stopped.changed() => break,
                }
                health.restarts.fetch_add(1, Relaxed);
            }
        });
        supervised
    }

    pub fn is_up(&self) -> bool {
        self.health.is_up.load(Relaxed)
    }

    pub fn restarts(&self) -> u32 {
        self.health.restarts.load(Relaxed)
    }

    pub async fn stop(&self) {
        self.stop.send_replace(true);
        self.stop.closed().await;
    }
}

/// One life of the child. Says how it ended, unless it was told to.
async fn live<Talk: Future<Output = ()> + Send + 'static>(
    command: Command,
    talk: &mut impl FnMut(ChildStdin, ChildStdout) -> Talk,
    stopped: &mut watch::Receiver<bool>,
) -> Option<End> {
    let mut child = match spawn(command) {
        Ok(child) => child,
        Err(failure) => return Some(End { cause: failure.message, is_hopeless: false }),
    };
    let (stdin, stdout) = child.stdin.take().zip(child.stdout.take())?;
    let (group, mut talking) = (group_of(&child)?, tokio::spawn(talk(stdin, stdout)));
    let end = tokio::select! {
        Ok(status) = child.wait() => Some(End::from(status)),
        _ = stopped.changed() => None,
    };
    terminate(&mut child, GRACE).await;
    // What it left behind would hold its pipes, or its port.
    let _ = killpg(group, Signal::SIGKILL);
    let _ = timeout(GRACE, &mut talking).await;
    talking.abort();
    end
}

/// Starts a child that has pipes and a process group of its own, and ends when the gateway does.
pub fn spawn(mut command: Command) -> tc_events::Result<Child> {
    program::tie_to_this_thread(
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0),
    );
    let mut command = tokio::process::Command::from(command);
    command.spawn().map_err(|error| program::cannot_start(command.as_std(), &error))
}

/// Sends SIGTERM to the group of a child that still runs, and SIGKILL if it outlasts `grace`.
pub async fn terminate(child: &mut Child, grace: Duration) {
    let Some(group) = group_of(child) else { return };
    let _ = killpg(group, Signal::SIGTERM);
    if timeout(grace, child.wait()).await.is_err() {
        let _ = killpg(group, Signal::SIGKILL);
        let _ = child.wait().await;
    }
}

fn group_of(child: &Child) -> Option<Pid> {
    child.id().map(|id| Pid::from_raw(id.cast_signed()))
}
