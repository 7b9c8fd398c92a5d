//! What OpenAI's two APIs share: the list of models, and a list of messages as a turn.

use std::sync::Arc;

use axum::{
    Json,
    extract::{Path, State},
    http::StatusCode,
};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use tc_config::models;
use tc_events::{Event, Failure, Result, Said, Speaker, Stop};
use tokio::sync::oneshot;

use super::{Refusal, Shared};
use crate::{
    attachments::Files,
    gateway::Gateway,
    sessions,
    turn::{Ended, Run},
};

/// As a model's name: the default agent. `tinyclaw/ID` is the agent of that id.
const AGENT: &str = "tinyclaw";

/// The fields that both APIs have.
#[derive(Deserialize)]
pub struct Common {
    model: Option<String>,
    pub stream: Option<bool>,
    session_key: Option<String>,
    user: Option<String>,
    store: Option<bool>,
    #[serde(alias = "functions")]
    tools: Option<Vec<Value>>,
    #[serde(default, alias = "function_call")]
    tool_choice: Value,
}

#[derive(Deserialize)]
pub struct Message {
    pub role: Role,
    pub content: Option<Content>,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    #[serde(alias = "developer")]
    System,
    User,
    Assistant,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string, or a list of text, image and file parts")]
pub enum Content {
    Text(String),
    Parts(Vec<Part>),
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Part {
    #[serde(alias = "input_text", alias = "output_text")]
    Text {
        text: String,
    },
    #[serde(alias = "input_image")]
    ImageUrl {
        image_url: Value,
    },
    File {
        file: Value,
    },
    InputFile {
        file_data: Value,
    },
}

/// A turn that is stopped if its caller hangs up.
pub struct Call {
    pub id: String,
    pub created: i64,
    pub model: String,
    run: Run,
    _files: Files,
    _hangs_up: oneshot::Sender<()>,
}

pub async fn models(State(server): Shared) -> Result<Json<Value>, Refusal> {
    let gateway = &server.gateway;
    let agents = gateway.settings().agents.iter().map(|it| format!("{AGENT}/{}", it.id)).collect();
    let listed = list_models(gateway).await?;
    let ids = listed.iter().filter_map(|model| model["id"].as_str().map(Into::into)).collect();
    let data: Vec<_> = [ids, vec![AGENT.into()], agents].concat().iter().map(describe).collect();
    Ok(Json(json!({"object": "list", "data": data})))
}

pub async fn model(State(server): Shared, Path(id): Path<String>) -> Result<Json<Value>, Refusal> {
    choose(&server.gateway, &id).map(|_| Json(describe(&id)))
}

/// The usable models, the default one first.
pub async fn list_models(gateway: &Gateway) -> Result<Vec<Value>> {
    let primary = models::choose(&gateway.settings(), None).ok();
    let mut listed = gateway.records("tc-model", &["models", "--json"], &[]).await?;
    listed.iter_mut().for_each(|model| model["id"] = model["name"].clone());
    if let Some(id) = primary.as_ref().filter(|id| listed.iter().all(|it| it["id"] != **id)) {
        listed.push(json!({"id": id}));
    }
    listed.iter_mut().for_each(|it| it["primary"] = json!(it["id"].as_str() == primary.as_deref()));
    listed.sort_by_key(|model| model["primary"] != true);
    Ok(listed)
}

fn describe(id: &String) -> Value {
    json!({"id": id, "object": "model", "created": 0, "owned_by": id.split('/').next()})
}

/// The option that a request's `model` stands for.
fn choose(gateway: &Gateway, model: &str) -> Result<Option<String>, Refusal> {
    let settings = gateway.settings();
    let found = match model.split_once('/') {
        None if model == AGENT || model.is_empty() => Ok(None),
        Some((AGENT, id)) if settings.agents.iter().any(|agent| agent.id == id) => {
            Ok(Some(format!("--agent={id}")))
        }
        Some((AGENT, id)) => Err(Failure::usage(format!("there is no agent {id:?}"))),
        _ => models::choose(&settings, Some(model)).map(|_| Some(format!("--model={model}"))),
    };
    found.map_err(|failure| Refusal::new(StatusCode::NOT_FOUND, failure.message))
}

impl Call {
    /// `args` are options of the turn, and `files` those that they name.
    pub fn start(
        gateway: &Arc<Gateway>,
        common: Common,
        mut messages: Vec<Message>,
        mut args: Vec<String>,
        mut files: Files,
    ) -> Result<Self, Refusal> {
        // To ignore them would leave the caller waiting for calls that never come.
        if common.tools.is_some_and(|tools| !tools.is_empty()) && common.tool_choice != "none" {
            let message = "the agent runs its own tools, and cannot call the caller's; send no `tools`, \
                           or give them to the agent in `tools/` or as an MCP server";
            return Err(Failure::usage(message).into());
        }
        let model = common.model.unwrap_or_else(|| AGENT.into());
        args.extend(choose(gateway, &model)?);
        // The caller has no way to answer, and waits for a reply.
        args.push("--on-confirm=deny".into());
        for url in messages.iter().flat_map(Message::urls) {
            args.push(files.attach(url)?);
        }
        let system = messages.extract_if(.., |message| message.role == Role::System);
        let system: Vec<_> = system.map(|message| message.text()).collect();
        if !system.is_empty() {
            // As text, one that starts with @ would name a file.
            let option = files.option("--system", system.join("\n\n").as_bytes())?;
            args.push(option.replacen('=', "=@", 1));
        }
        let last = messages.pop().filter(|message| message.role == Role::User);
        let last = last.ok_or_else(|| Failure::usage("the last message must be the user's"))?;

        let user = common.user.filter(|user| !user.is_empty());
        let key = common.session_key.or(user.map(|user| format!("user:{user}")));
        let session = key.as_deref().map(sessions::name).transpose()?;
        // A caller that sends its history gets exactly that, and not a session's as well.
        let session = session.filter(|name| messages.is_empty() || !sessions::exists(name));
        args.extend(
            (session.is_none() && common.store == Some(false)).then(|| "--no-session".into()),
        );
        let mut inbound = sessions::inbound(last.text(), session, None);
        (inbound.args, inbound.history) = (args, messages.iter().map(Message::said).collect());

        let (run, (hangs_up, hung_up)) = (gateway.start(inbound)?, oneshot::channel());
        let (id, ticket) = (run.ticket.run_id.clone(), run.ticket.clone());
        tokio::spawn(async move { hung_up.await.map_err(|_| ticket.stop.notify_one()) });
        Ok(Self {
            id,
            created: Timestamp::now().as_second(),
            model,
            run,
            _files: files,
            _hangs_up: hangs_up,
        })
    }

