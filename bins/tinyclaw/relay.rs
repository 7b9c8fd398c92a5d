//! Where each line of a turn goes: from a stage to the session, and from there on.

use tc_events::{Decision, Event, Kind, Line, RawLine, Result, Stamp, Step};

use crate::{
    screen::Screen,
    stages::{
        Outboxes,
        Role::{self, Model, Policy, Session, Tool},
    },
};

pub const SYNC: &[u8] = br#"{"type":"sync"}"#;
pub const ASK_NEXT: &[u8] = br#"{"type":"ask","for":"next"}"#;
const ASK_WORK: &[u8] = br#"{"type":"ask","for":"work"}"#;

pub struct Relay<'a> {
    pub screen: &'a mut Screen,
    /// The step that the session has named, until it is begun.
    pub step: Option<Step>,
    /// The step whose stages are at work, until they store something that moves the turn on.
    pub awaited: Option<Step>,
    /// The `sync`s that the session has yet to copy out.
    pub owed: usize,
    /// The turn has failed and is being closed, which no signal interrupts.
    pub closing: bool,
    /// The stage that gets what the session is printing for `step`.
    fed: Option<Role>,
    /// Some stage is not ours, so no line is taken on trust.
    is_wary: bool,
    /// What policy has given in this step, for as long as it only lets calls look.
    harmless: Option<Vec<Vec<u8>>>,
}

impl<'a> Relay<'a> {
    pub fn new(screen: &'a mut Screen, is_wary: bool) -> Self {
        let (step, awaited, fed, harmless) = Default::default();
        Self { screen, step, awaited, owed: 0, closing: false, fed, is_wary, harmless }
    }

    pub fn close(&mut self) {
        (self.closing, self.fed) = (true, None);
    }

    pub fn sync(&mut self, outboxes: &mut Outboxes) {
        outboxes.send(Session, SYNC);
        self.owed += 1;
    }

    /// Takes a line from a stage to the session. A stranger's is parsed here, so that junk has an owner.
    pub fn store(
        &mut self,
        raw: RawLine<'_>,
        from: Role,
        to: Option<Role>,
        outboxes: &mut Outboxes,
    ) -> Result<Kind> {
        let kind = raw.kind()?;
        // Calls without side effects need not wait until their verdicts are stored, so a batch of
        // only those goes to the session and to the tool stage at once.
        if let Some(mut batch) = self.harmless.take().filter(|_| from == Policy) {
            if is_harmless(raw, kind)? {
                batch.push(raw.bytes.into());
                self.harmless = Some(batch);
                return Ok(kind);
            }
            batch.iter().for_each(|line| outboxes.send(Session, line));
            if kind == Kind::Sync {
                batch.iter().for_each(|line| outboxes.send(Tool, line));
                outboxes.send(Tool, SYNC);
                return Ok(kind);
            }
        }
        let stamp = match from {
            _ if self.is_wary => raw.parse()?.stamp,
            // It copies the lines that it was given.
            Tool => raw.skim()?.stamp,
            _ => Stamp::default(),
        };
        match kind {
            Kind::Sync => {
                if to.is_none() {
                    outboxes.send(Session, ASK_WORK);
                }
                self.sync(outboxes);
            }
            _ if (stamp.recap || stamp.seq.is_some()) && from != Policy => {}
            _ => outboxes.send(Session, raw.bytes),
        }
        Ok(kind)
    }

    /// Takes a line from the session to a stage or to the screen.
    pub fn pass(
        &mut self,
        raw: RawLine<'_>,
        to: Option<Role>,
        outboxes: &mut Outboxes,
    ) -> Result<()> {
        let kind = raw.kind()?;
        if kind == Kind::Sync {
            self.owed = self.owed.saturating_sub(1);
            self.fed.take().or(to).into_iter().for_each(|to| outboxes.send(to, raw.bytes));
            return Ok(());
        }
        // What a stage is fed may be megabytes, so it is not read.
        if let Some(fed) = self.fed.filter(|_| kind != Kind::Log) {
            outboxes.send(fed, raw.bytes);
            return Ok(());
        }
        let line = match kind {
            _ if self.is_wary || kind == Kind::Step || self.screen.reads(kind) => raw.parse()?,
            Kind::User | Kind::System | Kind::Tools
                if to.is_none() && self.screen.only_answers() =>
            {
                return Ok(());
            }
            _ => raw.skim()?,
        };
        // Our own policy leaves `recap` on the calls that it judges; another may not.
        let is_judged = matches!(&line.event, Event::ToolCall(call) if call.verdict.is_some());
        match line.event {
            Event::Step(step) => {
                let first = if step == Step::Model { Model } else { Policy };
                self.step = Some(step);
                self.fed = (self.awaited != self.step && !self.closing).then_some(first);
                self.harmless = (step == Step::Calls && !self.is_wary).then(Vec::new);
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

/// Whether a line from policy only recaps the turn, or lets a stored call run as it is and look.
fn is_harmless(raw: RawLine<'_>, kind: Kind) -> Result<bool> {
    let line = if kind == Kind::ToolCall { raw.parse() } else { raw.skim() }?;
    let Line { event: Event::ToolCall(call), stamp, .. } = line else {
        return Ok(line.stamp.recap);
    };
    // What a hook has written must first be redacted by the session.
    let only_looks = call.verdict.is_some_and(|it| {
        it.decision == Decision::Allow
            && !it.allows_effects()
            && it.args.is_none()
            && it.answer.is_none()
    });
    Ok(stamp.recap && only_looks)
}
