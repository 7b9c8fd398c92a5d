//! OpenAI Responses, used without state on the server.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::{Value, json};
use tc_config::{models::Think, settings::models::Quirks};
use tc_events::{Class, Stop, ToolSpec};

use super::{
    Format, Item, Replay, cache_key, close_list, described, list_of, open_list, openai_usage,
    parse, text_of, with_opaque,
};
use crate::{
    content::Content,
    conversation::Conversation,
    fault::Fault,
    reply::{Reply, Sort},
    request::Params,
    schema,
};

/// Marks a block whose item is not done. The finished item takes its place.
const UNFINISHED: Option<u64> = Some(0);

pub struct Responses;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Frame<'a> {
    #[serde(rename = "type", borrow)]
    kind: Cow<'a, str>,
    delta: Value,
    item: Value,
    response: Value,
    error: Value,
    /// Only in a whole response.
    output: Value,
}

impl Format for Responses {
    fn head(&self, system: &str, tools: &[ToolSpec]) -> (String, Vec<Value>) {
        let function =
            |it| format!(r#"{{"type":"function",{},"strict":false}}"#, described(it, "parameters"));
        let system = (!system.is_empty()).then_some(system);
        (open_list(tools.iter().map(function), json!({"instructions": system}), "input"), vec![])
    }

    fn prompt(&self, content: Content, _: bool, _: &Quirks) -> Vec<Value> {
        vec![json!({"role": "user", "content": parts(&content)})]
    }

    fn response(&self, response: &Replay) -> Vec<Value> {
        // An item's id ties it to the reasoning before it, so either all go back or none.
        let is_whole = response.items.iter().all(|item| match item {
            Item::Thinking { opaque, .. } => opaque["encrypted_content"].is_string(),
            _ => true,
        });
        let own = |item: Value, opaque: &Value| {
            let mut item = with_opaque(item, opaque);
            if let Some(fields) = item.as_object_mut().filter(|_| !is_whole) {
                fields.shift_remove("id");
            }
            item
        };
        let said = response.items.iter().filter_map(|item| match item {
            Item::Thinking { opaque, .. } => is_whole.then(|| (*opaque).clone()),
            Item::Text { text, opaque } => {
                let mut message =
                    json!({"type": "message", "role": "assistant", "status": "completed"});
                message["content"] =
                    json!([{"type": "output_text", "text": text, "annotations": []}]);
                Some(own(message, opaque))
            }
            Item::Call(call) => {
                let item = json!({
                    "type": "function_call", "call_id": call.id,
                    "name": call.name, "arguments": call.args.to_string(),
                });
                Some(own(item, call.opaque))
            }
        });
        let results = response.calls().map(
            |it| json!({"type": "function_call_output", "call_id": it.id, "output": parts(&it.result)}),
        );
        said.chain(results).collect()
    }

    fn tail(&self, conversation: &Conversation, params: &Params) -> String {
        let reasoning = match params.think.and_then(|thought| thought.amount) {
            Some(Think::Level(effort)) => json!({"effort": effort, "summary": "auto"}),
            Some(Think::Off) => json!({"effort": "none"}),
            _ => Value::Null,
        };
        let text = conversation.schema().filter(|_| params.structured).map(|it| {
            let strict = schema::is_strict(it);
            json!({"format": {"type": "json_schema", "name": "answer", "schema": it, "strict": strict}})
        });
        close_list(json!({
            "model": params.id, "max_output_tokens": params.max_tokens, "stream": true,
            "store": false, "reasoning": reasoning, "text": text,
            "prompt_cache_key": cache_key(conversation, params),
        }))
    }

    fn decode(&self, data: &str, reply: &mut Reply) -> Result<(), Fault> {
        let frame: Frame = parse(data)?;
        let delta = text_of(&frame.delta);
        match &*frame.kind {
            "response.output_text.delta" => reply.extend(Sort::Text, UNFINISHED, delta),
            "response.reasoning_summary_text.delta" | "response.reasoning_text.delta" => {
                reply.extend(Sort::Thinking, UNFINISHED, delta);
            }
            "response.output_item.added" if frame.item["type"] == "function_call" => {
                reply.open(Sort::Call, UNFINISHED);
            }
            "response.output_item.done" => finish(&frame.item, reply),
            "response.completed" | "response.incomplete" | "response.failed" => {
                end(&frame.response, frame.kind.trim_start_matches("response."), reply)?;
            }
            kind if kind == "error" || !frame.error.is_null() => {
                return Err(Fault::in_stream(data));
            }
            "" if frame.output.is_array() => {
                let whole: Value = parse(data)?;
                end(&whole, text_of(&whole["status"]), reply)?;
            }
            _ => {}
        }
        Ok(())
    }
}

fn parts(content: &Content) -> Value {
    if content.files.is_empty() {
        return content.text.as_str().into();
    }
    let files = content.files.iter().map(|file| match file.is_pdf() {
        true => {
            json!({"type": "input_file", "filename": file.attachment.name, "file_data": file.data_url()})
        }
        false => json!({"type": "input_image", "image_url": file.data_url()}),
    });
    [json!({"type": "input_text", "text": content.text})].into_iter().chain(files).collect()
}

/// Takes in a finished item. Its index is not used, as llama.cpp sends none.
fn finish(item: &Value, reply: &mut Reply) {
    let joined = |list: &str, field: &str, gap: &str| {
        let texts = list_of(&item[list]).iter().filter_map(|part| part[field].as_str());
        texts.collect::<Vec<_>>().join(gap)
    };
    let (sort, text) = match text_of(&item["type"]) {
        "message" => (Sort::Text, joined("content", "text", "")),
        "reasoning" => {
            (Sort::Thinking, joined("summary", "text", "\n\n") + &joined("content", "text", ""))
        }
        "function_call" => (Sort::Call, String::new()),
        _ => return,
    };
    reply.refusal += &joined("content", "refusal", "");
    let unfinished = reply.blocks.iter().position(|it| it.sort == sort && it.index == UNFINISHED);
    if unfinished.is_none() && sort != Sort::Call {
        reply.announce(sort, &text);
    }
    let streamed = unfinished.map(|at| reply.blocks.remove(at).text).unwrap_or_default();
    let block = reply.open(sort, None);
    block.text = if text.is_empty() { streamed } else { text };
    match sort {
        Sort::Text => block.keep(item, &["id", "phase"]),
        Sort::Thinking => block.opaque = item.as_object().cloned().unwrap_or_default(),
        Sort::Call => {
            (block.id, block.name) =
                (text_of(&item["call_id"]).into(), text_of(&item["name"]).into());
            block.add_args(&item["arguments"]);
            block.keep(item, &["id", "status"]);
        }
    }
}

fn end(response: &Value, status: &str, reply: &mut Reply) -> Result<(), Fault> {
    reply.usage = openai_usage(&response["usage"], "input_tokens", "output_tokens");
    // llama.cpp has no word for a response that was cut off, and Ollama does not use it.
    reply.hides_cuts = response.get("incomplete_details").is_none()
        || response["max_output_tokens"] == response["usage"]["output_tokens"];
    let output = list_of(&response["output"]);
    if reply.blocks.is_empty() {
        output.iter().for_each(|item| finish(item, reply));
    }
    // Azure seals reasoning only here.
    for block in reply.blocks.iter_mut().filter(|block| block.sort == Sort::Thinking) {
        if let Some(item) = output.iter().find(|item| block.opaque.get("id") == Some(&item["id"])) {
            block.keep(item, &["encrypted_content"]);
        }
    }
    let has_cut_call =
        reply.blocks.iter().any(|it| it.sort == Sort::Call && it.index == UNFINISHED);
    reply.stop = Some(match (status, text_of(&response["incomplete_details"]["reason"])) {
        ("failed", _) => {
            return Err(Fault::in_stream(&json!({"error": response["error"]}).to_string()));
        }
        ("incomplete", "content_filter") => Stop::Refusal,
        ("incomplete", _) => Stop::Length,
        _ if has_cut_call => return Err(Fault::passing(Class::Overload, "a call was cut short")),
        _ => Stop::End,
    });
    reply.is_over = true;
    Ok(())
}
