//! One step of a turn: attempts, each after the remedy for the last one's failure.

use std::num::NonZeroU64;

use tc_config::{models::Target, settings::models::ThinkingStyle};
use tc_events::{Class, Event, Output, Prune, Pruned, Result};

use crate::{
    attempt::Asker,
    chain::{self, Chain},
    conversation::Conversation,
    fault::Fault,
    outcome,
    request::Body,
};

/// How many overflows in a row are met by shortening the conversation.
const MAX_OVERFLOWS: u32 = 4;

pub struct Step<'a> {
    pub conversation: &'a mut Conversation,
    pub body: &'a mut Body,
    pub asker: &'a mut Asker,
    pub chain: &'a mut Chain,
    pub out: &'a mut Output,
}

impl Step<'_> {
    pub fn run(&mut self) -> Result<()> {
        if self.conversation.turn.compact.is_some() {
            return self.compact_on_demand();
        }
        self.drop_rejected_files();
        let mut overflows = 0;
        loop {
            let route = self.chain.next(self.out)?;
            let target = &*route.target;
            let answered = match self.make_room(target)? {
                Some(too_large) => {
                    self.chain.failed(&self.asker.settings, too_large.into(), self.out)?;
                    continue;
                }
                None => self.asker.attempt(&route, self.conversation, self.body, None, self.out),
            };
            let mut fault = match answered {
                Ok(reply) => {
                    self.chain.succeeded()?;
                    return outcome::give(
                        reply,
                        target,
                        self.conversation,
                        &self.asker.settings,
                        self.out,
                    );
                }
                Err(fault) => fault,
            };
            let is_mended = match fault.class() {
                Class::Overflow => {
                    overflows += 1;
                    overflows <= MAX_OVERFLOWS && self.mend_overflow(&mut fault, target)?
                }
                Class::Format => self.mend_request(&fault, target),
                _ => self.asker.learn(&fault, target, self.conversation),
            };
            match is_mended {
                true => chain::note(fault.failure, self.out),
                false => self.chain.failed(&self.asker.settings, fault, self.out)?,
            }
        }
    }

    /// Takes something out of the context, here and in the transcript.
    pub fn prune(&mut self, prune: Prune) {
        self.conversation.prune(&prune);
        self.out.emit(&Event::Prune(prune));
    }

    /// Takes out what an earlier turn failed on, if the user has moved on from it.
    pub fn drop_rejected_messages(&mut self) -> bool {
        let Some(span) = self.conversation.left_behind() else { return false };
        self.prune(Prune {
            from: *span.start(),
            through: *span.end(),
            what: Pruned::Messages,
            keep: 0,
        });
        true
    }

    /// A file is the likeliest cause of a rejection, and would be rejected again in every request.
    fn drop_rejected_files(&mut self) {
        let Some(span) = self.conversation.left_behind() else { return };
        let mut files = self.conversation.messages.iter().flat_map(|message| message.attachments());
        let has_files = files.any(|(seq, _)| span.contains(&seq));
        drop(files);
        if has_files {
            self.prune(Prune {
                from: *span.start(),
                through: *span.end(),
                what: Pruned::Attachments,
                keep: 0,
            });
        }
    }

    /// Whether the next request will be smaller.
    fn mend_overflow(&mut self, fault: &mut Fault, target: &Target) -> Result<bool> {
        let cap = self.asker.output_cap(target, self.conversation, self.body.size().likely);
        let counted = fault.requested.map(|all| all.saturating_sub(cap.unwrap_or(0)));
        let counted = counted.filter(|tokens| *tokens > self.body.size().likely);
        counted.into_iter().for_each(|tokens| self.body.recount(tokens.min(u32::MAX.into())));
        let size = self.body.size().likely;
        let model = self.asker.model(target);
        model.context_window = fault.window.and_then(NonZeroU64::new).or(model.context_window);
        let window = model.context_window.map(u64::from);
        // The cap on output may be all that was too large.
        let margin = if counted.is_some() { 16 } else { 2 };
        let has_slack = window.is_some_and(|window| size < window - window / margin);
        if has_slack && self.asker.output_cap(target, self.conversation, size) < cap {
            return Ok(true);
        }
        // An input that cannot fit is no reason to summarise all that came before it.
        let is_hopeless = window.is_some_and(|window| self.conversation.least_size() > window);
        let limit = window.unwrap_or(size).min(size) * 7 / 10;
        if !is_hopeless && self.shorten(target, limit, false)? || self.drop_rejected_messages() {
            return Ok(true);
        }
        let window =
            window.map(|tokens| format!(", and the window is {tokens}")).unwrap_or_default();
        fault.failure.message +=
            &format!("; the request is about {size} tokens{window}. {SEND_LESS}");
        Ok(false)
    }

    /// A rejected request is never sent again as it was. Where the rejection names something that
    /// can be left out, this leaves it out and says so.
    fn mend_request(&mut self, fault: &Fault, target: &Target) -> bool {
        let seals = [
            "signature",
            "cannot be modified",
            "encrypted",
            "not persisted",
            "without its required",
        ];
        if fault.mentions(&seals) && self.conversation.has_opaque() {
            self.prune(Prune {
                through: self.conversation.seq,
                what: Pruned::Opaque,
                ..Prune::default()
            });
            return true;
        }
        let asks_to_think =
            |step: &mut Self| step.asker.model(target).thinking.style != ThinkingStyle::None;
        let did_ask = asks_to_think(self);
        let has_learnt = self.asker.learn(fault, target, self.conversation);
        if did_ask && !asks_to_think(self) {
            self.out.warn(format!(
                "{} does not take that --think, and is asked without it",
                target.name
            ));
        }
        has_learnt || self.drop_rejected_messages()
    }
}

pub const SEND_LESS: &str = "Send less, or use a model with a larger window";
