//! Who says that they are there.

use std::{collections::BTreeMap, sync::Mutex};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::gateway::lock;

const LAPSE: SignedDuration = SignedDuration::from_mins(5);

#[derive(Default)]
pub struct Presence(Mutex<BTreeMap<String, Entry>>);

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    id: String,
    role: Role,
    connected_at: Timestamp,
    last_seen: Timestamp,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    #[default]
    Client,
    Ui,
    Cli,
    Webchat,
    Node,
    Backend,
}

impl Presence {
    pub fn upsert(&self, id: &str, role: Option<Role>) {
        let (mut entries, now) = (self.current(), Timestamp::now());
        let new =
            || Entry { id: id.into(), role: Role::default(), connected_at: now, last_seen: now };
        let entry = entries.entry(id.into()).or_insert_with(new);
        (entry.role, entry.last_seen) = (role.unwrap_or(entry.role), now);
    }

    pub fn list(&self) -> Vec<Entry> {
        self.current().values().cloned().collect()
    }

    fn current(&self) -> std::sync::MutexGuard<'_, BTreeMap<String, Entry>> {
        let (mut entries, oldest) = (lock(&self.0), Timestamp::now() - LAPSE);
        entries.retain(|_, entry| entry.last_seen > oldest);
        entries
    }
}
