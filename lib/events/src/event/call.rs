//! Tools, calls to them, and what the calls give.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Attachment, Opaque, Verdict, is_default};

/// The tools offered from here on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tools {
    /// In the order that the model sees them.
    pub tools: Vec<ToolSpec>,
}

/// A tool, as the model and policy see it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    /// What the model calls it.
    pub name: String,
    /// What the model is told of it.
    #[serde(default)]
    pub description: String,
    /// The JSON Schema of its arguments.
    #[serde(default)]
    pub parameters: Value,
    /// What it does, for policy to read. With none, it only computes.
    #[serde(default = "ToolSpec::undeclared")]
    pub effects: Vec<Effect>,
}

impl ToolSpec {
    fn undeclared() -> Vec<Effect> {
        vec![Effect::External]
    }
}

/// Something that a tool does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// Reads at its `path`.
    Read,
    /// Changes what is at its `path`.
    Write,
    /// Runs its `command`.
    Shell,
    /// Fetches its `url`.
    Fetch,
    /// Sends or keeps words of the model's choosing, which untrusted text could steer.
    Disclose,
    /// Waits for a person's answer.
    Ask,
    /// Anything at all: it needs leave by name.
    #[serde(other)]
    External,
}

/// A call that the model made.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    /// Unique within the conversation.
    pub id: String,
    /// The tool.
    pub name: String,
    /// An object; or a string, when what the model sent was not JSON.
    #[serde(default)]
    pub args: Value,
    /// What the provider wants back with it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub opaque: Option<Opaque>,
    /// Only on the way from policy to the tool stage; never in a transcript.
    #[serde(default, skip_serializing_if = "is_default")]
    pub verdict: Option<Verdict>,
}

/// What a call gave, or why it gave nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolResult {
    /// The call's id.
    pub id: String,
    /// The tool.
    #[serde(default)]
    pub name: String,
    /// Whether it did what was asked.
    pub ok: bool,
    /// What the model reads.
    pub output: String,
    /// The output came from the web or from a stranger.
    #[serde(default, skip_serializing_if = "is_default")]
    pub untrusted: bool,
    /// Images that the model sees with it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub attachments: Vec<Attachment>,
}

/// A change that a call made to a file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Diff {
    /// The call's id.
    pub id: String,
    /// The file.
    pub path: PathBuf,
    /// A unified diff, for people.
    pub patch: String,
}
