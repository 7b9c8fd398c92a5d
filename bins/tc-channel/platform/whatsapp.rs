//! The WhatsApp Cloud API: messages come by signed webhooks, and go by the Graph API.

use std::{sync::Arc, time::Duration};

use ring::hmac;
use serde_json::{Value, json};
use subtle::ConstantTimeEq;
use tc_chats::{File, Message};
use tc_config::settings::channels;
use tc_events::{Address, Class, Result};

use super::{
    Fault, Outcome, Place, Platform, Request, Response,
    api::{self, Api, Body, items, string, words},
    is_due,
};
use crate::{
    link::Link,
    markdown::{Dialect, Format, Piece, Unit},
};

/// It shows for 25 seconds.
const TYPING_EVERY: Duration = Duration::from_secs(20);

/// The types of message that hold a file, with a name for one that has none.
const MEDIA: [(&str, &str); 5] = [
    ("image", "photo.jpg"),
    ("document", "document"),
    ("audio", "voice.ogg"),
    ("video", "video.mp4"),
    ("sticker", "sticker.webp"),
];

pub struct WhatsApp {
    link: Arc<Link>,
    api: Api,
    bearer: String,
    number: String,
    /// Only listening needs these two.
    app_secret: Result<String>,
    verify_token: Result<String>,
}

impl WhatsApp {
    pub fn new(link: Arc<Link>, settings: &channels::WhatsApp) -> Result<Self> {
        Ok(Self {
            api: Api::new(&settings.base_url, &link.channel)?,
            bearer: format!("Bearer {}", link.reveal("token", settings.token.as_ref())?),
            number: super::required(&link, "phoneNumberId", &settings.phone_number_id)?,
            app_secret: link.reveal("appSecret", settings.app_secret.as_ref()),
            verify_token: link.reveal("verifyToken", settings.verify_token.as_ref()),
            link,
        })
    }

    /// The code of an error says more than its status: a rate limit may be a 400.
    fn call(&self, method: &str, path: &[&str], body: Body<'_>) -> Outcome<Value> {
        let headers = [("authorization", self.bearer.as_str())];
        let answer = self.api.call(method, &self.api.at(path), &headers, body)?;
        let said = answer.json();
        if answer.status == 200 && said.is_object() {
            return Ok(said);
        }
        let cause = cause(&said["error"]);
        Err(match said["error"]["code"].as_u64() {
            Some(0 | 190) => Fault::new(Class::Auth, cause + "; check channels.whatsapp.token"),
            Some(4 | 80007 | 130_429 | 131_056) => answer.fault(&cause).of(Class::RateLimit),
            Some(2 | 131_000 | 131_016 | 133_004) => answer.fault(&cause).of(Class::Overload),
            _ => answer.fault(&cause),
        })
    }

    fn post(&self, mut params: Value) -> Outcome<Value> {
        params["messaging_product"] = "whatsapp".into();
        self.call("POST", &[&self.number, "messages"], Body::Json(&params))
    }

    fn message(&self, to: &Address, kind: &str, content: Value) -> Outcome<String> {
        // An id such as `US.1349` in `to` would be accepted, and never delivered.
        let is_id = to.peer.starts_with(|c: char| c.is_ascii_alphabetic());
        let field = if is_id { "recipient" } else { "to" };
        let sent = self.post(
            json!({"recipient_type": "individual", field: to.peer, "type": kind, kind: content}),
        )?;
        Ok(string(&sent["messages"][0]["id"]).unwrap_or_default())
    }

    fn is_signed(&self, request: &Request) -> Result<bool> {
        let key = hmac::Key::new(hmac::HMAC_SHA256, self.app_secret.clone()?.as_bytes());
        let tag = hmac::sign(&key, request.body.as_bytes());
        let hex: String = tag.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
        Ok(is_same(request.headers.get("x-hub-signature-256"), &format!("sha256={hex}")))
    }

    /// One app's webhook is told of all its numbers.
    fn take(&self, update: &Value) -> Result<()> {
        let changes = items(&update["entry"]).flat_map(|entry| items(&entry["changes"]));
        let values = changes.filter(|it| it["field"] == "messages").map(|it| &it["value"]);
        for value in values.filter(|it| it["metadata"]["phone_number_id"] == self.number) {
            // A message that was accepted can still fail, and only this tells of it.
            for error in items(&value["statuses"]).flat_map(|status| items(&status["errors"])) {
                self.link.warn(format_args!("a message was not delivered: {}", cause(error)));
            }
            for message in items(&value["messages"]).filter_map(|it| read(it, &value["contacts"])) {
                self.link.receive(&message)?;
            }
        }
        Ok(())
    }
}

impl Platform for WhatsApp {
    fn format(&self) -> Format {
        Format { dialect: Dialect::WhatsApp, limit: 4096, unit: Unit::Utf16 }
    }

