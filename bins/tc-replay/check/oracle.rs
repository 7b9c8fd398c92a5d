//! A running stage that is asked what it would do today.

use std::{
    io::Read,
    process::Stdio,
    sync::mpsc::{self, Receiver, Sender},
    thread,
};

use tc_config::Settings;
use tc_events::{Class, Empty, Event, Failure, OrFail, Reader, Result, Stamp, stage::SUPERVISED};

use crate::show::{self, Stage};

pub struct Oracle {
    name: &'static str,
    stage: Stage,
    said: Receiver<Event>,
}

impl Oracle {
    pub fn start(settings: &Settings, name: &'static str, option: &str) -> Result<Self> {
        let mut command = show::stage(settings, name);
        let mut stage =
            Stage::start(command.arg(option).env(SUPERVISED, "1").stdout(Stdio::piped()))?;
        let stdout =
            stage.child.stdout.take().ok_or("it has no output").or_fail(Class::Stage, name)?;
        let (sender, said) = mpsc::channel();
        // It copies what it is told, so it must be read while it is written to.
        thread::spawn(move || listen(stdout, &sender));
        Ok(Self { name, stage, said })
    }

    /// Gives it an event as background, which it only copies.
    pub fn tell(&mut self, event: &Event, stamp: Stamp) -> Result<()> {
        let mut line = Vec::new();
        event.write(Stamp { recap: true, ..stamp }, &mut line);
        self.stage.input.send(line).map_err(|_| self.gone())
    }

    /// Asks what it gives for an event, and does not wait.
    pub fn ask(&mut self, event: &Event) -> Result<()> {
        let lines = [event.to_line(), Event::Sync(Empty {}).to_line()].concat();
        self.stage.input.send(lines).map_err(|_| self.gone())
    }

    /// Sends all that it has been told and asked.
    pub fn flush(&mut self) -> Result<()> {
        self.stage.input.flush().map_err(|_| self.gone())
    }

    /// Its answer to the oldest question that was sent.
    pub fn answer(&mut self) -> Result<Vec<Event>> {
        let mut events = Vec::new();
        loop {
            match self.said.recv().map_err(|_| self.gone())? {
                Event::Sync(_) => return Ok(events),
                event => events.push(event),
            }
        }
    }

    fn gone(&self) -> Failure {
        Failure::new(
            Class::Stage,
            format!("the {} stage ended, or printed what is no event", self.name),
        )
    }
}

fn listen(output: impl Read, said: &Sender<Event>) -> Option<()> {
    let mut lines = Reader::new(output);
    loop {
        let raw = lines.read().ok()??;
        if !raw.skim().ok()?.stamp.recap {
            said.send(raw.parse().ok()?.event).ok()?;
        }
    }
}
