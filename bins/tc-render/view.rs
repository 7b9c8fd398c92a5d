//! What each event looks like.

use std::{
    io::{self, IsTerminal, Write},
    path::PathBuf,
    time::{Duration, Instant},
};

use anstyle::Style;
use tc_events::{
    Approval, Class, Decision, Directives, Event, Failure, Level, Result, Stamp, Turn, User,
    Verdict,
};

use crate::{
    calls::Calls,
    diff,
    line::{Line, LongWords},
    meter::{Meter, TICK},
    preview::Preview,
    reply::{Reply, Voice},
    screen::{Device, Screen},
    theme::{ACCENT, BAD, BOLD, DIM, PLAIN},
};

/// While words keep coming they show progress enough, and there is no spinner.
const STALL: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Conversation,
    Progress,
    Replay,
}

pub struct View {
    mode: Mode,
    screen: Screen,
    reply: Reply,
    calls: Calls,
    meter: Meter,
    /// What the person asked to see in this session.
    directives: Directives,
    workspace: PathBuf,
    /// A turn is under way.
    is_busy: bool,
    status: Option<String>,
    last_delta: Option<Instant>,
    preview: Preview,
}

impl View {
    pub fn new(mode: Mode) -> Self {
        Self {
            mode,
            screen: Screen::open(),
            reply: Reply::default(),
            calls: Calls::default(),
            meter: Meter::start(),
            directives: Directives::default(),
            workspace: PathBuf::new(),
            is_busy: false,
            status: None,
            last_delta: None,
            preview: Preview::default(),
        }
    }

    pub fn measure(&mut self) {
        self.screen.measure();
    }

    pub fn see(&mut self, event: Event, stamp: Stamp) -> Result<()> {
        self.preview.is_stale = true;
        match event {
            Event::ThinkingDelta(_)
            | Event::Thinking(_)
            | Event::ToolCall(_)
            | Event::Diff(_)
            | Event::ToolResult(_)
                if self.directives.verbose == Some(false) => {}
            Event::Turn(turn) => self.begin_turn(&turn, stamp),
            Event::TextDelta(delta) => self.delta(Voice::Answer, delta.text),
            Event::ThinkingDelta(delta) => self.delta(Voice::Thinking, delta.text),
            Event::Text(block) => self.block(Voice::Answer, &block.text),
            Event::Thinking(block) => self.block(Voice::Thinking, &block.text),
            Event::StreamReset(_) => self.reply.reset(&mut self.screen)?,
            Event::Outbound(reply) => {
                self.settle();
                self.block(Voice::Answer, &reply.text);
                self.settle();
            }
            Event::Usage(usage) => {
                self.settle();
                self.meter.add(usage);
            }
            Event::ToolCall(call) => {
                self.reply.close(&mut self.screen);
                self.calls.add(&call, &mut self.screen);
            }
            Event::Verdict(verdict) => self.verdict(&verdict)?,
            Event::Diff(change) if self.mode != Mode::Progress => {
                self.settle();
                self.calls.turn_to(&change.id, &mut self.screen);
                for line in diff::render(&change, &self.workspace) {
                    self.screen.print(line.clip(self.screen.look.width));
                }
            }
            Event::ToolResult(result) => {
                self.settle();
                self.calls.result(&result, &mut self.screen);
            }
            Event::Compaction(_) => self.remark("(earlier messages were summarised)"),
            Event::Status(status) => self.status(status.text),
            Event::Log(log) => self.log(log.level, &log.message)?,
            Event::Access(access) => {
                let status = access.status.map_or("no answer".into(), |status| status.to_string());
                self.log(Level::Info, &format!("{} {status} {} ms", access.url, access.ms))?;
            }
            Event::Error(failure) => self.error(&failure)?,
            Event::Done(_) => self.end_turn(stamp),
            Event::User(user) if self.mode == Mode::Replay => self.user(&user),
            Event::Approval(approval) if self.mode == Mode::Replay => self.approval(&approval),
            Event::Note(note) if self.mode == Mode::Replay => {
                self.remark(&format!("note: {}", note.text));
            }
            _ => {}
        }
        Ok(())
    }

    /// How long the screen can stay as it is if no event comes.
    pub fn next_frame(&self) -> Option<Duration> {
        match self.screen.device {
            Device::Terminal if self.preview.is_stale => Some(self.preview.rest().min(TICK)),
            Device::Terminal if self.is_busy => Some(TICK),
            _ => None,
        }
    }

    /// Brings the screen up to date.
    pub fn frame(&mut self) -> Result<()> {
        if self.screen.device != Device::Terminal {
            return self.screen.paint(&[]);
        }
        let spinner = self.spinner();
        self.preview.paint(&self.reply, spinner, &mut self.screen)
    }

    /// Prints what is still open, and leaves the terminal clean.
    pub fn finish(&mut self) -> Result<()> {
        self.settle();
        self.calls.end(&mut self.screen);
        self.screen.paint(&[])
    }

    fn spinner(&self) -> Option<Line> {
        let doing = if self.calls.is_running() { "running" } else { "working" };
        let is_silent = self.last_delta.is_none_or(|at| at.elapsed() > STALL);
        (self.is_busy && is_silent).then(|| {
            self.meter.spinner(self.status.as_deref().unwrap_or(doing)).clip(self.screen.look.width)
        })
    }

    /// Ends the words of a response.
    fn settle(&mut self) {
        self.reply.end(&mut self.screen);
        (self.status, self.last_delta) = (None, None);
    }

