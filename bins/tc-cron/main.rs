//! Runs prompts on a schedule.

mod cli;
mod due;
mod job;
mod run;
mod runner;
mod schedule;
mod show;
mod store;
mod tool;

use clap::Parser;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use tc_config::{Settings, options::Place, paths, program};
use tc_events::{Failure, Origin, Output, Result, Via, text};

use cli::{Add, Cli, Verb};
use job::{Job, RunOptions};
use run::Run;
use runner::Runner;
use store::Store;

/// The time in whole seconds, which `--now` may shift.
#[derive(Clone, Copy, Default)]
struct Clock(SignedDuration);

impl Clock {
    fn now(self) -> Timestamp {
        let now = Timestamp::now().checked_add(self.0).unwrap_or(Timestamp::MAX);
        Timestamp::from_second(now.as_second()).unwrap_or(now)
    }
}

fn main() -> ! {
    let mut cli = Cli::parse();
    cli.sources.export();
    match cli.verb.take().unwrap_or(Verb::List) {
        Verb::Tool => {
            program::stage_main(|| Ok(tc_extend::calls::serve(&tool::NAMES, tool::answer)))
        }
        verb => program::main(|| act(verb, &cli)),
    }
}

fn act(verb: Verb, cli: &Cli) -> Result<u8> {
    let settings = Settings::here()?;
    let clock = Clock(cli.now.map(|now| now.duration_since(Timestamp::now())).unwrap_or_default());
    let job_line = |job: &Job| match cli.json {
        true => show::as_json(job, &settings),
        false => show::summary(job, &settings),
    };
    let show_run = |run: &Run| report(run, cli.json);
    match verb {
        Verb::Add(_) if cli.sources.api_url.is_some() || !cli.sources.set.is_empty() => {
            Err(Failure::usage("a job keeps neither --api-url nor --set: put them in the settings"))
        }
        Verb::Add(args) => print([job_line(&add(*args, &settings, clock.now())?)]),
        Verb::List | Verb::Tool => print(store::jobs()?.iter().map(job_line)),
        Verb::Remove { id } => {
            let mut store = Store::open()?;
            let deleted = store.remove(&id);
            store.save()?;
            match deleted || cli.json {
                true => print(cli.json.then(|| json!({"deleted": deleted}).to_string())),
                false => Err(job::unknown(&id)),
            }
        }
        Verb::Enable { id } => print([job_line(&enable(&id, true, clock.now())?)]),
        Verb::Disable { id } => print([job_line(&enable(&id, false, clock.now())?)]),
        Verb::Log { id, lines } => {
            let (mut runs, zone) = (store::runs()?, settings.agent.zone()?);
            runs.retain(|run| id.as_ref().is_none_or(|id| run.job == *id));
            print(runs[runs.len().saturating_sub(lines)..].iter().map(|run| match cli.json {
                true => json!(run).to_string(),
                false => show::log_line(run, &zone),
            }))
        }
        Verb::Run { id } => {
            Ok(Runner::new(&settings, clock)?.work(due::one(&id, clock.now())?, show_run))
        }
        Verb::Tick if !settings.cron.enabled => Ok(0),
        Verb::Tick => {
            Ok(Runner::new(&settings, clock)?.work(due::all(&settings, clock.now())?, show_run))
        }
        Verb::Next => print(due::next(&settings, clock.now())?.map(|time| time.to_string())),
    }
}

fn add(args: Add, settings: &Settings, now: Timestamp) -> Result<Job> {
    let chat = args.to.as_deref().map(job::chat).transpose()?.unwrap_or_default();
    let agent = settings.agent_named(args.agent.as_deref())?;
    let of_agent = agent.and_then(|agent| agent.workspace.as_deref()).map(paths::expand_home);
    let place = Place { project_dir: args.project_dir.or(of_agent) };
    let settings = Settings::load(&place.workspace()?)?;
    args.session.as_deref().map(paths::session_file).transpose()?;
    if let Some(channel) = &chat.channel
        && channel != "cli"
        && !settings.channels.enabled().any(|(name, _)| name == channel)
    {
        return Err(Failure::usage(format!("--to: the channel {channel} is not set up")));
    }
    let origin = Origin { via: Via::Cron, agent: agent.map(|agent| agent.id.clone()), ..chat };
    let job = Job::new(args.draft, args.options, origin, &settings, now)?;
    let job = Job { enabled: !args.disabled, session_name: args.session, ..job };
    if job.options != RunOptions::default() {
        // A misspelt model or tool would otherwise come to light only at the job's time.
        let mut check = program::command("tc-dispatch");
        check.arg("--explain").args(job.args());
        program::output(check, b"")?;
    }
    let mut store = Store::open()?;
    store.put(job.clone())?;
    store.save().map(|()| job)
}

fn enable(id: &str, enabled: bool, now: Timestamp) -> Result<Job> {
    let mut store = Store::open()?;
    let job = store.find(id).ok_or_else(|| job::unknown(id))?;
    // The times that passed meanwhile were not missed. A job's only time must still be reported.
    if enabled && !job.enabled && job.kind != schedule::Kind::At {
        job.settled = now;
    }
    job.enabled = enabled;
    let job = job.clone();
    store.save().map(|()| job)
}

/// Under the system's cron, what is printed is mailed: so only what no chat got, and trouble.
fn report(run: &Run, as_json: bool) {
    // The run is in the log, whether or not anybody reads this.
    let _ = match &run.text {
        _ if as_json => print([json!(run).to_string()]),
        Some(trouble) if !run.is_ok() => return text::complain(trouble),
        answer => print(answer.clone().filter(|_| run.delivered != Some(true))),
    };
}

fn print(lines: impl IntoIterator<Item = String>) -> Result<u8> {
    let mut out = Output::default();
    lines.into_iter().for_each(|line| out.copy(text::printable(&line).as_bytes()));
    out.flush().map(|()| 0)
}
