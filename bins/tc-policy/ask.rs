//! `tc-policy ask`: puts a parked call to the person at the terminal.

use std::{
    fs::File,
    io::{BufRead, BufReader, Write},
};

use tc_config::{Secrets, paths};
use tc_events::{
    Approval, Class, Decision, Effect, Event, Failure, OrFail, Output, Result, Stamp, ToolCall,
    Verdict, exit, task_session, transcript,
};

use crate::{
    Flags,
    always::{ENOUGH, Grant, Store},
    case::Case,
    context::Context,
    judge,
    preview::{self, visible},
    rules::Rules,
};

/// Of a longer change, the rest is shown on request. A command is always shown whole.
const FIRST_LINES: usize = 60;

enum Answer {
    Once,
    Always,
    No(Option<String>),
    Words(String),
}

struct Parked {
    session: String,
    call: Box<ToolCall>,
    stamp: Stamp,
    verdict: Verdict,
}

impl Parked {
    fn of(session: &str) -> Result<Self> {
        let path = paths::session_file(session)?;
        let last_turn = File::open(&path).and_then(|file| transcript::last_turn(&file));
        let (progress, _) = last_turn.or_fail(Class::Usage, format_args!("session {session}"))?;
        let parked = progress.parked().and_then(|open| {
            let (call, verdict) = (open.call.clone(), open.verdict.clone()?);
            Some(Self { session: session.into(), call, stamp: open.stamp, verdict })
        });
        parked.ok_or("no call is parked").or_fail(Class::Usage, session)
    }
}

pub fn run(session: &str, flags: &Flags) -> Result<u8> {
    let mut parked = Parked::of(session)?;
    // The answer is for the outermost call, whose tool hands it down to the sub-agent.
    let id = parked.call.id.clone();
    while parked.verdict.layer == "task" {
        parked = Parked::of(&task_session(&parked.session, parked.stamp))?;
    }
    let Parked { session, call, verdict, .. } = &parked;
    let context = Context::of_session(session)?;
    let rules = Rules::load(&context, flags)?;
    let case = Case::new(call, verdict.args.as_ref().unwrap_or(&call.args), &context, &rules)?;
    let mut terminal = Terminal::open(Secrets::gather(&rules.settings))?;
    let grants = grants(&case);
    let answer = match case.has(Effect::Ask) {
        true => terminal.question(case.text("question")),
        false => terminal.confirm(&case, verdict, &grants),
    };
    let Some(answer) = answer else {
        terminal.say("");
        return Ok(exit::PARKED);
    };
    remember(&answer, &grants, &rules, &mut terminal)?;

    let (granted, text) = match answer {
        Answer::Once | Answer::Always => (true, None),
        Answer::Words(words) => (true, Some(words)),
        Answer::No(reason) => (false, reason),
    };
    let mut out = Output::default();
    let approval = Approval { id, granted, by: "terminal".into(), text };
    out.emit(&Event::Approval(approval));
    out.flush().map(|()| 0)
}

/// What "always" would remember: nothing, unless that would settle every layer that asks.
fn grants(case: &Case) -> Vec<Grant> {
    let opinions = judge::opinions(case).into_iter().filter_map(|(_, opinion)| opinion);
    let asking = opinions.filter(|opinion| opinion.decision != Decision::Allow);
    let each: Vec<Vec<Grant>> = asking.map(|opinion| opinion.always).collect();
    if each.iter().any(Vec::is_empty) { Vec::new() } else { each.concat() }
}

fn remember(
    answer: &Answer,
    grants: &[Grant],
    rules: &Rules,
    terminal: &mut Terminal,
) -> Result<()> {
    let is_counted = !grants.is_empty() && grants.iter().all(Grant::is_prefix);
    let workspace = &rules.settings.workspace;
    let (times, preface) = match answer {
        Answer::Always => (ENOUGH, ""),
        Answer::Once if is_counted => (1, "That makes three approvals. "),
        Answer::No(_) if is_counted => {
            return Store::update(workspace, |store| {
                store.refuse(grants);
                Ok(())
            });
        }
        _ => return Ok(()),
    };
    let new: Vec<Grant> = Store::update(workspace, |store| {
        Ok(grants.iter().filter(|grant| store.approve(grant, times)).cloned().collect())
    })?;
    if !new.is_empty() {
        terminal.say(&format!(
            "{preface}Always allowed here while you are present: {}.\n\
             `tinyclaw approvals` lists and revokes.",
            listed(&new)
        ));
    }
    Ok(())
}

