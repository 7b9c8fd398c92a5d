//! Pipes a transcript into the stage that can show it.

use std::{
    io::{BufWriter, Write},
    process::{Child, ChildStdin, Command, Stdio},
    thread,
    time::Duration,
};

use clap::Args;
use jiff::Timestamp;
use tc_config::{Settings, program};
use tc_events::{Class, Event, Line, OrFail, Output, Result, exit};

use crate::transcript::Transcript;

/// Tells the stages to run no hook.
const REPLAY_VAR: &str = "TINYCLAW_REPLAY";

/// The wait before a turn was a person's, and may have been days.
const PAUSE_BETWEEN_TURNS: Duration = Duration::from_secs(1);

#[derive(Args)]
pub struct View {
    /// Stop after the event with this seq
    #[arg(long, value_name = "SEQ", value_parser = clap::value_parser!(u64).range(1..))]
    pub until: Option<u64>,
    /// Take as long as the run did, or go SPEED times as fast
    #[arg(long, value_name = "SPEED", num_args = 0..=1, require_equals = true, default_missing_value = "1", value_parser = speed)]
    pub pace: Option<f64>,
    /// Print the events in place of the conversation
    #[arg(long)]
    pub json: bool,
}

/// A running stage, and the pipe into it.
pub struct Stage {
    pub child: Child,
    pub input: Feed,
}

pub struct Feed(BufWriter<ChildStdin>);

pub fn conversation(transcript: &Transcript, view: &View, out: &mut Output) -> Result<u8> {
    let mut clock = Clock { speed: view.pace, last: None };
    if view.json {
        let printed = transcript.each(|line| {
            clock.wait_for(&line, || out.flush())?;
            out.copy(line.raw);
            Ok(())
        });
        return printed.map(|()| 0);
    }
    let mut render = Stage::start(stage(&Settings::here()?, "render").arg("--replay"))?;
    let fed = transcript.each(|line| {
        clock.wait_for(&line, || render.input.flush())?;
        render.input.send(line.raw)
    });
    render.finish(fed)
}

pub fn request(transcript: &Transcript, number: u64) -> Result<u8> {
    let mut command = stage(&Settings::here()?, "model");
    let mut model = Stage::start(command.args(["--print-request", &number.to_string()]))?;
    let fed = transcript.each(|line| model.input.send(line.raw));
    model.finish(fed)
}

/// A command that runs a stage for a replay.
pub fn stage(settings: &Settings, name: &str) -> Command {
    let mut command = program::stage_command(settings, name);
    command.env(REPLAY_VAR, "1");
    command
}

impl Stage {
    pub fn start(command: &mut Command) -> Result<Self> {
        let spawned = command.stdin(Stdio::piped()).spawn();
        let mut child = spawned.map_err(|error| program::cannot_start(command, &error))?;
        let stdin = child.stdin.take().ok_or("it has no input").or_fail(Class::Stage, "a stage")?;
        Ok(Self { child, input: Feed(BufWriter::with_capacity(64 << 10, stdin)) })
    }

    /// Ends its input, and gives its exit code. `fed` is how the feeding went.
    pub fn finish(mut self, fed: Result<()>) -> Result<u8> {
        // A stage that stops reading has all that it needs, or says by its exit code why not.
        let fed = fed
            .or_else(|failure| if failure.class == Class::Closed { Ok(()) } else { Err(failure) });
        if fed.is_err() {
            // Or it would complain that its input is short.
            let _ = self.child.kill();
        }
        drop(self.input);
        let status = self.child.wait().or_fail(Class::Stage, "cannot wait for a stage")?;
        fed.map(|()| status.code().and_then(|code| code.try_into().ok()).unwrap_or(exit::FAILED))
    }
}

impl Feed {
    pub fn send(&mut self, line: impl AsRef<[u8]>) -> Result<()> {
        let sent =
            self.0.write_all(line.as_ref().trim_ascii_end()).and_then(|()| self.0.write_all(b"\n"));
        sent.or_fail(Class::Closed, "a stage stopped reading")
    }

    pub fn flush(&mut self) -> Result<()> {
        self.0.flush().or_fail(Class::Closed, "a stage stopped reading")
    }
}

struct Clock {
    speed: Option<f64>,
    last: Option<Timestamp>,
}

impl Clock {
    /// Waits until the line is due, after `flush` has shown those before it.
    fn wait_for(&mut self, line: &Line<'_>, flush: impl FnOnce() -> Result<()>) -> Result<()> {
        let Some((speed, now)) = self.speed.zip(line.stamp.ts) else { return Ok(()) };
        let mut gap = now
            .duration_since(self.last.replace(now).unwrap_or(now))
            .try_into()
            .unwrap_or(Duration::ZERO);
        if matches!(line.event, Event::Turn(_)) {
            gap = gap.min(PAUSE_BETWEEN_TURNS);
        }
        flush().map(|()| thread::sleep(gap.div_f64(speed)))
    }
}

fn speed(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|speed| (0.01..=1e6).contains(speed))
        .ok_or("expected a number from 0.01 up")
}
