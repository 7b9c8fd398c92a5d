//! The filter: which calls run, and which of them side by side.

use std::thread;

use tc_config::Settings;
use tc_events::{
    Approval, Class, Decision, Event, Line, OrFail, Output, Question, Result, Session, Stage,
    Stamp, ToolCall, Turn, Verdict,
};
use tc_extend::tools::Catalog;

use crate::workshop::{Call, Company, Workshop};

/// The most calls that run at once.
const SIDE_BY_SIDE: usize = 8;

#[derive(Default)]
pub struct Tools {
    session: Session,
    turn: Turn,
    /// A person's answers since the last `turn`.
    approvals: Vec<Approval>,
    /// Set up at a turn's first call.
    workshop: Option<Workshop>,
    /// Calls that wait for others to run beside them.
    group: Vec<Call>,
    /// A sub-agent waits for a person, and so do the later calls of this batch.
    is_parked: bool,
}

/// Gives the catalog as a `tools` event.
pub fn list(settings: &Settings, out: &mut Output) -> Result<()> {
    let catalog = Catalog::ours(settings)?;
    out.copy(serde_json::to_vec(&catalog).or_fail(Class::Unknown, "the list of tools")?);
    Ok(())
}

impl Tools {
    fn take(&mut self, call: ToolCall, stamp: Stamp, out: &mut Output) -> Result<()> {
        let approval = self.approvals.iter().rfind(|approval| approval.id == call.id).cloned();
        let call = Call::new(call, stamp, approval);
        if self.workshop.as_ref().is_some_and(|it| it.is_detached != call.verdict.detached) {
            self.close(out)?;
        }
        let workshop = match &self.workshop {
            Some(workshop) => workshop,
            None if call.verdict.detached => self.workshop.insert(Workshop::detached()?),
            None => self.workshop.insert(Workshop::new(&self.session, &self.turn)?),
        };
        let company = workshop.company(&call);
        if self.group.first().is_some_and(|first| workshop.company(first) != company) {
            self.run_group(out)?;
        }
        self.group.push(call);
        if company == Company::Alone { self.run_group(out) } else { Ok(()) }
    }

    /// Results come in the order of their calls, each as soon as it can.
    fn run_group(&mut self, out: &mut Output) -> Result<()> {
        let mut group = std::mem::take(&mut self.group);
        let Some(workshop) = &self.workshop else { return Ok(()) };
        if self.is_parked {
            group.iter().for_each(|call| out.emit(&put_off(call)));
            return Ok(());
        }
        let size = group.len();
        group.iter_mut().for_each(|call| call.group_size = size);
        for calls in group.chunks(SIDE_BY_SIDE) {
            workshop.prepare(calls);
            thread::scope(|scope| {
                let others = calls[1..].iter().map(|call| scope.spawn(|| workshop.run(call)));
                let others: Vec<_> = others.collect();
                let first = workshop.run(&calls[0]);
                for events in [first].into_iter().chain(others.into_iter().flat_map(|it| it.join()))
                {
                    self.is_parked |= events.iter().any(|it| matches!(it, Event::Verdict(_)));
                    events.iter().for_each(|event| out.emit(event));
                    out.flush()?;
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Ends what the turn's calls left running.
    fn close(&mut self, out: &mut Output) -> Result<()> {
        let finished = self.sync(out);
        self.workshop = None;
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
            Event::Session(session) => {
                self.close(out)?;
                (self.session, self.turn) = (session, Turn::default());
            }
            Event::Turn(turn) => {
                self.close(out)?;
                self.turn = *turn;
                self.approvals.clear();
            }
            Event::Done(_) => self.close(out)?,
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
        self.is_parked = false;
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
