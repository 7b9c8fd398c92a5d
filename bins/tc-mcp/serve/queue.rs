//! The calls that wait or run, so that a client can cancel one.

use std::sync::{Mutex, MutexGuard, PoisonError};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::Value;

/// A client's `tools/call`.
pub struct Job {
    pub id: Value,
    pub name: String,
    pub args: Value,
    pub is_stateless: bool,
}

/// The id of each request that is still wanted, with the stage that is working for it.
#[derive(Default)]
pub struct Queue(Mutex<Vec<(Value, Option<Pid>)>>);

impl Queue {
    pub fn add(&self, id: &Value) {
        self.wanted().push((id.clone(), None));
    }

    /// Notes which stage is working for a request, and says whether that is still wanted.
    pub fn assign(&self, id: &Value, stage: Option<Pid>) -> bool {
        self.wanted().iter_mut().find(|it| it.0 == *id).map(|it| it.1 = stage).is_some()
    }

    pub fn cancel(&self, id: &Value) {
        let mut wanted = self.wanted();
        for (_, stage) in wanted.extract_if(.., |it| it.0 == *id) {
            // It can only fail if the stage has just ended.
            let _ = stage.map(|pid| kill(pid, Signal::SIGTERM));
        }
    }

    /// Says whether the client still waits for the result.
    pub fn finish(&self, id: &Value) -> bool {
        self.wanted().extract_if(.., |it| it.0 == *id).next().is_some()
    }

    fn wanted(&self) -> MutexGuard<'_, Vec<(Value, Option<Pid>)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
