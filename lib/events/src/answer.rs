//! A turn's answer, as a fold over its events.

use crate::{Done, Event, Stop};

/// What a model may answer under `--quiet-ok`.
pub const NOTHING_TO_REPORT: &str = "NOTHING_TO_REPORT";

/// Follows one turn, and keeps the text of its last response.
#[derive(Debug, Default)]
pub struct Answer {
    draft: String,
    text: String,
    quiet_ok: bool,
}

impl Answer {
    /// Takes in the turn's next event.
    pub fn see(&mut self, event: &Event) {
        match event {
            Event::Turn(turn) => *self = Self { quiet_ok: turn.quiet_ok, ..Self::default() },
            Event::Access(_) => self.draft.clear(),
            Event::Text(block) => self.draft.push_str(&block.text),
            Event::Usage(usage) if usage.purpose.is_none() => {
                self.text = std::mem::take(&mut self.draft);
                if usage.stop == Stop::Calls {
                    self.text.clear();
                }
            }
            Event::Outbound(reply) => self.text.clone_from(&reply.text),
            _ => {}
        }
    }

    /// The answer of a turn that ended so. A turn that did not succeed has none.
    pub fn text(&self, done: &Done) -> Option<&str> {
        // Models like to dress the word in Markdown or end it with a full stop.
        let bare = self.text.trim_matches(|c: char| c.is_whitespace() || "`*.".contains(c));
        let quiet = self.quiet_ok && bare == NOTHING_TO_REPORT;
        (done.exit == 0 && !quiet && !self.text.trim().is_empty()).then_some(&self.text)
    }
}
