//! Events that steer a turn or report on it.

use serde::{Deserialize, Serialize};

use super::is_default;
use crate::exit;

/// The last event of every turn.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Done {
    /// The exit code, in a word.
    pub status: Outcome,
    /// The exit code.
    pub exit: u8,
    /// For a parked turn: what waits, and why.
    #[serde(default, skip_serializing_if = "is_default")]
    pub waiting: Option<String>,
}

impl Done {
    /// The end of a turn that has this exit code.
    pub fn new(exit: u8) -> Self {
        let status = match exit {
            0 => Outcome::Ok,
            exit::LIMIT => Outcome::Limit,
            exit::PARKED => Outcome::Parked,
            exit::SIGNAL.. => Outcome::Interrupted,
            _ => Outcome::Failed,
        };
        Self { status, exit, waiting: None }
    }

    /// For a parked turn of this session: what waits, and the command that carries it on.
    pub fn advice(&self, session: &str) -> Option<String> {
        let waiting = self.waiting.as_ref()?;
        Some(format!(
            "{waiting}\n  to run it: tinyclaw resume -s {session} --approve   (or --deny-pending)"
        ))
    }
}

/// How a turn ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// It is answered.
    #[default]
    Ok,
    /// A limit ended it.
    Limit,
    /// A call waits for a person.
    Parked,
    /// A signal ended it.
    Interrupted,
    /// Anything else.
    #[serde(other)]
    Failed,
}

/// A question to a running stage, which answers as it would the subcommand of that name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ask {
    /// What is wanted.
    #[serde(rename = "for")]
    pub question: Question,
    /// With `next`: the exit code of the last step.
    #[serde(default, skip_serializing_if = "is_default")]
    pub exit: u8,
}

/// What a stage can be asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Question {
    /// The next step of the turn.
    #[default]
    Next,
    /// The conversation, from where the last answer left off.
    Context,
    /// The open calls, after what policy needs of the turn.
    Pending,
    /// The next step, and then the `context` or the `pending` that it needs.
    Work,
    /// The tools that there are.
    Tools,
}

/// The answer to `next`, unless the turn is over: then `done` is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "step", rename_all = "snake_case")]
pub enum Step {
    /// Ask the model.
    Model,
    /// Judge and run the open calls.
    Calls,
}

/// What a stage is busy with.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Status {
    /// A few words for a spinner.
    pub text: String,
}

/// A line for the log. From `warn` up it needs attention, and is shown on stderr too.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Log {
    /// How much it matters.
    #[serde(default)]
    pub level: Level,
    /// One line.
    pub message: String,
}

/// How much a log line matters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Level {
    Trace,
    Debug,
    #[default]
    Info,
    Warn,
    Error,
    Fatal,
}

/// The body of an event that has no fields.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Empty {}
