//! Telegram's Bot API, by long poll or by webhook.

mod read;

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use serde_json::{Value, json};
use subtle::ConstantTimeEq;
use tc_config::settings::channels;
use tc_events::{Address, Class, Result};

use self::read::Bot;
use super::{
    Fault, Outcome, Place, Platform, Request, Response,
    api::{self, Api, Body, string},
};
use crate::{
    link::Link,
    markdown::{Dialect, Format, Piece, Unit},
};

const POLL_SECONDS: u64 = api::SILENCE.as_secs() - 10;

pub struct Telegram {
    link: Arc<Link>,
    api: Api,
    token: String,
    webhook_url: Option<String>,
    bot: OnceLock<Bot>,
}

impl Telegram {
    pub fn new(link: Arc<Link>, settings: &channels::Telegram) -> Result<Self> {
        Ok(Self {
            api: Api::new(&settings.base_url, &link.channel)?,
            token: link.reveal("token", settings.token.as_ref())?,
            webhook_url: settings.webhook_url.clone(),
            bot: OnceLock::new(),
            link,
        })
    }

    fn call(&self, method: &str, params: &Value) -> Outcome<Value> {
        self.post(method, Body::Json(params))
    }

    fn post(&self, method: &str, body: Body<'_>) -> Outcome<Value> {
        let url = self.api.url(&format!("/bot{}/{method}", self.token))?;
        let moved = if let Body::Json(params) = body { Some(params) } else { None };
        let answer = self.api.call("POST", &url, &[], body)?;
        let mut said = answer.json();
        if said["ok"] == true {
            return Ok(said["result"].take());
        }
        // A group gets a new id when it becomes a supergroup.
        let new_id = &said["parameters"]["migrate_to_chat_id"];
        if let Some(params) = moved.filter(|it| new_id.is_number() && it["chat_id"] != *new_id) {
            return self.call(method, &with(params.clone(), json!({"chat_id": new_id})));
        }
        let cause = said["description"].as_str().unwrap_or("no answer of the Bot API");
        let fault = match answer.status {
            // A token of the wrong shape is a path that does not exist.
            401 | 404 => Fault::new(Class::Auth, format!("{cause}; check channels.telegram.token")),
            _ => answer.fault(&format!("{method}: {cause}")),
        };
        let asked = said["parameters"]["retry_after"].as_u64().map(Duration::from_secs);
        Err(Fault { wait: asked.or(fault.wait), ..fault })
    }

    fn bot(&self) -> Outcome<&Bot> {
        if let Some(bot) = self.bot.get() {
            return Ok(bot);
        }
        let bot = Bot::new(&self.call("getMe", &json!({}))?)?;
        Ok(self.bot.get_or_init(|| bot))
    }

    /// Only Telegram is told it, and it changes with the token.
    fn webhook_secret(&self) -> String {
        blake3::Hash::from(blake3::derive_key("tinyclaw telegram webhook", self.token.as_bytes()))
            .to_string()
    }

    fn take(&self, update: &Value) -> Outcome<()> {
        Ok(self.bot()?.read(update).map_or(Ok(()), |message| self.link.receive(&message))?)
    }

    /// Sends HTML, or plain text if Telegram cannot read that.
    fn write(&self, method: &str, params: Value, piece: &Piece) -> Outcome<Value> {
        // A preview would have Telegram fetch any address that a model was led to write.
        let params = with(params, json!({"link_preview_options": {"is_disabled": true}}));
        let html = with(params.clone(), json!({"text": piece.text, "parse_mode": "HTML"}));
        match self.call(method, &html) {
            Err(fault) if fault.failure.message.to_lowercase().contains("entit") => {
                self.call(method, &with(params, json!({"text": piece.plain})))
            }
            sent => sent,
        }
    }
}

impl Platform for Telegram {
    fn format(&self) -> Format {
        Format { dialect: Dialect::Html, limit: 4096, unit: Unit::Utf16 }
    }

