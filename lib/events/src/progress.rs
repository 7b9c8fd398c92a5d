//! The whole logic of a turn, as one pure fold: what has happened, and so what comes next.

use crate::{
    Class, Decision, Done, Event, Failure, Stamp, Step, Stop, ToolCall, ToolResult, Turn, Verdict,
    exit,
};

/// The rounds that a turn may take unless it says otherwise.
pub const DEFAULT_MAX_ROUNDS: u32 = 20;

const UNKNOWN_OUTCOME: &str = "The run was interrupted during this call, so its outcome is unknown. \
                               Check its effects before repeating it.";
const NOT_RUN: &str = "Not run: the user sent a new message instead.";

/// The state of a session's last turn.
#[derive(Debug, Default)]
pub struct Progress {
    /// Its options; `None` in a session that has had no turn.
    pub turn: Option<Box<Turn>>,
    /// The calls that have no result, in order.
    pub open: Vec<OpenCall>,
    /// How it ended, if it has.
    pub done: Option<Done>,
    /// Calls of a response that no `usage` has closed yet.
    draft: Vec<OpenCall>,
    rounds: u32,
    wants_model: bool,
    stop: Stop,
    failed: Option<u8>,
}

/// A call without a result.
#[derive(Debug)]
pub struct OpenCall {
    /// The call.
    pub call: Box<ToolCall>,
    /// Its place in the transcript.
    pub stamp: Stamp,
    /// Its last verdict, unless that is to be made again.
    pub verdict: Option<Verdict>,
}

/// What to do next.
#[derive(Debug, PartialEq)]
pub enum Next {
    /// Run this step.
    Step(Step),
    /// Store these events, and ask again.
    Store(Vec<Event>),
    /// Nothing: the turn is over.
    Over(Done),
}

impl Progress {
    /// Takes in the transcript's next event.
    pub fn see(&mut self, event: Event, stamp: Stamp) {
        match event {
            Event::Turn(turn) => self.begin(turn),
            // A script may append a message with no `turn` before it.
            Event::User(_) => (self.wants_model, self.done, self.failed) = (true, None, None),
            Event::Note(_) => self.wants_model = true,
            Event::Access(_) => self.draft.clear(),
            Event::ToolCall(call) => self.draft.push(OpenCall { call, stamp, verdict: None }),
            Event::Usage(usage) if usage.purpose.is_none() => {
                self.rounds += 1;
                self.stop = usage.stop;
                self.open = std::mem::take(&mut self.draft);
                self.wants_model = !self.open.is_empty() || usage.stop == Stop::Pause;
            }
            Event::Compaction(_) | Event::Prune(_) if self.only_compacts() => {
                self.wants_model = false
            }
            Event::Verdict(verdict) => {
                if let Some(open) = self.calls().find(|open| open.call.id == verdict.id) {
                    open.verdict = Some(verdict);
                }
            }
            Event::Approval(approval) => {
                let asked = |open: &&mut OpenCall| {
                    open.call.id == approval.id && open.is(Decision::Confirm)
                };
                self.calls().filter(asked).for_each(|open| open.verdict = None);
            }
            Event::ToolResult(result) => {
                self.rounds = self.rounds.saturating_add(result.rounds);
                self.open.retain(|open| open.call.id != result.id);
                self.draft.retain(|open| open.call.id != result.id);
            }
            Event::Error(failure) => self.failed = self.failed.or(failure.exit),
            Event::Done(done) => self.done = Some(done),
            _ => {}
        }
    }

