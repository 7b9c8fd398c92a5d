//! A server that is a child process. A thread for each pipe keeps it from ever blocking us.

use std::{
    io::{BufRead, BufReader, Read, Write},
    path::Path,
    process::{Child, Stdio},
    sync::mpsc::{self, Receiver, RecvTimeoutError, Sender},
    thread,
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};
use serde_json::Value;
use tc_config::{Settings, input, settings::plugins::McpServer};
use tc_extend::{
    child::{self, End, Group},
    executable::Launcher,
};

use super::{Envelope, Fault, MAX_MESSAGE_BYTES, Transport, time_left};

/// How long it has to end by itself, and then again after SIGTERM.
const GRACE: Duration = Duration::from_millis(500);
/// How much of the end of its stderr explains its death.
const QUOTED_BYTES: usize = 600;

pub struct Process {
    child: Child,
    /// Closing it closes the server's stdin.
    outbox: Option<Sender<String>>,
    inbox: Receiver<Result<Value, Fault>>,
    last_words: Receiver<Vec<u8>>,
    /// Why it is of no more use.
    death: Option<String>,
    _group: Group,
}

impl Process {
    pub fn start(
        settings: &Settings,
        server: &McpServer,
        program: &Path,
        args: &[String],
    ) -> Result<Self, Fault> {
        let launcher = Launcher::chosen(settings, server.in_workspace);
        let mut command = launcher.command(program, args);
        for (name, value) in &server.env {
            command.env(name, value.reveal()?);
        }
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let (mut child, _group) = child::spawn(command, Signal::SIGKILL).map_err(|error| {
            Fault::Broken(format!("{}: {}", program.display(), launcher.explain(program, &error)))
        })?;
        let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let ((mut stdin, stdout), stderr) = pipes.ok_or(Fault::Broken("it has no pipes".into()))?;

        let (outbox, to_send) = mpsc::channel::<String>();
        let (received, inbox) = mpsc::sync_channel(16);
        let (ended, last_words) = mpsc::channel();
        thread::spawn(move || to_send.iter().try_for_each(|line| stdin.write_all(line.as_bytes())));
        thread::spawn(move || messages(stdout).try_for_each(|message| received.send(message).ok()));
        thread::spawn(move || ended.send(tail(stderr)));
        Ok(Self { child, outbox: Some(outbox), inbox, last_words, death: None, _group })
    }

    fn wait(&mut self, patience: Duration) -> Option<End> {
        let deadline = Instant::now() + patience;
        loop {
            match self.child.try_wait() {
                Ok(None) if Instant::now() < deadline => thread::sleep(Duration::from_millis(2)),
                status => return status.ok().flatten().map(End::from),
            }
        }
    }

    fn died(&mut self) -> Fault {
        let cause = self.death.take().unwrap_or_else(|| {
            let end = self.wait(GRACE).map_or("it closed its output".into(), |end| end.to_string());
            let said = input::decode(self.last_words.recv_timeout(GRACE).unwrap_or_default());
            format!("it ended ({end}) {}", said.trim()).trim_end().into()
        });
        Fault::Broken(self.death.insert(cause).clone())
    }
}

impl Transport for Process {
    fn send(&mut self, message: &Value, _: Envelope<'_>) -> Result<(), Fault> {
        // If it no longer reads, its silence or its exit says so.
        let _ = self.outbox.as_ref().map(|outbox| outbox.send(format!("{message}\n")));
        Ok(())
    }

    fn receive(&mut self, deadline: Instant) -> Result<Value, Fault> {
        loop {
            // A child of the server may keep its output open, so its exit is looked for too.
            let has_ended = !self.is_alive();
            match self.inbox.recv_timeout(time_left(deadline).min(GRACE)) {
                Ok(message) => return message,
                Err(RecvTimeoutError::Timeout) if !has_ended => {}
                Err(_) => return Err(self.died()),
            }
            if Instant::now() >= deadline {
                return Err(Fault::Silent);
            }
        }
    }

    fn is_alive(&mut self) -> bool {
        self.death.is_none() && self.wait(Duration::ZERO).is_none()
    }
}

impl Drop for Process {
    /// Whatever is left after this is killed with the group.
    fn drop(&mut self) {
        self.outbox = None;
        if self.wait(GRACE).is_none() {
            let _ = killpg(Pid::from_raw(self.child.id().cast_signed()), Signal::SIGTERM);
            self.wait(GRACE);
        }
    }
}

/// Servers print banners and logs on stdout although they must not, so other lines are passed over.
fn messages(stdout: impl Read) -> impl Iterator<Item = Result<Value, Fault>> {
    let mut stdout = BufReader::new(stdout);
    std::iter::from_fn(move || {
        loop {
            let mut line = Vec::new();
            let length = (&mut stdout).take(MAX_MESSAGE_BYTES).read_until(b'\n', &mut line).ok()?;
            if length == 0 {
                return None;
            }
            if length as u64 == MAX_MESSAGE_BYTES {
                let limit = MAX_MESSAGE_BYTES >> 20;
                return Some(Err(Fault::Broken(format!("it sent more than {limit} MiB at once"))));
            }
            if let Ok(message @ Value::Object(_)) = serde_json::from_str(&input::decode(line)) {
                return Some(Ok(message));
            }
        }
    })
}

/// Reads to the end, and keeps the last lines.
fn tail(mut stderr: impl Read) -> Vec<u8> {
    let (mut kept, mut piece, mut is_cut) = (Vec::new(), [0; 8192], false);
    while let Ok(length @ 1..) = stderr.read(&mut piece) {
        kept.extend_from_slice(&piece[..length]);
        is_cut |= kept.len() > QUOTED_BYTES;
        kept.drain(..kept.len().saturating_sub(QUOTED_BYTES));
    }
    // The end of a key that was cut in two could not be redacted.
    let start = kept.iter().position(|byte| !is_cut || byte.is_ascii_whitespace());
    kept.split_off(start.unwrap_or(kept.len()))
}
