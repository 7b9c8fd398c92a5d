//! Follows a turn's events: for its answer, and for what to show until then.

use std::time::{Duration, Instant};

use tc_events::{Act, Done, Event, Failure, Outbound, Stop, answer::Answer};

use crate::lane::Job;

const TYPING_EVERY: Duration = Duration::from_secs(4);
/// Platforms take about one edit a second in a chat, and fewer in a group.
const DRAFT_EVERY: [Duration; 2] = [Duration::from_millis(1200), Duration::from_secs(4)];
/// A draft is one message, so more text than this would not show.
const MAX_DRAFT_BYTES: usize = 16 << 10;

#[derive(Default)]
pub struct Follow {
    pub answer: Answer,
    pub failure: Option<Failure>,
    /// The session that it went to, which `/new` changes.
    pub session: Option<String>,
    pub has_turn: bool,
    /// Its last response ended at the limit on output.
    pub is_cut_off: bool,
    streamed: String,
    /// How much of that is shown, and since when.
    drafted: Option<(usize, Instant)>,
    typed_at: Option<Instant>,
}

impl Follow {
    /// Gives the turn's `done`, when that comes.
    pub fn see(&mut self, event: Event) -> Option<Done> {
        self.answer.see(&event);
        if let Event::Usage(usage) = &event {
            self.is_cut_off = usage.purpose.is_none() && usage.stop == Stop::Length;
        }
        match event {
            Event::Session(session) => self.session = Some(session.id),
            Event::Turn(_) => (self.has_turn, self.failure) = (true, None),
            Event::TextDelta(delta) if self.streamed.len() < MAX_DRAFT_BYTES => {
                self.streamed.push_str(&delta.text);
                self.drafted.get_or_insert_with(|| (0, Instant::now()));
            }
            Event::StreamReset(_) | Event::Usage(_) => {
                (self.streamed, self.drafted) = Default::default()
            }
            Event::Error(failure) if failure.exit.is_some() => {
                _ = self.failure.get_or_insert(failure)
            }
            Event::Done(done) => return Some(done),
            _ => {}
        }
        None
    }

    /// A draft or a sign of typing, if one is due.
    pub fn hint(&mut self, job: &Job) -> Option<Outbound> {
        // The last word may be half of a secret, which nothing could redact.
        let end = self.streamed.rfind(|c: char| !c.is_ascii_graphic()).unwrap_or(0);
        let pace = DRAFT_EVERY[usize::from(job.to.group)];
        let (act, text) =
            if self.drafted.is_some_and(|(shown, at)| end > shown && at.elapsed() >= pace) {
                self.drafted = Some((end, Instant::now()));
                (Act::Draft, self.streamed[..end].into())
            } else if self.typed_at.is_none_or(|at| at.elapsed() >= TYPING_EVERY) {
                self.typed_at = Some(Instant::now());
                (Act::Typing, String::new())
            } else {
                return None;
            };
        Some(Outbound {
            text,
            to: Some(job.to.clone()),
            id: Some(job.id.clone()),
            act,
            session: None,
        })
    }
}