    /// What comes next, given the exit code of the last step.
    pub fn next(&self, last_exit: u8) -> Next {
        let end = |exit| Next::Store(vec![Event::Done(Done::new(exit))]);
        let fail = |failure| Next::Store(vec![Event::Error(failure)]);
        if let Some(done) = &self.done {
            return Next::Over(done.clone());
        }
        if let Some(exit) = self.failed {
            return end(exit);
        }
        if last_exit != 0 {
            return fail(step_failure(last_exit));
        }
        let lost = self.open.iter().filter(|open| open.is(Decision::Allow));
        let lost: Vec<Event> = lost.map(OpenCall::close).collect();
        if !lost.is_empty() {
            return Next::Store(lost);
        }
        if let Some(open) = self.parked() {
            let done = Done { waiting: open.question(), ..Done::new(exit::PARKED) };
            return Next::Store(vec![Event::Done(done)]);
        }
        if !self.open.is_empty() {
            return Next::Step(Step::Calls);
        }
        let max_rounds = self.turn.as_ref().and_then(|turn| turn.max_rounds);
        match (self.wants_model, self.stop) {
            (true, _) if self.rounds < max_rounds.unwrap_or(DEFAULT_MAX_ROUNDS) => {
                Next::Step(Step::Model)
            }
            (true, _) => fail(Failure::new(
                Class::Limit,
                format!("no answer after {} rounds; raise --max-rounds", self.rounds),
            )),
            (false, Stop::Length) => fail(Failure::new(
                Class::Limit,
                "the answer was cut off at the limit on output; raise --max-tokens",
            )),
            (false, Stop::Refusal) => {
                fail(Failure::new(Class::Refusal, "the model declined to answer"))
            }
            (false, _) => end(0),
        }
    }

    /// The responses so far, those of sub-agents included.
    pub fn rounds(&self) -> u32 {
        self.rounds
    }

    /// The call that waits for a person.
    pub fn parked(&self) -> Option<&OpenCall> {
        self.open.iter().find(|open| open.is(Decision::Confirm))
    }

    /// Whether `resume` has anything to carry on with.
    pub fn is_resumable(&self) -> bool {
        self.turn.is_some() && (self.wants_model || self.stop == Stop::Length)
    }

    /// Whether the last response met the limit on output.
    pub fn was_cut_off(&self) -> bool {
        self.stop == Stop::Length && !self.wants_model
    }

    /// Results for all the open calls, which a new prompt must be preceded by.
    pub fn abandon(&self) -> Vec<Event> {
        self.open.iter().map(OpenCall::close).collect()
    }

    fn begin(&mut self, turn: Box<Turn>) {
        if !turn.resumed {
            *self = Self { wants_model: turn.compact.is_some(), ..Self::default() };
        }
        // Answering a question does not buy more rounds; resuming past a limit does.
        if self.done.take().is_none_or(|done| done.exit != exit::PARKED) {
            self.rounds = 0;
        }
        // The new turn may bring leave that the old one lacked.
        for open in self.open.iter_mut().filter(|open| !open.is(Decision::Allow)) {
            open.verdict = None;
        }
        self.draft.clear();
        self.failed = None;
        self.turn = Some(turn);
    }

    fn only_compacts(&self) -> bool {
        self.turn.as_ref().is_some_and(|turn| turn.compact.is_some())
    }

    fn calls(&mut self) -> impl Iterator<Item = &mut OpenCall> {
        self.open.iter_mut().chain(&mut self.draft)
    }
}

impl OpenCall {
    fn is(&self, decision: Decision) -> bool {
        self.verdict.as_ref().is_some_and(|verdict| verdict.decision == decision)
    }

    fn question(&self) -> Option<String> {
        let Verdict { reason, remedy, .. } = self.verdict.as_ref()?;
        let remedy = remedy.as_ref().map(|remedy| format!(" ({remedy})")).unwrap_or_default();
        Some(format!("{} waits for a person: {reason}{remedy}", self.call.name))
    }

    /// An allowed call may have run, so it is never run again.
    fn close(&self) -> Event {
        let output = if self.is(Decision::Allow) { UNKNOWN_OUTCOME } else { NOT_RUN };
        Event::ToolResult(ToolResult {
            id: self.call.id.clone(),
            name: self.call.name.clone(),
            output: output.into(),
            ..ToolResult::default()
        })
    }
}

/// For a step that failed without storing why.
fn step_failure(code: u8) -> Failure {
    let failure = Failure::new(Class::Stage, format!("a stage ended with exit code {code}"));
    match code {
        exit::SIGNAL.. => Failure::signal(i32::from(code - exit::SIGNAL)),
        exit::USAGE | exit::LIMIT | exit::LATER | exit::CREDENTIALS => {
            Failure { exit: Some(code), ..failure }
        }
        _ => failure,
    }
}
