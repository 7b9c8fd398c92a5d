//! The block that is still arriving, and how often it is laid out again.

use std::time::{Duration, Instant};

use tc_events::Result;

use crate::{line::Line, reply::Reply, screen::Screen};

const SHORTEST_FRAME: Duration = Duration::from_millis(16);

/// A preview lays out its whole block, however long. So the time to the next one is this many
/// times what it took, which keeps the cost of all of them linear.
const REST_PER_WORK: u32 = 30;

#[derive(Default)]
pub struct Preview {
    lines: Vec<Line>,
    pub is_stale: bool,
    rests_until: Option<Instant>,
}

impl Preview {
    /// How long until it may be laid out again.
    pub fn rest(&self) -> Duration {
        self.rests_until
            .map(|end| end.saturating_duration_since(Instant::now()))
            .unwrap_or_default()
    }

    /// It has been erased, and should be back at once.
    pub fn wake(&mut self) {
        self.rests_until = None;
    }

    /// Paints the screen, with this and the spinner below all that is final.
    pub fn paint(
        &mut self,
        reply: &Reply,
        spinner: Option<Line>,
        screen: &mut Screen,
    ) -> Result<()> {
        if self.is_stale {
            // Fresh lines may be those that the old preview stood for.
            if !self.rest().is_zero() && !screen.has_fresh_lines() {
                return Ok(());
            }
            let start = Instant::now();
            (self.lines, self.is_stale) = (reply.preview(screen), false);
            self.rests_until = Some(start + SHORTEST_FRAME.max(start.elapsed() * REST_PER_WORK));
        }
        let shown = self.lines.len();
        self.lines.extend(spinner);
        let painted = screen.paint(&self.lines);
        self.lines.truncate(shown);
        painted
    }
}
