//! Settings of a run, its session and its stages.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The defaults of a run.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Agent {
    /// The model, as `provider/model` or an alias. The default follows from the key that is set.
    pub model: Option<String>,
    /// Models to try in turn when it cannot answer.
    pub fallbacks: Vec<String>,
    /// An endpoint to ask in place of any provider's. Its path tells the protocol.
    pub api_url: Option<String>,
    /// How much to think: off, low, medium, high, xhigh, max, or a budget in tokens, as a string.
    pub think: Option<String>,
    /// The most tokens in one response. The default is the model's own limit.
    pub max_tokens: Option<u64>,
    /// The most responses in a run. The default is 20.
    pub max_rounds: Option<u32>,
    /// The IANA time zone of the model's clock and of schedules. The default is the system's.
    pub timezone: Option<String>,
}

/// Transcripts.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Session {
    /// How long a run waits for another on the same session, before it gives up with exit 75.
    pub lock_wait_sec: u64,
}

impl Default for Session {
    fn default() -> Self {
        Self { lock_wait_sec: 300 }
    }
}

/// Commands that run in place of a stage. Each is a program and its first arguments.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Stages {
    /// In place of `tc-dispatch`.
    pub dispatch: Vec<String>,
    /// In place of `tc-session`.
    pub session: Vec<String>,
    /// In place of `tc-model`.
    pub model: Vec<String>,
    /// In place of `tc-policy`.
    pub policy: Vec<String>,
    /// In place of `tc-tool`.
    pub tool: Vec<String>,
    /// In place of `tc-render`.
    pub render: Vec<String>,
}

impl Stages {
    /// The command for the stage of this name; empty unless it is replaced.
    pub fn get(&self, stage: &str) -> Option<&[String]> {
        Some(match stage {
            "dispatch" => &self.dispatch,
            "session" => &self.session,
            "model" => &self.model,
            "policy" => &self.policy,
            "tool" => &self.tool,
            "render" => &self.render,
            _ => return None,
        })
    }
}
