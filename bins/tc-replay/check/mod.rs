//! `--check`: would today's stages and settings take the recorded steps?

mod compare;
mod moved;
mod oracle;
mod walk;

use std::path::Path;

use ignore::WalkBuilder;
use tc_config::{Settings, options::Place};
use tc_events::{Class, Failure, OrFail, Output, Result, exit, text};

use crate::transcript::Transcript;
use compare::Difference;
use moved::Move;
use oracle::Oracle;
use walk::Walk;

/// Exits 1 if any transcript differs, and else with the code of any that could not be checked.
pub fn run(
    names: &[String],
    until: Option<u64>,
    workspace: Option<&Path>,
    out: &mut Output,
) -> Result<u8> {
    let resolve = |dir: &Path| Place { project_dir: Some(dir.into()) }.workspace();
    let workspace = workspace.map(resolve).transpose()?;
    let settings = Settings::load(workspace.as_deref().unwrap_or(Path::new("")))?;
    let mut dispatch = Oracle::start(&settings, "dispatch", "--rebuild")?;
    let mut policy = Oracle::start(&settings, "policy", "--as-recorded")?;
    let (mut differs, mut trouble) = (false, 0);
    for name in expand(names)? {
        let walk = Walk::new(&mut dispatch, &mut policy);
        match Transcript::find(&name)
            .and_then(|found| check(&found.until(until), walk, workspace.as_deref()))
        {
            Ok(None) => out.copy(text::printable(&format!("same     {name}")).as_bytes()),
            Ok(Some(difference)) => {
                differs = true;
                out.copy(text::printable(&format!("differs  {name}: {difference}")).as_bytes());
            }
            Err(failure) => {
                trouble = failure.code();
                text::complain(failure);
            }
        }
        out.flush()?;
    }
    Ok(if differs { exit::FAILED } else { trouble })
}

fn check(
    transcript: &Transcript,
    mut walk: Walk<'_>,
    workspace: Option<&Path>,
) -> Result<Option<Difference>> {
    let (mut moved, mut first) = (workspace.map(Move::to), None);
    let read = transcript.each(|line| {
        if first.is_none() {
            let stamp = line.stamp;
            let event = match &mut moved {
                Some(moved) => moved.apply(line)?,
                None => line.event,
            };
            first = walk.see(event, stamp).or_fail(Class::Stage, &transcript.name)?;
        }
        Ok(())
    });
    // Even after a failure, or the next transcript would get these answers.
    let first = first.or(walk.settle().or_fail(Class::Stage, &transcript.name)?);
    read?;
    if !walk.has_turn() {
        return Err(Failure::new(
            Class::Input,
            format!("{} has no turn to check", transcript.name),
        ));
    }
    Ok(first)
}

/// A folder stands for the transcripts in and under it, unless a session has that name.
fn expand(names: &[String]) -> Result<Vec<String>> {
    let mut all = Vec::new();
    for name in names {
        let is_session = tc_config::paths::session_file(name).is_ok_and(|path| path.exists());
        if is_session || !Path::new(name).is_dir() {
            all.push(name.clone());
            continue;
        }
        let before = all.len();
        for entry in
            WalkBuilder::new(name).standard_filters(false).sort_by_file_name(Ord::cmp).build()
        {
            let path = entry.or_fail(Class::Input, name)?.into_path();
            if path.extension().is_some_and(|it| it == "jsonl") && path.is_file() {
                all.push(path.display().to_string());
            }
        }
        if all.len() == before {
            return Err(Failure::new(Class::Input, format!("there is no .jsonl file in {name}")));
        }
    }
    Ok(all)
}
