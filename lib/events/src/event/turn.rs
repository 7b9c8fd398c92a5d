//! The message that asks for a turn, and the events that open one.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Approval, Level, is_default};

/// The version of the transcript format that this build writes, and the newest that it reads.
pub const FORMAT_VERSION: u32 = 1;

/// The first line of a transcript. On a pipe it resets a stage.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Session {
    /// The format version.
    pub v: u32,
    /// The session's name.
    pub id: String,
    /// The workspace of its first turn.
    pub cwd: PathBuf,
    /// Nothing of it stays on disk.
    #[serde(skip_serializing_if = "is_default")]
    pub unsaved: bool,
}

/// The options of a run, resolved. It never holds a secret or an endpoint.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Turn {
    /// An absolute path without links.
    pub workspace: PathBuf,
    /// `provider/model`, or the model as typed when a URL was given.
    pub model: String,
    /// The names of the tools offered. A call to any other is denied.
    pub tools: Vec<String>,
    /// Names what `max_cost` limits: sub-agents and a batch's records share their parent's.
    pub run: String,
    /// It carries on the turn before it, and has no prompt of its own.
    #[serde(skip_serializing_if = "is_default")]
    pub resumed: bool,
    /// Where the message came from.
    #[serde(skip_serializing_if = "is_default")]
    pub origin: Origin,
    /// The most responses that it may ask for.
    #[serde(skip_serializing_if = "is_default")]
    pub max_rounds: Option<u32>,
    /// The most that the run may cost, in USD.
    #[serde(skip_serializing_if = "is_default")]
    pub max_cost: Option<f64>,
    /// The most tokens in one response.
    #[serde(skip_serializing_if = "is_default")]
    pub max_tokens: Option<u64>,
    /// A thinking level, or a budget in tokens.
    #[serde(skip_serializing_if = "is_default")]
    pub think: Option<String>,
    /// The JSON Schema that the answer must meet.
    #[serde(skip_serializing_if = "is_default")]
    pub schema: Option<Value>,
    /// Rules from `--allow`. Those of the settings are read afresh by policy.
    #[serde(skip_serializing_if = "is_default")]
    pub allow: Vec<String>,
    /// Rules from `--deny`.
    #[serde(skip_serializing_if = "is_default")]
    pub deny: Vec<String>,
    /// Every change and every command needs a person.
    #[serde(skip_serializing_if = "is_default")]
    pub safe_mode: bool,
    /// What happens to a call that needs a person.
    #[serde(skip_serializing_if = "is_default")]
    pub on_confirm: OnConfirm,
    /// No workspace files or skills were loaded.
    #[serde(skip_serializing_if = "is_default")]
    pub bare: bool,
    /// The model was told that it may answer `NOTHING_TO_REPORT`.
    #[serde(skip_serializing_if = "is_default")]
    pub quiet_ok: bool,
    /// The input to remember as seen, once the turn succeeds.
    #[serde(skip_serializing_if = "is_default")]
    pub if_changed: Option<Watched>,
    /// The turn only compacts the conversation, with this instruction, which may be empty.
    #[serde(skip_serializing_if = "is_default")]
    pub compact: Option<String>,
    /// The memories that it may find and add to.
    #[serde(skip_serializing_if = "is_default")]
    pub memory_scope: Option<String>,
    /// What the owner asked of this session so far. The next turn takes it over.
    #[serde(skip_serializing_if = "is_default")]
    pub directives: Directives,
    /// What its system prompt and its list of tools were made from, if it made them.
    #[serde(skip_serializing_if = "is_default")]
    pub recipe: Option<Recipe>,
}

/// Choices that last for a session. The turn's other fields already follow them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Directives {
    /// From `++model`.
    #[serde(skip_serializing_if = "is_default")]
    pub model: Option<String>,
    /// From `++think`.
    #[serde(skip_serializing_if = "is_default")]
    pub think: Option<String>,
    /// From `++exec`.
    #[serde(skip_serializing_if = "is_default")]
    pub exec: Option<Caution>,
    /// From `++verbose`: whether a front end shows progress.
    #[serde(skip_serializing_if = "is_default")]
    pub verbose: Option<bool>,
    /// From `/log-level`: the least `log` event that a front end shows.
    #[serde(skip_serializing_if = "is_default")]
    pub log_level: Option<Level>,
}

/// How `++exec` tightens policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Caution {
    /// As `--safe-mode`.
    Interactive,
    /// As `--deny bash`.
    Deny,
}

/// With the stored `system`, all that is needed to make a turn's prompt and tools again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Recipe {
    /// `--tools`, as typed.
    #[serde(skip_serializing_if = "is_default")]
    pub tools: Option<String>,
    /// The texts that the system prompt took in.
    #[serde(skip_serializing_if = "is_default")]
    pub quotes: Vec<Quote>,
}

