//! What the events before a call say: the fold that policy reads.

use std::{collections::HashMap, fs::File};

use jiff::Timestamp;
use tc_config::paths;
use tc_events::{Approval, Class, Event, OnConfirm, OrFail, Reader, Result, Stamp, ToolSpec, Turn};

use crate::sources::Sources;

#[derive(Default)]
pub struct Context {
    /// Without it, the input can only make verdicts stricter.
    pub as_recorded: bool,
    pub session: String,
    pub turn: Turn,
    /// Whether the input had a `turn`, and so a list of the tools offered.
    pub has_turn: bool,
    pub turn_stored_at: Option<Timestamp>,
    pub tools: Vec<ToolSpec>,
    pub sources: Sources,
    approvals: Vec<Approval>,
    /// The place of each of this turn's calls, from 1.
    calls: HashMap<String, usize>,
}

impl Context {
    pub fn new(as_recorded: bool) -> Self {
        Self { as_recorded, ..Self::default() }
    }

    /// The context at the end of one of the user's own transcripts.
    pub fn of_session(name: &str) -> Result<Self> {
        let path = paths::session_file(name)?;
        let file = File::open(&path).or_fail(Class::Input, path.display())?;
        let (mut lines, mut context) = (Reader::new(file), Self::new(true));
        while let Some(raw) = lines.read()? {
            // Damaged lines are tc-session's to report.
            if let Ok(line) = raw.parse() {
                context.see(line.event, line.stamp);
            }
        }
        Ok(context)
    }

    pub fn see(&mut self, event: Event, stamp: Stamp) {
        match event {
            Event::Session(session) => {
                *self = Self { session: session.id, ..Self::new(self.as_recorded) }
            }
            Event::Turn(turn) => self.begin(*turn, stamp),
            Event::Tools(tools) if self.as_recorded => self.tools = tools.tools,
            Event::Approval(approval) if self.as_recorded => self.approvals.push(approval),
            Event::User(user) => self.sources.hear(user, &self.turn.origin),
            Event::ToolResult(result) => {
                self.count(&result.id);
                self.sources.read(result);
            }
            _ => {}
        }
    }

    /// Counts a call, once however often it comes.
    pub fn count(&mut self, id: &str) {
        let place = self.calls.len() + 1;
        self.calls.entry(id.into()).or_insert(place);
    }

    pub fn place_of(&self, id: &str) -> usize {
        self.calls.get(id).copied().unwrap_or(1)
    }

    /// The first answer about a call. Later ones are for its sub-agent.
    pub fn approval(&self, id: &str) -> Option<&Approval> {
        self.approvals.iter().find(|approval| approval.id == id)
    }

    fn begin(&mut self, mut turn: Turn, stamp: Stamp) {
        if !turn.resumed {
            self.approvals.clear();
            self.calls.clear();
            self.sources.begin_turn(&turn.origin);
        }
        if !self.as_recorded {
            turn.allow.clear();
            turn.workspace.clear();
            if turn.on_confirm == OnConfirm::Ask {
                turn.on_confirm = OnConfirm::Park;
            }
        }
        self.turn = turn;
        self.has_turn = true;
        self.turn_stored_at = stamp.ts;
    }
}