    fn listen(&self) -> Outcome<()> {
        self.bot()?;
        let kinds = json!({"allowed_updates": ["message"]});
        if let Some(url) = &self.webhook_url {
            // One connection keeps the messages in order.
            let hook =
                json!({"url": url, "secret_token": self.webhook_secret(), "max_connections": 1});
            self.call("setWebhook", &with(kinds, hook))?;
            return self.link.await_webhooks();
        }
        let (mut offset, mut timeout) = (0, 0);
        loop {
            let poll = with(kinds.clone(), json!({"offset": offset, "timeout": timeout}));
            let updates = self.call("getUpdates", &poll).or_else(|fault| {
                if fault.failure.message.contains("webhook is active") {
                    self.call("deleteWebhook", &json!({}))?;
                }
                Err(fault)
            })?;
            self.link.connected()?;
            // No offset outlasts its use: after a quiet week the ids start anywhere.
            (offset, timeout) = (0, POLL_SECONDS);
            for update in updates.as_array().into_iter().flatten() {
                self.take(update)?;
                offset = offset.max(update["update_id"].as_i64().unwrap_or(0).saturating_add(1));
            }
        }
    }

    fn webhook(&self, request: &Request) -> Outcome<Response> {
        let given =
            request.headers.get("x-telegram-bot-api-secret-token").map_or("", String::as_str);
        let is_genuine = bool::from(given.as_bytes().ct_eq(self.webhook_secret().as_bytes()));
        if request.method != "POST" || self.webhook_url.is_none() || !is_genuine {
            return Ok(Response::new(401, "wrong secret"));
        }
        match serde_json::from_str(&request.body) {
            Ok(update) => self.take(&update).map(|()| Response::new(200, "")),
            Err(error) => Ok(Response::new(400, error.to_string())),
        }
    }

    fn send(&self, to: &Address, piece: &Piece, place: Place<'_>) -> Outcome<String> {
        let mut params = chat(to);
        if let Some(message) = to.message.as_ref().filter(|_| to.group && place.index == 0) {
            params["reply_parameters"] =
                json!({"message_id": number(message), "allow_sending_without_reply": true});
        }
        Ok(string(&self.write("sendMessage", params, piece)?["message_id"]).unwrap_or_default())
    }

    fn can_edit(&self) -> bool {
        true
    }

    fn edit(&self, to: &Address, id: &str, piece: &Piece) -> Outcome<()> {
        let params = json!({"chat_id": number(&to.peer), "message_id": number(id)});
        match self.write("editMessageText", params, piece) {
            Err(fault) if !fault.failure.message.contains("not modified") => Err(fault),
            _ => Ok(()),
        }
    }

    fn typing(&self, to: &Address) -> Outcome<()> {
        self.call("sendChatAction", &with(chat(to), json!({"action": "typing"}))).map(drop)
    }

    fn react(&self, to: &Address, message: &str, emoji: &str) -> Outcome<()> {
        let params = json!({
            "chat_id": number(&to.peer), "message_id": number(message),
            "reaction": [{"type": "emoji", "emoji": emoji.replace('\u{fe0f}', "")}],
        });
        self.call("setMessageReaction", &params).map(drop)
    }

    fn upload(&self, to: &Address, name: &str, bytes: &[u8]) -> Outcome<()> {
        let (method, field) = match api::media_type(name, bytes) {
            "image/png" | "image/jpeg" if bytes.len() <= 10_000_000 => ("sendPhoto", "photo"),
            "audio/ogg" | "audio/mpeg" => ("sendVoice", "voice"),
            _ => ("sendDocument", "document"),
        };
        let chat = chat(to);
        let field_of = |name| Some((name, string(&chat[name])?));
        let fields: Vec<_> =
            ["chat_id", "message_thread_id"].into_iter().filter_map(field_of).collect();
        self.post(method, Body::Form(&fields, (field, name, bytes))).map(drop)
    }

    fn fetch(&self, source: &str) -> Outcome<Vec<u8>> {
        let file = self.call("getFile", &json!({"file_id": source}))?;
        let path = file["file_path"].as_str().unwrap_or_default();
        self.api.download(&self.api.url(&format!("/file/bot{}/{path}", self.token))?, &[])
    }
}

fn chat(to: &Address) -> Value {
    let mut params = json!({"chat_id": number(&to.peer)});
    // A forum's General topic is 1 when it is read, and must be left out when it is written to.
    if let Some(thread) = to.thread.as_ref().filter(|thread| *thread != "1") {
        params["message_thread_id"] = number(thread);
    }
    params
}

/// An id as a number, unless it is a name such as `@channel`.
fn number(id: &str) -> Value {
    id.parse::<i64>().map_or_else(|_| id.into(), Value::from)
}

fn with(mut object: Value, more: Value) -> Value {
    if let (Value::Object(object), Value::Object(more)) = (&mut object, more) {
        object.extend(more);
    }
    object
}
