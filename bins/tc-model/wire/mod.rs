//! The wire formats. Each is a pure encoder and decoder, and knows nothing of HTTP or retries.

mod anthropic;
mod chat;
mod events;
mod responses;

use std::{borrow::Cow, collections::HashSet};

use serde::Deserialize;
use serde_json::{Map, Value, json};
use tc_config::{
    blobs,
    settings::models::{Api, Quirks},
};
use tc_events::{Class, Opaque, ToolSpec, Usage};

use crate::{
    content::Content,
    conversation::{Call, Conversation, Piece, Response},
    fault::Fault,
    reply::Reply,
    request::{Params, Shape},
};

pub trait Format {
    /// The body up to its list of messages, and that list's first items.
    fn head(&self, system: &str, tools: &[ToolSpec]) -> (String, Vec<Value>);
    /// The items of a prompt.
    fn prompt(&self, content: Content, after_results: bool, quirks: &Quirks) -> Vec<Value>;
    /// The items of a response and of its calls' results.
    fn response(&self, response: &Replay) -> Vec<Value>;
    /// The body after its list of messages.
    fn tail(&self, conversation: &Conversation, params: &Params) -> String;
    /// What stands between two items.
    fn separator(&self) -> u8 {
        b','
    }
    /// Takes in an event of a stream, or the whole body from a server that does not stream.
    fn decode(&self, data: &str, reply: &mut Reply) -> Result<(), Fault>;
}

pub fn format(api: Api) -> &'static dyn Format {
    match api {
        Api::AnthropicMessages => &anthropic::Anthropic,
        Api::OpenaiCompletions => &chat::Chat,
        Api::OpenaiResponses => &responses::Responses,
        Api::Events => &events::Events,
    }
}

/// A past response, made fit for the model that is asked now.
pub struct Replay<'a> {
    pub items: Vec<Item<'a>>,
    pub quirks: Quirks,
    /// All that came before it is as it was when the response was made.
    pub is_intact: bool,
}

/// `opaque` is null unless it came from this model, by this wire format.
pub enum Item<'a> {
    Thinking { text: &'a str, opaque: &'a Value },
    Text { text: &'a str, opaque: &'a Value },
    Call(SentCall<'a>),
}

pub struct SentCall<'a> {
    pub id: String,
    pub name: String,
    /// Always an object.
    pub args: Value,
    pub opaque: &'a Value,
    pub ok: bool,
    pub result: Content<'a>,
}

impl<'a> Replay<'a> {
    /// `ids` has those that the request holds so far.
    pub fn new(
        response: &'a Response,
        shape: &Shape,
        is_intact: bool,
        ids: &mut HashSet<String>,
    ) -> Self {
        let own = |opaque: &'a Option<Opaque>| match opaque {
            Some(it) if it.model == shape.model && it.api == api_name(shape.api) => &it.data,
            _ => &Value::Null,
        };
        let items = response.pieces.iter().map(|piece| match piece {
            Piece::Thinking(it) => Item::Thinking { text: &it.text, opaque: own(&it.opaque) },
            Piece::Text(it) => Item::Text { text: &it.text, opaque: own(&it.opaque) },
            Piece::Call(call) => Item::Call(SentCall {
                id: wire_id(call, &shape.quirks, ids),
                name: wire_name(&call.made.name),
                args: call.made.args.as_object().cloned().unwrap_or_default().into(),
                opaque: own(&call.made.opaque),
                ok: call.result.as_ref().is_some_and(|(_, result)| result.ok),
                result: Content::of_result(call),
            }),
        });
        Self { items: items.collect(), quirks: shape.quirks, is_intact }
    }

    fn calls(&self) -> impl Iterator<Item = &SentCall<'a>> {
        self.items.iter().filter_map(|it| if let Item::Call(call) = it { Some(call) } else { None })
    }
}

pub fn api_name(api: Api) -> String {
    json!(api).as_str().unwrap_or_default().into()
}

/// Whether every provider but Mistral takes this as a call's id.
pub fn is_legal_id(id: &str) -> bool {
    (1..=40).contains(&id.len()) && id.chars().all(is_legal)
}

