//! What can be done with one scope's memories, from the command line and by the agent alike.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashSet},
    mem::take,
};

use jiff::{Timestamp, tz::TimeZone};
use tc_config::{Secrets, Settings, paths, settings};
use tc_events::{Class, Failure, OrFail, Result};

use crate::{
    embedder::Embedder,
    index,
    record::Record,
    search::Search,
    store::{Key, Place, Scope, Sql, Store},
};

/// The owner's own memories.
pub const DEFAULT_SCOPE: &str = "default";

/// The store, with the settings and the scope in force.
pub struct Memory {
    pub settings: Settings,
    pub store: Store,
    pub secrets: Secrets,
    scope: String,
    /// What went wrong without stopping the work, for the user.
    pub notes: Vec<String>,
}

impl Memory {
    /// Opens the store that the settings name.
    pub fn open(settings: Settings, scope: Option<String>) -> Result<Self> {
        check(&settings.memory)?;
        let file = settings.memory.db_path.as_deref().unwrap_or("memory.db".as_ref());
        let store = Store::open(&paths::state_dir()?.join(paths::expand_home(file)))?;
        let scope = scope.unwrap_or_else(|| DEFAULT_SCOPE.into());
        Ok(Self { secrets: Secrets::gather(&settings), settings, store, scope, notes: Vec::new() })
    }

    /// As [`Store::read`], in this scope.
    pub fn read<T>(&self, look: impl FnOnce(&Scope) -> Sql<T>) -> Result<T> {
        self.store.read(&self.scope, look)
    }

    /// As [`Store::write`], in this scope.
    pub fn write<T>(&self, change: impl FnOnce(&Scope) -> Sql<T>) -> Result<T> {
        self.store.write(&self.scope, change)
    }

    /// Stores all of the records or none, each in its own scope or else in this one.
    /// It gives back those that it stored, with their ids.
    pub fn add(&mut self, records: Vec<Record>, skip_known: bool) -> Result<Vec<Record>> {
        let now = self.written(Timestamp::now())?;
        let mut by_scope: BTreeMap<String, Vec<Record>> = BTreeMap::new();
        for mut record in records {
            self.redact(&mut record);
            record.at.get_or_insert_with(|| now.clone());
            let scope = record.scope.take().unwrap_or_else(|| self.scope.clone());
            by_scope.entry(scope).or_default().push(record);
        }
        let stored = self.store.write_each(by_scope.iter_mut().map(|(name, records)| {
            let add = move |scope: &Scope| {
                let mut records = if skip_known { unknown(scope, records)? } else { take(records) };
                let ids = (1..=scope.add(&records)?).rev();
                records.iter_mut().rev().zip(ids).for_each(|(record, id)| record.id = Some(id));
                Ok(records)
            };
            (name.as_str(), add)
        }))?;
        self.try_to_embed();
        Ok(stored.into_iter().flatten().collect())
    }

    /// Stores a text, in place of another memory if one is named, and gives its id.
    pub fn remember(&mut self, text: String, replaces: Option<i64>) -> Result<i64> {
        let old = replaces.map(|id| self.changeable(id)).transpose()?;
        let at = Some(self.written(Timestamp::now())?);
        let tags = old.map(|old| old.tags).unwrap_or_default();
        let mut record = Record { text, at, tags, ..Default::default() };
        record.check().or_fail(Class::Input, "nothing was stored")?;
        self.redact(&mut record);
        let id = self.write(|scope| {
            scope.forget(&scope.places_of(replaces.as_slice())?)?;
            match scope.with_text(&record.text)?.and_then(|twin| twin.id) {
                Some(id) => Ok(id),
                None => scope.add(&[record]),
            }
        })?;
        self.try_to_embed();
        Ok(id)
    }

    /// Erases all of these memories or none.
    pub fn forget(&self, ids: &[i64]) -> Result<()> {
        ids.iter().try_for_each(|id| self.changeable(*id).map(drop))?;
        self.write(|scope| scope.forget(&scope.places_of(ids)?))
    }

    /// Erases the memories that have all of these tags.
    pub fn forget_tagged(&self, tags: &[String]) -> Result<()> {
        let keys = tags.iter().map(|tag| Key::Tag(tag));
        self.write(|scope| scope.forget(&scope.places_with_all(keys)?))
    }

