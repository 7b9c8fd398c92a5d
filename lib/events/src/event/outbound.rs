//! What goes to a person outside a model's response.

use serde::{Deserialize, Serialize};

use super::is_default;

/// Something for a person. With no address it is a reply from the machinery, such as a slash
/// command's, and stands as the turn's answer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Outbound {
    /// Markdown, unless `act` says otherwise.
    pub text: String,
    /// The chat that gets it.
    #[serde(skip_serializing_if = "is_default")]
    pub to: Option<Address>,
    /// Names it, so that it is delivered once however often it is given.
    #[serde(skip_serializing_if = "is_default")]
    pub id: Option<String>,
    /// What is done in the chat.
    #[serde(skip_serializing_if = "is_default")]
    pub act: Act,
    /// The session that it comes from.
    #[serde(skip_serializing_if = "is_default")]
    pub session: Option<String>,
}

/// A place in a chat platform.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Address {
    /// The chat.
    pub peer: String,
    /// The thread or topic within it.
    #[serde(skip_serializing_if = "is_default")]
    pub thread: Option<String>,
    /// Other people read it too.
    #[serde(skip_serializing_if = "is_default")]
    pub group: bool,
    /// The platform's id of the message that is answered.
    #[serde(skip_serializing_if = "is_default")]
    pub message: Option<String>,
}

/// What an `outbound` does in a chat.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Act {
    /// Sends the text.
    #[default]
    Say,
    /// Sends the text as it is, without reading it as Markdown.
    Quote,
    /// Shows the text so far, until a `say` with the same id takes its place.
    Draft,
    /// Shows that the message was read, and that an answer is on its way.
    Typing,
    /// Puts the text, an emoji, on the message.
    React,
    /// Sends the blob of this name as a file, whose name is the text.
    Upload(String),
}
