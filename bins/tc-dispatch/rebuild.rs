//! `--rebuild`: what a transcript's turns would be given under today's code and settings.

use tc_config::Settings;
use tc_events::{Event, Line, Output, Result, Stage, Turn};
use tc_extend::tools::Catalog;

use crate::{agents::Responder, opening::Setup, prompt::Text};

#[derive(Default)]
pub struct Rebuild {
    /// The stored system prompt, which holds the workspace files as they were.
    system: String,
    /// A turn waits here, since its `system` comes after it, if it changed.
    turn: Option<Box<Turn>>,
}

impl Stage for Rebuild {
    fn line(&mut self, line: Line<'_>, out: &mut Output) -> Result<()> {
        match line.event {
            Event::System(system) => self.system = system.text,
            Event::Turn(turn) => {
                let finished = self.sync(out);
                self.turn = Some(turn);
                return finished;
            }
            _ => {}
        }
        Ok(())
    }

    fn sync(&mut self, out: &mut Output) -> Result<()> {
        let Some(turn) = self.turn.take() else { return Ok(()) };
        let Some(recipe) = turn.recipe.as_ref().filter(|_| !turn.resumed) else {
            out.emit(&Event::Turn(turn));
            return Ok(());
        };
        let texts = recipe.quotes.iter().map(|quote| Text::quoted(quote, &self.system)).collect();
        let settings = Settings::load(&turn.workspace)?;
        let agent = settings.agent_named(turn.origin.agent.as_deref())?;
        let responder = Responder { settings: &settings, agent };
        let setup = Setup::complete(*turn, texts, &Catalog::load(&settings)?, responder)?;
        setup.into_events().iter().for_each(|event| out.emit(event));
        Ok(())
    }
}
