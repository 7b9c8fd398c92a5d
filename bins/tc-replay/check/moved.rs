//! Reads a transcript as if it had been recorded in another workspace.

use std::path::{Path, PathBuf};

use regex::{Captures, Regex};
use serde_json::Value;
use tc_events::{Class, Event, Line, OrFail, RawLine, Result};

pub struct Move {
    to: PathBuf,
    /// Finds the recorded workspace in a line, as a whole path or the start of one.
    from: Option<Regex>,
}

impl Move {
    pub fn to(workspace: &Path) -> Self {
        Self { to: workspace.into(), from: None }
    }

    pub fn apply(&mut self, line: Line<'_>) -> Result<Event> {
        if let Event::Turn(turn) = &line.event
            && turn.workspace.parent().is_some()
        {
            let pattern =
                format!(r"([^\w/.-]){}([^\w.-])", regex::escape(&in_json(&turn.workspace)));
            self.from = Some(Regex::new(&pattern).or_fail(Class::Input, "the recorded workspace")?);
        }
        let Some(from) = &self.from else { return Ok(line.event) };
        let moved = from.replace_all(line.raw, |around: &Captures| {
            [&around[1], &in_json(&self.to), &around[2]].concat()
        });
        Ok(RawLine { bytes: moved.as_bytes(), number: 0 }.parse()?.event)
    }
}

/// As it is spelt within a JSON string.
fn in_json(path: &Path) -> String {
    let quoted = Value::from(path.to_string_lossy()).to_string();
    quoted[1..quoted.len() - 1].into()
}