    /// The hits for any text, best first.
    pub fn search(
        &mut self,
        text: &str,
        limit: Option<usize>,
        tags: &[String],
    ) -> Result<Vec<Record>> {
        index::refresh(self)?;
        let cosines = self.cosines(text).unwrap_or_else(|failure| {
            self.notes.push(format!("searched by words alone: {failure}"));
            Vec::new()
        });
        let limit = limit.unwrap_or(self.settings.memory.max_results);
        let vector_weight = self.settings.memory.vector_weight as f32;
        let search = Search { text, limit, tags, cosines, vector_weight };
        let today = || {
            self.settings.agent.zone().unwrap_or(TimeZone::UTC).to_datetime(Timestamp::now()).date()
        };
        self.read(|scope| search.run(scope, today))
    }

    /// Gives a vector to each memory that lacks one; or `again` to all of them.
    pub fn embed(&self, again: bool) -> Result<()> {
        let unset = || Failure::new(Class::Config, "set memory.embeddingModel to embed memories");
        let embedder = Embedder::new(self)?.ok_or_else(unset)?;
        if again {
            self.write(|scope| scope.drop_vectors())?;
        }
        embedder.catch_up()
    }

    /// Embeds what was just stored, if a model is set. Without it, words still find them.
    pub fn try_to_embed(&mut self) {
        if self.settings.memory.embedding_model.is_some()
            && let Err(failure) = self.embed(false)
        {
            self.notes.push(format!("stored, but `tc-memory embed` must add vectors: {failure}"));
        }
    }

    /// A moment as `at` has it: by the user's clock.
    pub fn written(&self, moment: Timestamp) -> Result<String> {
        Ok(format!(
            "{:.0}",
            moment.display_with_offset(self.settings.agent.zone()?.to_offset(moment))
        ))
    }

    fn cosines(&mut self, text: &str) -> Result<Vec<(Place, f32)>> {
        if text.trim().is_empty() || self.read(|scope| Ok(scope.size == 0))? {
            return Ok(Vec::new());
        }
        let Some(embedder) = Embedder::new(self)? else { return Ok(Vec::new()) };
        let (cosines, is_complete) = embedder.cosines(text)?;
        if !is_complete {
            self.notes.push("some memories have no vector yet; run `tc-memory embed`".into());
        }
        Ok(cosines)
    }

    /// A memory of this scope that did not come from a file.
    fn changeable(&self, id: i64) -> Result<Record> {
        let refusal = match self.read(|scope| scope.by_id(id))? {
            Some(Record { indexed: true, thread: Some(file), .. }) => {
                format!("memory {id} is a piece of {file}; change that file")
            }
            Some(record) => return Ok(record),
            None => format!("there is no memory {id}; a search gives the ids"),
        };
        Err(Failure::new(Class::Usage, refusal))
    }

    fn redact(&self, record: &mut Record) {
        let Record { text, author, thread, source, tags, extra, .. } = record;
        for field in [author, thread, source].into_iter().flatten().chain(tags).chain([text]) {
            if let Cow::Owned(redacted) = self.secrets.redact(field) {
                *field = redacted;
            }
        }
        for value in extra.values_mut() {
            self.secrets.redact_value(value);
        }
    }
}

/// The records whose text is neither stored nor earlier in the list.
fn unknown(scope: &Scope, records: &[Record]) -> Sql<Vec<Record>> {
    let mut seen = HashSet::new();
    let mut unknown = Vec::new();
    for record in records {
        if seen.insert(&record.text) && scope.with_text(&record.text)?.is_none() {
            unknown.push(record.clone());
        }
    }
    Ok(unknown)
}

fn check(settings: &settings::memory::Memory) -> Result<()> {
    let problem = if !(0.0..=1.0).contains(&settings.vector_weight) {
        "memory.vectorWeight must be from 0 to 1"
    } else if settings.chunk_overlap >= settings.chunk_size {
        "memory.chunkOverlap must be less than memory.chunkSize"
    } else {
        return Ok(());
    };
    Err(Failure::new(Class::Config, problem))
}
