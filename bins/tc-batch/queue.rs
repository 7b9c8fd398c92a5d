//! Runs records on other hosts, through `tc-queue submit`, whose source describes the exchange.

use std::{
    collections::HashMap,
    io::Write,
    mem,
    os::unix::process::CommandExt,
    process::{Child, ChildStdin, ChildStdout, Stdio},
    sync::{
        Arc, Mutex, OnceLock,
        mpsc::{self, Sender},
    },
    thread,
};

use blake3::Hash;
use tc_config::program;
use tc_events::{Class, Done, Event, Failure, Inbound, Line, Reader, Result, Turn, text};

use crate::{cli::Cli, pool::lock, runner::Runner};

/// The process. Dropping it leaves the records that wait on the queue.
pub struct Queue {
    /// Its `run` is a hash of the job's options.
    pub turn: Turn,
    pub remote: Remote,
    child: Child,
}

/// Each clone waits for one record at a time.
#[derive(Clone)]
pub struct Remote(Arc<Link>);

struct Link {
    input: Mutex<Option<ChildStdin>>,
    /// Who waits for each key's events.
    waiting: Mutex<HashMap<String, Sender<Vec<u8>>>>,
    /// Why no more results will come.
    ended: OnceLock<Failure>,
}

impl Queue {
    /// Returns once the server has the job.
    pub fn open(url: &str, job: &str, cli: &Cli) -> Result<Self> {
        let mut command = program::command("tc-queue");
        command
            .arg("submit")
            .args([format!("--queue={url}"), format!("--job={job}")])
            .args(&cli.turn_args);
        // Ctrl-C must not reach it, as it has records to withdraw then.
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0);
        let mut child = command.spawn().map_err(|error| program::cannot_start(&command, &error))?;
        let mut output = Reader::new(child.stdout.take().ok_or_else(died)?);
        let turn = match output.read()?.ok_or_else(died)?.parse()?.event {
            Event::Turn(turn) => *turn,
            Event::Error(failure) => return Err(failure),
            _ => return Err(died()),
        };
        let link = Link {
            input: Mutex::new(child.stdin.take()),
            waiting: Mutex::default(),
            ended: OnceLock::new(),
        };
        let link = Arc::new(link);
        let remote = Remote(link.clone());
        thread::spawn(move || {
            link.ended.get_or_init(|| link.deliver(output).err().unwrap_or_else(died));
            lock(&link.waiting).clear();
        });
        Ok(Self { turn, remote, child })
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        lock(&self.remote.0.input).take();
        _ = self.child.wait();
    }
}

impl Link {
    fn deliver(&self, mut output: Reader<ChildStdout>) -> Result<()> {
        let (mut key, mut lines) = (None, Vec::new());
        while let Some(raw) = output.read()? {
            if key.is_none() {
                match raw.parse()?.event {
                    Event::Inbound(head) => key = head.session,
                    Event::Log(log) => text::complain(log.message),
                    Event::Error(failure) => return Err(failure),
                    _ => {}
                }
                continue;
            }
            lines.extend_from_slice(raw.bytes);
            lines.push(b'\n');
            if raw.kind()? == tc_events::Kind::Done {
                let (waiter, lines) = (
                    key.take().and_then(|key| lock(&self.waiting).remove(&key)),
                    mem::take(&mut lines),
                );
                _ = waiter.map(|waiter| waiter.send(lines));
            }
        }
        Ok(())
    }

    fn send(&self, event: &Event) {
        // If it has ended, its output says why.
        lock(&self.input).iter_mut().for_each(|input| _ = input.write_all(&event.to_line()));
    }
}

impl Runner for Remote {
    fn run(&mut self, key: &Hash, message: Inbound, see: &mut dyn FnMut(Line<'_>)) -> Result<()> {
        let (Self(link), (waiter, result)) = (self, mpsc::channel());
        let mut waiting = lock(&link.waiting);
        link.ended.get().cloned().map_or(Ok(()), Err)?;
        waiting.insert(key.to_string(), waiter);
        drop(waiting);
        link.send(&Event::Inbound(Inbound { session: Some(key.to_string()), ..message }.into()));
        let lines = result.recv().map_err(|_| link.ended.get_or_init(died).clone())?;
        let mut lines = Reader::new(&lines[..]);
        while let Some(raw) = lines.read()? {
            see(raw.parse()?);
        }
        Ok(())
    }

    fn canceller(&self) -> Box<dyn Fn() + Send + Sync> {
        let link = self.0.clone();
        Box::new(move || {
            link.send(&Event::Done(Done::default()));
            lock(&link.input).take();
        })
    }
}

fn died() -> Failure {
    Failure::new(Class::Stage, "tc-queue ended before the batch did")
}
