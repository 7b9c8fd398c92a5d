//! Follows a transcript, and at each choice that was ours asks what would be chosen today.

use std::rc::Rc;

use tc_events::{
    Decision, Event, Result, Session, Stamp, Step, System, ToolCall, Tools, Turn, Verdict, exit,
    progress::{Next, Progress},
};

use super::{
    compare::{self, Difference, differ},
    oracle::Oracle,
};

/// How many questions are sent together. To wait for each answer would take most of the time.
const BATCH: usize = 256;

/// A choice that was recorded, about which a stage has been asked.
enum Question {
    Opening(Box<Turn>, Rc<System>, Rc<Tools>),
    Verdict(Box<ToolCall>, Box<Verdict>),
}

pub struct Walk<'a> {
    dispatch: &'a mut Oracle,
    policy: &'a mut Oracle,
    progress: Progress,
    /// These two are stored only when they change.
    system: Rc<System>,
    tools: Rc<Tools>,
    /// A turn that is yet to be compared, as its `system` and `tools` may still come.
    opening: Option<(Box<Turn>, Stamp)>,
    /// Oldest first, each with its `seq`.
    asked: Vec<(Question, Option<u64>)>,
    is_in_turn: bool,
    has_session: bool,
}

impl<'a> Walk<'a> {
    pub fn new(dispatch: &'a mut Oracle, policy: &'a mut Oracle) -> Self {
        let (progress, system, tools) = Default::default();
        Self {
            dispatch,
            policy,
            progress,
            system,
            tools,
            opening: None,
            asked: Vec::new(),
            is_in_turn: false,
            has_session: false,
        }
    }

    pub fn has_turn(&self) -> bool {
        self.progress.turn.is_some()
    }

    pub fn see(&mut self, event: Event, stamp: Stamp) -> Result<Option<Difference>> {
        if !std::mem::replace(&mut self.has_session, true) {
            // The stage has seen other transcripts.
            self.policy.tell(&Event::Session(Session::default()), Stamp::default())?;
        }
        if !matches!(event, Event::System(_) | Event::Tools(_))
            && let Some((turn, opened)) = self.opening.take()
        {
            self.ask_opening(turn, opened)?;
        }
        if let Event::Verdict(verdict) = &event {
            self.ask_verdict(verdict, stamp)?;
        }
        let difference = match &event {
            Event::Usage(usage) if usage.purpose.is_none() => self.compare_step(ASK_MODEL.into()),
            // A signal was no choice of ours, and a kill or a fork leaves no other trace.
            Event::Done(done) if done.exit < exit::SIGNAL => self.compare_step(ending(done.exit)),
            _ => None,
        };
        self.remember(&event, stamp)?;
        self.progress.see(event, stamp);
        if difference.is_none() && self.asked.len() < BATCH {
            return Ok(None);
        }
        Ok(self.settle()?.or(difference.map(|difference| difference.at(stamp.seq))))
    }

    /// Waits for the answer to every question so far, and gives the first that differs.
    pub fn settle(&mut self) -> Result<Option<Difference>> {
        self.dispatch.flush()?;
        self.policy.flush()?;
        let mut first = None;
        for (question, seq) in self.asked.drain(..) {
            let difference = match question {
                Question::Opening(turn, system, tools) => {
                    compare::opening(&turn, &system, &tools, self.dispatch.answer()?)
                }
                Question::Verdict(call, recorded) => {
                    compare::verdict(&call, &recorded, self.policy.answer()?)
                }
            };
            first = first.or(difference.map(|difference| difference.at(seq)));
        }
        Ok(first)
    }

    fn remember(&mut self, event: &Event, stamp: Stamp) -> Result<()> {
        match event {
            Event::Session(_) => (self.progress, self.system, self.tools) = Default::default(),
            Event::Turn(turn) => {
                (self.opening, self.is_in_turn) = (Some((turn.clone(), stamp)), true)
            }
            Event::System(system) => self.system = system.clone().into(),
            Event::Tools(tools) => self.tools = tools.clone().into(),
            Event::Done(_) => self.is_in_turn = false,
            _ => {}
        }
        use Event::{Approval, Session, ToolResult, Tools, Turn, User};
        match event {
            Session(_) | Turn(_) | Tools(_) | User(_) | Approval(_) | ToolResult(_) => {
                self.policy.tell(event, stamp)
            }
            _ => Ok(()),
        }
    }

    fn ask_opening(&mut self, turn: Box<Turn>, stamp: Stamp) -> Result<()> {
        self.dispatch.tell(&Event::System(System::clone(&self.system)), Stamp::default())?;
        self.dispatch.ask(&Event::Turn(turn.clone()))?;
        let question = Question::Opening(turn, self.system.clone(), self.tools.clone());
        self.asked.push((question, stamp.seq));
        Ok(())
    }

    fn ask_verdict(&mut self, recorded: &Verdict, stamp: Stamp) -> Result<()> {
        let Some(open) = self.progress.open.iter().find(|open| open.call.id == recorded.id) else {
            return Ok(());
        };
        // No hook runs in a replay; and a verdict on a call that is running is its sub-agent's.
        let is_running = open.verdict.as_ref().is_some_and(|it| it.decision == Decision::Allow);
        if recorded.layer == "hook" || is_running {
            return Ok(());
        }
        let args = recorded.args.as_ref().unwrap_or(&open.call.args).clone();
        let call = Box::new(ToolCall { args, ..*open.call.clone() });
        self.policy.ask(&Event::ToolCall(call.clone()))?;
        self.asked.push((Question::Verdict(call, recorded.clone().into()), stamp.seq));
        Ok(())
    }

    fn compare_step(&self, recorded: String) -> Option<Difference> {
        let today = match self.progress.next(0) {
            _ if !self.is_in_turn => return None,
            Next::Step(Step::Model) => ASK_MODEL.into(),
            Next::Step(Step::Calls) => "run the open calls".into(),
            Next::Over(done) => ending(done.exit),
            Next::Store(events) => match events.first() {
                Some(Event::Done(done)) => ending(done.exit),
                Some(Event::Error(failure)) => format!("fail: {failure}"),
                _ => "close a call whose outcome is unknown".into(),
            },
        };
        differ("the next step", recorded, today)
    }
}

const ASK_MODEL: &str = "ask the model";

fn ending(exit: u8) -> String {
    format!("end with exit {exit}")
}
