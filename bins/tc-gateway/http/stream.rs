//! A chat completion as server-sent events.

use std::{convert::Infallible, time::Duration};

use axum::response::{
    IntoResponse, Response, Sse,
    sse::{self, KeepAlive},
};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tc_events::{Class, Event, Failure, Result};

use super::{Refusal, completions, openai::Call};
use crate::turn::Ended;

/// Proxies close a connection that is silent for a minute, as it is while a tool runs.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

struct Streamer {
    call: Call,
    /// The fields of every chunk.
    head: Value,
    is_live: bool,
    with_usage: bool,
    sent: Sent,
}

/// What the caller has of the response that is arriving. It cannot be taken back.
#[derive(Default)]
struct Sent {
    text: String,
    /// How much of `text` the present attempt has repeated.
    repeated: usize,
    /// An earlier response had text, which the next is set apart from.
    needs_gap: bool,
}

/// The status is held back until there is text, so that a turn that fails before has its own.
pub async fn respond(
    call: Call,
    head: Value,
    is_live: bool,
    with_usage: bool,
) -> Result<Response, Refusal> {
    let opening = chunk(&head, json!({"role": "assistant", "content": ""}), None);
    let streamer = Streamer { call, head, is_live, with_usage, sent: Sent::default() };
    let (first, streamer) = streamer.step().await?;
    let rest = stream::unfold(streamer, |streamer| async {
        let (frames, next) = streamer?.step().await.unwrap_or_else(|it| (vec![it.body()], None));
        Some((stream::iter(frames), next))
    });
    let frames = stream::iter([opening]).chain(stream::iter(first)).chain(rest.flatten());
    let lines = frames.map(|frame| frame.to_string()).chain(stream::iter(["[DONE]".into()]));
    let events = lines.map(|line| Ok::<_, Infallible>(sse::Event::default().data(line)));
    Ok(Sse::new(events).keep_alive(KeepAlive::new().interval(KEEP_ALIVE)).into_response())
}

impl Streamer {
    /// The next chunks, and itself unless they are the last.
    async fn step(mut self) -> Result<(Vec<Value>, Option<Self>), Refusal> {
        while self.is_live
            && let Some(event) = self.call.next().await
        {
            match event {
                Event::TextDelta(delta) => {
                    let news = self.sent.add(&delta.text)?;
                    if !news.is_empty() {
                        return Ok((
                            vec![chunk(&self.head, json!({"content": news}), None)],
                            Some(self),
                        ));
                    }
                }
                Event::StreamReset(_) => self.sent.repeated = 0,
                // The answer is in a later response.
                Event::ToolResult(_) | Event::Note(_) => self.sent.close(),
                _ => {}
            }
        }
        let Self { call, head, with_usage, mut sent, .. } = self;
        let ended = call.finish().await?;
        Ok((last_chunks(&head, sent.rest_of(&ended)?, &ended, with_usage), None))
    }
}

impl Sent {
    /// The part of a delta that is new to the caller.
    fn add(&mut self, delta: &str) -> Result<String> {
        let known = &self.text[self.repeated..];
        if known.starts_with(delta) {
            self.repeated += delta.len();
            return Ok(String::new());
        }
        let news = delta.strip_prefix(known).ok_or_else(changed)?;
        self.text.push_str(news);
        self.repeated = self.text.len();
        Ok(if std::mem::take(&mut self.needs_gap) { format!("\n\n{news}") } else { news.into() })
    }

    fn close(&mut self) {
        *self = Self { needs_gap: self.needs_gap || !self.text.is_empty(), ..Self::default() };
    }

    /// A command's reply, or a provider's that does not stream, came in no delta.
    fn rest_of(&mut self, ended: &Ended) -> Result<String> {
        if self.repeated < self.text.len() {
            return Err(changed());
        }
        let reply = ended.reply.as_deref().filter(|_| self.text.is_empty());
        self.add(reply.unwrap_or_default())
    }
}

fn changed() -> Failure {
    Failure::new(Class::Overload, "the provider broke off, and then gave another answer; ask again")
}

fn last_chunks(head: &Value, text: String, ended: &Ended, with_usage: bool) -> Vec<Value> {
    let text = (!text.is_empty()).then(|| chunk(head, json!({"content": text}), None));
    let finish = chunk(head, json!({}), Some(completions::finish_reason(ended)));
    let usage = with_usage.then(|| {
        let mut chunk = head.clone();
        (chunk["choices"], chunk["usage"]) = (json!([]), completions::usage(ended));
        chunk
    });
    text.into_iter().chain([finish]).chain(usage).collect()
}

fn chunk(head: &Value, delta: Value, finish_reason: Option<&str>) -> Value {
    let mut chunk = head.clone();
    chunk["choices"] = json!([{"index": 0, "delta": delta, "finish_reason": finish_reason}]);
    chunk
}
