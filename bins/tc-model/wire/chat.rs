//! OpenAI Chat Completions, as the many servers that speak it really do.

use serde::Deserialize;
use serde_json::{Value, json};
use tc_config::{
    models::Think,
    settings::models::{Quirks, ThinkingStyle},
};
use tc_events::{Class, Stop, ToolSpec};

use super::{
    Format, Item, Replay, cache_key, cache_mark, close_list, described, list_of, may_go_on,
    open_list, openai_usage, parse, text_of, with_opaque, without_nulls,
};
use crate::{
    content::{Content, File},
    conversation::Conversation,
    fault::Fault,
    reply::{Reply, Sort},
    request::Params,
    schema,
};

pub struct Chat;

#[derive(Deserialize)]
struct Chunk {
    choices: Option<Vec<Choice>>,
    usage: Option<Box<Value>>,
    error: Option<Box<Value>>,
    /// Mistral puts an error's fields at the top.
    message: Option<Box<Value>>,
}

#[derive(Deserialize)]
struct Choice {
    delta: Option<Delta>,
    /// The whole response, from a server that does not stream.
    message: Option<Box<Delta>>,
    finish_reason: Option<String>,
}

#[derive(Deserialize)]
struct Delta {
    #[serde(default)]
    content: Value,
    reasoning_content: Option<String>,
    reasoning: Option<String>,
    reasoning_details: Option<Vec<Value>>,
    refusal: Option<String>,
    tool_calls: Option<Vec<Value>>,
}

impl Format for Chat {
    fn head(&self, system: &str, tools: &[ToolSpec]) -> (String, Vec<Value>) {
        let function =
            |it| format!(r#"{{"type":"function","function":{{{}}}}}"#, described(it, "parameters"));
        let system = (!system.is_empty()).then(|| json!({"role": "system", "content": system}));
        (open_list(tools.iter().map(function), json!({}), "messages"), Vec::from_iter(system))
    }

    fn prompt(&self, content: Content, after_results: bool, quirks: &Quirks) -> Vec<Value> {
        let bridge = (after_results && quirks.answer_after_results).then(bridge);
        bridge.into_iter().chain([user(content.text, &content.files)]).collect()
    }

    fn response(&self, response: &Replay) -> Vec<Value> {
        let mut messages = vec![assistant(response)];
        messages.extend(response.calls().map(
            |call| json!({"role": "tool", "tool_call_id": call.id, "content": call.result.text}),
        ));
        // A tool's message holds only text.
        let files: Vec<_> = response.calls().flat_map(|call| &call.result.files).collect();
        if !files.is_empty() {
            messages.extend(response.quirks.answer_after_results.then(bridge));
            messages.push(user("The files that those calls gave:".into(), files));
        }
        messages
    }

    fn tail(&self, conversation: &Conversation, params: &Params) -> String {
        let quirks = params.shape.quirks;
        let cap = if quirks.max_completion_tokens { "max_completion_tokens" } else { "max_tokens" };
        let format = conversation.schema().filter(|_| params.structured).map(|it| {
            let spec = json!({"name": "answer", "schema": it, "strict": schema::is_strict(it)});
            json!({"type": "json_schema", "json_schema": spec})
        });
        let fields = json!({
            "model": params.id, cap: params.max_tokens, "stream": true,
            "stream_options": (!quirks.no_stream_options).then(|| json!({"include_usage": true})),
            "response_format": format,
            "cache_control": (quirks.cache_control && may_go_on(conversation)).then(cache_mark),
            "prompt_cache_key": cache_key(conversation, params),
        });
        close_list(with_opaque(fields, &thinking(params)))
    }

    fn decode(&self, data: &str, reply: &mut Reply) -> Result<(), Fault> {
        if data == "[DONE]" {
            reply.stop.get_or_insert(Stop::End);
            reply.is_over = true;
            return Ok(());
        }
        let chunk: Chunk = parse(data)?;
        if chunk.error.is_some() || chunk.choices.is_none() && chunk.message.is_some() {
            return Err(Fault::in_stream(data));
        }
        let usage =
            chunk.usage.and_then(|it| openai_usage(&it, "prompt_tokens", "completion_tokens"));
        if usage.is_some() {
            reply.usage = usage;
        }
        let Some(choice) = chunk.choices.as_ref().and_then(|it| it.first()) else { return Ok(()) };
        if let Some(delta) = choice.delta.as_ref().or(choice.message.as_deref()) {
            extend(delta, choice.delta.is_none(), reply);
        }
        reply.stop = match choice.finish_reason.as_deref() {
            None | Some("") if choice.delta.is_some() || choice.message.is_none() => reply.stop,
            Some("length" | "model_length") => Some(Stop::Length),
            Some("content_filter") => Some(Stop::Refusal),
            Some(reason @ ("error" | "aborted" | "insufficient_system_resource")) => {
                return Err(Fault::passing(Class::Overload, format!("it stopped with {reason:?}")));
            }
            _ => Some(Stop::End),
        };
        Ok(())
    }
}

fn bridge() -> Value {
    json!({"role": "assistant", "content": "I have the results."})
}

fn user<'a>(text: String, files: impl IntoIterator<Item = &'a File<'a>>) -> Value {
    let files = files.into_iter().map(|file| match file.is_pdf() {
        true => {
            let file = json!({"filename": file.attachment.name, "file_data": file.data_url()});
            json!({"type": "file", "file": file})
        }
        false => json!({"type": "image_url", "image_url": {"url": file.data_url()}}),
    });
    let mut parts: Vec<_> = files.collect();
    let mut message = json!({"role": "user"});
    message["content"] = match parts.is_empty() {
        true => text.into(),
        false => {
            parts.insert(0, json!({"type": "text", "text": text}));
            parts.into()
        }
    };
    message
}

