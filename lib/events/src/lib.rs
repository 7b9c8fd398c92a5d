//! The events that TinyClaw's programs exchange, the folds over them, and the loop of a stage.
//!
//! To write a stage, implement [`Stage`] and pass it to [`stage::run`].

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
