//! The stage: it takes in a conversation, and at `sync` asks for the next response.

use tc_config::{Settings, program};
use tc_events::{Event, Line, Output, RawLine, Result, Stage};

use crate::{
    attempt::Asker, chain::Chain, conversation::Conversation, request::Body, schema, step::Step,
};

pub fn main(gives_deltas: bool) -> ! {
    program::stage_main(|| {
        let mut model = Model::default();
        model.asker.gives_deltas = gives_deltas;
        let exit = tc_events::stage::run(&mut model);
        // The driver waits for this process, and freeing a long conversation takes time.
        std::mem::forget(model);
        Ok(exit)
    })
}

#[derive(Default)]
struct Model {
    conversation: Conversation,
    body: Body,
    asker: Asker,
    /// Made with the settings, once a turn: a key's command may be slow, or may ask a person.
    chain: Option<Chain>,
    /// Something has come that has not been answered.
    is_due: bool,
}

impl Stage for Model {
    fn line(&mut self, line: Line<'_>, out: &mut Output) -> Result<()> {
        let kind = RawLine { bytes: line.raw.as_bytes(), number: 0 }.kind()?;
        // An earlier stage has failed, or has answered by itself.
        let is_over = line.stamp.seq.is_none()
            && matches!(
                &line.event,
                Event::Error(tc_events::Failure { exit: Some(_), .. }) | Event::Done(_)
            );
        if is_over || !kind.is_stored() {
            self.is_due &= !is_over;
            out.copy(line.raw);
            return Ok(());
        }
        if matches!(line.event, Event::Session(_) | Event::Turn(_)) {
            self.chain = None;
        }
        self.is_due = true;
        self.conversation.see(line.event, line.stamp);
        Ok(())
    }

    fn sync(&mut self, out: &mut Output) -> Result<()> {
        let Self { conversation, body, asker, chain, is_due } = self;
        let has_work = conversation.turn.compact.is_some() || !conversation.asked().is_empty();
        if !(std::mem::take(is_due) && has_work) {
            return Ok(());
        }
        let chain = match chain {
            Some(chain) => chain.rewind().map(|()| chain)?,
            None => {
                asker.use_settings(Settings::load(&conversation.turn.workspace)?);
                // A schema that is wrong should not cost a request.
                conversation.schema().map(schema::compile).transpose()?;
                let first = asker.target(conversation)?;
                chain.insert(Chain::new(&asker.settings, first, &conversation.key)?)
            }
        };
        Step { conversation, body, asker, chain, out }.run()
    }
}
