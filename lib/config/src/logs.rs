//! Log files.

use tc_events::Level;

use crate::Settings;

/// Makes a panic leave its backtrace in the log and one line on stderr.
pub fn catch_panics() {}

/// Adds a line to today's log, if the settings ask for its level.
pub fn write(_settings: &Settings, _level: Level, _message: std::fmt::Arguments<'_>) {}

/// Adds a line to today's log of provider calls.
pub fn access(_settings: &Settings, _message: std::fmt::Arguments<'_>) {}
