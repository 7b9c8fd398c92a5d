//! A message as a platform gave it.

use serde::{Deserialize, Serialize};
use tc_events::{Address, Origin, Via, is_default};

/// A message from a chat. On a pipe it is part of an `inbound` event.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Message {
    /// The same whenever the platform delivers this message, and different for any other.
    pub id: String,
    /// The words, without the mention of the bot.
    #[serde(default)]
    pub text: String,
    /// Where its answer goes.
    pub chat: Address,
    /// The platform's id for whoever wrote it.
    pub sender: String,
    /// Another id that the platform vouches for, such as a phone number.
    #[serde(default, skip_serializing_if = "is_default")]
    pub alias: Option<String>,
    /// What they call themselves.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: Option<String>,
    /// In a group: it mentions the bot, or replies to it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mentioned: bool,
    /// The words of somebody else that it replies to or forwards.
    #[serde(default, skip_serializing_if = "is_default")]
    pub quote: Option<String>,
    /// Images, documents and voice notes. They are fetched only for a turn.
    #[serde(default, skip_serializing_if = "is_default")]
    pub files: Vec<File>,
}

impl Message {
    /// Where it came from, as a turn records that.
    pub fn origin(&self, channel: &str) -> Origin {
        Origin {
            via: Via::Chat,
            channel: Some(channel.into()),
            peer: Some(self.chat.peer.clone()),
            thread: self.chat.thread.clone(),
            group: self.chat.group,
            sender: Some(self.sender.clone()),
            ..Origin::default()
        }
    }
}

/// A file that the platform holds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct File {
    /// Its name, as its sender gave it.
    pub name: String,
    /// What the channel needs to fetch it: an id or a URL.
    pub source: String,
}
