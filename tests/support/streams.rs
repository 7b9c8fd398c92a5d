//! A scripted reply as each wire format streams it.

use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::{Value, json};

use super::{Api, HttpResponse, Reply, Request, SEALED};

pub fn response(reply: &Reply, request: &Request) -> HttpResponse {
    let (input, output) = reply.usage.unwrap_or((100, 10));
    let (mut frames, ending) = match request.api {
        Api::Messages => messages(reply, request, input, output),
        Api::Chat => chat(reply, request, input, output),
        Api::Responses => responses(reply, input, output),
    };
    if !reply.cut {
        frames.extend(ending);
    }
    let frame = |data: &Value| match (data.as_str(), data["type"].as_str()) {
        (Some(word), _) => format!("data: {word}\n\n"),
        (_, Some(name)) => format!("event: {name}\ndata: {data}\n\n"),
        _ => format!("data: {data}\n\n"),
    };
    HttpResponse {
        cut: reply.cut,
        ..HttpResponse::new(200, "text/event-stream", frames.iter().map(frame).collect::<String>())
    }
}

/// A stream's frames, then those that end it.
type Frames = (Vec<Value>, Vec<Value>);

fn messages(reply: &Reply, request: &Request, input: u64, output: u64) -> Frames {
    let mut blocks = Vec::new();
    if !reply.thinking.is_empty() {
        let thought = json!({"type": "thinking_delta", "thinking": reply.thinking});
        let signed = json!({"type": "signature_delta", "signature": request.signature(usize::MAX)});
        blocks.push((
            json!({"type": "thinking", "thinking": "", "signature": ""}),
            vec![thought, signed],
        ));
    }
    if !reply.deltas.is_empty() {
        let deltas = reply.deltas.iter().map(|text| json!({"type": "text_delta", "text": text}));
        blocks.push((json!({"type": "text", "text": ""}), deltas.collect()));
    }
    for (name, args) in &reply.calls {
        let deltas = in_pieces(args)
            .into_iter()
            .map(|piece| json!({"type": "input_json_delta", "partial_json": piece}));
        blocks.push((
            json!({"type": "tool_use", "id": id("toolu"), "name": name, "input": {}}),
            deltas.collect(),
        ));
    }
    let message = json!({"id": id("msg"), "role": "assistant", "content": [], "usage": {"input_tokens": input, "output_tokens": 1}});
    let mut frames = vec![json!({"type": "message_start", "message": message})];
    for (index, (block, deltas)) in blocks.into_iter().enumerate() {
        frames.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        frames.extend(
            deltas.iter().map(
                |delta| json!({"type": "content_block_delta", "index": index, "delta": delta}),
            ),
        );
        frames.push(json!({"type": "content_block_stop", "index": index}));
    }
    let stop = stop(reply, ["max_tokens", "tool_use", "end_turn"]);
    let last = json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": output}});
    (frames, vec![last, json!({"type": "message_stop"})])
}

fn chat(reply: &Reply, request: &Request, input: u64, output: u64) -> Frames {
    let chunk =
        |delta: Value| json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}]});
    let mut frames = vec![chunk(json!({"role": "assistant"}))];
    if !reply.thinking.is_empty() {
        frames.push(chunk(json!({"reasoning_content": reply.thinking})));
    }
    frames.extend(reply.deltas.iter().map(|text| chunk(json!({"content": text}))));
    for (index, (name, args)) in reply.calls.iter().enumerate() {
        let opened = json!({"index": index, "id": id("call"), "type": "function", "function": {"name": name, "arguments": ""}});
        let pieces = in_pieces(args)
            .into_iter()
            .map(|piece| json!({"index": index, "function": {"arguments": piece}}));
        frames.extend(
            [opened].into_iter().chain(pieces).map(|part| chunk(json!({"tool_calls": [part]}))),
        );
    }
    let stop = stop(reply, ["length", "tool_calls", "stop"]);
    let mut ending = vec![json!({"choices": [{"index": 0, "delta": {}, "finish_reason": stop}]})];
    if request.body["stream_options"]["include_usage"] == true {
        ending.push(
            json!({"choices": [], "usage": {"prompt_tokens": input, "completion_tokens": output}}),
        );
    }
    ending.push(json!("[DONE]"));
    (frames, ending)
}

fn responses(reply: &Reply, input: u64, output: u64) -> Frames {
    let mut items = Vec::new();
    if !reply.thinking.is_empty() {
        let summary = [json!({"type": "summary_text", "text": reply.thinking})];
        let item = json!({"type": "reasoning", "id": id("rs"), "summary": summary, "encrypted_content": SEALED});
        items.push((item, "reasoning_summary_text", vec![reply.thinking.clone()]));
    }
    if !reply.deltas.is_empty() {
        let content =
            [json!({"type": "output_text", "text": reply.deltas.concat(), "annotations": []})];
        let item = json!({"type": "message", "id": id("msg"), "role": "assistant", "status": "completed", "content": content});
        items.push((item, "output_text", reply.deltas.clone()));
    }
    for (name, args) in &reply.calls {
        let item = json!({
            "type": "function_call", "id": id("fc"), "call_id": id("call"), "name": name,
            "arguments": args.to_string(), "status": "completed",
        });
        items.push((item, "function_call_arguments", in_pieces(args)));
    }
    let mut frames =
        vec![json!({"type": "response.created", "response": {"status": "in_progress"}})];
    for (index, (item, kind, deltas)) in items.iter().enumerate() {
        let opened = json!({"type": item["type"], "id": item["id"]});
        frames.push(
            json!({"type": "response.output_item.added", "output_index": index, "item": opened}),
        );
        let name = format!("response.{kind}.delta");
        frames.extend(
            deltas.iter().map(|delta| json!({"type": name, "output_index": index, "delta": delta})),
        );
        frames.push(
            json!({"type": "response.output_item.done", "output_index": index, "item": item}),
        );
    }
    let status = stop(reply, ["incomplete", "completed", "completed"]);
    let response = json!({
        "status": status,
        "output": items.iter().map(|(item, ..)| item).collect::<Vec<_>>(),
        "incomplete_details": reply.truncated.then(|| json!({"reason": "max_output_tokens"})),
        "usage": {"input_tokens": input, "output_tokens": output},
    });
    (frames, vec![json!({"type": format!("response.{status}"), "response": response})])
}

fn stop<'a>(reply: &Reply, [truncated, calls, finished]: [&'a str; 3]) -> &'a str {
    match (reply.truncated, reply.calls.is_empty()) {
        (true, _) => truncated,
        (_, false) => calls,
        _ => finished,
    }
}

/// Arguments never arrive whole.
fn in_pieces(args: &Value) -> Vec<String> {
    let text = args.to_string();
    let (first, rest) = text.split_at(text.floor_char_boundary(text.len() / 3));
    vec![first.into(), rest.into()]
}

fn id(prefix: &str) -> String {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    format!("{prefix}_{}", NEXT.fetch_add(1, Ordering::Relaxed))
}
