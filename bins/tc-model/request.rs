//! A request's body: a pure function of the conversation and of the parameters that `access` records.
//!
//! The body is laid out as head, messages, tail, with all that varies between requests in the tail.
//! So a round encodes and hashes only its new messages.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tc_config::settings::models::{Api, Quirks};
use tc_events::is_default;

use crate::{
    compact::Job,
    content::Content,
    conversation::{Conversation, Message, Size},
    think::Thought,
    wire::{self, Replay},
    zone::Zone,
};

/// All that goes into a body beside the conversation.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Params {
    #[serde(flatten)]
    pub shape: Shape,
    /// The provider's name for the model.
    pub id: String,
    #[serde(skip_serializing_if = "is_default")]
    pub max_tokens: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub think: Option<Thought>,
    /// The turn's schema is sent as structured output.
    #[serde(skip_serializing_if = "is_default")]
    pub structured: bool,
    /// The request is for a summary, and this says of what.
    #[serde(skip_serializing_if = "is_default")]
    pub summary: Option<Job>,
}

/// The parameters that bear on how messages are encoded.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Shape {
    pub api: Api,
    /// As `provider/model`. `access` has it among its own fields.
    #[serde(skip)]
    pub model: String,
    pub zone: Zone,
    #[serde(skip_serializing_if = "is_default")]
    pub quirks: Quirks,
}

/// A body that grows with its conversation.
#[derive(Default)]
pub struct Body {
    shape: Shape,
    /// The head and the messages, up to `open_length`; then the last request's tail.
    bytes: Vec<u8>,
    open_length: usize,
    hasher: blake3::Hasher,
    /// How many of the conversation's messages are in it.
    count: usize,
    /// Whether the list of messages has an item yet.
    has_items: bool,
    ids: HashSet<String>,
    /// Its size, going by bytes alone.
    pub weight: Size,
    /// What a provider counted for a prefix of it, and that prefix's weight.
    counted: Option<(u64, Size)>,
}

impl Body {
    /// Brings it up to date, starting afresh if anything that it holds has changed.
    pub fn update(&mut self, conversation: &mut Conversation, shape: &Shape) {
        let format = wire::format(shape.api);
        let edited_from = std::mem::replace(&mut conversation.edited_from, usize::MAX);
        if edited_from < self.count || self.count == 0 || self.shape != *shape {
            self.start(conversation, shape);
        }
        self.bytes.truncate(self.open_length);
        let messages = conversation.asked();
        let sizes: Vec<Size> = messages.iter().skip(self.count).map(Message::size).collect();
        let expected: u64 = sizes.iter().map(|size| size.likely).sum();
        self.bytes.reserve(5 * expected as usize + 1024);
        for (at, size) in (self.count..).zip(sizes) {
            let items = match &messages[at] {
                Message::Prompt(parts) => {
                    let after_results = messages[..at].last().is_some_and(|it| !it.is_answer());
                    format.prompt(
                        Content::of_prompt(parts, &shape.zone.rules),
                        after_results,
                        &shape.quirks,
                    )
                }
                Message::Response(response) => {
                    let is_intact = !response.prefix.is_empty() && response.prefix == self.prefix();
                    if is_intact && response.model == shape.model && response.prompt_tokens > 0 {
                        self.counted = Some((response.prompt_tokens, self.weight));
                    }
                    format.response(&Replay::new(response, shape, is_intact, &mut self.ids))
                }
            };
            self.append(&items);
            self.weight = self.weight + size;
        }
        self.count = messages.len();
    }

    /// Its size in tokens: what the provider last counted, and the weight of what has come since.
    pub fn size(&self) -> Size {
        let Some((tokens, weight)) = self.counted else { return self.weight };
        let size = Size { likely: tokens, most: tokens } + (self.weight - weight);
        // A server that cuts prompts short, or counts only what it had not cached, is not believed.
        if size.likely < self.weight.likely / 2 { self.weight } else { size }
    }

    /// Takes a provider's count of it as it stands.
    pub fn recount(&mut self, tokens: u64) {
        self.counted = Some((tokens, self.weight));
    }

    /// What the provider counted for the last request that this one extends.
    pub fn last_count(&self) -> Option<u64> {
        self.counted.map(|(tokens, _)| tokens)
    }

    /// A hash of the head and the messages.
    pub fn prefix(&self) -> String {
        self.hasher.finalize().to_hex()[..16].into()
    }

    /// The whole body, and its hash.
    pub fn seal(&mut self, conversation: &Conversation, params: &Params) -> (&[u8], String) {
        let tail = wire::format(params.shape.api).tail(conversation, params);
        self.bytes.truncate(self.open_length);
        self.bytes.extend_from_slice(tail.as_bytes());
        (&self.bytes, self.hasher.clone().update(tail.as_bytes()).finalize().to_string())
    }

    fn start(&mut self, conversation: &Conversation, shape: &Shape) {
        *self = Self { shape: shape.clone(), ..Self::default() };
        let format = wire::format(shape.api);
        let (head, first_items) = format.head(&system_prompt(conversation), &conversation.tools);
        self.bytes.extend_from_slice(head.as_bytes());
        self.append(&first_items);
        self.weight = conversation.fixed_size();
    }

    fn append(&mut self, items: &[Value]) {
        for item in items {
            if std::mem::replace(&mut self.has_items, true) {
                self.bytes.push(wire::format(self.shape.api).separator());
            }
            serde_json::to_writer(&mut self.bytes, item).expect("a Vec takes any JSON value");
        }
        self.hasher.update(&self.bytes[self.open_length..]);
        self.open_length = self.bytes.len();
    }
}

/// The schema is put in words too, as not every provider has structured output or obeys it.
fn system_prompt(conversation: &Conversation) -> String {
    let system = conversation.system.as_str();
    let system = if system.trim().is_empty() { "" } else { system };
    let Some(schema) = conversation.schema() else { return system.into() };
    let rule = "Your final answer must be JSON alone, and must meet this JSON Schema:";
    format!("{system}\n\n{rule}\n{schema}").trim_start().into()
}