    fn listen(&self) -> Outcome<()> {
        self.app_secret.clone().and(self.verify_token.clone())?;
        self.link.await_webhooks()
    }

    fn webhook(&self, request: &Request) -> Outcome<Response> {
        if request.method == "GET" {
            let query = |name: &str| request.query.get(&format!("hub.{name}"));
            let is_genuine = is_same(query("mode"), "subscribe")
                && is_same(query("verify_token"), &self.verify_token.clone()?);
            return Ok(match query("challenge") {
                Some(challenge) if is_genuine => Response::new(200, challenge),
                _ => Response::new(403, "wrong verify token"),
            });
        }
        if !self.is_signed(request)? {
            return Ok(Response::new(401, "wrong signature"));
        }
        match serde_json::from_str(&request.body) {
            Ok(update) => self.take(&update)?,
            Err(error) => return Ok(Response::new(400, error.to_string())),
        }
        Ok(Response::new(200, ""))
    }

    fn send(&self, to: &Address, piece: &Piece, _: Place<'_>) -> Outcome<String> {
        self.message(to, "text", json!({"body": piece.text, "preview_url": false}))
    }

    fn typing(&self, to: &Address) -> Outcome<()> {
        if let Some(id) = &to.message
            && is_due(&self.link, to, TYPING_EVERY)?
        {
            let typing = json!({"type": "text"});
            self.post(json!({"status": "read", "message_id": id, "typing_indicator": typing}))?;
        }
        Ok(())
    }

    fn react(&self, to: &Address, message: &str, emoji: &str) -> Outcome<()> {
        self.message(to, "reaction", json!({"message_id": message, "emoji": emoji})).map(drop)
    }

    fn upload(&self, to: &Address, name: &str, bytes: &[u8]) -> Outcome<()> {
        let media_type = api::media_type(name, bytes);
        let fields = [("messaging_product", "whatsapp".into()), ("type", media_type.into())];
        let form = Body::Form(&fields, ("file", name, bytes));
        let id = &self.call("POST", &[&self.number, "media"], form)?["id"];
        let (kind, content) = match media_type {
            "image/png" | "image/jpeg" => ("image", json!({"id": id})),
            "audio/ogg" => ("audio", json!({"id": id, "voice": true})),
            "audio/mpeg" => ("audio", json!({"id": id})),
            _ => ("document", json!({"id": id, "filename": name})),
        };
        self.message(to, kind, content).map(drop)
    }

    fn fetch(&self, source: &str) -> Outcome<Vec<u8>> {
        let media = self.call("GET", &[source], Body::None)?;
        let url = api::file_url(media["url"].as_str().unwrap_or_default())?;
        self.api.download(&url, &[("authorization", &self.bearer)])
    }
}

/// A message of a single chat, if it has words or a file.
fn read(message: &Value, contacts: &Value) -> Option<Message> {
    let kind = message["type"].as_str().filter(|_| message["group_id"].is_null())?;
    let content = &message[kind];
    let file = MEDIA.iter().find(|(known, _)| *known == kind).and_then(|(_, name)| {
        let name = content["filename"].as_str().unwrap_or(name).into();
        Some(File { name, source: string(&content["id"])? })
    });
    let written = match kind {
        "text" => string(&content["body"])?,
        "button" => string(&content["text"])?,
        "location" => format!("[A place: {}, {}]", content["latitude"], content["longitude"]),
        _ => file.as_ref().map(|_| string(&content["caption"]).unwrap_or_default())?,
    };
    let is_forwarded =
        ["forwarded", "frequently_forwarded"].iter().any(|it| message["context"][it] == true);
    let (text, quote) = if is_forwarded { (String::new(), Some(written)) } else { (written, None) };
    // Somebody who has a username may come without their number.
    let phone = words(&message["from"]);
    let sender = words(&message["from_user_id"]).or_else(|| phone.clone())?;
    let contact = items(contacts).find(|it| it["user_id"] == sender || it["wa_id"] == sender);
    let id = string(&message["id"])?;
    Some(Message {
        chat: Address { peer: sender.clone(), message: Some(id.clone()), ..Address::default() },
        name: contact.and_then(|it| string(&it["profile"]["name"])),
        quote: quote.filter(|quote| !quote.is_empty()),
        files: file.into_iter().collect(),
        alias: phone,
        mentioned: false,
        id,
        text,
        sender,
    })
}

fn cause(error: &Value) -> String {
    let texts = [&error["error_data"]["details"], &error["message"], &error["title"]];
    match texts.into_iter().find_map(words) {
        Some(text) => format!("{text} (code {})", error["code"]),
        None => "no answer of the Graph API".into(),
    }
}

fn is_same(given: Option<&String>, expected: &str) -> bool {
    given.is_some_and(|given| given.as_bytes().ct_eq(expected.as_bytes()).into())
}
