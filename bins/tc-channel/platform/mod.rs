//! What differs between platforms. All else is done once, for all of them.

mod api;
mod discord;
mod gateway;
mod program;
mod qq;
mod slack;
mod socket;
mod telegram;
mod terminal;
mod whatsapp;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use tc_events::{Address, Class, Failure};

use crate::{
    link::Link,
    markdown::{Format, Piece},
};

/// A platform's protocol. Making one must not touch the network.
pub trait Platform: Send + Sync {
    fn format(&self) -> Format;

    /// Holds one connection: calls [`Link::connected`], then [`Link::receive`] for each message
    /// that no bot wrote, and only after that tells the platform that it arrived.
    ///
    /// It is called again when it returns, unless its fault is [`Fault::is_fatal`].
    fn listen(&self) -> Outcome<()>;

    /// Answers a request to the gateway's `/webhook/NAME`, which anybody may have made.
    fn webhook(&self, _request: &Request) -> Outcome<Response> {
        Ok(Response::new(404, "this channel takes no webhooks"))
    }

    /// Sends one message, and gives its id.
    fn send(&self, to: &Address, piece: &Piece, place: Place<'_>) -> Outcome<String>;

    /// Whether an answer can be shown as it grows, by [`Self::edit`].
    fn can_edit(&self) -> bool {
        false
    }

    /// Changes the message that [`Self::send`] gave this id.
    fn edit(&self, _to: &Address, _id: &str, _piece: &Piece) -> Outcome<()> {
        Err(Fault::unable("edit messages"))
    }

    /// Shows that `to.message` was read and is being answered. It is repeated every four seconds.
    fn typing(&self, _to: &Address) -> Outcome<()> {
        Err(Fault::unable("show typing"))
    }

    fn react(&self, _to: &Address, _message: &str, _emoji: &str) -> Outcome<()> {
        Err(Fault::unable("react to messages"))
    }

    /// Sends a file: as an image or a voice note if it is one and the platform has them.
    fn upload(&self, _to: &Address, _name: &str, _bytes: &[u8]) -> Outcome<()> {
        Err(Fault::unable("send files"))
    }

    /// The bytes of a file that came with a message.
    fn fetch(&self, _source: &str) -> Outcome<Vec<u8>> {
        Err(Fault::unable("fetch files"))
    }
}

/// The platform of the link's channel.
pub fn open(link: &Arc<Link>) -> tc_events::Result<Arc<dyn Platform>> {
    let (channels, link) = (&link.settings.channels, link.clone());
    Ok(match link.channel.as_str() {
        "telegram" if let Some(it) = &channels.telegram => {
            Arc::new(telegram::Telegram::new(link, it)?)
        }
        "discord" if let Some(it) = &channels.discord => Arc::new(discord::Discord::new(link, it)?),
        "slack" if let Some(it) = &channels.slack => Arc::new(slack::Slack::new(link, it)?),
        "whatsapp" if let Some(it) = &channels.whatsapp => {
            Arc::new(whatsapp::WhatsApp::new(link, it)?)
        }
        "qq" if let Some(it) = &channels.qq => Arc::new(qq::Qq::new(link, it)?),
        name if let Some(it) = channels.custom.get(name) => {
            Arc::new(program::Program::new(link, it)?)
        }
        tc_chats::CLI => Arc::new(terminal::Terminal(link)),
        name => return Err(Failure::new(Class::Config, format!("there is no platform {name}"))),
    })
}

/// The value of a setting that must be given, and is no secret.
fn required(link: &Link, setting: &str, value: &str) -> tc_events::Result<String> {
    match value.trim() {
        "" => link.reveal(setting, None),
        value => Ok(value.into()),
    }
}

/// Whether to show typing for this message now, on a platform where that lasts for `every`.
fn is_due(link: &Link, to: &Address, every: Duration) -> tc_events::Result<bool> {
    let key = format!("typing:{}:{}", to.peer, to.message.as_deref().unwrap_or_default());
    let (store, now) = (link.store(), tc_chats::now());
    let last = store.note(&key)?.and_then(|at| at.parse().ok());
    if last.is_some_and(|at| Duration::from_millis(now.abs_diff(at)) < every) {
        return Ok(false);
    }
    store.set_note(&key, &now.to_string()).map(|()| true)
}

/// Where a piece stands. It is the same at every attempt, for platforms that can ignore a repeat.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    /// Names the reply.
    pub reply: &'a str,
    /// Counts its pieces from 0.
    pub index: usize,
}

/// A request that the gateway passes on.
#[derive(Deserialize)]
pub struct Request {
    pub method: String,
    pub query: BTreeMap<String, String>,
    /// By lower-case name.
    pub headers: BTreeMap<String, String>,
    /// Byte for byte as it came.
    pub body: String,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "webhook_response")]
pub struct Response {
    status: u16,
    body: String,
}

impl Response {
    pub fn new(status: u16, body: impl Into<String>) -> Self {
        Self { status, body: body.into() }
    }
}

pub type Outcome<T> = Result<T, Fault>;

/// A failure, whose class says what to do next.
///
/// After `Timeout`, `Overload` and `RateLimit` a message is tried again; after `Auth` it is kept
/// until the token is mended; after any other it is given up.
#[derive(Debug)]
pub struct Fault {
    pub failure: Failure,
    /// The pause that the platform asked for.
    pub wait: Option<Duration>,
}

impl Fault {
    pub fn new(class: Class, message: impl Into<String>) -> Self {
        Failure::new(class, message).into()
    }

    /// The same fault, of a class that the platform's own code for it shows.
    fn of(self, class: Class) -> Self {
        Self { wait: self.wait, ..Self::new(class, self.failure.message) }
    }

    fn unable(deed: &str) -> Self {
        Self::new(Class::Usage, format!("this channel cannot {deed}"))
    }

    /// Whether connecting again cannot help.
    pub fn is_fatal(&self) -> bool {
        matches!(self.failure.class, Class::Auth | Class::Config | Class::Closed)
    }
}

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Self {
        Self { failure, wait: None }
    }
}
