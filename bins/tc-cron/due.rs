//! Which jobs are due. A time is settled on disk before anything is done about it, so that it
//! happens once, however many schedulers there are.

use std::fs::File;

use jiff::{SignedDuration, Timestamp};
use tc_config::Settings;
use tc_events::{Class, Failure, Result, exit, text};

use crate::{
    job::{self, Attempt, Job},
    run::{Run, Status},
    schedule::Kind,
    store::{self, Store},
};

/// A clock that goes back by more than this was wrong, and the jobs start again from the new time.
const LARGEST_CHANGE: SignedDuration = SignedDuration::from_hours(3);

pub enum Work {
    Start(Box<Claim>),
    /// There is nothing to run, but something to tell.
    Report(Box<Job>, Box<Run>),
}

/// The right to run a job once.
pub struct Claim {
    /// As it was before the claim.
    pub job: Job,
    pub attempt: Attempt,
    pub lock: File,
}

/// The earliest time at which [`all`] has something to do.
pub fn next(settings: &Settings, now: Timestamp) -> Result<Option<Timestamp>> {
    let jobs = store::jobs()?;
    let mut times = Vec::new();
    for job in jobs.iter().filter(|_| settings.cron.enabled) {
        times.extend(job.next_run(settings));
        times.extend(is_ahead(job, now).then_some(now));
        if job.running.is_some() {
            let mut store = Store::open()?;
            let running = store.find(&job.id).and_then(|job| job.running.as_ref());
            let is_dead = running.is_some() && store::try_lock_job(&job.id)?.is_some();
            times.extend(running.filter(|_| is_dead).map(|attempt| attempt.started));
        }
    }
    Ok(times.into_iter().min())
}

/// Claims every job that is due.
pub fn all(settings: &Settings, now: Timestamp) -> Result<Vec<Work>> {
    let (mut store, mut work) = (Store::open()?, Vec::new());
    store::sweep_locks(&store)?;
    for job in &mut store.jobs {
        if let Err(failure) = settle(job, settings, now, &mut work) {
            text::complain(format_args!("job {}: {failure}", job.id));
        }
    }
    store.save()?;
    Ok(work)
}

/// Claims a job now, and leaves its times as they are.
pub fn one(id: &str, now: Timestamp) -> Result<Vec<Work>> {
    let mut store = Store::open()?;
    let job = store.find(id).ok_or_else(|| job::unknown(id))?;
    let busy = || Failure::new(Class::Busy, format!("job {id} is running already"));
    let lock = store::try_lock_job(id)?.ok_or_else(busy)?;
    let work = cut_short(job, now).into_iter().chain([claim(job, now, now, lock)]).collect();
    store.save()?;
    Ok(work)
}

fn settle(job: &mut Job, settings: &Settings, now: Timestamp, work: &mut Vec<Work>) -> Result<()> {
    if is_ahead(job, now) {
        job.settled = now;
    }
    let times = job.times(settings)?;
    let first = times.next(job.settled).filter(|first| job.enabled && *first <= now);
    if first.is_none() && job.running.is_none() {
        return Ok(());
    }
    let lock = store::try_lock_job(&job.id)?;
    if lock.is_some() {
        work.extend(cut_short(job, now));
    }
    let Some(first) = first else { return Ok(()) };
    // An interval names no time of day, so it is never too late for it.
    let grace = SignedDuration::from_secs(i64::from(settings.cron.grace_sec.get()) + 1);
    let is_in_time = job.kind == Kind::Every || now.duration_since(first) < grace;
    let recent = || times.next(now.checked_sub(grace).ok()?).filter(|time| *time <= now);
    let passed_over = |job: &Job, status, why: &str| {
        Work::Report(job.clone().into(), Run::passed_over(job, first, now, status, why).into())
    };
    work.push(match (is_in_time.then_some(first).or_else(recent), lock) {
        (_, None) => {
            passed_over(job, Status::Skipped, "is skipped, as its last run has not ended.")
        }
        (None, _) => {
            let time = first.to_zoned_datetime(job.zone(settings)?).strftime("%F %R %Z");
            passed_over(job, Status::Missed, &format!("was missed: no scheduler ran at {time}."))
        }
        (Some(due), Some(lock)) => claim(job, due, now, lock),
    });
    job.settled = now;
    Ok(())
}

fn claim(job: &mut Job, due: Timestamp, now: Timestamp, lock: File) -> Work {
    let claim = Claim { job: job.clone(), attempt: job.attempt(due, now), lock };
    job.running = Some(claim.attempt.clone());
    Work::Start(claim.into())
}

/// The run that a job is marked with although its lock is free: its scheduler died.
fn cut_short(job: &mut Job, now: Timestamp) -> Option<Work> {
    const KILLED: u8 = exit::SIGNAL + 9;
    let attempt = job.running.take()?;
    (job.last_run, job.last_exit) = (Some(attempt.started), Some(KILLED));
    let what = format!(
        "was cut short, as its scheduler died. `tinyclaw replay {}` shows how far it got.",
        attempt.session
    );
    let run = Run::ended(job, attempt, now, KILLED, Some(what));
    Some(Work::Report(job.clone().into(), run.into()))
}

fn is_ahead(job: &Job, now: Timestamp) -> bool {
    job.settled.duration_since(now) > LARGEST_CHANGE
}
