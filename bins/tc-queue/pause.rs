//! Rate limits: while a record waits one out, no worker starts another record of its job.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use async_nats::Client;
use futures_util::StreamExt;
use tc_events::{Class, Event, OrFail, Result};
use tokio::{runtime::Handle, task::JoinSet, time::sleep};

use crate::store::{Store, Subjects};

/// A pause is called again and again, so that it ends by itself if its caller dies.
const RENEWAL: Duration = Duration::from_millis(200);
const LAPSE: Duration = Duration::from_millis(600);

/// When each job's pause was last called, by its subject.
#[derive(Clone, Default)]
pub struct Pauses(Arc<Mutex<HashMap<String, Instant>>>);

/// Calls a pause for as long as one turn is limited, and no longer than it lives.
pub struct Caller<'a> {
    runtime: &'a Handle,
    client: &'a Client,
    job: &'a Subjects,
    calling: Option<JoinSet<()>>,
}

impl Pauses {
    pub async fn follow(store: &Store) -> Result<Self> {
        let calls = store.client.subscribe(Subjects::any().pause()).await;
        let (mut calls, pauses) = (calls.or_fail(Class::Timeout, &store.address)?, Self::default());
        let heard = pauses.clone();
        tokio::spawn(async move {
            while let Some(call) = calls.next().await {
                heard.current().insert(call.subject.to_string(), Instant::now());
            }
        });
        // Only then is a pause that began before us sure to have been heard.
        sleep(LAPSE).await;
        Ok(pauses)
    }

    pub fn holds(&self, job: &Subjects) -> bool {
        self.current().contains_key(&job.pause())
    }

    fn current(&self) -> MutexGuard<'_, HashMap<String, Instant>> {
        let mut called = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        called.retain(|_, at| at.elapsed() < LAPSE);
        called
    }
}

impl<'a> Caller<'a> {
    pub fn new(runtime: &'a Handle, store: &'a Store, job: &'a Subjects) -> Self {
        Self { runtime, client: &store.client, job, calling: None }
    }

    pub fn see(&mut self, event: &Event) {
        match event {
            Event::Access(access) if access.status == Some(429) => {
                let (client, subject) = (self.client.clone(), self.job.pause());
                let call = async move {
                    while client.publish(subject.clone(), "".into()).await.is_ok() {
                        sleep(RENEWAL).await;
                    }
                };
                self.calling.insert(JoinSet::new()).spawn_on(call, self.runtime);
            }
            Event::Access(_) | Event::TextDelta(_) | Event::ThinkingDelta(_) => self.calling = None,
            _ => {}
        }
    }
}
