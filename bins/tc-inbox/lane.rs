//! A conversation, and the turn that it owes.

use std::{fs::File, io::ErrorKind};

use serde::{Deserialize, Serialize};
use tc_chats::{Message, Store, to_json};
use tc_config::paths;
use tc_events::{Address, Class, Inbound, OrFail, Result};

use crate::parked::Asked;

/// Leaves room in a session's name for the time of a reset.
const MAX_NAME_BYTES: usize = 160;

/// The owners in a chat or a thread share one lane. Each guest has their own.
#[derive(Default, Serialize, Deserialize)]
pub struct Lane {
    #[serde(skip)]
    pub name: String,
    pub session: String,
    /// When its last turn began.
    pub active_at: i64,
    /// The last message of its group that it has been told of.
    pub heard: i64,
    pub asked: Option<Asked>,
}

/// A turn, from when its messages were collected until its reply is in the outbox.
#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    /// Also the id of its reply.
    pub id: String,
    pub lane: String,
    pub inbound: Inbound,
    pub to: Address,
    pub files: Vec<tc_chats::File>,
    /// The length of the transcript before it, so that what follows is what became of it.
    pub offset: u64,
    /// How often it was lost while this program watched.
    pub losses: u32,
    /// It is not started before this time.
    pub due: i64,
    pub is_stopped: bool,
}

impl Lane {
    /// The name of a message's lane, which is also that of its first session.
    pub fn name_for(channel: &str, message: &Message, is_guest: bool) -> String {
        let escape = |part: &str| -> String {
            let keep = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
            part.bytes()
                .map(|b| if keep(b) { char::from(b).into() } else { format!("%{b:02X}") })
                .collect()
        };
        let mut name = format!("{channel}:{}", escape(&message.chat.peer));
        name.extend(message.chat.thread.iter().map(|thread| format!(":{}", escape(thread))));
        name.extend(is_guest.then(|| format!(":guest={}", escape(&message.sender))));
        match name.len() > MAX_NAME_BYTES {
            true => format!("{channel}:={}", blake3::hash(name.as_bytes())),
            false => name,
        }
    }

    pub fn load(store: &Store, name: &str) -> Result<Self> {
        let body: Option<String> = store.value("SELECT body FROM lanes WHERE name = ?", [name])?;
        let fresh = || Ok(Self { session: name.into(), ..Self::default() });
        Ok(Self { name: name.into(), ..body.map_or_else(fresh, |body| store.parse(&body))? })
    }

    /// Stores it with the turn that it now owes, if any.
    pub fn save(&self, store: &Store, job: Option<&Job>) -> Result<()> {
        let row = (&self.name, to_json(self), job.map(to_json));
        store.run("REPLACE INTO lanes VALUES (?, ?, ?)", row).map(drop)
    }
}

impl Job {
    pub fn all(store: &Store) -> Result<Vec<Self>> {
        let rows = store.rows::<(String,)>("SELECT job FROM lanes WHERE job IS NOT NULL", [])?;
        rows.iter().map(|(job,)| store.parse(job)).collect()
    }

    pub fn of(store: &Store, lane: &str) -> Result<Option<Self>> {
        let job: Option<String> = store.value("SELECT job FROM lanes WHERE name = ?", [lane])?;
        job.map(|job| store.parse(&job)).transpose()
    }

    pub fn save(&self, store: &Store) -> Result<()> {
        store.run("UPDATE lanes SET job = ? WHERE name = ?", (to_json(self), &self.lane)).map(drop)
    }

    pub fn session(&self) -> &str {
        self.inbound.session.as_deref().unwrap_or_default()
    }

    /// Tells the model something, as data beside the message.
    pub fn add_input(&mut self, text: &str) {
        let input = self.inbound.input.get_or_insert_default();
        *input = format!("{input}\n\n{text}").trim_start().into();
    }
}

pub fn open_transcript(session: &str) -> Result<Option<File>> {
    let path = paths::session_file(session)?;
    match File::open(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        file => file.map(Some).or_fail(Class::Storage, path.display()),
    }
}
