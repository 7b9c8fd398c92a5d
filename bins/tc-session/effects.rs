//! What follows from an event being stored: log lines, hooks, and the mark of `--if-changed`.

use serde_json::{Value, json};
use tc_config::{logs, paths, state};
use tc_events::{Done, Event, Level, Result, answer::Answer};
use tc_extend::hooks::{self, Moment};

use crate::session::Session;

pub fn stored(session: &mut Session, event: &Event) {
    let (name, settings) = (session.name.clone(), &session.settings);
    match event {
        Event::Session(header) => {
            session.due.push((Moment::SessionStart, json!({"session": name, "cwd": header.cwd})))
        }
        Event::Access(access) => {
            let status = access.status.map_or("-".into(), |status| status.to_string());
            session.accesses.push(format!("{name} {} {status} {} ms", access.url, access.ms));
        }
        Event::Error(failure) => {
            let level = if failure.exit.is_some() { Level::Error } else { Level::Warn };
            logs::write(settings, level, format_args!("{name}: {failure}"));
            let told = json!({"session": name, "class": failure.class, "message": failure.message});
            session.due.push((Moment::Error, told));
        }
        Event::ToolResult(result) => {
            let outcome = if result.ok { "succeeded" } else { "failed" };
            logs::write(settings, Level::Debug, format_args!("{name}: {} {outcome}", result.name));
        }
        _ => {}
    }
}

pub fn fire_due(session: &mut Session) {
    for (moment, told) in std::mem::take(&mut session.due) {
        fire(session, moment, |_| told);
    }
}

pub fn log_accesses(session: &mut Session) {
    for entry in session.accesses.drain(..) {
        logs::access(&session.secrets, format_args!("{entry}"));
    }
}

/// Runs once `done` is on the disk.
pub fn turn_ended(session: &mut Session, done: &Done) -> Result<()> {
    let watched = session.progress.turn.as_ref().and_then(|turn| turn.if_changed.as_ref());
    if let (Some(watched), 0) = (watched, done.exit) {
        let path = paths::state_dir()?.join("seen").join(paths::file_name(&watched.name)?);
        state::replace(&path, watched.hash.as_bytes())?;
    }
    let ms = session.opened.elapsed().as_millis();
    logs::write(
        &session.settings,
        Level::Debug,
        format_args!("{}: exit {} after {ms} ms", session.name, done.exit),
    );
    log_accesses(session);
    fire(session, Moment::PostRun, |session| summary(session, done));
    Ok(())
}

/// The turn, for a `post_run` hook.
fn summary(session: &Session, done: &Done) -> Value {
    let (mut answer, mut prompt, mut usage) = (Answer::default(), String::new(), Vec::new());
    let mut lines = session.file.lines(session.turn_start..session.end);
    while let Ok(Some(raw)) = lines.read() {
        let Ok(line) = raw.parse() else { continue };
        answer.see(&line.event);
        match line.event {
            Event::User(user) => prompt = user.text,
            Event::Usage(used) => usage.push(used),
            _ => {}
        }
    }
    json!({"session": session.name, "prompt": prompt, "text": answer.text(done), "usage": usage, "exit": done.exit})
}

fn fire(session: &mut Session, moment: Moment, fields: impl FnOnce(&Session) -> Value) {
    for warning in hooks::fire(&session.settings, moment, || fields(session)).warnings {
        session.warn(warning);
    }
}
