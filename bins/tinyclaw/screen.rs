//! Where a turn's events end up: stdout, `tc-render`, and what a person must know on stderr.

use std::{
    io::{self, BufWriter, IsTerminal, Write},
    process::{Child, ChildStdin, Command, Stdio},
};

use tc_config::{Options, Settings, program};
use tc_events::{
    Class, Done, Event, Failure, Kind, Level, Line, Output, RawLine, Result, Session,
    answer::Answer, exit, stage, text,
};

/// What stdout holds.
#[derive(Clone, Copy, PartialEq)]
enum Mode {
    /// Every event, for a front end that does all the showing.
    Resident,
    /// Every event.
    Json,
    /// The conversation, drawn by `tc-render`.
    Drawn,
    /// Text as it arrives.
    Stream,
    /// The final answer and nothing else.
    Answer,
}

pub struct Screen {
    mode: Mode,
    out: Output,
    /// Starts the renderer, if anything is drawn.
    render_command: Option<Command>,
    renderer: Option<(Child, BufWriter<ChildStdin>)>,
    /// Why the renderer takes no more.
    broken: Option<Failure>,
    seen: Seen,
}

#[derive(Default)]
struct Seen {
    session: Option<Session>,
    has_turn: bool,
    last_seq: u64,
    answer: Answer,
    failure: Option<Failure>,
    done: Option<Done>,
    /// The last character of the text streamed for this response.
    streamed: Option<char>,
}

impl Screen {
    pub fn resident() -> Self {
        Self::with(Mode::Resident, None)
    }

    pub fn new(options: &Options, settings: &Settings) -> Self {
        // An answer that must first be checked cannot be shown as it comes.
        let may_stream = options.schema.is_none() && !options.quiet_ok;
        let mode = match (options.json, may_stream) {
            (true, _) => Mode::Json,
            (_, true) if io::stdout().is_terminal() => Mode::Drawn,
            (_, true) if options.stream => Mode::Stream,
            _ => Mode::Answer,
        };
        let shows_progress = options.verbose || mode == Mode::Answer && io::stderr().is_terminal();
        let render_command = (mode == Mode::Drawn || shows_progress).then(|| {
            let mut command = program::stage_command(settings, "render");
            if mode != Mode::Drawn {
                command.arg("--progress").stdout(io::stderr());
            }
            command.stdin(Stdio::piped()).env(stage::SUPERVISED, "1");
            command
        });
        Self::with(mode, render_command)
    }

    fn with(mode: Mode, render_command: Option<Command>) -> Self {
        Self {
            mode,
            out: Output::default(),
            render_command,
            renderer: None,
            broken: None,
            seen: Seen::default(),
        }
    }

    pub fn begin(&mut self) {
        self.seen = Seen::default();
    }

    pub fn is_resident(&self) -> bool {
        self.mode == Mode::Resident
    }

    /// Whether nothing is shown but the final answer.
    pub fn only_answers(&self) -> bool {
        self.mode == Mode::Answer && self.render_command.is_none()
    }

    /// Whether [`Self::show`] looks into events of this kind. Of others it needs only the stamp.
    pub fn reads(&self, kind: Kind) -> bool {
        use Kind::*;
        let makes_text = matches!(self.mode, Mode::Stream | Mode::Answer);
        match kind {
            Session | Turn | Error | Done | Log => true,
            Access | Text | TextDelta | StreamReset | Usage | Outbound => makes_text,
            _ => false,
        }
    }

    pub fn has_turn(&self) -> bool {
        self.seen.has_turn
    }

    pub fn has_failed(&self) -> bool {
        self.seen.failure.is_some()
    }

    pub fn is_done(&self) -> bool {
        self.seen.done.is_some()
    }

    /// The name of the turn's session, if it has a transcript.
    pub fn saved_session(&self) -> Option<&str> {
        self.seen
            .session
            .as_ref()
            .filter(|it| !it.unsaved && self.has_turn())
            .map(|it| it.id.as_str())
    }

    pub fn show(&mut self, line: Line<'_>) {
        if let Some(seq) = line.stamp.seq {
            // What an interrupted `context` leaves in the pipe has been shown already.
            if seq <= self.seen.last_seq {
                return;
            }
            self.seen.last_seq = seq;
        }
        match self.mode {
            Mode::Resident | Mode::Json => self.out.copy(line.raw),
            Mode::Stream => self.stream(&line.event),
            Mode::Answer => self.seen.answer.see(&line.event),
            Mode::Drawn => {}
        }
        // The driver tells of a failure itself, last, with what to do about it.
        if !matches!(line.event, Event::Error(Failure { exit: Some(_), .. })) {
            self.draw(line.raw);
        }
        match line.event {
            Event::Session(session) => self.seen.session = Some(session),
            Event::Turn(_) => self.seen.has_turn = true,
            Event::Error(failure) if failure.exit.is_some() => {
                _ = self.seen.failure.get_or_insert(failure)
            }
            Event::Done(done) => self.seen.done = Some(done),
            Event::Log(log)
                if log.level >= Level::Warn
                    && self.mode != Mode::Resident
                    && self.renderer.is_none() =>
            {
                text::complain(log.message);
            }
            _ => {}
        }
    }

