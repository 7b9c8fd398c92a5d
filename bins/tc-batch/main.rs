//! `tc-batch`: a turn for each record on stdin, with the rows in the order of the input.

mod cli;
mod dry_run;
mod index;
mod job;
mod journal;
mod opening;
mod pool;
mod progress;
mod queue;
mod records;
mod rows;
mod runner;
mod template;

use std::{
    io::{self, IsTerminal},
    sync::Mutex,
};

use tc_config::{
    Settings,
    driver::{self, Driver},
    jobs, program,
};
use tc_events::{Class, Failure, Result, Turn, exit, text};

use cli::{Cli, OutputFormat};
use job::Job;
use journal::Journal;
use opening::Opening;
use progress::{Progress, Tally};
use queue::Queue;
use records::Records;
use rows::Rows;
use runner::Runner;
use template::Template;

fn main() -> ! {
    program::main(|| {
        let cli = Cli::read()?;
        cli.options.sources.export();
        let template = Template::parse(&cli.template()?)?;
        if io::stdin().is_terminal() {
            let message = "the records come on stdin: pipe them in, or add `< FILE`";
            return Err(Failure::new(Class::Usage, message));
        }
        let name = cli.job.clone().unwrap_or_else(journal::new_run_id);
        match &cli.queue {
            Some(url) => on_queue(&cli, url, &name, template),
            None => here(&cli, &name, template),
        }
    })
}

fn here(cli: &Cli, name: &str, template: Template) -> Result<u8> {
    let settings = Settings::load(&cli.options.workspace()?)?;
    let opening = Opening::of(&settings, &cli.turn_args, template::message("?".into()))?;
    let records = open_records(cli, &template)?;
    let is_kept = if cli.dry_run { jobs::journal(name)?.exists() } else { !cli.options.no_session };
    let journal = is_kept.then(|| Journal::open(name)).transpose()?;
    let run_id = journal.as_ref().map_or(name, |journal| &journal.run).to_owned();
    let job = Job {
        template,
        fingerprint: opening.fingerprint(&settings),
        journal: journal.map(Mutex::new),
    };
    if cli.dry_run {
        return dry_run::run(&settings, &cli.turn_args, &job, records);
    }
    let new_driver = |_| {
        let mut command = driver::command();
        command.args(&cli.turn_args).args(["--run-id", &run_id]);
        Driver::new(command)
    };
    run(cli, name, job, records, &opening.turn, (0..cli.at_once()).map(new_driver).collect())
}

fn on_queue(cli: &Cli, url: &str, name: &str, template: Template) -> Result<u8> {
    let queue = Queue::open(url, name, cli)?;
    let records = open_records(cli, &template)?;
    let journal = Some(Mutex::new(Journal::open(name)?));
    let job = Job { template, fingerprint: blake3::hash(queue.turn.run.as_bytes()), journal };
    run(cli, name, job, records, &queue.turn, vec![queue.remote.clone(); cli.at_once()])
}

fn open_records(cli: &Cli, template: &Template) -> Result<Records> {
    let mut records = Records::open(io::stdin(), cli.format())?;
    template.fields().try_for_each(|field| records.require(field))?;
    Ok(records)
}

fn run(
    cli: &Cli,
    name: &str,
    job: Job,
    records: Records,
    turn: &Turn,
    runners: Vec<impl Runner + 'static>,
) -> Result<u8> {
    let mut rows = match cli.output {
        OutputFormat::Ndjson => Rows::ndjson(),
        OutputFormat::Csv => Rows::csv(records.layout().cloned(), turn.schema.as_ref())?,
    };
    let progress = Progress::start();
    let ended = pool::run(job, records, runners, &mut rows, &progress);
    conclude(cli, name, ended, progress.finish())
}

/// Says what needs saying on stderr, and gives the exit code.
fn conclude(cli: &Cli, job: &str, ended: Result<()>, tally: Tally) -> Result<u8> {
    let is_watched = cli.options.verbose || io::stderr().is_terminal();
    if is_watched {
        text::complain(format_args!("{} records, {tally}", tally.rows));
    }
    let again = match cli.options.no_session || tally.rows == 0 && tally.unreadable.is_some() {
        true => String::new(),
        false => format!("\n  to do only what is left, run it again with --job {job}"),
    };
    if let Some(cause) = ended.err().or(tally.unreadable) {
        let message = format!("stopped after {} records: {cause}{again}", tally.rows);
        return Err(Failure { message, ..cause });
    }
    let Some(first) = tally.first_error else { return Ok(0) };
    text::complain(format_args!(
        "{} of {} records failed; the first: {first}{again}",
        tally.failed, tally.rows
    ));
    Ok(exit::FAILED)
}
