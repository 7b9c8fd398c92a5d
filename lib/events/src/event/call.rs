//! Tools, calls to them, and what the calls give.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};

use super::{Attachment, Opaque, Verdict, is_default};
use crate::Stamp;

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
    pub parameters: Schema,
    /// What it does, for policy to read. With none, it only computes.
    #[serde(default = "ToolSpec::undeclared")]
    pub effects: Vec<Effect>,
}

impl ToolSpec {
    /// The effects of a tool that names none.
    pub fn undeclared() -> Vec<Effect> {
        vec![Effect::External]
    }
}

/// A JSON Schema, kept as its text. Every stage passes it on, and few look inside.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Schema(Box<RawValue>);

impl Schema {
    /// As it was written.
    pub fn text(&self) -> &str {
        self.0.get()
    }

    /// Parsed.
    pub fn value(&self) -> Value {
        self.text().parse().unwrap_or_default()
    }
}

impl From<Value> for Schema {
    fn from(value: Value) -> Self {
        Self(serde_json::value::to_raw_value(&value).unwrap_or_default())
    }
}

impl PartialEq for Schema {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text() || self.value() == other.value()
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

/// The session of the sub-agent of a `task` call that `parent` stored with this stamp.
pub fn task_session(parent: &str, stamp: Stamp) -> String {
    // Short enough that the next level's name is still fit to be a file's.
    let parent = &parent[..parent.floor_char_boundary(120)];
    let time = stamp.ts.unwrap_or_default().as_millisecond();
    let name = format!("{parent}.task-{}-{time:x}", stamp.seq.unwrap_or_default());
    name.trim_start_matches('.').into()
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
    /// Something in the output was replaced by the redaction mark.
    #[serde(default, skip_serializing_if = "is_default")]
    pub redacted: bool,
    /// Images that the model sees with it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub attachments: Vec<Attachment>,
    /// The session of the sub-agent that gave it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub session: Option<String>,
    /// The rounds that the sub-agent took, which count as the turn's own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rounds: u32,
    /// What the sub-agent cost, in USD.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cost: f64,
}

impl Attachment {
    /// The media type of an image or a PDF, by its first bytes. A file's name may lie.
    pub fn media_type_of(bytes: &[u8]) -> Option<&'static str> {
        Some(match bytes {
            [0x89, b'P', b'N', b'G', ..] => "image/png",
            [0xff, 0xd8, 0xff, ..] => "image/jpeg",
            [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => "image/gif",
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "image/webp",
            [b'%', b'P', b'D', b'F', b'-', ..] => "application/pdf",
            _ => return None,
        })
    }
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
    /// What was there, for `undo`; nothing, if the call made it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub before: Option<Saved>,
    /// The hash of the file that the call left; nothing, if it deleted it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub after: Option<String>,
    /// How many of the folders above it the call made.
    #[serde(default, skip_serializing_if = "is_default")]
    pub new_folders: usize,
}

/// What was at a path before a call changed it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Saved {
    /// A regular file. Only the part that changed is saved, so a small edit costs little.
    File {
        /// Its permission bits.
        mode: u32,
        /// The hash of all its bytes.
        #[serde(default)]
        hash: String,
        /// How many bytes at its start the call left as they were.
        head: usize,
        /// The blob of the bytes between.
        blob: String,
        /// How many bytes at its end the call left as they were.
        tail: usize,
    },
    /// A folder, whose contents have diffs of their own.
    Folder {
        /// Its permission bits.
        mode: u32,
    },
    /// A symbolic link.
    Link {
        /// Where it pointed.
        target: PathBuf,
    },
}
