//! Tools that live in our other programs. `PROGRAM tool` is a stage, and is kept for the turn,
//! so that a browser keeps its page and a server its state.

use std::{
    io::{self, Write},
    process::{Child, ChildStdout, Stdio},
    sync::{Mutex, MutexGuard, PoisonError},
};

use tc_config::program;
use tc_events::{Empty, Event, Reader, Session, ToolCall, ToolResult, Turn, stage};

use crate::call::{Answer, Call};

pub struct Programs {
    /// The `session` and `turn` lines, which each process gets first.
    opening: Vec<u8>,
    idle: Mutex<Vec<Process>>,
}

struct Process {
    name: &'static str,
    child: Child,
    lines: Reader<ChildStdout>,
    /// What it has yet to be told before a call.
    news: Vec<u8>,
}

impl Programs {
    pub fn new(session: &Session, turn: &Turn) -> Self {
        let opening = [Event::Session(session.clone()), Event::Turn(turn.clone().into())];
        Self { opening: opening.map(|event| event.to_line()).concat(), idle: Mutex::default() }
    }

    /// Tells the programs of the `turn` that resumes theirs.
    pub fn resume(&mut self, turn: &Turn) {
        let line = Event::Turn(turn.clone().into()).to_line();
        self.idle().iter_mut().for_each(|process| process.news.extend(&line));
        self.opening.extend(line);
    }

    /// Makes sure of a process for each of these names. One that fails is tried again by `run`.
    pub fn start(&self, names: impl Iterator<Item = &'static str>) {
        let ready: Vec<_> = names.filter_map(|name| self.take(name).ok()).collect();
        self.idle().splice(..0, ready);
    }

    /// The call's result. What else the program gave for it is added to `events`.
    pub fn run(
        &self,
        name: &'static str,
        call: &Call,
        events: &mut Vec<Event>,
    ) -> Answer<ToolResult> {
        let mut process =
            self.take(name).map_err(|error| format!("cannot start {name}: {error}"))?;
        let judged = Event::ToolCall(Box::new(ToolCall {
            id: call.id.clone(),
            name: call.name.clone(),
            args: call.args.clone(),
            verdict: Some(call.verdict.clone()),
            opaque: None,
        }));
        let (call_line, sync) = (judged.to_line(), Event::Sync(Empty {}).to_line());
        let input = [std::mem::take(&mut process.news), call_line, sync].concat();

        let mut answer = Err(format!("{name} ended without a result"));
        let mut stdin = process.child.stdin.as_ref().ok_or("it has no input")?;
        let is_alive = std::thread::scope(|scope| {
            // It copies the opening out as it reads, so writing must not hold up reading.
            scope.spawn(move || stdin.write_all(&input));
            while let Ok(Some(raw)) = process.lines.read() {
                match raw.parse().map(|line| line.event) {
                    Ok(Event::Sync(_)) => return true,
                    Ok(Event::ToolResult(result)) => answer = Ok(result),
                    Ok(Event::Error(failure)) if answer.is_err() => answer = Err(failure.message),
                    Ok(Event::Session(_) | Event::Turn(_) | Event::ToolCall(_)) => {}
                    Ok(Event::Error(_) | Event::Unknown) | Err(_) => {}
                    Ok(event) => events.push(event),
                }
            }
            false
        });
        if is_alive {
            self.idle().insert(0, process);
        }
        answer
    }

    fn take(&self, name: &'static str) -> io::Result<Process> {
        let mut idle = self.idle();
        idle.retain_mut(|process| matches!(process.child.try_wait(), Ok(None)));
        if let Some(at) = idle.iter().position(|process| process.name == name) {
            return Ok(idle.remove(at));
        }
        let mut command = program::command(name);
        command.arg("tool").env(stage::SUPERVISED, "1");
        program::tie_to_this_thread(command.stdin(Stdio::piped()).stdout(Stdio::piped()));
        let mut child = command.spawn()?;
        let lines = Reader::new(child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?);
        Ok(Process { name, child, lines, news: self.opening.clone() })
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Process>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Process {
    /// Waiting closes its input, which ends it.
    fn drop(&mut self) {
        let _ = self.child.wait();
    }
}
