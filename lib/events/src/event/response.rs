//! The events of a model's response, and those that shorten its context.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::is_default;

/// A whole block of text or of thinking.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Block {
    /// What a person can read of it.
    pub text: String,
    /// What the provider wants back with it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub opaque: Option<Opaque>,
}

/// A provider's own fields, kept whole and sent back only to where they came from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Opaque {
    /// The wire format.
    pub api: String,
    /// The provider and the model, as `provider/model`.
    pub model: String,
    /// The fields.
    pub data: Value,
}

/// New text of a block that is still arriving.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Delta {
    /// Only what is new.
    pub text: String,
}

/// Closes a response. A response without it never happened.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// The model that answered, as `provider/model`.
    pub model: String,
    /// Prompt tokens that were neither read from the cache nor written to it.
    pub input: u64,
    /// Tokens made, thinking included.
    pub output: u64,
    /// Prompt tokens read from the cache.
    pub cache_read: u64,
    /// Prompt tokens written to the cache.
    pub cache_write: u64,
    /// In USD; null when the model's price is not known.
    pub cost: Option<f64>,
    /// Why the response ended.
    pub stop: Stop,
    /// Set when the response was for the machinery: it is then no answer and no round.
    #[serde(skip_serializing_if = "is_default")]
    pub purpose: Option<String>,
    /// The provider gave no counts, so these were estimated from sizes.
    #[serde(skip_serializing_if = "is_default")]
    pub estimated: bool,
}

impl Usage {
    /// All the prompt's tokens, cached or not.
    pub fn prompt(&self) -> u64 {
        self.input.saturating_add(self.cache_read).saturating_add(self.cache_write)
    }
}

/// Why a response ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    /// It waits for the results of its calls.
    Calls,
    /// It met the limit on output.
    Length,
    /// The model or a filter declined.
    Refusal,
    /// The provider paused it, and it goes on when asked again.
    Pause,
    /// It is complete.
    #[default]
    #[serde(other)]
    End,
}

/// One attempt at a request. It comes before the response's other events.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Access {
    /// The endpoint, without credentials.
    pub url: String,
    /// The HTTP status; null when none came.
    pub status: Option<u16>,
    /// How long it took.
    pub ms: u64,
    /// A hash of the body.
    pub hash: String,
    /// The model that was asked, as `provider/model`.
    pub model: String,
    /// A hash of the body up to the end of its messages, to tell later whether they have changed.
    #[serde(skip_serializing_if = "is_default")]
    pub prefix: String,
    /// The fingerprint of the key, if the provider has several.
    #[serde(skip_serializing_if = "is_default")]
    pub key: String,
    /// All that went into the body beside the conversation.
    #[serde(skip_serializing_if = "is_default")]
    pub params: Value,
}

/// A summary that stands in the context for all messages up to a point.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Compaction {
    /// The summary.
    pub summary: String,
    /// The `seq` of the last event that it covers.
    pub through: u64,
}

/// Takes old tool results, or what a provider rejects, out of the context.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Prune {
    /// The `seq` of the last event that it covers.
    pub through: u64,
    /// The `seq` of the first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub from: u64,
    /// What it takes out of them.
    #[serde(default)]
    pub what: Pruned,
    /// With `results`: the bytes that are left of each, half from either end.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keep: usize,
}

/// What a prune takes out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pruned {
    /// The middle of long tool results.
    #[default]
    Results,
    /// Attached files.
    Attachments,
    /// Signed thinking and a provider's other fields.
    Opaque,
    /// All that users and tools said.
    Messages,
}
