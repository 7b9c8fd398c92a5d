//! The filter: which calls run, and which of them side by side.

use std::thread;

use tc_config::Settings;
use tc_events::{
    Approval, Class, Decision, Event, Line, OnConfirm, OrFail, Output, Question, Result, Session,
    Stage, Stamp, ToolCall, Turn, Verdict, exit,
};
use tc_extend::tools::Catalog;

use crate::{
    call::Call,
    workshop::{Company, Workshop},
};

/// The most calls that run at once.
const SIDE_BY_SIDE: usize = 8;

#[derive(Default)]
pub struct Tools {
    /// Rules from `--deny`.
    deny: Vec<String>,
    session: Session,
    turn: Turn,
    /// The stamp of the `turn` that this one began with, however often it was resumed.
    first_turn: Stamp,
    /// The rounds that it has taken, as far as they show here.
    rounds: u32,
    /// A person's answers since the last `turn`.
    approvals: Vec<Approval>,
    /// Set up at a turn's first call.
    workshop: Option<Workshop>,
    /// Whether the workshop is known to follow the last `turn`, and whether it believes it.
    is_believed: Option<bool>,
    /// Calls that wait for others to run beside them.
    group: Vec<Call>,
    /// A sub-agent waits for a person, and so do the later calls of this batch.
    is_parked: bool,
    /// A result is held back, to go out in one write with the `sync` if that comes next.
    has_unsent: bool,
}

/// Gives the catalog as a `tools` event.
pub fn list(settings: &Settings, out: &mut Output) -> Result<()> {
    let catalog = Catalog::ours(settings)?;
    out.copy(serde_json::to_vec(&catalog).or_fail(Class::Unknown, "the list of tools")?);
    Ok(())
}

impl Tools {
    pub fn new(deny: Vec<String>) -> Self {
        Self { deny, ..Self::default() }
    }

    fn take(&mut self, call: ToolCall, stamp: Stamp, out: &mut Output) -> Result<()> {
        let approval = self.approvals.iter().rfind(|approval| approval.id == call.id).cloned();
        let call = Call::new(call, stamp, approval);
        if self.is_believed != Some(!call.verdict.detached) {
            self.run_group(out)?;
            self.set_up(!call.verdict.detached)?;
        }
        let Some(workshop) = &self.workshop else { return Ok(()) };
        let company = workshop.company(&call);
        if self.group.first().is_some_and(|first| workshop.company(first) != company) {
            self.run_group(out)?;
        }
        self.group.push(call);
        if company == Company::Alone { self.run_group(out) } else { Ok(()) }
    }

    /// A resumed turn keeps its workshop, and so its `$TMPDIR`, its servers and its browser.
    fn set_up(&mut self, is_believed: bool) -> Result<()> {
        let (mut session, mut turn) = (self.session.clone(), self.turn.clone());
        turn.deny.extend(self.deny.iter().cloned());
        // What policy did not believe may only make things stricter.
        if !is_believed {
            session = Session::default();
            (turn.workspace, turn.allow) = Default::default();
            turn.on_confirm = OnConfirm::Deny;
        }
        match &mut self.workshop {
            Some(kept) if kept.turn.workspace == turn.workspace && kept.turn.deny == turn.deny => {
                kept.resume(turn);
            }
            _ => self.workshop = Some(Workshop::new(&session, &turn)?),
        }
        self.is_believed = Some(is_believed);
        Ok(())
    }

    /// Results come in the order of their calls, each as soon as it can.
    fn run_group(&mut self, out: &mut Output) -> Result<()> {
        let mut group = std::mem::take(&mut self.group);
        let Some(workshop) = &self.workshop else { return Ok(()) };
        if self.is_parked {
            group.iter().for_each(|call| out.emit(&put_off(call)));
            return Ok(());
        }
        let (size, used) = (group.len(), self.rounds + 1);
        group.iter_mut().for_each(|call| (call.group_size, call.rounds_used) = (size, used));
        for calls in group.chunks(SIDE_BY_SIDE) {
            workshop.prepare(calls);
            thread::scope(|scope| {
                let others = calls[1..].iter().map(|call| scope.spawn(|| workshop.run(call)));
                let mut others = others.collect::<Vec<_>>().into_iter().flat_map(|it| it.join());
                for at in 0..calls.len() {
                    if std::mem::replace(&mut self.has_unsent, true) {
                        out.flush()?;
                    }
                    let events =
                        if at == 0 { Some(workshop.run(&calls[0])) } else { others.next() };
                    for event in events.iter().flatten() {
                        match event {
                            Event::Verdict(_) => self.is_parked = true,
                            Event::ToolResult(result) => self.rounds += result.rounds,
                            _ => {}
                        }
                        out.emit(event);
                    }
                }
                Result::<()>::Ok(())
            })?;
        }
        Ok(())
    }

    /// Ends what the turn's calls left running.
    fn close(&mut self, out: &mut Output) -> Result<()> {
        let finished = self.run_group(out);
        (self.workshop, self.is_believed, self.rounds) = (None, None, 0);
        finished
    }
}

/// An allowed call with no result would count as lost, so its verdict is taken back.
fn put_off(call: &Call) -> Event {
    Event::Verdict(Verdict {
        id: call.id.clone(),
        decision: Decision::Confirm,
        layer: "order".into(),
        reason: "a sub-agent before it waits for a person".into(),
        ..Verdict::default()
    })
}

impl Stage for Tools {
    fn line(&mut self, line: Line<'_>, out: &mut Output) -> Result<()> {
        match line.event {
            Event::ToolCall(call) => match call.verdict.as_ref().map(|it| it.decision) {
                Some(Decision::Allow | Decision::Deny) => return self.take(*call, line.stamp, out),
                // Its verdict is stored, and the next `append` would store it again.
                Some(Decision::Confirm) if line.stamp.recap => return Ok(()),
                _ => {}
            },
            Event::Session(session) if session != self.session => {
                self.close(out)?;
                (self.session, self.turn) = (session, Turn::default());
            }
            Event::Turn(turn) => {
                self.run_group(out)?;
                // A resumed turn's recap begins with its first `turn` again.
                if !turn.resumed && (line.stamp != self.first_turn || line.stamp.ts.is_none()) {
                    self.close(out)?;
                    self.first_turn = line.stamp;
                }
                (self.turn, self.is_believed) = (*turn, None);
                self.approvals.clear();
            }
            Event::Done(done) if done.exit != exit::PARKED => self.close(out)?,
            Event::Approval(approval) => self.approvals.push(approval),
            Event::Ask(ask) if ask.question == Question::Tools => {
                return list(&Settings::load(&self.turn.workspace)?, out);
            }
            _ => {}
        }
        out.copy(line.raw);
        Ok(())
    }

    fn sync(&mut self, out: &mut Output) -> Result<()> {
        let finished = self.run_group(out);
        (self.is_parked, self.has_unsent) = (false, false);
        self.rounds += 1;
        finished
    }

    fn idle(&mut self, out: &mut Output) -> Result<()> {
        // A session's open calls are sure to be followed by a `sync` or the end of input.
        match self.group.first().is_some_and(|call| call.stamp.recap) {
            true => Ok(()),
            false => self.run_group(out),
        }
    }
}
