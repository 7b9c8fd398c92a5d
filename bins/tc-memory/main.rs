//! `tc-memory`: stores and finds memories.

mod cli;
mod embedder;
mod english;
mod index;
mod memory;
mod pieces;
mod record;
mod search;
mod store;
mod tool;
mod vector;
mod words;

use std::{
    io::{self, IsTerminal},
    ops::ControlFlow,
};

use clap::Parser;
use tc_config::{Settings, program};
use tc_events::{Class, Failure, OrFail, Output, Result, text};

use crate::{
    cli::{Add, Cli, Command, Forget},
    memory::{DEFAULT_SCOPE, Memory},
    record::Record,
};

/// How much of a text `--brief` shows.
const BRIEF_BYTES: usize = 600;

fn main() -> ! {
    let cli = Cli::parse();
    cli.sources.export();
    match cli.command {
        Some(Command::Tool) => {
            program::stage_main(|| Ok(tc_extend::calls::serve(&tool::NAMES, tool::answer)))
        }
        _ => program::main(|| {
            let mut memory = Memory::open(Settings::here()?, cli.scope.clone())?;
            let mut out = Output::default();
            let result = run(cli, &mut memory, &mut out);
            memory.notes.iter().for_each(text::complain);
            result.and(out.flush()).map(|()| 0)
        }),
    }
}

fn run(cli: Cli, memory: &mut Memory, out: &mut Output) -> Result<()> {
    let is_brief = cli.brief || !cli.json && io::stdout().is_terminal();
    match cli.command {
        Some(Command::Add(options)) => {
            let stored = add(memory, options, cli.scope.is_some())?;
            stored.iter().filter(|_| cli.json).for_each(|record| print(record, false, out));
            Ok(())
        }
        Some(Command::Search { limit, tag, query }) => {
            let hits = memory.search(&query.join(" "), limit, &tag)?;
            hits.iter().for_each(|hit| print(hit, is_brief, out));
            Ok(())
        }
        Some(Command::List { tag }) => list(memory, &tag, is_brief, out),
        Some(Command::Forget(options)) => forget(memory, &options),
        Some(Command::Export) => export(memory, cli.scope, out),
        Some(Command::Index { paths, remove: true, .. }) => index::remove(memory, &paths),
        Some(Command::Index { list: true, .. }) => {
            let roots = memory.read(|scope| scope.roots())?;
            roots.iter().for_each(|root| out.copy(text::printable(root).as_bytes()));
            Ok(())
        }
        Some(Command::Index { paths, .. }) => index::add(memory, &paths),
        Some(Command::Embed { again }) => memory.embed(again),
        Some(Command::Tool) | None => list(memory, &[], is_brief, out),
    }
}

fn add(memory: &mut Memory, options: Add, is_scope_given: bool) -> Result<Vec<Record>> {
    let mut records = if !options.text.is_empty() {
        let record = Record { text: options.text.join(" "), ..Default::default() };
        record.check().or_fail(Class::Usage, "nothing was added")?;
        vec![record]
    } else if io::stdin().is_terminal() {
        return Err(Failure::new(Class::Usage, "give the text to remember, or pipe in records"));
    } else {
        record::read_all(io::stdin().lock())?
    };
    for record in &mut records {
        record.tags.extend(options.tag.iter().cloned());
        if is_scope_given {
            record.scope = None;
        }
    }
    memory.add(records, options.skip_known)
}

fn list(memory: &mut Memory, tags: &[String], is_brief: bool, out: &mut Output) -> Result<()> {
    index::refresh(memory)?;
    memory.read(|scope| {
        scope.each_after(0, |record| {
            if tags.iter().all(|tag| record.tags.contains(tag)) {
                print(&record, is_brief, out);
            }
            ControlFlow::Continue(())
        })
    })
}

fn forget(memory: &Memory, options: &Forget) -> Result<()> {
    match options {
        Forget { all: true, .. } => memory.write(|scope| scope.clear()),
        Forget { ids, .. } if !ids.is_empty() => memory.forget(ids),
        Forget { tag, .. } => memory.forget_tagged(tag),
    }
}

fn export(memory: &Memory, only: Option<String>, out: &mut Output) -> Result<()> {
    let names = match only {
        Some(name) => vec![name],
        None => memory.store.scopes()?,
    };
    for name in names {
        let label = (name != DEFAULT_SCOPE).then(|| name.clone());
        memory.store.read(&name, |scope| {
            scope.each_after(0, |record| {
                print(&Record { id: None, scope: label.clone(), ..record }, false, out);
                ControlFlow::Continue(())
            })
        })?;
    }
    Ok(())
}

fn print(record: &Record, is_brief: bool, out: &mut Output) {
    match is_brief {
        true => out.copy(record.brief(BRIEF_BYTES)),
        false => out.copy(serde_json::to_vec(record).expect("a record's keys are strings")),
    }
}