/// Where a text stands in the system prompt. It counts lines, which redaction does not move.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Quote {
    /// A file's path, `skills` or `--system`.
    pub name: String,
    /// How many lines come before it.
    pub after: usize,
    /// How many lines it has.
    pub lines: usize,
    /// It was longer than its budget.
    #[serde(skip_serializing_if = "is_default")]
    pub cut: bool,
}

/// What happens to a call that needs a person.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnConfirm {
    /// The turn parks, and its front end asks a person who is there.
    Ask,
    /// The turn parks until `resume`.
    #[default]
    Park,
    /// The model is told no, and carries on.
    Deny,
}

/// An input that `--if-changed` watches.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Watched {
    /// The name given to the option.
    pub name: String,
    /// A hash of the input.
    pub hash: String,
}

/// Where a message came from. Front ends say so; nothing in a message's text can.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    /// The front end.
    pub via: Via,
    /// The chat platform.
    #[serde(skip_serializing_if = "is_default")]
    pub channel: Option<String>,
    /// The bot's account on it.
    #[serde(skip_serializing_if = "is_default")]
    pub account: Option<String>,
    /// The chat that gets the answer.
    #[serde(skip_serializing_if = "is_default")]
    pub peer: Option<String>,
    /// The thread or topic within that chat.
    #[serde(skip_serializing_if = "is_default")]
    pub thread: Option<String>,
    /// Other people read that chat too.
    #[serde(skip_serializing_if = "is_default")]
    pub group: bool,
    /// Who spoke.
    #[serde(skip_serializing_if = "is_default")]
    pub sender: Option<String>,
    /// The sender was paired, and is no owner.
    #[serde(skip_serializing_if = "is_default")]
    pub guest: bool,
    /// The configured agent that answers.
    #[serde(skip_serializing_if = "is_default")]
    pub agent: Option<String>,
    /// For a sub-agent, the session that started it.
    #[serde(skip_serializing_if = "is_default")]
    pub parent: Option<String>,
    /// How many sub-agents deep it is.
    #[serde(skip_serializing_if = "is_default")]
    pub depth: u32,
}

/// A front end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Via {
    /// The command line, with nobody watching.
    #[default]
    Script,
    /// The command line, with a person at the terminal.
    Terminal,
    /// The REPL.
    Repl,
    /// A client of the gateway.
    Gateway,
    /// A chat platform.
    Chat,
    /// The scheduler.
    Cron,
    /// A record of a batch.
    Batch,
    /// The `task` tool.
    Task,
}

/// The system prompt from here on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct System {
    /// Empty for none.
    pub text: String,
}

/// A person's message.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct User {
    /// Their own words, as given.
    pub text: String,
    /// What the model reads in place of `text`, when a skill, a directive or a hook changed it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub expansion: Option<String>,
    /// Piped input, which is data. It is empty when the pipe was.
    #[serde(default, skip_serializing_if = "is_default")]
    pub input: Option<String>,
    /// Files sent with it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub attachments: Vec<Attachment>,
}

/// A file whose bytes are kept in the blob store.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Attachment {
    /// The file's name, without its folder.
    pub name: String,
    /// Its media type.
    pub media_type: String,
    /// The hash that names its bytes.
    pub blob: String,
}

/// What the machinery tells the model. After an answer, it asks for another response.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Note {
    /// The words that the model reads.
    pub text: String,
}

/// A request for a turn.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Inbound {
    /// The person's own words, which may hold commands and directives.
    pub text: String,
    /// Data to go with them, which never does.
    #[serde(skip_serializing_if = "is_default")]
    pub input: Option<String>,
    /// The session's name.
    #[serde(skip_serializing_if = "is_default")]
    pub session: Option<String>,
    /// Options, as on the command line.
    #[serde(skip_serializing_if = "is_default")]
    pub args: Vec<String>,
    /// Where it came from.
    #[serde(skip_serializing_if = "is_default")]
    pub origin: Origin,
    /// An answer to the session's parked call: the turn is resumed with it.
    #[serde(skip_serializing_if = "is_default")]
    pub approval: Option<Approval>,
    /// The conversation so far, from a caller that keeps its own. It is stored before the turn.
    #[serde(skip_serializing_if = "is_default")]
    pub history: Vec<Said>,
}

/// An earlier message of a conversation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Said {
    /// Who said it.
    pub role: Speaker,
    /// The words.
    pub text: String,
}

/// A side of a conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Speaker {
    /// The person.
    User,
    /// The model.
    Assistant,
}
