//! Asks the stages what a record's turn would open with, at no cost and with no hook run.

use std::{
    ffi::OsString,
    io::Write,
    process::{Command, Stdio},
    thread,
};

use blake3::Hash;
use serde_json::json;
use tc_config::{Settings, program};
use tc_events::{Class, Event, Failure, Inbound, OrFail, Reader, Result, Turn, stage::SUPERVISED};

pub struct Opening {
    pub turn: Turn,
    /// All of it, as `tc-dispatch` printed it.
    pub lines: Vec<u8>,
    /// The system prompt, the tools and the message.
    content: Vec<Event>,
}

impl Opening {
    /// Fails as every record would, so that a wrong option is found before anything is sent.
    pub fn of(settings: &Settings, args: &[OsString], message: Inbound) -> Result<Self> {
        let mut dispatch = program::stage_command(settings, "dispatch");
        let lines =
            filter(dispatch.arg("--events").args(args), &Event::Inbound(message.into()).to_line())?;
        let (mut turn, mut content, mut events) =
            (Turn::default(), Vec::new(), Reader::new(&lines[..]));
        while let Some(raw) = events.read()? {
            match raw.parse()?.event {
                Event::Turn(opened) => turn = *opened,
                event @ (Event::System(_) | Event::Tools(_) | Event::User(_)) => {
                    content.push(event)
                }
                _ => {}
            }
        }
        Ok(Self { turn, lines, content })
    }

    /// A hash of the options as they were resolved, so that a changed setting or file counts too.
    pub fn fingerprint(&self, settings: &Settings) -> Hash {
        // A job may be given more money, and without tools it may be carried on from anywhere.
        let mut turn = Turn { run: String::new(), max_cost: None, ..self.turn.clone() };
        if turn.tools.is_empty() {
            turn.workspace.clear();
        }
        blake3::hash(json!([turn, self.content, settings.agent.api_url]).to_string().as_bytes())
    }
}

/// What a stage prints for this input. Its `error` event is the failure.
pub fn filter(command: &mut Command, input: &[u8]) -> Result<Vec<u8>> {
    command
        .env("TINYCLAW_REPLAY", "1")
        .env(SUPERVISED, "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut child = command.spawn().map_err(|error| program::cannot_start(command, &error))?;
    let (stdin, name) = (child.stdin.take(), command.get_program().display());
    let output = thread::scope(|scope| {
        // If it stops reading, its exit status says why.
        scope.spawn(move || stdin.map(|mut stdin| stdin.write_all(input)));
        child.wait_with_output().or_fail(Class::Stage, &name)
    })?;
    let mut lines = Reader::new(&output.stdout[..]);
    while let Some(raw) = lines.read()? {
        if let Event::Error(failure @ Failure { exit: Some(_), .. }) = raw.parse()?.event {
            return Err(failure);
        }
    }
    output
        .status
        .success()
        .then_some(output.stdout)
        .ok_or(output.status)
        .or_fail(Class::Stage, name)
}
