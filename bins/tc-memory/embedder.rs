//! Gets vectors from a provider's `/embeddings`, and keeps the store's up to date.

use std::{ops::ControlFlow, time::Duration};

use serde::Deserialize;
use serde_json::{Value, json};
use tc_events::{Class, Failure, OrFail, Result};
use tc_http::{Client, endpoint::Endpoint};

use crate::{
    memory::Memory,
    store::{Key, Place, Scope, Sql},
    vector::Vector,
    words,
};

/// The most texts in a request.
const BATCH: usize = 64;

/// How much of a text is sent at first, and how little before a rejection is believed.
const LONGEST_TEXT: usize = 8000;
const SHORTEST_TEXT: usize = 250;

const MAX_ANSWER_BYTES: u64 = 64 << 20;

/// A search holds up a message, and has words to fall back on.
const CONNECT_WAIT: Duration = Duration::from_secs(3);
const SEARCH_WAIT: Duration = Duration::from_secs(10);
const BULK_WAIT: Duration = Duration::from_secs(60);

/// The configured embedding model, for one scope's memories.
pub struct Embedder<'a> {
    memory: &'a Memory,
    /// As in the settings. Vectors are kept under it.
    name: &'a str,
    id: &'a str,
    endpoint: Endpoint,
}

#[derive(Deserialize)]
struct Response {
    data: Vec<Embedding>,
}

#[derive(Deserialize)]
struct Embedding {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

impl<'a> Embedder<'a> {
    /// `None` unless the settings name a model.
    pub fn new(memory: &'a Memory) -> Result<Option<Self>> {
        let Some(name) = &memory.settings.memory.embedding_model else { return Ok(None) };
        let what = format_args!("memory.embeddingModel is {name:?}");
        let (provider, id) =
            name.split_once('/').ok_or("write PROVIDER/MODEL").or_fail(Class::Config, what)?;
        let endpoint = Endpoint::new(&memory.settings, provider, id, "/embeddings")?;
        Ok(Some(Self { memory, name, id, endpoint }))
    }

    /// Embeds every memory that has no vector.
    pub fn catch_up(&self) -> Result<()> {
        let client = Client::new(CONNECT_WAIT, BULK_WAIT);
        while !self.embed_a_batch(&client)? {}
        Ok(())
    }

    /// The query's cosine with each memory, and whether all of them had a vector by then.
    pub fn cosines(&self, query: &str) -> Result<(Vec<(Place, f32)>, bool)> {
        let client = Client::new(CONNECT_WAIT, SEARCH_WAIT);
        let is_complete = self.embed_a_batch(&client)?;
        let subject = self.memory.read(|scope| without_authors(scope, query))?;
        let vectors = self.embed(&client, &[&self.endpoint.secrets.redact(&subject)])?;
        let cosines = self.memory.read(|scope| scope.cosines(self.name, &vectors[0]))?;
        Ok((cosines, is_complete))
    }

    /// Says whether that was the last.
    fn embed_a_batch(&self, client: &Client) -> Result<bool> {
        let mut waiting = Vec::new();
        self.memory.read(|scope| {
            scope.each_after(scope.space(self.name)?.through, |record| {
                waiting.push(record);
                if waiting.len() > BATCH {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            })
        })?;
        let texts: Vec<&str> = waiting.iter().take(BATCH).map(|it| it.text.as_str()).collect();
        if !texts.is_empty() {
            let ids = waiting.iter().filter_map(|record| record.id);
            let vectors: Vec<(i64, Vector)> = ids.zip(self.embed(client, &texts)?).collect();
            self.memory.write(|scope| scope.add_vectors(self.name, &vectors))?;
        }
        Ok(waiting.len() <= BATCH)
    }

    /// A vector for each text. No server says how long a text may be, so on a rejection they are cut.
    fn embed(&self, client: &Client, texts: &[&str]) -> Result<Vec<Vector>> {
        let mut longest = texts.iter().map(|it| it.len()).max().unwrap_or(0).min(LONGEST_TEXT);
        loop {
            let input: Vec<&str> =
                texts.iter().map(|it| &it[..it.floor_char_boundary(longest)]).collect();
            let request = json!({"model": self.id, "input": input, "encoding_format": "float"});
            match self.post(client, &request)? {
                (200, body) => return self.vectors(&body, texts.len()),
                (400 | 413 | 422 | 500, _) if longest > SHORTEST_TEXT => longest /= 2,
                (status, body) => return Err(self.endpoint.rejection(status, &body)),
            }
        }
    }

    fn post(&self, client: &Client, body: &Value) -> Result<(u16, Vec<u8>)> {
        let url = &self.endpoint.url;
        let (agent, body) = (client.agent(url)?, body.to_string());
        let mut response = self.endpoint.post(&agent, "application/json", body.as_bytes())?;
        let body = response.body_mut().with_config().limit(MAX_ANSWER_BYTES).read_to_vec();
        Ok((response.status().as_u16(), body.map_err(|error| tc_http::failure(url, error))?))
    }

    fn vectors(&self, body: &[u8], count: usize) -> Result<Vec<Vector>> {
        let what = format!("{} gave no usable embeddings", self.name);
        let Response { mut data } = serde_json::from_slice(body).or_fail(Class::Format, &what)?;
        data.sort_by_key(|it| it.index);
        let width = data.first().map_or(0, |it| it.embedding.len());
        if data.len() != count || width == 0 || data.iter().any(|it| it.embedding.len() != width) {
            return Err("each text needs one, all of one length").or_fail(Class::Format, what);
        }
        match self.memory.read(|scope| scope.space(self.name))?.width {
            Some(stored) if stored != width as i64 => {
                let message = format!(
                    "{} now gives vectors of {width} numbers, and the stored ones have {stored}; \
                     run `tc-memory embed --again`",
                    self.name
                );
                Err(Failure::new(Class::Config, message))
            }
            _ => Ok(data.iter().map(|it| Vector::new(&it.embedding)).collect()),
        }
    }
}

/// An author's name has been scored already, and would draw in every greeting to them.
fn without_authors(scope: &Scope, query: &str) -> Sql<String> {
    let mut kept = Vec::new();
    for part in query[..query.floor_char_boundary(LONGEST_TEXT)].split_whitespace() {
        let folded = words::fold(part);
        let is_author = match words::split(&folded)[..] {
            [name] | [name, "s"] => scope.has(Key::Author(name))?,
            _ => false,
        };
        if !is_author {
            kept.push(part);
        }
    }
    Ok(if kept.is_empty() { query.into() } else { kept.join(" ") })
}
