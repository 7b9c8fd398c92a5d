//! `tc-batch`: a turn for each record on stdin, with the rows in the order of the input.

mod cli;
mod dry_run;
mod index;
mod job;
mod journal;
mod opening;
mod pool;
mod progress;
mod records;
mod rows;
mod runner;
mod template;

use std::{
    io::{self, IsTerminal},
    process::ExitCode,
    sync::Mutex,
};

use tc_config::{
    Settings,
    driver::{self, Driver},
    jobs, program,
};
use tc_events::{Class, Failure, Result, exit, text};

use cli::{Cli, OutputFormat};
use job::Job;
use journal::Journal;
use opening::Opening;
use progress::{Progress, Tally};
use records::{Format, Records};
use rows::Rows;
use template::Template;

/// How many records are read ahead of the output, so that one slow turn holds up no worker.
const READ_AHEAD: usize = 1024;
/// The same for chunks, which are large, for each worker.
const CHUNKS_AHEAD: usize = 4;

fn main() -> ExitCode {
    program::main(|| {
        let cli = Cli::read()?;
        cli.options.sources.export();
        let settings = Settings::load(&cli.options.workspace()?)?;
        let template = Template::parse(&cli.template()?)?;
        let opening = Opening::of(&settings, &cli.turn_args, template::message("?".into()))?;
        if io::stdin().is_terminal() {
            return Err(Failure::new(
                Class::Usage,
                "the records come on stdin: pipe them in, or add `< FILE`",
            ));
        }
        let records = Records::open(io::stdin(), cli.format())?;
        template.fields().try_for_each(|field| records.require(field))?;
        let job = Job { template, fingerprint: opening.fingerprint(&settings), journal: None };
        if !cli.dry_run {
            return run(&cli, job, records, &opening);
        }
        let begun =
            cli.job.as_ref().filter(|name| jobs::journal(name).is_ok_and(|path| path.exists()));
        let journal = begun.map(|name| Journal::open(name).map(Mutex::new)).transpose()?;
        dry_run::run(&settings, &cli.turn_args, &Job { journal, ..job }, records)
    })
}

fn run(cli: &Cli, job: Job, records: Records, opening: &Opening) -> Result<u8> {
    let name = cli.job.clone().unwrap_or_else(journal::new_run_id);
    let journal = (!cli.options.no_session).then(|| Journal::open(&name)).transpose()?;
    let run_id = journal.as_ref().map_or(&name, |journal| &journal.run);
    let new_driver = |_| {
        let mut command = driver::command();
        command.args(&cli.turn_args).args(["--run-id", run_id]);
        Driver::new(command)
    };
    let drivers: Vec<Driver> = (0..cli.jobs).map(new_driver).collect();
    let window = match cli.format() {
        Format::Chunks(_) => CHUNKS_AHEAD * drivers.len(),
        _ => READ_AHEAD,
    };
    let mut rows = match cli.output {
        OutputFormat::Ndjson => Rows::ndjson(),
        OutputFormat::Csv => Rows::csv(records.layout().cloned(), opening.turn.schema.as_ref())?,
    };
    let progress = Progress::start();
    let job = Job { journal: journal.map(Mutex::new), ..job };
    let ended = pool::run(job, records, drivers, window, &mut rows, &progress);
    conclude(cli, &name, ended, progress.finish())
}

/// Says what needs saying on stderr, and gives the exit code.
fn conclude(cli: &Cli, job: &str, ended: Result<()>, tally: Tally) -> Result<u8> {
    let is_watched = cli.options.verbose || io::stderr().is_terminal();
    if is_watched {
        text::complain(format_args!("{} records, {tally}", tally.rows));
    }
    let again = match cli.options.no_session {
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
