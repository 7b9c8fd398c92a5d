//! The methods that start and stop turns.

use serde::Deserialize;
use serde_json::{Value, json};
use tc_events::{Event, Failure, Result};

use super::Client;
use crate::{attachments::Files, hub::Audience, pool::Asker, sessions, turn::Run};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Message {
    #[serde(alias = "body")]
    message: String,
    session_key: Option<String>,
    run_id: Option<String>,
    model: Option<String>,
    agent_id: Option<String>,
    /// Bindings match it, to choose the agent.
    channel_id: Option<String>,
    #[serde(default)]
    attachments: Vec<Attachment>,
}

#[derive(Deserialize)]
struct Attachment {
    url: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Abort {
    run_id: Option<Value>,
    session_key: Option<String>,
}

/// `chat.send` and `chat.stream`, which answer when the turn has ended.
pub async fn send(client: &Client, message: Message, is_streamed: bool) -> Result<Value> {
    let (run, _files) = start(client, message, is_streamed)?;
    Ok(run.finish().await.report())
}

/// `agent` answers at once, and the turn follows as events.
pub fn agent(client: &Client, request_id: &Value, mut message: Message) -> Result<Value> {
    message.run_id = message.run_id.or_else(|| run_id(request_id));
    let (mut run, files) = start(client, message, false)?;
    let (gateway, ticket) = (client.server.gateway.clone(), run.ticket.clone());
    let accepted = json!({"status": "accepted", "runId": ticket.run_id});
    let tell = move |event, mut payload: Value| {
        payload["runId"] = json!(ticket.run_id);
        let audience =
            Audience::Turn(ticket.asker.client, ticket.session.clone().unwrap_or_default());
        gateway.hub.publish(audience, event, payload);
    };
    tokio::spawn(async move {
        while let Some(event) = run.next().await {
            as_agent_event(event).into_iter().for_each(|(event, payload)| tell(event, payload));
        }
        let (ended, _files) = (run.finish().await, files);
        let mut report = ended.report();
        (report["text"], report["done"]) = (json!(""), json!(true));
        tell(if ended.failure.is_some() { "agent:error" } else { "agent:stream" }, report);
    });
    Ok(accepted)
}

pub fn abort(client: &Client, abort: Abort) -> Result<Value> {
    let gateway = &client.server.gateway;
    let stopped = match (abort.run_id.as_ref().and_then(run_id), abort.session_key) {
        (Some(id), _) => {
            // Another client may have chosen the same id. But one that has gone may be this one,
            // before it reconnected.
            let (me, present) = (Some(client.outbox.client), gateway.hub.clients());
            let is_anothers = |it: &Asker| {
                it.run_id.is_some() && it.client.is_some_and(|it| present.contains(&it))
            };
            match gateway.pool.stop(|turn| turn.run_id == id && turn.asker.client == me) {
                0 => gateway.pool.stop(|turn| turn.run_id == id && !is_anothers(&turn.asker)),
                own => own,
            }
        }
        (None, Some(key)) => gateway.pool.stop_session(&sessions::name(&key)?),
        (None, None) => return Err(Failure::usage("give `runId` or `sessionKey`")),
    };
    Ok(json!({"status": if stopped > 0 { "aborted" } else { "not_running" }, "stopped": stopped}))
}

fn start(client: &Client, message: Message, is_streamed: bool) -> Result<(Run, Files)> {
    let session = sessions::name(message.session_key.as_deref().unwrap_or(sessions::DEFAULT))?;
    let mut inbound = sessions::inbound(message.message, Some(session), message.agent_id);
    // A person is talking, so the persona and the memories load.
    inbound.origin.sender = Some("web".into());
    inbound.origin.channel = message.channel_id;
    inbound.args.extend(message.model.map(|model| format!("--model={model}")));
    let mut files = Files::new(&client.server.gateway);
    for attachment in &message.attachments {
        inbound.args.push(files.attach(&attachment.url)?);
    }
    let asker = Asker { client: Some(client.outbox.client), run_id: message.run_id, is_streamed };
    Ok((client.server.gateway.start_for(asker, inbound)?, files))
}

fn run_id(id: &Value) -> Option<String> {
    id.as_str().map(Into::into).or_else(|| id.as_number().map(ToString::to_string))
}

fn as_agent_event(event: Event) -> Option<(&'static str, Value)> {
    Some(match event {
        Event::TextDelta(delta) => ("agent:stream", json!({"text": delta.text, "done": false})),
        Event::Outbound(reply) => ("agent:stream", json!({"text": reply.text, "done": false})),
        Event::StreamReset(_) => {
            ("agent:stream", json!({"text": "", "done": false, "reset": true}))
        }
        Event::ToolCall(call) => (
            "agent:tool_use",
            json!({"toolName": call.name, "toolArgs": call.args, "toolCallId": call.id}),
        ),
        Event::ToolResult(it) => (
            "agent:tool_result",
            json!({"toolName": it.name, "toolResult": it.output, "toolCallId": it.id, "ok": it.ok}),
        ),
        _ => return None,
    })
}
