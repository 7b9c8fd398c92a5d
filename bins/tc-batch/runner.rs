//! What runs a record, and the fold from its events to its reply.

use blake3::Hash;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tc_config::driver::Driver;
use tc_events::{
    Class, Done, Event, Failure, Inbound, Level, Line, RawLine, Result, Session, Stamp,
    answer::Answer,
};

/// Runs turns one at a time. All else in a batch is the same wherever they run.
pub trait Runner: Send {
    /// Gives each line of the turn to `see`, down to its `done`. `key` is the same for the same
    /// work. A failure is not the record's: it means that no more can be run.
    fn run(&mut self, key: &Hash, message: Inbound, see: &mut dyn FnMut(Line<'_>)) -> Result<()>;

    /// A function that ends whichever turn is running, from another thread.
    fn canceller(&self) -> Box<dyn Fn() + Send + Sync>;
}

impl Runner for Driver {
    fn run(&mut self, _: &Hash, message: Inbound, see: &mut dyn FnMut(Line<'_>)) -> Result<()> {
        self.turn(message, see);
        Ok(())
    }

    fn canceller(&self) -> Box<dyn Fn() + Send + Sync> {
        let stopper = self.stopper();
        Box::new(move || _ = stopper.stop())
    }
}

/// What came of a record.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Reply {
    /// Null if there was nothing to report.
    pub output: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Failure>,
    pub model: Option<String>,
    /// In USD; null if a price is not known.
    pub cost: Option<f64>,
    pub session: Option<String>,
}

/// Follows one record's turn.
#[derive(Default)]
pub struct Trace {
    /// Its `session` event, which the journal renames.
    pub opening: Option<(Session, Stamp)>,
    /// The rest of its transcript.
    pub lines: Vec<u8>,
    pub reply: Reply,
    /// What needs a person's attention.
    pub warnings: Vec<String>,
    answer: Answer,
    wants_json: bool,
    is_unpriced: bool,
}

impl Reply {
    pub fn failed(failure: Failure) -> Self {
        Self { error: Some(failure), ..Self::default() }
    }
}

impl Trace {
    pub fn see(&mut self, line: Line<'_>) {
        self.answer.see(&line.event);
        let is_stored = RawLine { bytes: line.raw.as_bytes(), number: 0 }
            .kind()
            .is_ok_and(|kind| kind.is_stored());
        match line.event {
            Event::Session(session) => return self.opening = Some((session, line.stamp)),
            Event::Turn(turn) => {
                self.wants_json = turn.schema.is_some();
                self.reply.model = Some(turn.model);
            }
            Event::Usage(usage) => {
                self.is_unpriced |= usage.cost.is_none();
                let total = self.reply.cost.unwrap_or(0.0) + usage.cost.unwrap_or(0.0);
                self.reply.cost = (!self.is_unpriced).then_some(total);
                if usage.purpose.is_none() {
                    self.reply.model = Some(usage.model);
                }
            }
            Event::ToolResult(result) => {
                self.reply.cost = self.reply.cost.map(|cost| cost + result.cost)
            }
            Event::Error(failure) if failure.exit.is_some() => {
                _ = self.reply.error.get_or_insert(failure)
            }
            Event::Log(log) if log.level >= Level::Warn => self.warnings.push(log.message),
            Event::Done(done) => self.finish(&done),
            _ => {}
        }
        if is_stored {
            self.lines.extend_from_slice(line.raw.as_bytes());
            self.lines.push(b'\n');
        }
    }

    fn finish(&mut self, done: &Done) {
        if done.exit != 0 {
            let unexplained = || format!("the turn ended with exit code {}", done.exit);
            let message = done.waiting.clone().unwrap_or_else(unexplained);
            self.reply.error.get_or_insert(Failure::new(Class::Unknown, message));
        }
        match self.answer.text(done) {
            Some(text) if self.wants_json => match serde_json::from_str(text) {
                Ok(value) => self.reply.output = value,
                Err(error) => {
                    let message = format!("the answer is not JSON: {error}");
                    self.reply.error = Some(Failure::new(Class::Schema, message));
                }
            },
            text => self.reply.output = text.into(),
        }
    }
}
