//! The events that TinyClaw's programs exchange, the folds over them, and the loop of a stage.
//!
//! To write a stage, implement [`Stage`] and pass it to [`stage::run`], which reads stdin,
//! answers `sync`, turns each failure into an `error` event, and gives the exit code. This one keeps
//! the model's thinking from what follows it:
//!
//! ```no_run
//! use std::process::ExitCode;
//!
//! use tc_events::{Event, Line, Output, Result, Stage, stage};
//!
//! struct Unthinking;
//!
//! impl Stage for Unthinking {
//!     fn line(&mut self, line: Line<'_>, out: &mut Output) -> Result<()> {
//!         if !matches!(line.event, Event::Thinking(_) | Event::ThinkingDelta(_)) {
//!             // The line as it came, so that fields and types of later versions survive.
//!             out.copy(line.raw);
//!         }
//!         Ok(())
//!     }
//! }
//!
//! fn main() -> ExitCode {
//!     stage::run(&mut Unthinking).into()
//! }
//! ```
//!
//! `man/tinyclaw-events.5.md` has the format, and the rules that a stage keeps.

#![warn(missing_docs)]

pub mod answer;
mod event;
mod failure;
mod line;
mod output;
pub mod progress;
mod reader;
pub mod stage;
pub mod text;
pub mod transcript;

pub use event::*;
pub use failure::{Class, Failure, OrFail, Result, exit};
pub use line::{Line, RawLine, Stamp};
pub use output::Output;
pub use reader::{MAX_LINE_BYTES, Reader};
pub use stage::Stage;
