//! The turns that run or wait, in the order of their coming, and the drivers that have none.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use tc_config::driver::Driver;
use tc_events::{Class, Failure, Result};
use tokio::sync::{Notify, watch};

use crate::{
    gateway::{blocking, lock},
    heap,
};

#[derive(Default)]
pub struct Pool {
    turns: watch::Sender<Vec<Arc<Ticket>>>,
    drivers: Mutex<Drivers>,
}

/// A turn's place in the pool.
#[derive(Default)]
pub struct Ticket {
    pub run_id: String,
    pub asker: Asker,
    /// Without one, it starts a new session and waits for no other turn.
    pub session: Option<String>,
    /// Rings when the turns before it in its session have ended.
    pub go: Notify,
    pub stop: Notify,
}

/// The WebSocket client that asked for a turn, if one did.
#[derive(Default)]
pub struct Asker {
    pub client: Option<u64>,
    /// The id that it chose for the run.
    pub run_id: Option<String>,
    /// Whether it wants `chat.stream` events.
    pub is_streamed: bool,
}

#[derive(Default)]
struct Drivers {
    /// Longest idle first. The last is used next, so that those a burst left behind grow old.
    idle: Vec<(Worker, Instant)>,
    generation: u64,
}

/// A driver, with the generation of settings that it was started on.
pub struct Worker {
    pub driver: Driver,
    generation: u64,
}

impl Pool {
    pub fn admit(&self, ticket: &Arc<Ticket>, most: usize) -> Result<()> {
        let is_admitted = self.turns.send_if_modified(|turns| {
            let has_room = turns.len() < most;
            if has_room {
                if !turns.iter().any(|earlier| earlier.shares_session(ticket)) {
                    ticket.go.notify_one();
                }
                turns.push(ticket.clone());
            }
            has_room
        });
        let full =
            || format!("{most} turns run or wait, which is gateway.maxTurns; try again soon");
        is_admitted.then_some(()).ok_or_else(|| Failure::new(Class::Busy, full()))
    }

    /// Takes a turn out, and lets the first of its session go on.
    pub fn release(&self, ticket: &Arc<Ticket>) {
        self.turns.send_modify(|turns| {
            turns.retain(|other| !Arc::ptr_eq(other, ticket));
            if let Some(first) = turns.iter().find(|other| other.shares_session(ticket)) {
                first.go.notify_one();
            }
        });
    }

    /// Stops the chosen turns, running or waiting, and counts them.
    pub fn stop(&self, is_chosen: impl Fn(&Ticket) -> bool) -> usize {
        let turns = self.turns.borrow();
        turns.iter().filter(|turn| is_chosen(turn)).inspect(|turn| turn.stop.notify_one()).count()
    }

    pub fn stop_session(&self, session: &str) -> usize {
        self.stop(|turn| turn.session.as_deref() == Some(session))
    }

    pub fn has(&self, is_wanted: impl Fn(&Ticket) -> bool) -> bool {
        self.turns.borrow().iter().any(|turn| is_wanted(turn))
    }

    pub fn turns(&self) -> usize {
        self.turns.borrow().len()
    }

    pub async fn emptied(&self) {
        let _ = self.turns.subscribe().wait_for(Vec::is_empty).await;
    }

    pub fn borrow(&self, start: impl FnOnce() -> Driver) -> Worker {
        let mut drivers = lock(&self.drivers);
        let generation = drivers.generation;
        match drivers.idle.pop_if(|(worker, _)| worker.generation == generation) {
            Some((worker, _)) => worker,
            None => Worker { driver: start(), generation },
        }
    }

    pub fn give_back(&self, worker: Worker) {
        lock(&self.drivers).idle.push((worker, Instant::now()));
    }

    /// No driver that there is now will get another turn.
    pub fn renew(&self) {
        lock(&self.drivers).generation += 1;
    }

    /// Ends the drivers that are out of date, or have been idle for so long.
    pub async fn retire(&self, idle_for: Duration) {
        let retired: Vec<_> = {
            let Drivers { idle, generation } = &mut *lock(&self.drivers);
            let is_old = |(worker, since): &mut (Worker, Instant)| {
                worker.generation != *generation || since.elapsed() >= idle_for
            };
            idle.extract_if(.., is_old).collect()
        };
        if !retired.is_empty() {
            blocking(|| drop(retired)).await;
            heap::return_free();
        }
    }
}

impl Ticket {
    fn shares_session(&self, other: &Self) -> bool {
        self.session.is_some() && self.session == other.session
    }
}
