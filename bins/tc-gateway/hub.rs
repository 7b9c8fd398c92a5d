//! Events on their way to the WebSocket clients. Each has a queue, so none waits for another.

use std::{
    collections::{BTreeSet, HashMap, VecDeque},
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::sync::{Notify, mpsc};

use crate::gateway::lock;

/// How much of the latest events is kept for clients that reconnect.
const KEPT_BYTES: usize = 512 << 10;
/// A client that is this far behind is dropped.
const MOST_BACKLOG_BYTES: usize = 8 << 20;

pub struct Hub(Mutex<State>);

struct State {
    seq: u64,
    kept: VecDeque<(u64, Audience, Notice)>,
    kept_bytes: usize,
    clients: HashMap<u64, Member>,
    last_client: u64,
}

struct Member {
    outbox: Arc<Outbox>,
    follows: BTreeSet<String>,
}

/// Who gets an event.
pub enum Audience {
    All,
    /// The client that asked for a turn, and those that follow its session.
    Turn(Option<u64>, String),
}

/// An event, or with no name a whole frame.
#[derive(Clone)]
pub struct Notice {
    pub event: Option<&'static str>,
    pub seq: Option<u64>,
    pub json: Arc<str>,
}

/// What waits to be written to one client.
pub struct Outbox {
    pub client: u64,
    queue: mpsc::UnboundedSender<Notice>,
    backlog: AtomicUsize,
    /// Rings when the client is too far behind.
    pub overflowed: Notify,
}

impl Hub {
    pub fn new() -> Self {
        // Counting from the time, a `seq` of an earlier life of the gateway is always an old one.
        let seq = Timestamp::now().as_microsecond().unsigned_abs();
        let (kept, clients) = Default::default();
        Self(Mutex::new(State { seq, kept, kept_bytes: 0, clients, last_client: 0 }))
    }

    pub fn broadcast(&self, event: &'static str, payload: Value) {
        self.publish(Audience::All, event, payload);
    }

    /// Numbers an event, sends it and keeps it. `payload` is an object.
    pub fn publish(&self, audience: Audience, event: &'static str, mut payload: Value) {
        let state = &mut *lock(&self.0);
        state.seq += 1;
        payload["seq"] = json!(state.seq);
        let json = payload.to_string().into();
        let notice = Notice { event: Some(event), seq: Some(state.seq), json };
        let hearers = state.clients.values().filter(|member| member.hears(&audience));
        hearers.for_each(|member| member.outbox.push(notice.clone()));
        state.kept_bytes += notice.json.len();
        state.kept.push_back((state.seq, audience, notice));
        while state.kept_bytes > KEPT_BYTES
            && let Some((.., oldest)) = state.kept.pop_front()
        {
            state.kept_bytes -= oldest.json.len();
        }
    }

    /// Gives a stored line to those that follow its session. The transcript keeps it.
    pub fn relay(&self, session: &str, line: &str) {
        for member in lock(&self.0).clients.values().filter(|it| it.follows.contains(session)) {
            let json = format!(r#"{{"sessionKey":{},"event":{line}}}"#, json!(session)).into();
            member.outbox.push(Notice { event: Some("session.event"), seq: None, json });
        }
    }

    pub fn join(&self) -> (Arc<Outbox>, mpsc::UnboundedReceiver<Notice>) {
        let state = &mut *lock(&self.0);
        state.last_client += 1;
        let ((queue, notices), client) = (mpsc::unbounded_channel(), state.last_client);
        let outbox =
            Arc::new(Outbox { client, queue, backlog: 0.into(), overflowed: Notify::new() });
        state.clients.insert(client, Member { outbox: outbox.clone(), follows: BTreeSet::new() });
        (outbox, notices)
    }

    pub fn leave(&self, client: u64) {
        lock(&self.0).clients.remove(&client);
    }

    pub fn clients(&self) -> Vec<u64> {
        lock(&self.0).clients.keys().copied().collect()
    }

    /// Sets the sessions that a client follows, and sends it again what came after `since`.
    /// Gives the latest `seq`, and whether some of what it asked for is no longer kept.
    pub fn resume(
        &self,
        client: u64,
        follows: BTreeSet<String>,
        since: Option<u64>,
    ) -> (u64, bool) {
        let state = &mut *lock(&self.0);
        let since = since.unwrap_or(state.seq);
        if let Some(member) = state.clients.get_mut(&client) {
            member.follows = follows;
            let missed = state.kept.iter().filter(|(seq, to, _)| *seq > since && member.hears(to));
            missed.for_each(|(.., notice)| member.outbox.push(notice.clone()));
        }
        let forgotten_through = state.seq - state.kept.len() as u64;
        (state.seq, !(forgotten_through..=state.seq).contains(&since))
    }
}

impl Member {
    fn hears(&self, audience: &Audience) -> bool {
        match audience {
            Audience::All => true,
            Audience::Turn(asker, session) => {
                *asker == Some(self.outbox.client) || self.follows.contains(session)
            }
        }
    }
}

impl Outbox {
    pub fn reply(&self, frame: &Value) {
        self.push(Notice { event: None, seq: None, json: frame.to_string().into() });
    }

    /// Says that a notice has left the queue.
    pub fn taken(&self, notice: &Notice) {
        self.backlog.fetch_sub(notice.json.len(), Relaxed);
    }

    fn push(&self, notice: Notice) {
        match self.backlog.fetch_add(notice.json.len(), Relaxed) > MOST_BACKLOG_BYTES {
            true => self.overflowed.notify_one(),
            // It fails only once the client has gone.
            false => drop(self.queue.send(notice)),
        }
    }
}
