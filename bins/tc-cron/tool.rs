//! The agent's tools. A job that it makes has the leave of the turn that made it, and no more.

use serde::Deserialize;
use tc_config::Settings;
use tc_events::{Failure, OnConfirm, Origin, Result, Turn, Via};
use tc_extend::calls::Call;

use crate::{
    Clock,
    job::{self, Draft, Job, RunOptions},
    schedule::Schedule,
    show,
    store::{self, Store},
};

pub const NAMES: [&str; 3] = ["cron_set", "cron_list", "cron_delete"];

/// Each run costs money, and nobody approves these.
const SHORTEST_STEP: i64 = 60;
const MAX_JOBS: usize = 100;
const MAX_JOBS_OF_GUEST: usize = 10;

#[derive(Deserialize)]
struct Delete {
    id: String,
}

pub fn answer(call: Call<'_>) -> Result<String> {
    let Call { session, turn, .. } = call;
    let settings = Settings::load(&turn.workspace)?;
    match call.name {
        "cron_set" => set(call.arguments()?, session, turn, &settings),
        "cron_delete" => delete(&call.arguments::<Delete>()?.id, &turn.origin),
        _ => {
            let jobs = store::jobs()?.into_iter().filter(|job| may_see(&turn.origin, job));
            let lines =
                jobs.map(|job| format!("{}\n  {}", show::summary(&job, &settings), job.prompt));
            let lines: Vec<_> = lines.collect();
            Ok(if lines.is_empty() { "There are no jobs.".into() } else { lines.join("\n") })
        }
    }
}

fn set(draft: Draft, session: &str, turn: &Turn, settings: &Settings) -> Result<String> {
    if !settings.cron.enabled {
        return Err(Failure::usage("the scheduler is off: cron.enabled is false"));
    }
    // With a parent, policy does not take the prompt for the user's own words.
    let origin = Origin { via: Via::Cron, parent: Some(session.into()), ..turn.origin.clone() };
    let job = Job::new(draft, options_of(turn), origin, settings, Clock::default().now())?;
    if matches!(job.times(settings)?, Schedule::Every(step, _) if step < SHORTEST_STEP) {
        return Err(Failure::usage("the shortest interval is one minute"));
    }
    let mut store = Store::open()?;
    if store.find(&job.id).is_some_and(|old| !may_see(&turn.origin, old)) {
        return Err(Failure::usage(format!("the id {} is taken; leave it out", job.id)));
    }
    let others = store.jobs.iter().filter(|old| old.id != job.id && may_see(&turn.origin, old));
    let most = if turn.origin.guest { MAX_JOBS_OF_GUEST } else { MAX_JOBS };
    if others.count() >= most {
        return Err(Failure::usage(format!("there are {most} jobs already; delete one first")));
    }
    let mut said = format!("Scheduled {}", show::summary(&job, settings));
    if !matches!(turn.origin.via, Via::Chat | Via::Gateway) {
        said += "\nIt runs only under `tinyclaw serve` or `tc-cron tick`, and its answer is in `tinyclaw cron log`.";
    }
    store.put(job)?;
    store.save().map(|()| said)
}

fn delete(id: &str, origin: &Origin) -> Result<String> {
    let mut store = Store::open()?;
    store.find(id).filter(|job| may_see(origin, job)).ok_or_else(|| job::unknown(id))?;
    store.remove(id);
    store.save().map(|()| format!("Deleted {id}."))
}

/// A job gets none of these tools, so that jobs cannot multiply.
fn options_of(turn: &Turn) -> RunOptions {
    let tools = turn.tools.iter().map(String::as_str).filter(|name| !NAMES.contains(name));
    let tools = tools.collect::<Vec<_>>().join(",");
    RunOptions {
        model: turn.directives.model.clone(),
        tools: Some(if tools.is_empty() { "none".into() } else { tools }),
        allow: turn.allow.clone(),
        deny: turn.deny.clone(),
        on_confirm: (turn.on_confirm == OnConfirm::Deny).then(|| "deny".into()),
        max_rounds: turn.max_rounds,
        max_cost: turn.max_cost,
        safe_mode: turn.safe_mode,
        bare: turn.bare,
        // A reminder must never be judged not worth sending.
        quiet_ok: false,
        ..RunOptions::default()
    }
}

/// An agent sees its own jobs; a group, only those of that chat; and a guest, only theirs.
fn may_see(asker: &Origin, job: &Job) -> bool {
    let maker = &job.origin;
    let is_same_chat = (&asker.channel, &asker.account, &asker.peer)
        == (&maker.channel, &maker.account, &maker.peer);
    asker.agent == maker.agent
        && (is_same_chat || !asker.group && !asker.guest)
        && (!asker.guest || maker.guest && asker.sender == maker.sender)
}
