//! QQ's single chats and groups: messages come by its Gateway, and go by its API v2.

mod client;

use std::{sync::Arc, time::Duration};

use base64::prelude::*;
use serde_json::{Value, json};
use tc_chats::{File, Message};
use tc_config::settings::channels;
use tc_events::{Address, Class, Result};

use self::client::{Client, accepted, code};
use super::{
    Outcome, Place, Platform,
    api::{self, Answer, Body, items, string, words},
    gateway::{self, Closing, Gateway, Login},
    is_due,
};
use crate::{
    link::Link,
    markdown::{Dialect, Format, Piece, Unit},
};

/// Starts a group's peer. Its id looks like a person's, and takes another path.
const GROUP: &str = "group:";
/// Single chats and groups.
const INTENTS: u64 = 1 << 25;
const ALREADY_SENT: u64 = 40_054_005;
const NO_MARKDOWN: [u64; 3] = [304_036, 40_034_127, 40_034_011];
/// A message can be replied to only a few times, and for a few minutes.
const NO_MORE_REPLIES: [u64; 3] = [40_034_128, 40_034_005, 304_103];

pub struct Qq {
    link: Arc<Link>,
    client: Client,
}

impl Qq {
    pub fn new(link: Arc<Link>, settings: &channels::Qq) -> Result<Self> {
        Ok(Self { client: Client::new(link.clone(), settings)?, link })
    }

    fn post(&self, to: &Address, what: &str, params: &Value) -> Outcome<Answer> {
        let (kind, id) =
            to.peer.strip_prefix(GROUP).map_or(("users", &*to.peer), |id| ("groups", id));
        self.client.ask("POST", &["v2", kind, id, what], Body::Json(params))
    }

    /// Makes `content` a reply, whose number is the same whenever it has this `name`.
    fn as_reply(&self, mut content: Value, message: &str, name: &str) -> Result<Value> {
        let (store, key) = (self.link.store(), format!("replies:{message}"));
        let mut names: Vec<String> = store.note(&key)?.map_or(Ok(vec![]), |it| store.parse(&it))?;
        let at = names.iter().position(|known| known == name).unwrap_or(names.len());
        if at == names.len() {
            names.push(name.into());
            store.set_note(&key, &tc_chats::to_json(&names))?;
        }
        (content["msg_id"], content["msg_seq"]) = (message.into(), (at + 1).into());
        Ok(content)
    }

    /// Sends a reply if it can, since people may refuse other messages and QQ rations them.
    fn message(&self, to: &Address, content: &Value, name: &str) -> Outcome<Answer> {
        if let Some(message) = &to.message {
            let answer =
                self.post(to, "messages", &self.as_reply(content.clone(), message, name)?)?;
            if !code(&answer).is_some_and(|code| NO_MORE_REPLIES.contains(&code)) {
                return Ok(answer);
            }
        }
        self.post(to, "messages", content)
    }
}

impl Platform for Qq {
    fn format(&self) -> Format {
        Format { dialect: Dialect::Qq, limit: 4000, unit: Unit::Chars }
    }

    fn listen(&self) -> Outcome<()> {
        let url = accepted(&self.client.ask("GET", &["gateway"], Body::None)?)?["url"].take();
        let identify = json!({"token": self.client.token()?, "intents": INTENTS, "shard": [0, 1]});
        let scope = self.client.app_id.clone();
        gateway::listen(&self.link, self, &Login { scope, url, query: None, identify })
    }

    fn send(&self, to: &Address, piece: &Piece, place: Place<'_>) -> Outcome<String> {
        let name = format!("{}:{}", place.reply, place.index);
        let markdown = json!({"msg_type": 2, "markdown": {"content": piece.text}});
        let mut answer = self.message(to, &markdown, &name)?;
        if code(&answer).is_some_and(|code| NO_MARKDOWN.contains(&code)) {
            // With a number of its own, in case the refused one was used up.
            let plain = json!({"msg_type": 0, "content": piece.plain});
            answer = self.message(to, &plain, &format!("{name}:plain"))?;
        }
        delivered(&answer)
    }

    /// Once for a message, in case it counts as one of the few replies.
    fn typing(&self, to: &Address) -> Outcome<()> {
        if let Some(message) = to.message.as_ref().filter(|_| !to.peer.starts_with(GROUP))
            && is_due(&self.link, to, Duration::MAX)?
        {
            let typing =
                json!({"msg_type": 6, "input_notify": {"input_type": 1, "input_second": 60}});
            accepted(&self.post(to, "messages", &self.as_reply(typing, message, "typing")?)?)?;
        }
        Ok(())
    }

