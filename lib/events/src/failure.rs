//! The one error type, which is also the `error` event, and the exit codes.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Exit codes, which mean the same in every program.
pub mod exit {
    /// A rejected request, a refusal, a fault.
    pub const FAILED: u8 = 1;
    /// Bad usage, config or input; nothing was sent.
    pub const USAGE: u8 = 2;
    /// A limit ended the run.
    pub const LIMIT: u8 = 3;
    /// A call waits for a person.
    pub const PARKED: u8 = 4;
    /// Try again later.
    pub const LATER: u8 = 75;
    /// Credentials or billing.
    pub const CREDENTIALS: u8 = 77;
    /// Added to the number of the signal that ended the run.
    pub const SIGNAL: u8 = 128;
    /// Nobody reads stdout any more: what a shell reports for SIGPIPE.
    pub const CLOSED: u8 = SIGNAL + 13;
}

/// A result whose error is a [`Failure`].
pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// Something that went wrong.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    /// Its kind.
    #[serde(default)]
    pub class: Class,
    /// Its cause, then its remedy if there is one.
    pub message: String,
    /// With an exit code it ends the turn; without, the work went on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit: Option<u8>,
}

/// The kinds of failure.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Class {
    /// A wrong option or argument.
    Usage,
    /// A wrong or missing setting.
    Config,
    /// Input that cannot be read.
    Input,
    /// A key was refused.
    Auth,
    /// The account has no money.
    Billing,
    /// The provider asks for a pause.
    RateLimit,
    /// The other side fell silent, or could not be reached.
    Timeout,
    /// The provider is down.
    Overload,
    /// The conversation does not fit the model.
    Overflow,
    /// The provider rejected the request.
    Format,
    /// The model declined.
    Refusal,
    /// The answer missed its schema.
    Schema,
    /// Rounds, time, a loop, or a cut-off answer.
    Limit,
    /// `--max-cost` or a budget is spent.
    Budget,
    /// Another run holds the session.
    Busy,
    /// Our own files could not be read or written.
    Storage,
    /// A program crashed or broke the protocol.
    Stage,
    /// A signal.
    Interrupted,
    /// Stdout was closed.
    Closed,
    /// Anything else.
    #[default]
    #[serde(other)]
    Unknown,
}

impl Class {
    fn exit(self) -> u8 {
        match self {
            Self::Usage | Self::Config | Self::Input => exit::USAGE,
            Self::Auth | Self::Billing => exit::CREDENTIALS,
            Self::RateLimit | Self::Timeout | Self::Overload | Self::Busy => exit::LATER,
            Self::Limit | Self::Budget => exit::LIMIT,
            Self::Closed => exit::CLOSED,
            _ => exit::FAILED,
        }
    }
}

impl Failure {
    /// A failure that ends the turn with its class's exit code.
    pub fn new(class: Class, message: impl Into<String>) -> Self {
        Self { class, message: message.into(), exit: Some(class.exit()) }
    }

    /// A wrong option or argument.
    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(Class::Usage, message)
    }

    /// The failure of a run that got this signal.
    pub fn signal(number: i32) -> Self {
        let name = nix::sys::signal::Signal::try_from(number).map_or("a signal", |it| it.as_str());
        let exit = Some(exit::SIGNAL.saturating_add(number as u8));
        Self { exit, ..Self::new(Class::Interrupted, format!("stopped by {name}")) }
    }

    /// The failure of a run that met its `--timeout`.
    pub fn timed_out() -> Self {
        Self::new(Class::Limit, "the run took longer than its --timeout")
    }

    /// The code with which a program exits on it.
    pub fn code(&self) -> u8 {
        self.exit.unwrap_or(exit::FAILED)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}

/// Turns any error into a [`Failure`].
pub trait OrFail<T> {
    /// The message is `what`, then the error. Pass `format_args!`, which costs nothing on success.
    fn or_fail(self, class: Class, what: impl fmt::Display) -> Result<T>;
}

impl<T, E: fmt::Display> OrFail<T> for Result<T, E> {
    fn or_fail(self, class: Class, what: impl fmt::Display) -> Result<T> {
        self.map_err(|error| Failure::new(class, format!("{what}: {error}")))
    }
}