fn is_legal(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

/// The call's own id if it will do, else one that is the same in every request.
fn wire_id(call: &Call, quirks: &Quirks, used: &mut HashSet<String>) -> String {
    let fits = |id: &str| match quirks.short_ids {
        true => id.len() == 9 && id.chars().all(|c| c.is_ascii_alphanumeric()),
        false => is_legal_id(id),
    };
    let mut id = call.made.id.clone();
    while !fits(&id) || !used.insert(id.clone()) {
        id = blobs::hash(format!("{} {id} {}", call.seq, used.len()).as_bytes())[..9].into();
    }
    id
}

/// A model may call a tool that does not exist, by a name that none could have.
fn wire_name(name: &str) -> String {
    let legal = name.chars().take(64).map(|c| if is_legal(c) { c } else { '_' });
    if name.is_empty() { "unnamed".into() } else { legal.collect() }
}

/// A tool's name, description and schema, as the text of three fields.
fn described(tool: &ToolSpec, schema_key: &str) -> String {
    let (name, description) = (json!(tool.name), json!(tool.description));
    format!(r#""name":{name},"description":{description},"{schema_key}":{}"#, parameters(tool))
}

/// The text of a tool's schema, whose root every provider wants to be an object.
fn parameters(tool: &ToolSpec) -> Cow<'_, str> {
    let text = tool.parameters.text();
    // With no escape, number or space outside its strings, parsing would give the same text back.
    let is_bare = |between: &str| {
        between.bytes().all(|it| b"{}[]:,".contains(&it) || it.is_ascii_lowercase())
    };
    if text.starts_with(r#"{"type":"object","properties":"#)
        && !text.contains('\\')
        && text.split('"').step_by(2).all(is_bare)
    {
        return text.into();
    }
    let mut schema: Map<_, _> = text.parse().unwrap_or_default();
    schema.entry("type").or_insert("object".into());
    schema.entry("properties").or_insert(json!({}));
    Value::from(schema).to_string().into()
}

/// A body's text up to the opening of its list `name`: any tools, then the `fields` that are not null.
fn open_list(tools: impl Iterator<Item = String>, fields: Value, name: &str) -> String {
    let tools = tools.collect::<Vec<_>>().join(",");
    let tools = if tools.is_empty() { tools } else { format!(r#""tools":[{tools}],"#) };
    let mut fields = without_nulls(fields);
    fields[name] = json!([]);
    let rest = fields.to_string();
    format!("{{{tools}{}", &rest[1..rest.len() - "]}".len()])
}

/// The text that closes such a list, and then the object after more fields.
fn close_list(fields: Value) -> String {
    format!("],{}", &without_nulls(fields).to_string()[1..])
}

fn without_nulls(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null() && !value.as_array().is_some_and(Vec::is_empty));
    }
    object
}

/// `item` with the provider's own fields added.
fn with_opaque(mut item: Value, opaque: &Value) -> Value {
    for (name, value) in opaque.as_object().into_iter().flat_map(Map::iter) {
        item[name] = value.clone();
    }
    item
}

/// Writing to the cache costs more, which is wasted on a lone question with no tools.
fn may_go_on(conversation: &Conversation) -> bool {
    !conversation.tools.is_empty() || conversation.asked().len() > 1
}

fn cache_mark() -> Value {
    json!({"type": "ephemeral"})
}

/// The same for all requests of a session, and tells nothing of it.
fn cache_key(conversation: &Conversation, params: &Params) -> Option<String> {
    let key = || blobs::hash(conversation.session.id.as_bytes())[..16].into();
    params.shape.quirks.cache_key.then(key)
}

fn parse<'a, T: Deserialize<'a>>(data: &'a str) -> Result<T, Fault> {
    serde_json::from_str(data)
        .map_err(|error| Fault::passing(Class::Overload, format!("a garbled response: {error}")))
}

fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list_of(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// OpenAI counts cached tokens within the prompt; we count them apart.
fn openai_usage(usage: &Value, prompt: &str, output: &str) -> Option<Usage> {
    let details = &usage[format!("{prompt}_details")];
    let cache_read =
        details["cached_tokens"].as_u64().or(usage["prompt_cache_hit_tokens"].as_u64());
    let cache_read = cache_read.unwrap_or(0);
    let cache_write = details["cache_write_tokens"].as_u64().unwrap_or(0);
    let prompt = usage[prompt].as_u64()?;
    // Gemini's thinking is billed, but shows only in the total.
    let beyond_prompt = usage["total_tokens"].as_u64().unwrap_or(0).saturating_sub(prompt);
    Some(Usage {
        input: prompt.saturating_sub(cache_read).saturating_sub(cache_write),
        output: usage[output].as_u64().unwrap_or(0).max(beyond_prompt),
        cache_read,
        cache_write,
        cost: usage["cost"].as_f64().filter(|cost| *cost > 0.0),
        ..Usage::default()
    })
}
