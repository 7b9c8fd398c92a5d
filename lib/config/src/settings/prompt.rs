//! Settings of the system prompt, and of who answers whom.

use std::{collections::BTreeMap, path::PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tc_events::{Class, Failure, Result};

use super::Settings;

/// The agent that answers when none is chosen. It need not be configured.
pub const DEFAULT_AGENT: &str = "default";

/// What goes into the system prompt.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Prompt {
    /// When SOUL.md, USER.md and the like load from the user's own folder.
    pub persona: Persona,
    /// The most characters of a file, by its name. The defaults: SOUL.md 5,000, USER.md 3,000,
    /// MEMORY.md 20,000, any other file 10,000, and `skills`, the list of them, 50,000.
    pub budgets: BTreeMap<String, usize>,
    /// The most characters of all of them together.
    pub total_budget: usize,
}

impl Default for Prompt {
    fn default() -> Self {
        Self { persona: Persona::default(), budgets: BTreeMap::new(), total_budget: 150_000 }
    }
}

/// When the persona loads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Persona {
    /// In the REPL and in chats.
    #[default]
    Chats,
    /// In scripts and scheduled jobs too.
    Always,
    /// Nowhere.
    Never,
}

/// One of several agents. Options on the command line beat its settings.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Profile {
    /// What `--agent` and bindings call it. The one called `default` answers when none is chosen.
    pub id: String,
    /// Its model.
    pub model: Option<String>,
    /// Its workspace: an absolute path, or one that starts with `~`.
    pub workspace: Option<PathBuf>,
    /// The tools that it is offered. `--tools` can only narrow them.
    pub tools: Option<Vec<String>>,
    /// Who it is: this replaces the first sentence of the system prompt.
    pub system_prompt: Option<String>,
    /// The memories that it finds and adds to. The default is `agent:ID`, which is its alone.
    pub memory_scope: Option<String>,
}

impl Settings {
    /// The agent of this name, or the default one if that is configured.
    pub fn agent_named(&self, id: Option<&str>) -> Result<Option<&Profile>> {
        let id = id.unwrap_or(DEFAULT_AGENT);
        let agent = self.agents.iter().find(|agent| agent.id == id);
        if agent.is_none() && id != DEFAULT_AGENT {
            let message = format!("there is no agent {id:?}: add it to the `agents` setting");
            return Err(Failure::new(Class::Config, message));
        }
        Ok(agent)
    }
}

/// Gives some chats to an agent.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Binding {
    /// The agent.
    pub agent_id: String,
    /// The chats. Every field that is given must match.
    #[serde(rename = "match")]
    pub chats: Chats,
}

/// Some chats.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Chats {
    /// The platform, such as `telegram`.
    pub channel: Option<String>,
    /// The `origin.account` that a front end of your own gives. The built-in channels give none.
    pub account_id: Option<String>,
    /// The person or the group.
    pub peer: Option<String>,
}

/// What a paired sender who is no owner may do, beside calling `security.guestTools`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Guests {
    /// Whether they may use directives, and the commands that concern only their own session.
    pub directives: bool,
    /// Whether they may approve the calls of their own turns. If not, such a call is refused.
    pub approvals: bool,
}

/// Where skills are found.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Skills {
    /// More folders of skills, searched after the workspace's and the user's own.
    pub dirs: Vec<PathBuf>,
}

/// A slash command that a program answers. Only an owner can use it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct SlashCommand {
    /// A program and its arguments. It gets `{command, text, session, origin}` on stdin, where
    /// `text` is what follows the name, and what it prints is the reply.
    pub run: Vec<String>,
    /// What `/help` says of it.
    #[serde(default)]
    pub description: String,
    /// How its argument is written.
    #[serde(default)]
    pub hint: String,
}
