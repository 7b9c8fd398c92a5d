//! `tinyclaw sessions`

mod fork;
mod list;
mod remove;
mod search;

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use clap::{Args, Subcommand};
use jiff::{Span, Timestamp, ZonedDateTime, civil, tz::TimeZone};
use tc_events::{Class, OrFail, Output, Result};

use crate::{markdown, show, transcript::Transcript};

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Cli {
    #[command(subcommand)]
    verb: Option<Verb>,
    #[command(flatten)]
    list: list::Filter,
}

#[derive(Subcommand)]
enum Verb {
    /// List the sessions, newest first; the default
    List(list::Filter),
    /// Show a session's conversation
    Show {
        #[arg(value_name = "FILE|NAME")]
        name: String,
        #[command(flatten)]
        view: show::View,
    },
    /// Find text, in upper or lower case, in every session
    Search(search::Query),
    /// Copy a session up to an event, to try again from there
    Fork(fork::Fork),
    /// Print a session as Markdown
    Export {
        #[arg(value_name = "FILE|NAME")]
        name: String,
    },
    /// List the journals of batches
    Jobs,
    /// Remove sessions and journals, with the saved files that only they name
    #[command(alias = "remove")]
    Rm(remove::Choice),
}

pub fn run(cli: Cli, out: &mut Output) -> Result<u8> {
    match cli.verb.unwrap_or(Verb::List(cli.list)) {
        Verb::Show { name, view } => {
            return show::conversation(&Transcript::find(&name)?.until(view.until), &view, out);
        }
        Verb::Rm(choice) => return remove::run(&choice, out),
        Verb::List(filter) => list::sessions(&filter, out),
        Verb::Search(query) => search::run(&query, out),
        Verb::Fork(fork) => fork::run(fork, out),
        Verb::Export { name } => markdown::write(&Transcript::find(&name)?, out),
        Verb::Jobs => list::jobs(out),
    }?;
    Ok(0)
}

/// The name and path of each transcript or journal in a folder, in no order.
fn files_in(dir: &Path) -> Result<Vec<(String, PathBuf)>> {
    let read = || -> io::Result<_> {
        let mut files = Vec::new();
        for entry in fs::read_dir(dir)? {
            let entry = entry?;
            if let Some(name) =
                entry.file_name().to_str().and_then(|name| name.strip_suffix(".jsonl"))
            {
                files.push((name.into(), entry.path()));
            }
        }
        Ok(files)
    };
    match read() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        files => files.or_fail(Class::Storage, format_args!("cannot read {}", dir.display())),
    }
}

fn modified(meta: &fs::Metadata) -> Timestamp {
    meta.modified().ok().and_then(|at| at.try_into().ok()).unwrap_or(Timestamp::MAX)
}

/// Parses for clap an age such as `30d`, a local date or time, or a time with its offset.
fn moment(text: &str) -> Result<Timestamp, &'static str> {
    let ago = || ZonedDateTime::now().checked_sub(text.parse::<Span>().ok()?.abs()).ok();
    let local = || text.parse::<civil::DateTime>().ok()?.to_zoned_datetime(TimeZone::system()).ok();
    let at = text.parse().ok().or_else(|| Some(ago().or_else(local)?.timestamp()));
    at.ok_or("expected an age such as 12h, 30d or 6mo, or a date such as 2027-01-31")
}