fn listed(grants: &[Grant]) -> String {
    grants.iter().map(Grant::to_string).collect::<Vec<_>>().join(", ")
}

struct Terminal {
    tty: BufReader<File>,
    secrets: Secrets,
}

impl Terminal {
    fn open(secrets: Secrets) -> Result<Self> {
        let tty = File::options().read(true).write(true).open("/dev/tty").map_err(|error| {
            let message = format!("no terminal to ask at ({error}); answer with `tinyclaw resume`");
            Failure { exit: Some(exit::PARKED), ..Failure::new(Class::Usage, message) }
        })?;
        Ok(Self { tty: BufReader::new(tty), secrets })
    }

    fn question(&mut self, question: &str) -> Option<Answer> {
        self.say("The model asks:");
        self.quote(question.split('\n'));
        loop {
            match self.prompt("Your answer: ")? {
                words if words.is_empty() => {}
                words => return Some(Answer::Words(words)),
            }
        }
    }

    fn confirm(&mut self, case: &Case, verdict: &Verdict, grants: &[Grant]) -> Option<Answer> {
        let body = preview::of(case);
        let lines: Vec<&str> = body.split_terminator('\n').collect();
        let shown = if case.has(Effect::Write) { FIRST_LINES } else { usize::MAX };
        let (first, rest) = lines.split_at(shown.min(lines.len()));
        self.quote(first.iter().copied());
        if !rest.is_empty() {
            self.say(&format!("  ... and {} more lines: v shows them", rest.len()));
        }
        // It comes last, so that nothing of the model's can push it off the screen.
        self.say(&format!("{}: {}", case.name, verdict.reason).replace('\n', "\\n"));
        let mut choices = "[y] once, ";
        if !grants.is_empty() {
            self.say(&format!("\"always\" would allow {}", listed(grants)).replace('\n', "\\n"));
            choices = "[y] once, [a] always, ";
        }
        loop {
            let line = self.prompt(&format!("Allow? {choices}[n] no, or n and a reason: "))?;
            let (word, reason) = line.split_once([' ', ',', ':']).unwrap_or((&line, ""));
            let reason = Some(reason.trim().to_owned()).filter(|reason| !reason.is_empty());
            match (word.to_lowercase().as_str(), reason) {
                ("y" | "yes" | "o" | "once", None) => return Some(Answer::Once),
                ("a" | "always", None) if !grants.is_empty() => return Some(Answer::Always),
                ("n" | "no", reason) => return Some(Answer::No(reason)),
                ("v", None) => self.quote(rest.iter().copied()),
                _ => {}
            }
        }
    }

    /// Shows the model's text behind a bar, so that it cannot pass for ours.
    fn quote<'a>(&mut self, lines: impl Iterator<Item = &'a str>) {
        self.write(&lines.map(|line| format!("  | {line}\n")).collect::<String>());
    }

    fn say(&mut self, line: &str) {
        self.write(&format!("{line}\n"));
    }

    /// The next line, or nothing once the terminal has ended.
    fn prompt(&mut self, prompt: &str) -> Option<String> {
        self.write(prompt);
        let mut line = Vec::new();
        self.tty.read_until(b'\n', &mut line).ok()?;
        line.ends_with(b"\n").then(|| String::from_utf8_lossy(&line).trim().into())
    }

    fn write(&mut self, text: &str) {
        // If the terminal is gone, the next read says so.
        let _ = self.tty.get_mut().write_all(visible(&self.secrets.redact(text)).as_bytes());
    }
}