    /// Ends a turn that the session stage could not end.
    pub fn fail(&mut self, failure: Failure) {
        let done = Done::new(self.seen.failure.as_ref().unwrap_or(&failure).code());
        let error = (!self.has_failed()).then_some(Event::Error(failure));
        for event in error.into_iter().chain([Event::Done(done)]) {
            if let (false, Ok(line)) =
                (self.is_done(), RawLine { bytes: event.to_line().trim_ascii(), number: 0 }.parse())
            {
                self.show(line);
            }
        }
    }

    /// Copies a line that is no part of a turn.
    pub fn copy(&mut self, line: &[u8]) {
        self.out.copy(line);
    }

    pub fn flush(&mut self) -> Result<()> {
        if self.renderer.as_mut().is_some_and(|(_, stdin)| stdin.flush().is_err()) {
            self.close_renderer();
            self.broken.get_or_insert(Failure::new(
                Class::Stage,
                "the render stage ended before its work was done",
            ));
        }
        self.broken.clone().map_or_else(|| self.out.flush(), Err)
    }

    /// Lets the renderer finish and prints the answer. Gives how the run ended, that included.
    pub fn end(&mut self) -> Done {
        if !self.is_done() {
            self.fail(Failure::new(Class::Stage, "the session stage gave no next step"));
        }
        let done = self.seen.done.clone().unwrap_or_default();
        self.close_renderer();
        if let Some(answer) = self.seen.answer.text(&done) {
            let answer =
                if io::stdout().is_terminal() { text::printable(answer) } else { answer.into() };
            self.out.copy(answer.strip_suffix('\n').unwrap_or(&answer));
        }
        match self.flush() {
            Err(failure) if done.exit == 0 => Done::new(self.seen.failure.insert(failure).code()),
            _ => done,
        }
    }

    /// Tells a person why the run did not succeed, and what to type next.
    pub fn explain(&self, done: &Done) {
        let advice = |name: &str| match done.exit {
            exit::LIMIT | exit::LATER | exit::SIGNAL.. => {
                format!(
                    "\n  to look: tinyclaw replay {name}\n  to go on: tinyclaw resume -s {name}"
                )
            }
            _ => format!("\n  to look: tinyclaw replay {name}"),
        };
        match (&self.seen.failure, &done.waiting, self.saved_session()) {
            (Some(failure), ..) if failure.class == Class::Closed => {}
            (Some(failure), _, name) => {
                text::complain(format!("{failure}{}", name.map(advice).unwrap_or_default()))
            }
            (None, Some(waiting), None) => {
                text::complain(format!("{waiting}\n  without a session it cannot be resumed"))
            }
            (None, _, name) => {
                name.and_then(|name| done.advice(name)).iter().for_each(text::complain)
            }
        }
    }

    fn stream(&mut self, event: &Event) {
        let text = match event {
            Event::TextDelta(delta) => &delta.text,
            Event::Text(block) if self.seen.streamed.is_none() => &block.text,
            Event::Outbound(reply) => &reply.text,
            Event::Usage(_) | Event::Done(_) | Event::StreamReset(_) => {
                let last = self.seen.streamed.take();
                if last.is_some_and(|last| last != '\n') {
                    self.out.bytes(b"\n");
                }
                if last.is_some() && matches!(event, Event::StreamReset(_)) {
                    text::complain("the response broke off, and starts again");
                }
                return;
            }
            _ => return,
        };
        self.out.bytes(text.as_bytes());
        self.seen.streamed = text.chars().next_back().or(self.seen.streamed);
    }

    fn draw(&mut self, line: &str) {
        if let (None, None, Some(command)) =
            (&self.renderer, &self.broken, &mut self.render_command)
        {
            match command.spawn() {
                Ok(mut child) => {
                    self.renderer = child.stdin.take().map(|stdin| (child, BufWriter::new(stdin)))
                }
                Err(error) => self.broken = Some(program::cannot_start(command, &error)),
            }
        }
        if let Some((_, stdin)) = &mut self.renderer {
            // The next flush meets the same error.
            let _ = writeln!(stdin, "{line}");
        }
    }

    fn close_renderer(&mut self) {
        let Some((mut child, stdin)) = self.renderer.take() else { return };
        drop(stdin);
        if let Some(status) =
            child.wait().ok().filter(|status| status.code().is_some_and(|code| code != 0))
        {
            self.broken =
                Some(Failure::new(Class::Stage, format!("the render stage failed ({status})")));
        }
    }
}