    pub async fn next(&mut self) -> Option<Event> {
        self.run.next().await
    }

    /// To OpenAI's clients, an answer that was cut off or declined is still an answer.
    pub async fn finish(self) -> Result<Ended, Refusal> {
        let mut ended = self.run.finish().await;
        if matches!(ended.stop, Stop::Length | Stop::Refusal) {
            ended.reply = Some(std::mem::take(&mut ended.last_text));
            ended.failure = None;
        }
        if ended.model.is_empty() {
            ended.model = self.model;
        }
        Refusal::of_turn(&ended).map_or(Ok(ended), Err)
    }
}

impl Message {
    fn parts(&self) -> &[Part] {
        match &self.content {
            Some(Content::Parts(parts)) => parts,
            _ => &[],
        }
    }

    fn text(&self) -> String {
        if let Some(Content::Text(text)) = &self.content {
            return text.clone();
        }
        let texts = self.parts().iter().filter_map(|part| match part {
            Part::Text { text } => Some(text.as_str()),
            _ => None,
        });
        texts.collect::<Vec<_>>().join("\n")
    }

    fn urls(&self) -> impl Iterator<Item = &str> {
        let urls = self.parts().iter().filter_map(|part| match part {
            Part::Text { .. } => None,
            Part::ImageUrl { image_url } => Some(image_url.get("url").unwrap_or(image_url)),
            Part::File { file } => Some(&file["file_data"]),
            Part::InputFile { file_data } => Some(file_data),
        });
        urls.map(|url| url.as_str().unwrap_or_default())
    }

    fn said(&self) -> Said {
        let role = if self.role == Role::Assistant { Speaker::Assistant } else { Speaker::User };
        Said { role, text: self.text() }
    }
}