fn assistant(response: &Replay) -> Value {
    let (mut content, mut thinking, mut details) = (String::new(), String::new(), &Value::Null);
    for item in &response.items {
        match item {
            Item::Text { text, .. } => content.push_str(text),
            Item::Thinking { text, opaque } if !opaque.is_null() => {
                thinking.push_str(text);
                // These may hold a signature, which an edit to what came before has spoilt.
                details = if response.is_intact { &opaque["reasoning_details"] } else { details };
            }
            _ => {}
        }
    }
    let calls = response.calls().enumerate().map(|(at, call)| {
        let function = json!({"name": call.name, "arguments": call.args.to_string()});
        let mut item = json!({"id": call.id, "type": "function", "function": function});
        if at == 0 && response.quirks.call_signatures {
            let stand_in = json!({"thought_signature": "skip_thought_signature_validator"});
            item["extra_content"] = json!({"google": stand_in});
        }
        with_opaque(item, call.opaque)
    });
    let mut message = without_nulls(json!({
        "role": "assistant", "content": "", "tool_calls": Value::from_iter(calls),
        "reasoning_content": response.quirks.replay_thinking.then_some(thinking),
        "reasoning_details": details,
    }));
    message["content"] = content.into();
    message
}

fn thinking(params: &Params) -> Value {
    let Some(thought) = params.think else { return Value::Null };
    let effort = match thought.amount {
        Some(Think::Level(effort)) => json!(effort),
        Some(Think::Off) => json!("none"),
        _ => Value::Null,
    };
    match (thought.style, thought.amount) {
        (ThinkingStyle::Switch, Some(Think::Off)) => json!({"thinking": {"type": "disabled"}}),
        (ThinkingStyle::Switch, _) => {
            json!({"thinking": {"type": "enabled"}, "reasoning_effort": effort})
        }
        (_, Some(Think::Budget(tokens))) => json!({"reasoning": {"max_tokens": tokens}}),
        (ThinkingStyle::Object, _) => json!({"reasoning": {"effort": effort}}),
        _ => json!({"reasoning_effort": effort}),
    }
}

fn extend(delta: &Delta, is_whole: bool, reply: &mut Reply) {
    // Some servers send the same thinking in both fields.
    let mut thinking = delta.reasoning_content.iter().chain(&delta.reasoning);
    if let Some(text) = thinking.find(|text| !text.is_empty()) {
        reply.extend(Sort::Thinking, None, text);
    }
    delta.reasoning_details.iter().flatten().for_each(|detail| add_detail(detail, reply));
    reply.extend_tagged(text_of(&delta.content));
    for part in list_of(&delta.content) {
        for inner in list_of(&part["thinking"]) {
            reply.extend(Sort::Thinking, None, text_of(&inner["text"]));
        }
        reply.extend_tagged(text_of(&part["text"]));
    }
    reply.refusal.extend(delta.refusal.as_deref());
    delta.tool_calls.iter().flatten().for_each(|fragment| add_to_call(fragment, is_whole, reply));
}

/// A fragment goes to the latest call with its index, unless it shows itself to be another's:
/// servers leave the index out, or give every call the same one.
fn add_to_call(fragment: &Value, is_whole: bool, reply: &mut Reply) {
    let (index, id) = (fragment["index"].as_u64(), text_of(&fragment["id"]));
    let (name, args) = (text_of(&fragment["function"]["name"]), &fragment["function"]["arguments"]);
    let latest = reply.blocks.iter().rposition(|call| {
        let is_at_index = index.is_none() || call.index.is_none() || call.index == index;
        call.sort == Sort::Call && is_at_index && (id.is_empty() || [id, ""].contains(&&*call.id))
    });
    let latest = latest.filter(|at| {
        let call = &reply.blocks[*at];
        let begins = args.is_object() || text_of(args).trim_start().starts_with('{');
        let is_complete = || !call.text.is_empty() && call.args().is_object();
        let is_another = || !call.name.is_empty() && call.name != name || begins && is_complete();
        !is_whole && (name.is_empty() || !is_another())
    });
    let call = match latest {
        Some(at) => &mut reply.blocks[at],
        None => reply.open(Sort::Call, index),
    };
    for (field, value) in [(&mut call.id, id), (&mut call.name, name)] {
        if field.is_empty() {
            field.push_str(value);
        }
    }
    call.add_args(args);
    call.keep(fragment, &["extra_content"]);
}

/// OpenRouter streams each detail in pieces that share an index and a type.
fn add_detail(piece: &Value, reply: &mut Reply) {
    let opaque = &mut reply.block(Sort::Thinking, None).opaque;
    let Value::Array(details) = opaque.entry("reasoning_details").or_insert(json!([])) else {
        return;
    };
    let is_same = |last: &&mut Value| {
        ["index", "type"].iter().all(|name| last[name] == piece[name]) && piece["data"].is_null()
    };
    let Some(last) = details.last_mut().filter(is_same).and_then(Value::as_object_mut) else {
        return details.push(piece.clone());
    };
    for (name, value) in piece.as_object().into_iter().flatten().filter(|(_, it)| !it.is_null()) {
        match (last.entry(name).or_insert(Value::Null), name.as_str()) {
            (Value::String(text), "text" | "summary") => text.push_str(text_of(value)),
            (field, _) if *value != "" => *field = value.clone(),
            _ => {}
        }
    }
}