    fn begin_turn(&mut self, turn: &Turn, stamp: Stamp) {
        self.settle();
        self.calls.is_parked = false;
        self.workspace.clone_from(&turn.workspace);
        if self.mode != Mode::Replay {
            self.directives.clone_from(&turn.directives);
        }
        if !turn.resumed {
            (self.calls, self.meter) = (Calls::default(), Meter::start());
        }
        self.meter.first_stamp = self.meter.first_stamp.or(stamp.ts);
        self.is_busy = self.mode != Mode::Replay;
    }

    fn end_turn(&mut self, stamp: Stamp) {
        self.settle();
        self.calls.end(&mut self.screen);
        if let Some(line) = self.meter.closing_line(stamp.ts) {
            self.screen.gap();
            self.print(&line);
        }
        self.screen.gap();
        (self.is_busy, self.meter) = (false, Meter::start());
    }

    fn delta(&mut self, voice: Voice, text: String) {
        self.is_busy = self.mode != Mode::Replay;
        self.status = None;
        if self.mode != Mode::Progress {
            self.last_delta = Some(Instant::now());
            self.reply.delta(voice, text, &mut self.screen);
        }
    }

    fn block(&mut self, voice: Voice, text: &str) {
        if self.mode != Mode::Progress {
            self.reply.block(voice, text, &mut self.screen);
        }
    }

    fn status(&mut self, text: String) {
        if self.screen.device != Device::Terminal && self.mode == Mode::Progress {
            self.print(&Line::new(&text, DIM));
        }
        self.is_busy = self.mode != Mode::Replay;
        (self.status, self.last_delta) = (Some(text), None);
    }

    fn user(&mut self, user: &User) {
        self.settle();
        self.screen.gap();
        self.print_beside(&Line::new("❯ ", ACCENT), &Line::new(user.text.trim_end(), BOLD));
        let piped = user.input.iter().map(|input| format!("{} bytes of piped input", input.len()));
        for name in piped.chain(user.attachments.iter().map(|file| file.name.clone())) {
            self.print_beside(&Line::new("  + ", DIM), &Line::new(&name, DIM));
        }
        self.screen.gap();
    }

    fn verdict(&mut self, verdict: &Verdict) -> Result<()> {
        self.calls.is_parked |= verdict.decision == Decision::Confirm;
        let word = match verdict.decision {
            Decision::Allow => "allowed",
            Decision::Confirm => "needs approval",
            Decision::Deny => "denied",
        };
        let text = format!("{word} ({}): {}", verdict.layer, verdict.reason);
        if self.mode == Mode::Replay && verdict.decision != Decision::Allow {
            self.about_call(&verdict.id, &text);
        }
        self.log(Level::Debug, &text)
    }

    fn approval(&mut self, approval: &Approval) {
        let word = if approval.granted { "approved" } else { "refused" };
        let reason = approval.text.as_ref().map(|text| format!(": {text}")).unwrap_or_default();
        self.about_call(&approval.id, &format!("{word} by {}{reason}", approval.by));
    }

    fn about_call(&mut self, id: &str, text: &str) {
        self.calls.turn_to(id, &mut self.screen);
        self.print_beside(&Line::new("  ! ", ACCENT), &Line::new(text, PLAIN));
    }

    fn remark(&mut self, text: &str) {
        self.settle();
        self.print(&Line::new(text, DIM));
    }

    fn error(&mut self, failure: &Failure) -> Result<()> {
        if failure.exit.is_none() {
            return self.log(Level::Warn, &failure.message);
        }
        self.settle();
        match failure.class {
            Class::Interrupted if self.screen.device == Device::Terminal => {
                self.alert("interrupted", DIM, "")
            }
            _ => self.alert("error: ", BAD.bold(), &failure.message),
        }
    }

    fn log(&mut self, level: Level, message: &str) -> Result<()> {
        match level {
            _ if level < self.directives.log_level.unwrap_or(Level::Warn) => Ok(()),
            Level::Trace | Level::Debug | Level::Info => self.alert("log: ", DIM, message),
            _ => self.alert("warning: ", ACCENT, message),
        }
    }

    /// A warning may come in the middle of a paragraph, which then goes on below it.
    fn alert(&mut self, label: &str, style: Style, message: &str) -> Result<()> {
        let line = Line::new(label, style).with(message, PLAIN);
        if self.mode == Mode::Replay {
            self.reply.close(&mut self.screen);
            self.print(&line);
            return Ok(());
        }
        self.screen.step_aside()?;
        self.preview.wake();
        let text = line.encode(self.screen.look.styled && io::stderr().is_terminal()) + "\n";
        // There is nowhere to report that stderr is closed.
        let _ = io::stderr().write_all(text.as_bytes());
        Ok(())
    }

    fn print(&mut self, text: &Line) {
        self.print_beside(&Line::default(), text);
    }

    /// Wraps `text`, with `mark` before its first line and as many spaces before the others.
    fn print_beside(&mut self, mark: &Line, text: &Line) {
        let width = match self.screen.device {
            Device::File => usize::MAX,
            _ => self.screen.look.width.saturating_sub(mark.width()),
        };
        let mut margin = mark.clone();
        for part in text.wrap(width, LongWords::Spill) {
            margin.append(&part);
            self.screen.print(std::mem::take(&mut margin).trimmed());
            margin.pad(mark.width());
        }
    }
}
