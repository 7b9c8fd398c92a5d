//! Answers one record: from the journal if it is there, else by a turn that is then added to it.

use std::sync::Mutex;

use blake3::Hash;
use serde_json::Value;
use tc_events::{Inbound, Result};

use crate::{
    journal::Journal,
    pool::lock,
    records::Record,
    rows::Row,
    runner::{Reply, Trace},
    template::Template,
};

pub struct Job {
    pub template: Template,
    /// A hash of all that goes into a request beside the record.
    pub fingerprint: Hash,
    /// There is none under `--no-session`.
    pub journal: Option<Mutex<Journal>>,
}

/// What a record needs.
pub enum Need {
    /// An earlier run answered it.
    Nothing(Reply),
    /// A turn, to be kept under this key.
    Turn(Box<Inbound>, Hash),
}

impl Job {
    /// Call it once for each record, in the order of the input.
    pub fn need(&self, record: &Record) -> Result<Need> {
        let message = Box::new(self.template.fill(record)?);
        let Some(journal) = &self.journal else { return Ok(Need::Turn(message, self.fingerprint)) };
        // Parsed, so that a file that is saved again with other spacing has the same records.
        let data: Value = serde_json::from_str(record.input.get()).unwrap_or_default();
        let parts = serde_json::to_vec(&(data, &message.text, &message.input)).unwrap_or_default();
        let work = blake3::keyed_hash(self.fingerprint.as_bytes(), &parts);
        let mut journal = lock(journal);
        let key = journal.next_key(&work)?;
        Ok(journal.find(&key)?.map_or_else(|| Need::Turn(message, key), Need::Nothing))
    }

    pub fn answer(
        &self,
        record: Record,
        need: Result<Need>,
        run: impl FnOnce(&Hash, Inbound) -> Result<Trace>,
    ) -> Result<Row> {
        let (reply, is_reused) = match need {
            Err(failure) => (Reply::failed(failure), false),
            Ok(Need::Nothing(reply)) => (reply, true),
            Ok(Need::Turn(message, key)) => (self.keep(&key, run(&key, *message)?), false),
        };
        Ok(Row { record, reply, is_reused })
    }

    pub fn finish(&self) -> Result<()> {
        self.journal.as_ref().map_or(Ok(()), |journal| lock(journal).sync())
    }

    fn keep(&self, key: &Hash, trace: Trace) -> Reply {
        match &self.journal {
            Some(journal) => lock(journal).add(key, trace).unwrap_or_else(Reply::failed),
            None => trace.reply,
        }
    }
}
