//! What a record's turn left: its transcript, and its bill.

use tc_config::secrets::Secrets;
use tc_events::{Class, Done, Event, Failure, Kind, Level, Line, Log, RawLine, Stamp};

use crate::job::attachments;

#[derive(Default)]
pub struct Outcome {
    pub lines: Vec<u8>,
    /// The files that they name.
    pub blobs: Vec<String>,
    pub failure: Option<Failure>,
    pub bill: Bill,
}

#[derive(Default)]
pub struct Bill {
    /// In USD, as far as the events tell.
    pub cost: f64,
    /// The requests that were made, those that the provider accepted, and those that it counted.
    attempts: u32,
    accepted: u32,
    counted: u32,
    /// A sub-agent spent some of it.
    has_tool_cost: bool,
    /// The turn was ended, perhaps with a request on its way.
    was_cut_off: bool,
}

impl Outcome {
    /// That of a record whose turn was not started.
    pub fn refused(failure: Failure) -> Self {
        let events = [Event::Error(failure.clone()), Event::Done(Done::new(failure.code()))];
        Self {
            lines: events.iter().flat_map(Event::to_line).collect(),
            failure: Some(failure),
            ..Self::default()
        }
    }

    /// Adds a note that the submitter prints. It goes first, as nothing may follow `done`.
    pub fn warn(&mut self, message: String) {
        self.lines.splice(..0, Event::Log(Log { level: Level::Warn, message }).to_line());
    }

    pub fn see(&mut self, line: &Line<'_>, secrets: &Secrets) {
        self.bill.see(&line.event);
        match &line.event {
            Event::Error(failure) if failure.exit.is_some() => self.failure = Some(failure.clone()),
            event => self.blobs.extend(attachments(event).iter().map(|file| file.blob.clone())),
        }
        let kind = RawLine { bytes: line.raw.as_bytes(), number: 0 }.kind();
        let is_warning = matches!(&line.event, Event::Log(log) if log.level >= Level::Warn);
        if is_warning || kind.is_ok_and(Kind::is_stored) {
            self.lines.extend_from_slice(secrets.redact_json(line.raw).as_bytes());
            self.lines.push(b'\n');
        }
    }

    /// Ends the turn with another failure than its own.
    pub fn fail(&mut self, failure: Failure, stamp: Stamp) {
        Event::Error(failure.clone()).write(stamp, &mut self.lines);
        self.failure = Some(failure);
    }
}

impl Bill {
    /// Adds the price of a `request` for each that may have been billed but gave no counts.
    /// The turn's `cap` bounds those.
    pub fn at_most(&self, request: f64, cap: f64) -> f64 {
        let doubtful = self.accepted.saturating_sub(self.counted) + u32::from(self.was_cut_off);
        (self.cost + f64::from(doubtful) * request.min(cap)).min(cap).max(self.cost)
    }

    /// Whether this host's ledger is sure to have entered just `cost`.
    pub fn is_exact(&self) -> bool {
        self.attempts == self.counted && !self.has_tool_cost && !self.was_cut_off
    }

    fn see(&mut self, event: &Event) {
        match event {
            Event::Access(access) => {
                self.attempts += 1;
                self.accepted += u32::from(matches!(access.status, Some(200..300)));
            }
            Event::Usage(usage) => {
                self.cost += usage.cost.unwrap_or(0.0);
                self.counted += u32::from(!usage.estimated);
            }
            Event::ToolResult(result) => {
                self.cost += result.cost;
                self.has_tool_cost |= result.cost > 0.0;
            }
            Event::Error(failure) => {
                self.was_cut_off |= matches!(failure.class, Class::Interrupted | Class::Stage)
                    || *failure == Failure::timed_out()
            }
            _ => {}
        }
    }
}
