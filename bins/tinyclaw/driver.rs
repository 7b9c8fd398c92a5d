//! The loop of a turn. `tc-session` says what comes next; this only joins the pipes.

use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use tc_events::{Class, Done, Event, Failure, Inbound, Kind, RawLine, Result, Stamp, Step};

use crate::{
    screen::Screen,
    signals::Signals,
    stages::{
        Outboxes, ROLES,
        Role::{self, Dispatch, Model, Policy, Session, Tool},
        Stages,
    },
};

const SYNC: &[u8] = br#"{"type":"sync"}"#;
const ASK_NEXT: &[u8] = br#"{"type":"ask","for":"next"}"#;
const ASK_WORK: &[u8] = br#"{"type":"ask","for":"work"}"#;

/// How long the session gets to store `done` after a failure. Its hooks may take some of it.
const CLOSING_TIME: Duration = Duration::from_secs(15);
/// How long it gets if it has stored nothing, and so is most likely waiting for its lock.
const OPENING_TIME: Duration = Duration::from_millis(300);

/// One turn on the running stages.
pub struct Driver<'a> {
    stages: &'a mut Stages,
    signals: &'a Signals,
    deadline: Option<Instant>,
    turn: Turn<'a>,
}

/// What the driver has seen of the turn.
struct Turn<'a> {
    screen: &'a mut Screen,
    step: Option<Step>,
    /// The stage that gets what the session is printing for that step.
    fed: Option<Role>,
    /// The step whose stages are at work, until they store something that moves the turn on.
    awaited: Option<Step>,
    /// The `sync`s that the session has yet to copy out.
    owed: usize,
    /// The turn has failed and is being closed, which no signal interrupts.
    closing: bool,
}

/// Runs a turn to its `done`. With `is_last`, no stage is kept for another.
pub fn run(
    stages: &mut Stages,
    signals: &Signals,
    screen: &mut Screen,
    inbound: Inbound,
    deadline: Option<Instant>,
    is_last: bool,
) -> Done {
    screen.begin();
    let turn = Turn { screen, step: None, fed: None, awaited: None, owed: 0, closing: false };
    let mut driver = Driver { stages, signals, deadline, turn };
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

impl Driver<'_> {
    fn steps(&mut self, inbound: Inbound, is_last: bool) -> Result<()> {
        self.stages.outboxes.send(Dispatch, &Event::Inbound(Box::new(inbound)).to_line());
        self.stages.outboxes.send(Dispatch, SYNC);
        // Nearly every turn needs these three, and they start side by side.
        [Dispatch, Session, Model].into_iter().try_for_each(|role| self.stages.start(role))?;
        self.flow(Some(Dispatch), None)?;
        if is_last {
            self.stages.dismiss(Dispatch);
        }
        while let Some(step) = self.turn.step.take() {
            let workers: &[Role] = if step == Step::Model { &[Model] } else { &[Policy, Tool] };
            if self.turn.awaited.replace(step) == Some(step) {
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
                match self.turn.store(raw, role, to, outboxes) {
                    Ok(Kind::Sync) => from = None,
                    Ok(_) => {}
                    Err(junk) => return Err(self.blame(role, &junk)),
                }
            }
            while let Some((raw, outboxes)) = self.stages.line(Session) {
                if let Err(junk) = self.turn.pass(raw, to, outboxes) {
                    return Err(self.blame(Session, &junk));
                }
            }
            if from.is_none() && self.turn.owed == 0 {
                return Ok(());
            }
            let shown = self.turn.screen.flush();
            if !self.turn.closing {
                shown.and_then(|()| self.signals.check())?;
            }
            if self.deadline.is_some_and(|deadline| deadline <= Instant::now()) {
                return Err(Failure::timed_out());
            }
            let reading: Vec<Role> = from.into_iter().chain([Session]).collect();
            let needs_reader = self.turn.screen.is_resident() && !self.turn.closing;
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
        (self.turn.closing, self.turn.fed) = (true, None);
        if !self.stages.is_running(Session) || self.store_failure(&failure).is_err() {
            self.stages.stop(Session, Signal::SIGKILL);
            self.turn.screen.fail(failure);
        }
    }

    fn store_failure(&mut self, failure: &Failure) -> Result<()> {
        let time = if self.turn.screen.has_turn() { CLOSING_TIME } else { OPENING_TIME };
        self.deadline = Some(Instant::now() + time);
        self.turn.sync(&mut self.stages.outboxes);
        self.flow(None, None)?;
        if self.turn.screen.is_done() {
            return Ok(());
        }
        // A stage that gave its own reason before it ended has said it better.
        if !self.turn.screen.has_failed() {
            self.stages.outboxes.send(Session, &Event::Error(failure.clone()).to_line());
        }
        self.deadline = Some(Instant::now() + CLOSING_TIME);
        self.stages.outboxes.send(Session, ASK_NEXT);
        self.turn.sync(&mut self.stages.outboxes);
        self.flow(None, None)
    }
}

impl Turn<'_> {
    fn sync(&mut self, outboxes: &mut Outboxes) {
        outboxes.send(Session, SYNC);
        self.owed += 1;
    }

    /// Takes a line from a stage to the session. It is parsed here, so that junk has an owner.
    fn store(
        &mut self,
        raw: RawLine<'_>,
        from: Role,
        to: Option<Role>,
        outboxes: &mut Outboxes,
    ) -> Result<Kind> {
        let kind = raw.kind()?;
        if matches!(kind, Kind::TextDelta | Kind::ThinkingDelta) && !self.screen.shows_deltas() {
            return Ok(kind);
        }
        let line = raw.parse()?;
        let is_old = line.stamp.recap || line.stamp.seq.is_some();
        match line.event {
            Event::Sync(_) => {
                if to.is_none() {
                    outboxes.send(Session, ASK_WORK);
                }
                self.sync(outboxes);
            }
            _ if is_old && from != Policy => {}
            _ => outboxes.send(Session, raw.bytes),
        }
        Ok(kind)
    }

    /// Takes a line from the session to a stage or to the screen. What a stage is fed may be
    /// megabytes, so it is not parsed.
    fn pass(&mut self, raw: RawLine<'_>, to: Option<Role>, outboxes: &mut Outboxes) -> Result<()> {
        let kind = raw.kind()?;
        if kind == Kind::Sync {
            self.owed = self.owed.saturating_sub(1);
            self.fed.take().or(to).into_iter().for_each(|to| outboxes.send(to, raw.bytes));
            return Ok(());
        }
        if let Some(fed) = self.fed.filter(|_| kind != Kind::Log) {
            outboxes.send(fed, raw.bytes);
            return Ok(());
        }
        let line = raw.parse()?;
        let is_judged = matches!(&line.event, Event::ToolCall(call) if call.verdict.is_some());
        match line.event {
            Event::Step(step) => {
                let first = if step == Step::Model { Model } else { Policy };
                self.step = Some(step);
                self.fed = (self.awaited != self.step && !self.closing).then_some(first);
            }
            _ if line.stamp.recap || is_judged => {
                to.into_iter().for_each(|to| outboxes.send(to, raw.bytes))
            }
            _ => {
                let moves_on =
                    matches!(kind, Kind::Usage | Kind::Compaction | Kind::Prune | Kind::ToolResult);
                self.awaited.take_if(|_| moves_on && self.step.is_none());
                self.screen.show(line);
            }
        }
        Ok(())
    }
}
