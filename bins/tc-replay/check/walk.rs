//! Follows a transcript, and at each choice that was ours asks what would be chosen today.

use std::{fmt, time::Duration};

use serde::Serialize;
use similar::TextDiff;
use tc_events::{
    Decision, Event, Result, Session, Stamp, Step, System, ToolCall, Tools, Turn, Verdict, exit,
    progress::{Next, Progress},
};

use super::oracle::Oracle;

/// The first step that would not be the same.
pub struct Difference {
    what: String,
    seq: Option<u64>,
    recorded: String,
    today: String,
}

pub struct Walk<'a> {
    dispatch: &'a mut Oracle,
    policy: &'a mut Oracle,
    progress: Progress,
    /// These two are stored only when they change.
    system: System,
    tools: Tools,
    /// A turn that is yet to be compared, as its `system` and `tools` may still come.
    opening: Option<(Box<Turn>, Stamp)>,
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
            && let Some(difference) = self.compare_opening(turn)?
        {
            return Ok(Some(Difference { seq: opened.seq, ..difference }));
        }
        let difference = match &event {
            Event::Verdict(verdict) => self.compare_verdict(verdict)?,
            Event::Usage(usage) if usage.purpose.is_none() => self.compare_step(ASK_MODEL.into()),
            // A signal was no choice of ours, and a kill or a fork leaves no other trace.
            Event::Done(done) if done.exit < exit::SIGNAL => self.compare_step(ending(done.exit)),
            _ => None,
        };
        self.remember(&event, stamp)?;
        self.progress.see(event, stamp);
        Ok(difference.map(|difference| Difference { seq: stamp.seq, ..difference }))
    }

    fn remember(&mut self, event: &Event, stamp: Stamp) -> Result<()> {
        match event {
            Event::Session(_) => (self.progress, self.system, self.tools) = Default::default(),
            Event::Turn(turn) => {
                (self.opening, self.is_in_turn) = (Some((turn.clone(), stamp)), true)
            }
            Event::System(system) => self.system = system.clone(),
            Event::Tools(tools) => self.tools = tools.clone(),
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

    fn compare_opening(&mut self, turn: Box<Turn>) -> Result<Option<Difference>> {
        self.dispatch.tell(&Event::System(self.system.clone()), Stamp::default())?;
        let names =
            |tools: &Tools| tools.tools.iter().map(|tool| format!("{}\n", tool.name)).collect();
        let compare = |event| match event {
            Event::Error(failure) => {
                differ("the turn", "it starts".into(), format!("it fails: {failure}"))
            }
            Event::Tools(tools) => differ("the tool list", names(&self.tools), names(&tools))
                .or_else(|| differ("a tool's description", pretty(&self.tools), pretty(&tools))),
            Event::System(system) => {
                differ("the system prompt", self.system.text.clone(), system.text)
            }
            // The recipe only says where things are in the prompt.
            Event::Turn(today) => differ(
                "the options",
                pretty(&turn),
                pretty(&Turn { recipe: turn.recipe.clone(), ..*today }),
            ),
            _ => None,
        };
        let today = self.dispatch.ask(&Event::Turn(turn.clone()))?;
        // Last first: a tool that is gone changes all three, and is best shown as itself.
        Ok(today.into_iter().rev().find_map(compare))
    }

    fn compare_verdict(&mut self, recorded: &Verdict) -> Result<Option<Difference>> {
        let Some(open) = self.progress.open.iter().find(|open| open.call.id == recorded.id) else {
            return Ok(None);
        };
        // No hook runs in a replay; and a verdict on a call that is running is its sub-agent's.
        let is_running = open.verdict.as_ref().is_some_and(|it| it.decision == Decision::Allow);
        if recorded.layer == "hook" || is_running {
            return Ok(None);
        }
        let args = recorded.args.as_ref().unwrap_or(&open.call.args).clone();
        let call = ToolCall { args, ..*open.call.clone() };
        let what = format!("the verdict on {} {:.200}", call.name, call.args.to_string());
        let today =
            self.policy.ask(&Event::ToolCall(call.into()))?.into_iter().find_map(
                |event| match event {
                    Event::ToolCall(call) => call.verdict.map(Ok),
                    Event::Error(failure) => Some(Err(failure.message)),
                    _ => None,
                },
            );
        Ok(match today.unwrap_or_else(|| Err("policy gave none".into())) {
            // Other words for the same decision change nothing that happens.
            Ok(today) if (today.decision, &today.leave) == (recorded.decision, &recorded.leave) => {
                None
            }
            Ok(today) => differ(&what, describe(recorded), describe(&today)),
            Err(cause) => differ(&what, describe(recorded), format!("error: {cause}")),
        })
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

fn describe(verdict: &Verdict) -> String {
    let Verdict { decision, leave, layer, reason, .. } = verdict;
    let decision = pretty(decision).replace('"', "");
    format!("decision: {decision}\nleave: {}\nlayer: {layer}\nreason: {reason}", leave.join(", "))
}

fn pretty(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).unwrap_or_default()
}

fn differ(what: &str, recorded: String, today: String) -> Option<Difference> {
    (recorded != today).then(|| Difference { what: what.into(), seq: None, recorded, today })
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = self.seq.map(|seq| format!("at seq {seq}, ")).unwrap_or_default();
        let diff = TextDiff::configure()
            .timeout(Duration::from_secs(1))
            .diff_lines(&self.recorded, &self.today);
        write!(
            f,
            "{place}{}\n{}",
            self.what,
            diff.unified_diff().missing_newline_hint(false).header("recorded", "today")
        )
    }
}
