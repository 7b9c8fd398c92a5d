//! Discord: messages come by its Gateway, and go by its REST API.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};
use tc_chats::{File, Message};
use tc_config::settings::channels;
use tc_events::{Address, Class, Result};

use super::{
    Fault, Outcome, Place, Platform,
    api::{self, Answer, Api, Body, items, string},
    gateway::{self, Closing, Gateway, Login},
};
use crate::{
    link::Link,
    markdown::{Dialect, Format, Piece, Unit},
};

/// Guilds, their messages, and direct messages.
const INTENTS: u64 = 1 | 1 << 9 | 1 << 12;
const MESSAGE_CONTENT: u64 = 1 << 15;
/// An embed would have Discord fetch any address that a model was led to write.
const SUPPRESS_EMBEDS: u64 = 1 << 2;
const UNKNOWN_CHANNEL: u64 = 10003;
const REPLY_NEEDS_HISTORY: u64 = 160_002;
const USER_AGENT: &str = concat!("DiscordBot (tinyclaw, ", env!("CARGO_PKG_VERSION"), ")");

pub struct Discord {
    link: Arc<Link>,
    api: Api,
    token: String,
    intents: u64,
}

impl Discord {
    pub fn new(link: Arc<Link>, settings: &channels::Discord) -> Result<Self> {
        Ok(Self {
            api: Api::new(&settings.base_url, &link.channel)?,
            token: link.reveal("token", settings.token.as_ref())?,
            intents: INTENTS | if settings.message_content { MESSAGE_CONTENT } else { 0 },
            link,
        })
    }

    fn ask(&self, method: &str, path: &[&str], body: Body<'_>) -> Outcome<Answer> {
        let token = format!("Bot {}", self.token);
        let headers = [("authorization", token.as_str()), ("user-agent", USER_AGENT)];
        self.api.call(method, &self.api.at(path), &headers, body)
    }

    fn call(&self, method: &str, path: &[&str], body: Body<'_>) -> Outcome<Value> {
        accepted(&self.ask(method, path, body)?)
    }

    /// Posts in a channel, or else to the person who has that id.
    fn post(&self, to: &Address, body: Body<'_>) -> Outcome<Answer> {
        let answer = self.ask("POST", &["channels", channel(to), "messages"], body)?;
        if answer.json()["code"] != UNKNOWN_CHANNEL {
            return Ok(answer);
        }
        let person = json!({"recipient_id": channel(to)});
        let opened = self.ask("POST", &["users", "@me", "channels"], Body::Json(&person))?;
        match string(&opened.json()["id"]) {
            Some(direct) => self.ask("POST", &["channels", &direct, "messages"], body),
            None if matches!(opened.status, 400 | 404) => Ok(answer),
            None => Ok(opened),
        }
    }

    /// The tag of the bot's own role, if the message has it: typing `@name` often picks that.
    fn role_tag(&self, message: &Value, me: &Value) -> Option<String> {
        let guild = message["guild_id"].as_str()?;
        items(&message["mention_roles"]).next()?;
        let roles = self.call("GET", &["guilds", guild, "roles"], Body::None);
        let roles = roles.inspect_err(|fault| self.link.warn(&fault.failure)).ok()?;
        let own = items(&roles).find(|role| role["tags"]["bot_id"] == me["id"])?;
        let tag = format!("<@&{}>", own["id"].as_str()?);
        message["content"].as_str()?.contains(&tag).then_some(tag)
    }
}

impl Platform for Discord {
    fn format(&self) -> Format {
        Format { dialect: Dialect::Markdown, limit: 2000, unit: Unit::Chars }
    }

    fn listen(&self) -> Outcome<()> {
        let found = self.call("GET", &["gateway", "bot"], Body::None)?;
        let limit = &found["session_start_limit"];
        if limit["remaining"] == 0 {
            let wait = limit["reset_after"].as_u64().map(Duration::from_millis);
            return Err(Fault {
                wait,
                ..Fault::new(Class::RateLimit, "today's logins are used up")
            });
        }
        let properties =
            json!({"os": std::env::consts::OS, "browser": "tinyclaw", "device": "tinyclaw"});
        let identify =
            json!({"token": self.token, "intents": self.intents, "properties": properties});
        let scope = blake3::hash(identify.to_string().as_bytes()).to_string();
        let (url, query) = (found["url"].clone(), Some("v=10&encoding=json"));
        gateway::listen(&self.link, self, &Login { scope, url, query, identify })
    }

