//! The schema of the settings. The doc comments here are what users read in the manual.

pub mod agent;
pub mod browser;
pub mod channels;
pub mod cron;
pub mod exec;
pub mod extend;
pub mod gateway;
pub mod logging;
pub mod memory;
pub mod models;
pub mod plugins;
pub mod prompt;
pub mod security;
pub mod speech;
pub mod web;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tc_events::{Class, OrFail, Result};

use crate::{
    layers,
    trust::{self, Trust},
};

/// TinyClaw's settings.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Settings {
    /// The defaults of a run.
    pub agent: agent::Agent,
    /// Providers, their keys and their models.
    pub models: models::Models,
    /// Caps on spending, over every process of this user.
    pub budget: models::Budget,
    /// When and how a long conversation is shortened.
    pub compaction: models::Compaction,
    /// What a call may do.
    pub security: security::Security,
    /// How shell commands are run and confined.
    pub sandbox: exec::Sandbox,
    /// Fetching pages and searching the web.
    pub web: web::Web,
    /// What is remembered between sessions.
    pub memory: memory::Memory,
    /// What goes into the system prompt.
    pub prompt: prompt::Prompt,
    /// Where skills are found.
    pub skills: prompt::Skills,
    /// Slash commands that programs answer, by name.
    pub commands: BTreeMap<String, prompt::SlashCommand>,
    /// Agents with a model, a workspace, tools and memories of their own.
    pub agents: Vec<prompt::Profile>,
    /// Which agent answers which chat. The first that matches wins; else the agent is `default`.
    pub bindings: Vec<prompt::Binding>,
    /// What a paired sender who is no owner may do.
    pub guests: prompt::Guests,
    /// Commands that run at moments of a turn.
    pub hooks: Vec<extend::Hook>,
    /// Which tools are offered.
    pub tools: extend::Tools,
    /// Words that `tinyclaw` hands to a program, with the arguments that follow.
    pub subcommands: BTreeMap<String, extend::Executable>,
    /// Folders that bundle tools, hooks, skills and providers.
    pub plugins: plugins::Plugins,
    /// Servers whose tools are offered through the Model Context Protocol.
    pub mcp: plugins::Mcp,
    /// The `browser` tool.
    pub browser: browser::Browser,
    /// The `tts` tool, and the transcription of audio.
    pub speech: speech::Speech,
    /// Transcripts.
    pub session: agent::Session,
    /// Commands that run in place of a stage, and get the same arguments.
    pub stages: agent::Stages,
    /// Log files.
    pub logging: logging::Logging,
    /// `tinyclaw serve`.
    pub gateway: gateway::Gateway,
    /// Scheduled jobs.
    pub cron: cron::Cron,
    /// Chat platforms.
    pub channels: channels::Channels,
    /// The way of a chat's message to the agent.
    pub pipeline: channels::Pipeline,

    /// The workspace that these were loaded for.
    #[serde(skip)]
    pub workspace: PathBuf,
    /// Whether that workspace's own settings are among them.
    #[serde(skip)]
    pub trust: Trust,
    /// The layers that they were read from, merged.
    #[serde(skip)]
    pub merged: Value,
}

impl Settings {
    /// The settings in force in a workspace, read afresh. An empty path is the current directory.
    pub fn load(workspace: &Path) -> Result<Self> {
        let workspace = match workspace.as_os_str().is_empty() {
            true => std::env::current_dir().or_fail(Class::Usage, "the current directory")?,
            false => workspace.into(),
        };
        let trust = trust::check(&workspace)?;
        let merged = layers::merge(layers::all((trust == Trust::Trusted).then_some(&workspace))?);
        let settings = Self::deserialize(&merged).or_fail(Class::Config, "the settings")?;
        Ok(Self { workspace, trust, merged, ..settings })
    }

    /// The settings in force in the current directory.
    pub fn here() -> Result<Self> {
        Self::load(Path::new(""))
    }
}
