//! The `append` stage.

use tc_config::logs;
use tc_events::{
    Ask, Class, Done, Event, Failure, Line, Output, Question, RawLine, Result, Stage, Stamp, Step,
    ToolCall, Verdict,
};

use crate::{effects, session::Session, views};

#[derive(Default)]
pub struct Append {
    session: Option<Session>,
    /// The session was named on the command line, and stays open past `done`.
    is_named: bool,
    /// The exit code of a turn that cannot be stored. Until it ends, nothing passes that should be.
    failed: Option<u8>,
}

impl Append {
    pub fn to(session: Session) -> Self {
        Self { session: Some(session), is_named: true, failed: None }
    }

    /// Runs `work` on the open session. If it fails, what waited to be written is dropped unseen.
    fn with_session(&mut self, work: impl FnOnce(&mut Session) -> Result<()>) -> Result<()> {
        self.session.as_mut().map_or(Ok(()), work).inspect_err(|failure| {
            self.session.take().inspect(|session| session.file.remove_if_empty());
            self.failed = Some(failure.code());
        })
    }

    fn answer(&mut self, ask: &Ask, out: &mut Output) -> Result<()> {
        let step = match ask.question {
            Question::Context => Some(Step::Model),
            Question::Pending => Some(Step::Calls),
            question => self.next(ask.exit, out).filter(|_| question == Question::Work),
        };
        let Some(step) = step else { return Ok(()) };
        self.with_session(|session| {
            release(session, out)?;
            match step {
                Step::Model => views::context(session, out),
                Step::Calls => views::pending(session, out),
            }
        })
    }

    /// Prints the next step or `done`, whatever goes wrong.
    fn next(&mut self, last_exit: u8, out: &mut Output) -> Option<Step> {
        let mut step = None;
        let answered = self.with_session(|session| {
            release(session, out)?;
            next(session, last_exit, out).map(|found| step = found)
        });
        if let Err(failure) = answered {
            tc_events::stage::report(failure, out);
        }
        match &self.session {
            None => out.emit(&Event::Done(Done::new(self.failed.take().unwrap_or(last_exit)))),
            Some(session) if !session.is_running() && !self.is_named => self.session = None,
            Some(_) => {}
        }
        step
    }

    /// A line that comes while no session is open.
    fn stray(&mut self, line: &Line<'_>, out: &mut Output) -> Result<()> {
        match &line.event {
            Event::Error(failure) => self.failed = self.failed.or(failure.exit),
            _ if !is_stored_kind(line) => {}
            _ if self.failed.is_some() => return Ok(()),
            _ => {
                let failure = Failure::new(Class::Usage, "no session to append to: give its NAME");
                self.failed = failure.exit;
                return Err(failure);
            }
        }
        out.copy(line.raw);
        Ok(())
    }
}

impl Stage for Append {
    fn line(&mut self, line: Line<'_>, out: &mut Output) -> Result<()> {
        match &line.event {
            Event::Ask(ask) if ask.question != Question::Tools => return self.answer(ask, out),
            Event::Session(wanted) if !self.is_named && is_new(line.stamp) => {
                self.sync(out)?;
                // The old one goes first, or a session that is asked for twice would wait for itself.
                self.session = None;
                let opened = Session::requested(wanted);
                self.failed = opened.as_ref().err().map(Failure::code);
                self.session = Some(opened?);
            }
            _ => {}
        }
        match self.session {
            Some(_) => self.with_session(|session| take(session, line)),
            None => self.stray(&line, out),
        }
    }

    fn sync(&mut self, out: &mut Output) -> Result<()> {
        self.with_session(|session| release(session, out))
    }

    fn idle(&mut self, out: &mut Output) -> Result<()> {
        self.sync(out)?;
        self.session.iter_mut().for_each(effects::log_accesses);
        Ok(())
    }
}

/// Writes what waits, then prints it, then runs its hooks.
fn release(session: &mut Session, out: &mut Output) -> Result<()> {
    session.commit()?;
    print(session, out);
    if !session.due.is_empty() {
        // A driver that is stopped meanwhile must know that there is a turn to end. A failure stays in `out`.
        let _ = out.flush();
        effects::fire_due(session);
        print(session, out);
    }
    Ok(())
}

fn print(session: &mut Session, out: &mut Output) {
    session.warnings.drain(..).for_each(|log| out.emit(&Event::Log(log)));
    out.bytes(&std::mem::take(&mut session.output));
}

fn next(session: &mut Session, last_exit: u8, out: &mut Output) -> Result<Option<Step>> {
    let (step, stored) = session.next(last_exit)?;
    release(session, out)?;
    match (step, &session.progress.done) {
        (Some(step), _) => out.emit(&Event::Step(step)),
        (None, Some(done)) if stored.is_empty() => out.emit(&Event::Done(done.clone())),
        (None, _) => {}
    }
    Ok(step)
}

/// Redacts a line, then stores it or passes it on.
fn take(session: &mut Session, line: Line<'_>) -> Result<()> {
    let redacted = session.secrets.redact_json(line.raw);
    let line = match redacted.len() == line.raw.len() && redacted == line.raw {
        true => line,
        false => RawLine { bytes: redacted.as_bytes(), number: 0 }.parse()?,
    };
    let stores = is_stored_kind(&line) && is_new(line.stamp);
    match line.event {
        Event::ToolCall(call) if call.verdict.is_some() => store_verdict(session, *call, stores)?,
        Event::Log(log) => logs::write(
            &session.settings,
            log.level,
            format_args!("{}: {}", session.name, log.message),
        ),
        Event::Session(_) if !session.is_empty() => {}
        // A failure before a turn could begin is no part of the conversation.
        Event::Error(_) if !session.is_running() => {}
        Event::Session(_) if stores => return session.store(session.header()),
        event if stores => return session.store_line(line.raw, event, line.stamp),
        _ => {}
    }
    session.output.extend_from_slice(line.raw.as_bytes());
    session.output.push(b'\n');
    Ok(())
}

/// A stored call has no verdict, or a transcript piped to `tc-tool` would run again.
fn store_verdict(session: &mut Session, mut call: ToolCall, is_new: bool) -> Result<()> {
    let verdict = Verdict { id: call.id.clone(), ..call.verdict.take().unwrap_or_default() };
    if is_new && !session.progress.open.iter().any(|open| open.call.id == call.id) {
        // Only the judged call goes on, or a later stage would meet it twice.
        let printed = session.output.len();
        session.store(Event::ToolCall(Box::new(call)))?;
        session.output.truncate(printed);
    }
    session.store(Event::Verdict(verdict))
}

fn is_new(stamp: Stamp) -> bool {
    stamp.seq.is_none() && !stamp.recap
}

fn is_stored_kind(line: &Line<'_>) -> bool {
    RawLine { bytes: line.raw.as_bytes(), number: 0 }.kind().is_ok_and(|kind| kind.is_stored())
}
