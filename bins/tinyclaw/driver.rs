//! The loop of a turn. `tc-session` says what comes next; this only joins the pipes.

use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use tc_events::{Class, Done, Event, Failure, Inbound, Kind, Result, Stamp, Step};

use crate::{
    relay::{ASK_NEXT, Relay, SYNC},
    screen::Screen,
    signals::Signals,
    stages::{
        ROLES,
        Role::{self, Dispatch, Model, Policy, Session, Tool},
        Stages,
    },
};

/// How long the session gets to store `done` after a failure. Its hooks may take some of it.
const CLOSING_TIME: Duration = Duration::from_secs(15);
/// How long it gets if it has stored nothing, and so is most likely waiting for its lock.
const OPENING_TIME: Duration = Duration::from_millis(300);

/// One turn on the running stages.
struct Driver<'a, 'run> {
    stages: &'a mut Stages<'run>,
    signals: &'a Signals,
    deadline: Option<Instant>,
    relay: Relay<'a>,
}

/// Runs a turn to its `done`. With `is_last`, no stage is kept for another.
pub fn run(
    stages: &mut Stages<'_>,
    signals: &Signals,
    screen: &mut Screen,
    inbound: Inbound,
    deadline: Option<Instant>,
    is_last: bool,
) -> Done {
    screen.begin();
    let relay = Relay::new(screen, ROLES.into_iter().any(|role| stages.is_replaced(role)));
    let mut driver = Driver { stages, signals, deadline, relay };
    if let Err(failure) = driver.steps(inbound, is_last) {
        // Ctrl-C reaches the stages too, and one of them may have been seen to die first.
        driver.close(signals.check().err().unwrap_or(failure));
    }
    let done = screen.end();
    if !is_last && stages.is_running(Tool) {
        // It keeps a turn's background commands, browser and servers until it is told of the end.
        let mut line = Vec::new();
        Event::Done(done.clone()).write(Stamp { recap: true, ..Stamp::default() }, &mut line);
        stages.outboxes.send(Tool, &line);
        stages.write(Tool);
    }
    done
}

impl Driver<'_, '_> {
    fn steps(&mut self, inbound: Inbound, is_last: bool) -> Result<()> {
        self.stages.outboxes.send(Dispatch, &Event::Inbound(Box::new(inbound)).to_line());
        self.stages.outboxes.send(Dispatch, SYNC);
        // Nearly every turn needs these three, and they start side by side.
        [Dispatch, Session, Model].into_iter().try_for_each(|role| self.stages.start(role))?;
        self.flow(Some(Dispatch), None)?;
        if is_last {
            self.stages.dismiss(Dispatch);
        }
        while let Some(step) = self.relay.step.take() {
            let workers: &[Role] = if step == Step::Model { &[Model] } else { &[Policy, Tool] };
            if self.relay.awaited.replace(step) == Some(step) {
                let names: Vec<_> = workers.iter().map(|role| self.stages.label(*role)).collect();
                let message = format!("{} gave no result", names.join(" or "));
                return Err(Failure::new(Class::Stage, message));
            }
            workers.iter().try_for_each(|role| self.stages.start(*role))?;
            for (at, role) in workers.iter().enumerate() {
                self.flow(Some(*role), workers.get(at + 1).copied())?;
            }
        }
        Ok(())
    }

    /// `from | tc-session append | to`, until the `sync` is through. With no `to`, the next step
    /// is asked for as well, and its first stage is fed.
    fn flow(&mut self, mut from: Option<Role>, to: Option<Role>) -> Result<()> {
        loop {
            while let Some((role, (raw, outboxes))) =
                from.and_then(|role| Some((role, self.stages.line(role)?)))
            {
                match self.relay.store(raw, role, to, outboxes) {
                    Ok(Kind::Sync) => from = None,
                    Ok(_) => {}
                    Err(junk) => return Err(self.blame(role, &junk)),
                }
            }
            while let Some((raw, outboxes)) = self.stages.line(Session) {
                if let Err(junk) = self.relay.pass(raw, to, outboxes) {
                    return Err(self.blame(Session, &junk));
                }
            }
            if from.is_none() && self.relay.owed == 0 {
                return Ok(());
            }
            let shown = self.relay.screen.flush();
            if !self.relay.closing {
                shown.and_then(|()| self.signals.check())?;
            }
            if self.deadline.is_some_and(|deadline| deadline <= Instant::now()) {
                return Err(Failure::timed_out());
            }
            let reading: Vec<Role> = from.into_iter().chain([Session]).collect();
            let needs_reader = self.relay.screen.is_resident() && !self.relay.closing;
            self.stages.wait(&reading, self.signals, self.deadline, needs_reader)?;
        }
    }

    fn blame(&mut self, role: Role, junk: &Failure) -> Failure {
        self.stages.stop(role, if role == Session { Signal::SIGKILL } else { Signal::SIGTERM });
        Failure::new(Class::Stage, format!("{} printed junk: {junk}", self.stages.label(role)))
    }

    /// Stops the work, and has the session store the failure and `done`.
    fn close(&mut self, failure: Failure) {
        ROLES
            .into_iter()
            .filter(|role| *role != Session)
            .for_each(|role| self.stages.stop(role, Signal::SIGTERM));
        self.relay.close();
        if !self.stages.is_running(Session) || self.store_failure(&failure).is_err() {
            self.stages.stop(Session, Signal::SIGKILL);
            self.relay.screen.fail(failure);
        }
    }

    fn store_failure(&mut self, failure: &Failure) -> Result<()> {
        self.deadline = Some(Instant::now() + OPENING_TIME);
        self.relay.sync(&mut self.stages.outboxes);
        match self.flow(None, None) {
            Err(late) if late == Failure::timed_out() && self.relay.screen.has_turn() => {
                self.deadline = Some(Instant::now() + CLOSING_TIME);
                self.flow(None, None)?;
            }
            flowed => flowed?,
        }
        if self.relay.screen.is_done() {
            return Ok(());
        }
        // A stage that gave its own reason before it ended has said it better.
        if !self.relay.screen.has_failed() {
            self.stages.outboxes.send(Session, &Event::Error(failure.clone()).to_line());
        }
        self.deadline = Some(Instant::now() + CLOSING_TIME);
        self.stages.outboxes.send(Session, ASK_NEXT);
        self.relay.sync(&mut self.stages.outboxes);
        self.flow(None, None)
    }
}