    fn send(&self, to: &Address, piece: &Piece, place: Place<'_>) -> Outcome<String> {
        let nonce = blake3::hash(format!("{}:{}", place.reply, place.index).as_bytes()).to_hex();
        let mut message = content(&piece.text);
        (message["nonce"], message["enforce_nonce"]) = (nonce[..25].into(), true.into());
        let mut reply = message.clone();
        if let Some(id) = to.message.as_ref().filter(|_| to.group && place.index == 0) {
            reply["message_reference"] = json!({"message_id": id, "fail_if_not_exists": false});
        }
        let mut answer = self.post(to, Body::Json(&reply))?;
        if answer.json()["code"] == REPLY_NEEDS_HISTORY {
            answer = self.post(to, Body::Json(&message))?;
        }
        Ok(string(&accepted(&answer)?["id"]).unwrap_or_default())
    }

    fn can_edit(&self) -> bool {
        true
    }

    fn edit(&self, to: &Address, id: &str, piece: &Piece) -> Outcome<()> {
        let path = ["channels", channel(to), "messages", id];
        self.call("PATCH", &path, Body::Json(&content(&piece.text))).map(drop)
    }

    fn typing(&self, to: &Address) -> Outcome<()> {
        self.call("POST", &["channels", channel(to), "typing"], Body::Json(&json!({}))).map(drop)
    }

    fn react(&self, to: &Address, message: &str, emoji: &str) -> Outcome<()> {
        let path = ["channels", channel(to), "messages", message, "reactions", emoji, "@me"];
        self.call("PUT", &path, Body::Json(&json!({}))).map(drop)
    }

    fn upload(&self, to: &Address, name: &str, bytes: &[u8]) -> Outcome<()> {
        let fields = [("payload_json", json!({"allowed_mentions": {"parse": []}}).to_string())];
        accepted(&self.post(to, Body::Form(&fields, ("files[0]", name, bytes)))?).map(drop)
    }

    fn fetch(&self, source: &str) -> Outcome<Vec<u8>> {
        self.api.download(&api::file_url(source)?, &[])
    }
}

impl Gateway for Discord {
    fn closed(&self, code: u16) -> Closing {
        match code {
            4004 => Closing::Stop(Class::Auth, "check channels.discord.token"),
            4014 => Closing::Stop(
                Class::Config,
                "switch on the Message Content intent in the developer portal, \
                 or switch off channels.discord.messageContent",
            ),
            4010..=4013 => Closing::Stop(Class::Config, "the Gateway refuses this bot"),
            4007 | 4009 => Closing::Identify,
            _ => Closing::Resume,
        }
    }

    fn read(&self, event: &str, message: &Value, me: &Value) -> Option<Message> {
        let (author, replied) = (&message["author"], &message["referenced_message"]);
        let is_person =
            author["id"] != me["id"] && author["bot"] != true && message["webhook_id"].is_null();
        // The other types are notices, such as of a pin or a new member.
        let is_written = matches!(message["type"].as_u64(), Some(0 | 19));
        if event != "MESSAGE_CREATE" || !is_person || !is_written {
            return None;
        }
        let (id, role) = (me["id"].as_str()?, self.role_tag(message, me));
        let mentioned = role.is_some()
            || items(&message["mentions"]).any(|user| user["id"] == id)
            || replied["author"]["id"] == id;
        let tags = [format!("<@{id}>"), format!("<@!{id}>")].into_iter().chain(role);
        let text = tags.fold(string(&message["content"])?, |text, tag| text.replace(&tag, ""));
        let forwarded = &message["message_snapshots"][0]["message"];
        let files = items(&message["attachments"]).chain(items(&forwarded["attachments"]));
        let file =
            |it: &Value| Some(File { name: string(&it["filename"])?, source: string(&it["url"])? });
        let names = [&message["member"]["nick"], &author["global_name"], &author["username"]];
        Some(Message {
            id: format!("{id}:{}", message["id"].as_str()?),
            text: text.trim().into(),
            chat: Address {
                peer: string(&message["channel_id"])?,
                thread: None,
                group: !message["guild_id"].is_null(),
                message: string(&message["id"]),
            },
            sender: string(&author["id"])?,
            alias: None,
            name: names.into_iter().find_map(string),
            mentioned,
            quote: [forwarded, replied].into_iter().find_map(|it| api::words(&it["content"])),
            files: files.filter_map(file).collect(),
        })
    }
}

fn accepted(answer: &Answer) -> Outcome<Value> {
    let said = answer.json();
    let cause = said["message"].as_str().unwrap_or("no answer of Discord's API");
    let fault = match answer.status {
        200..300 => return Ok(said),
        401 => answer.fault("check channels.discord.token"),
        _ => answer.fault(cause),
    };
    let asked = said["retry_after"].as_f64().and_then(|it| Duration::try_from_secs_f64(it).ok());
    Err(Fault { wait: asked.or(fault.wait), ..fault })
}

/// A thread is a channel of its own.
fn channel(to: &Address) -> &str {
    to.thread.as_ref().unwrap_or(&to.peer)
}

/// An edit pings as a new message does, unless it too says not to.
fn content(text: &str) -> Value {
    json!({"content": text, "allowed_mentions": {"parse": []}, "flags": SUPPRESS_EMBEDS})
}
