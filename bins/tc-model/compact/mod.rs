//! Keeps a conversation within its window: first by cutting tool results, then by a summary.

mod job;
mod summarise;

use tc_config::models::Target;
use tc_events::{Class, Failure, Prune, Pruned, Result, exit};

pub use job::Job;

use crate::{
    conversation::{BYTES_PER_TOKEN, Message, Said},
    step::{SEND_LESS, Step},
};

/// What is left of an old tool result.
const OLD_RESULT_BYTES: usize = 1000;
/// The least that is left of a new one.
const LEAST_RESULT_BYTES: usize = 200;
/// The bounds of a summary's length.
const SUMMARY_TOKENS: (u64, u64) = (512, 4096);

impl Step<'_> {
    /// Shortens the conversation if it is time to. Gives a failure if it can never fit `target`.
    pub fn make_room(&mut self, target: &Target) -> Result<Option<Failure>> {
        let window = self.asker.model(target).context_window.map_or(u64::MAX, u64::from);
        let mut size = self.measure(target)?;
        if size > window {
            if self.conversation.least_size() > window && self.drop_rejected_messages() {
                size = self.measure(target)?;
            }
            let least = self.conversation.least_size();
            if least > window {
                let message = format!(
                    "the message comes to about {least} tokens, and the window of {} is {window}. {SEND_LESS}",
                    target.name
                );
                return Ok(Some(Failure {
                    exit: Some(exit::USAGE),
                    ..Failure::new(Class::Overflow, message)
                }));
            }
        }
        let settings = self.asker.settings.compaction.clone();
        let limit = settings.tokens.map_or(u64::MAX, u64::from).min(window / 5 * 4);
        let is_too_many =
            settings.messages.is_some_and(|most| self.conversation.asked().len() >= most);
        if size > limit || is_too_many {
            match self.shorten(target, limit, is_too_many) {
                // There is still room for this request.
                Err(failure) if size < window && failure.class != Class::Closed => {
                    self.out.warn(failure.message)
                }
                shortened => _ = shortened?,
            }
        } else if size > settings.prune_tokens.get() {
            let old = self.old_results();
            if self.conversation.savings(&old) >= settings.prune_tokens.get() {
                self.prune(old);
            }
        }
        Ok(None)
    }

    /// Brings the conversation well under `limit` tokens if it can, and says whether anything changed.
    pub fn shorten(&mut self, target: &Target, limit: u64, must_summarise: bool) -> Result<bool> {
        // From the provider's tokens to our estimate of them, which is all that there is after a cut.
        let (size, weight) = (self.measure(target)?, self.body.weight.likely);
        let limit = (limit as f64 * weight as f64 / size.max(1) as f64) as u64;
        let room = limit.saturating_sub(self.conversation.fixed_size().likely);
        let oversized = (room / 3).saturating_mul(BYTES_PER_TOKEN) as usize;
        let old = self.old_results();
        let mut recent = Prune {
            from: old.through + 1,
            through: self.conversation.seq,
            keep: oversized.max(LEAST_RESULT_BYTES),
            ..old
        };

        let saved = self.conversation.savings(&old) + self.conversation.savings(&recent);
        if !must_summarise && saved > 0 && weight.saturating_sub(saved) <= limit / 4 * 3 {
            [old, recent].into_iter().for_each(|prune| _ = self.prune_if_it_saves(prune));
            return Ok(true);
        }
        let through = self.cut(self.conversation.asked(), room / 2, 1);
        if let Some(through) = through {
            let tokens = self.summary_tokens(target, room);
            self.summarise(through, tokens)?;
            self.measure(target)?;
        }
        recent.from = 0;
        let excess = self.body.weight.likely.saturating_sub(limit);
        while self.conversation.savings(&recent) < excess && recent.keep / 2 >= LEAST_RESULT_BYTES {
            recent.keep /= 2;
        }
        Ok(excess > 0 && self.prune_if_it_saves(recent) || through.is_some())
    }

    /// The whole of a turn that only compacts.
    pub fn compact_on_demand(&mut self) -> Result<()> {
        let target = self.asker.target(self.conversation)?;
        let room = self.asker.model(&target).context_window.map_or(u64::MAX, u64::from) / 2;
        let messages = &self.conversation.messages;
        // Whoever asks wants something summarised, however short the conversation is.
        let through = self.cut(messages, room / 2, 0).or_else(|| self.cut(messages, 0, 0));
        let nothing = || Failure::new(Class::Usage, "there is nothing to compact");
        let tokens = self.summary_tokens(&target, room);
        self.summarise(through.ok_or_else(nothing)?, tokens)
    }

    /// The `seq` up to which to summarise, to keep at least `least` messages and, beyond those,
    /// no more than `tokens`. A response is one message with its results, so no cut parts them.
    fn cut(&self, messages: &[Message], tokens: u64, least: usize) -> Option<u64> {
        let totals = messages.iter().rev().scan(0_u64, |total, message| {
            *total = total.saturating_add(message.size().likely);
            Some(*total)
        });
        let kept = totals.take(self.keep()).take_while(|total| *total <= tokens).count().max(least);
        let (covered, kept) = messages.split_at(messages.len().saturating_sub(kept));
        let is_summary =
            |it: &Message| matches!(it.parts(), [part] if matches!(part.said, Said::Summary(_)));
        let through =
            kept.first().map_or(self.conversation.seq, |first| first.seq().saturating_sub(1));
        (!covered.iter().all(is_summary)).then_some(through)
    }

    /// How many recent messages are left whole. Too many would bring a summary with every request.
    fn keep(&self) -> usize {
        let settings = &self.asker.settings.compaction;
        settings.keep.min(settings.messages.map_or(usize::MAX, |most| most / 2)).max(1)
    }

    fn old_results(&self) -> Prune {
        let messages = self.conversation.asked();
        let first_kept = messages.get(messages.len().saturating_sub(self.keep()));
        let through = first_kept.map_or(0, |first| first.seq().saturating_sub(1));
        Prune { from: 0, through, what: Pruned::Results, keep: OLD_RESULT_BYTES }
    }

    fn prune_if_it_saves(&mut self, prune: Prune) -> bool {
        let saves = self.conversation.savings(&prune) > 0;
        if saves {
            self.prune(prune);
        }
        saves
    }

    /// The size of the request as it stands.
    fn measure(&mut self, target: &Target) -> Result<u64> {
        self.body.update(self.conversation, &self.asker.shape(target)?);
        Ok(self.body.size().likely)
    }

    /// A low threshold does not make a summary useless; only a small window does.
    fn summary_tokens(&mut self, target: &Target, room: u64) -> u64 {
        let window = self.asker.model(target).context_window.map_or(u64::MAX, u64::from);
        let (least, most) = SUMMARY_TOKENS;
        (room / 6).clamp(least.min(window / 8), most).max(1)
    }
}
