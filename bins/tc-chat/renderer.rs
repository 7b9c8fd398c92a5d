//! One `tc-render` for each turn: when it has exited, all is drawn and the terminal is free.

use std::{
    io::Write,
    process::{Child, Stdio},
};

use tc_config::{Settings, program};
use tc_events::{Class, Event, Failure, Line, OrFail, Outcome, Result};

pub struct Renderer(Child);

/// The lines of a parked turn that the next renderer needs, to name its calls and sum its cost.
#[derive(Default)]
pub struct Carried(Vec<(Option<String>, String)>);

impl Renderer {
    pub fn start(settings: &Settings, args: &[&str], input: Stdio) -> Result<Self> {
        let mut command = program::stage_command(settings, "render");
        let started = command.args(args).stdin(input).spawn();
        started.map(Self).map_err(|error| program::cannot_start(&command, &error))
    }

    pub fn catch_up(&mut self, carried: &Carried) {
        carried.0.iter().for_each(|(_, line)| self.write(line));
    }

    /// A turn that waits for an answer goes on, so it gets no closing line yet.
    pub fn draw(&mut self, line: &Line<'_>) {
        if !matches!(&line.event, Event::Done(done) if done.status == Outcome::Parked) {
            self.write(line.raw);
        }
    }

    pub fn finish(mut self) -> Result<()> {
        let status = self.0.wait().or_fail(Class::Stage, "the render stage")?;
        match status.code() {
            Some(1..) => {
                Err(Failure::new(Class::Stage, format!("the render stage failed ({status})")))
            }
            _ => Ok(()),
        }
    }

    fn write(&mut self, line: &str) {
        if let Some(stdin) = &mut self.0.stdin {
            // If it has died, its exit status says more than this error would.
            let _ = stdin.write_all(format!("{line}\n").as_bytes());
        }
    }
}

impl Carried {
    pub fn see(&mut self, line: &Line<'_>) {
        match &line.event {
            Event::Turn(_) | Event::Usage(_) => self.0.push((None, line.raw.into())),
            Event::ToolCall(call) => self.0.push((Some(call.id.clone()), line.raw.into())),
            Event::ToolResult(result) => self.0.retain(|(id, _)| id.as_ref() != Some(&result.id)),
            _ => {}
        }
    }
}
