//! Our own events, which a provider that is a command reads and prints.

use serde_json::{Value, json};
use tc_config::settings::models::Quirks;
use tc_events::{Class, Event, RawLine, Stop, ToolSpec};

use super::{Format, Item, Replay, without_nulls};
use crate::{
    content::Content,
    conversation::Conversation,
    fault::Fault,
    reply::{Reply, Sort},
    request::Params,
};

pub struct Events;

impl Format for Events {
    fn head(&self, system: &str, tools: &[ToolSpec]) -> (String, Vec<Value>) {
        let system = json!({"type": "system", "text": system});
        (String::new(), vec![system, json!({"type": "tools", "tools": tools})])
    }

    fn prompt(&self, content: Content, _: bool, _: &Quirks) -> Vec<Value> {
        vec![with_files(json!({"type": "user", "text": content.text}), &content)]
    }

    fn response(&self, response: &Replay) -> Vec<Value> {
        let said = response.items.iter().filter_map(|item| match item {
            Item::Thinking { .. } => None,
            Item::Text { text, .. } => Some(json!({"type": "text", "text": text})),
            Item::Call(it) => {
                Some(json!({"type": "tool_call", "id": it.id, "name": it.name, "args": it.args}))
            }
        });
        let results = response.calls().map(|call| {
            let result = json!({
                "type": "tool_result", "id": call.id, "name": call.name,
                "ok": call.ok, "output": call.result.text,
            });
            with_files(result, &call.result)
        });
        said.chain([json!({"type": "usage"})]).chain(results).collect()
    }

    fn tail(&self, conversation: &Conversation, params: &Params) -> String {
        let think = &conversation.turn.think;
        let turn = without_nulls(json!({
            "type": "turn", "model": params.id, "max_tokens": params.max_tokens, "think": think,
        }));
        format!("\n{turn}\n")
    }

    fn separator(&self) -> u8 {
        b'\n'
    }

    fn decode(&self, data: &str, reply: &mut Reply) -> Result<(), Fault> {
        let line = RawLine { bytes: data.as_bytes(), number: 1 }.parse();
        let junk =
            |_| Fault::lasting(Class::Stage, format!("it printed what is no event: {data:.80}"));
        match line.map_err(junk)?.event {
            Event::Thinking(block) => reply.extend(Sort::Thinking, None, &block.text),
            Event::Text(block) => reply.extend(Sort::Text, None, &block.text),
            Event::ToolCall(made) => {
                let call = reply.open(Sort::Call, None);
                call.add_args(&made.args);
                (call.id, call.name) = (made.id, made.name);
            }
            Event::Usage(usage) => {
                reply.stop = Some(if usage.stop == Stop::Calls { Stop::End } else { usage.stop });
                reply.usage = Some(usage);
            }
            Event::Error(failure) => return Err(Fault::of_class(failure.class, failure.message)),
            _ => {}
        }
        Ok(())
    }
}

fn with_files(mut event: Value, content: &Content) -> Value {
    event["attachments"] = content.files.iter().map(|file| json!(file.attachment)).collect();
    without_nulls(event)
}