    fn upload(&self, to: &Address, name: &str, bytes: &[u8]) -> Outcome<()> {
        let (image, voice, other) = (1, 3, 4);
        let kind = match api::media_type(name, bytes) {
            "image/png" | "image/jpeg" => image,
            "audio/mpeg" => voice,
            _ => other,
        };
        let file = json!({
            "file_type": kind, "file_name": name, "file_data": BASE64_STANDARD.encode(bytes),
            "srv_send_msg": false,
        });
        let info = &accepted(&self.post(to, "files", &file)?)?["file_info"];
        let media = json!({"msg_type": 7, "media": {"file_info": info}});
        delivered(&self.message(to, &media, &blake3::hash(bytes).to_hex())?).map(drop)
    }

    fn fetch(&self, source: &str) -> Outcome<Vec<u8>> {
        // QQ leaves the scheme out of some addresses.
        let whole = format!("https://{}", source.trim_start_matches('/'));
        let url = api::file_url(if source.starts_with("http") { source } else { &whole })?;
        self.client.api.download(&url, &[])
    }
}

impl Gateway for Qq {
    fn closed(&self, code: u16) -> Closing {
        match code {
            4004 => {
                self.client.forget_token();
                Closing::Resume
            }
            4008 => Closing::Wait,
            4006 | 4007 | 4900..=4913 => Closing::Identify,
            4014 => Closing::Stop(Class::Config, "the bot may not use single chats and groups"),
            4914 | 4915 => Closing::Stop(Class::Auth, "the bot is delisted or banned"),
            4001 | 4002 | 4010..=4013 => {
                Closing::Stop(Class::Config, "the Gateway refuses this bot")
            }
            _ => Closing::Resume,
        }
    }

    fn read(&self, event: &str, message: &Value, me: &Value) -> Option<Message> {
        let (author, group) = (&message["author"], words(&message["group_openid"]));
        let sender = match event {
            _ if author["bot"] == true => return None,
            "C2C_MESSAGE_CREATE" => string(&author["user_openid"])?,
            "GROUP_AT_MESSAGE_CREATE" | "GROUP_MESSAGE_CREATE" => string(&author["member_openid"])?,
            _ => return None,
        };
        // A mention of everyone says `is_you` too.
        let own =
            items(&message["mentions"]).find(|it| it["is_you"] == true && it["scope"] != "all");
        let quoted = &message["msg_elements"][0];
        let mentioned = event == "GROUP_AT_MESSAGE_CREATE"
            || own.is_some()
            || quoted["author"]["bot"] == true
                && words(&me["username"]).is_some_and(|name| quoted["author"]["username"] == name);
        let mut text = string(&message["content"]).unwrap_or_default();
        if let Some(id) = own.and_then(|it| it["id"].as_str()) {
            text = text.replace(&format!("<@{id}>"), "");
        }
        let mut files = Vec::new();
        for it in items(&message["attachments"]) {
            let wav = words(&it["voice_wav_url"]).map(|url| (Some("voice.wav".into()), url));
            if let Some(transcript) = words(&it["asr_refer_text"]) {
                text += &format!("\n{transcript}");
            } else if let Some((name, source)) =
                wav.or_else(|| Some((string(&it["filename"]), words(&it["url"])?)))
            {
                files.push(File { name: name.unwrap_or_default(), source });
            }
        }
        Some(Message {
            id: format!("{}:{}", self.client.app_id, message["id"].as_str()?),
            text: text.trim().into(),
            chat: Address {
                group: group.is_some(),
                peer: group.map_or_else(|| sender.clone(), |id| format!("{GROUP}{id}")),
                thread: None,
                message: string(&message["id"]),
            },
            sender,
            alias: None,
            name: words(&author["username"]),
            mentioned,
            quote: words(&quoted["content"]),
            files,
        })
    }
}

/// The id of a message. One that an earlier attempt delivered is not told again.
fn delivered(answer: &Answer) -> Outcome<String> {
    match code(answer) {
        Some(ALREADY_SENT) => Ok(String::new()),
        _ => Ok(string(&accepted(answer)?["id"]).unwrap_or_default()),
    }
}
