//! Copies the start of a transcript into a new session.

use std::io::{self, BufWriter, IsTerminal, Write};

use clap::Args;
use tc_config::{paths, state};
use tc_events::{Class, Event, Failure, OrFail, Output, Result, Session, text};
use tempfile::NamedTempFile;

use crate::transcript::Transcript;

#[derive(Args)]
pub struct Fork {
    #[arg(value_name = "FILE|NAME")]
    from: String,
    /// The new session's name; the default is made up, and printed
    #[arg(value_name = "NEW")]
    to: Option<String>,
    /// The seq of the last event to keep; the default is all of them
    #[arg(long, value_name = "SEQ", value_parser = clap::value_parser!(u64).range(1..))]
    at: Option<u64>,
}

pub fn run(fork: Fork, out: &mut Output) -> Result<()> {
    let source = Transcript::find(&fork.from)?.until(fork.at);
    let name = fork.to.unwrap_or_else(|| format!("fork-{:08x}", fastrand::u32(..)));
    let (path, dir) = (paths::session_file(&name)?, paths::sessions_dir()?);
    let what = format!("cannot write {}", path.display());
    state::make_dir(&dir)?;
    let draft = NamedTempFile::new_in(dir).or_fail(Class::Storage, &what)?;
    let last = copy(&source, &name, &draft, &what)?;
    if let Some(at) = fork.at.filter(|at| *at > last) {
        return Err(Failure::new(
            Class::Usage,
            format!("--at {at}: the last event of {} is {last}", source.name),
        ));
    }
    draft.as_file().sync_data().or_fail(Class::Storage, &what)?;
    match draft.persist_noclobber(&path) {
        Err(refused) if refused.error.kind() == io::ErrorKind::AlreadyExists => {
            return Err(Failure::new(
                Class::Usage,
                format!("there is a session {name} already; choose another name"),
            ));
        }
        kept => kept.or_fail(Class::Storage, &what)?,
    };
    out.copy(&name);
    if io::stderr().is_terminal() {
        text::complain(format_args!(
            "carry on with `tinyclaw resume -s {name} [-m MODEL]`, or `tinyclaw -s {name} PROMPT`"
        ));
    }
    Ok(())
}

/// Gives the last `seq`.
fn copy(source: &Transcript, name: &str, draft: &NamedTempFile, what: &str) -> Result<u64> {
    let (mut writer, mut last) = (BufWriter::new(draft), None);
    source.each(|line| {
        let mut bytes = Vec::new();
        match (line.event, last) {
            (Event::Session(session), None) => {
                Event::Session(Session { id: name.into(), unsaved: false, ..session })
                    .write(line.stamp, &mut bytes);
            }
            (Event::Session(_), _) | (_, None) => {
                let message = format!(
                    "{} is not one session from its start, so it cannot be forked",
                    source.name
                );
                return Err(Failure::new(Class::Input, message));
            }
            _ => bytes = [line.raw.as_bytes(), b"\n"].concat(),
        }
        last = line.stamp.seq.or(last).or(Some(0));
        writer.write_all(&bytes).or_fail(Class::Storage, what)
    })?;
    writer.flush().or_fail(Class::Storage, what)?;
    Ok(last.unwrap_or(0))
}
