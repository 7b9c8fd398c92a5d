//! The stage: it takes in a conversation, and at `sync` asks for the next response.

use tc_config::Settings;
use tc_events::{Event, Line, Output, RawLine, Result, Stage};

use crate::{attempt::Asker, chain::Chain, conversation::Conversation, outcome, request::Body};

#[derive(Default)]
pub struct Model {
    conversation: Conversation,
    body: Body,
    asker: Asker,
    /// Something has come that has not been answered.
    is_due: bool,
    /// The settings are those of this turn.
    has_settings: bool,
}

impl Stage for Model {
    fn line(&mut self, line: Line<'_>, out: &mut Output) -> Result<()> {
        let kind = RawLine { bytes: line.raw.as_bytes(), number: 0 }.kind()?;
        // An earlier stage has failed or has answered by itself.
        let is_news =
            line.stamp.seq.is_none() && matches!(line.event, Event::Error(_) | Event::Done(_));
        if is_news || !kind.is_stored() {
            self.is_due &= !is_news;
            out.copy(line.raw);
            return Ok(());
        }
        self.has_settings &= !matches!(line.event, Event::Session(_) | Event::Turn(_));
        self.is_due = true;
        self.conversation.see(line.event, line.stamp);
        Ok(())
    }

    fn sync(&mut self, out: &mut Output) -> Result<()> {
        if !std::mem::take(&mut self.is_due) || self.conversation.asked().is_empty() {
            return Ok(());
        }
        if !self.has_settings {
            self.asker.begin_turn(Settings::load(&self.conversation.turn.workspace)?);
            self.has_settings = true;
        }
        let Self { conversation, body, asker, .. } = self;
        let wanted = Some(conversation.turn.model.as_str()).filter(|name| !name.is_empty());
        let first = tc_config::models::resolve(&asker.settings, wanted)?.or_general_key();
        let mut chain = Chain::new(&asker.settings, first, &conversation.key)?;
        loop {
            let route = chain.next(&asker.settings, out)?;
            match asker.attempt(&route, conversation, body, None, out) {
                Ok(reply) => {
                    return outcome::give(reply, &route.target, conversation, &asker.settings, out);
                }
                Err(fault) => chain.failed(&asker.settings, fault, out)?,
            }
        }
    }
}
