//! Ends a job: its reply goes into the outbox in the same write that takes it off the books.

use tc_chats::now;
use tc_config::logs;
use tc_events::{Act, Class, Done, Failure, Level, Outbound, Outcome, Result, exit};

use crate::{
    files,
    follow::Follow,
    inbox::{Inbox, Live},
    lane::{Job, Lane},
    parked::Parked,
};

/// The exit code of a turn that a person stopped.
const STOPPED: u8 = exit::SIGNAL + nix::libc::SIGINT as u8;
/// After this many, whatever kills the turn is taken to be the turn itself.
const MOST_LOSSES: u32 = 2;

/// Whether a turn ended because a process did, and not for any reason of its own.
pub fn was_lost(follow: &Follow, done: &Done) -> bool {
    done.status == Outcome::Interrupted
        || follow.failure.as_ref().is_some_and(|it| it.class == Class::Stage)
}

impl Inbox {
    /// Settles a turn that was seen to end, or has it tried again.
    pub fn ended(&mut self, Live { job, follow, .. }: Live, done: &Done) -> Result<()> {
        let Some(mut job) = Job::of(&self.store, &job.lane)?.filter(|stored| stored.id == job.id)
        else {
            return Ok(());
        };
        let refused =
            follow.failure.as_ref().filter(|_| !follow.has_turn && done.status == Outcome::Failed);
        if done.exit != STOPPED && was_lost(&follow, done) && job.losses < MOST_LOSSES {
            job.due = now() + 1000;
        } else if !refused.map_or(Ok(false), |failure| files::leave_out(&mut job, failure))? {
            return self.settle(&job, follow, done);
        }
        job.losses += 1;
        job.save(&self.store)
    }

    pub fn settle_stopped(&mut self, job: &Job) -> Result<()> {
        self.settle(job, Follow::default(), &Done::new(STOPPED))
    }

    pub fn settle(&mut self, job: &Job, follow: Follow, done: &Done) -> Result<()> {
        if let Some(failure) = follow.failure.as_ref().filter(|_| done.exit != STOPPED) {
            logs::write(&self.settings, Level::Warn, format_args!("{}: {failure}", job.session()));
        }
        self.store.begin()?;
        let mut lane = Lane::load(&self.store, &job.lane)?;
        // The session of a scheduled job's call does not become the chat's.
        if let Some(session) =
            follow.session.filter(|_| follow.has_turn && job.session() == lane.session)
        {
            lane.session = session;
        }
        let ran_in = if job.inbound.approval.is_some() { job.session() } else { &lane.session };
        let parked = if done.status == Outcome::Parked { Parked::find(ran_in)? } else { None };
        let (act, text) = match parked {
            Some(parked) => self.put_question(&mut lane, &job.to, parked)?,
            None if done.exit == 0 => {
                (Act::Say, follow.answer.text(done).unwrap_or("(No answer.)").into())
            }
            None if done.exit == STOPPED => (Act::Quote, "Stopped.".into()),
            None if follow.is_cut_off
                && let Some(start) = follow.answer.text(&Done::new(0)) =>
            {
                (
                    Act::Say,
                    format!("{start}\n\n(The answer was cut off at the limit on its length.)"),
                )
            }
            None => (Act::Quote, apology(job, follow.failure, done)),
        };
        let (to, id, session) =
            (Some(job.to.clone()), Some(job.id.clone()), Some(lane.session.clone()));
        self.post(Outbound { text, to, id, act, session })?;
        lane.save(&self.store, None)?;
        self.store.commit()?;
        files::remove(job)
    }
}

/// A cause may name paths and providers, which are for an owner's eyes alone.
fn apology(job: &Job, failure: Option<Failure>, done: &Done) -> String {
    let is_private = !job.inbound.origin.guest && !job.to.group;
    match failure {
        Some(failure) if is_private => format!("That failed: {failure}"),
        _ if done.exit == exit::LATER => "That failed. Please try again later.".into(),
        _ => "That failed. The owner can see why in the log.".into(),
    }
}
