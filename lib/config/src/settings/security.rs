//! Settings of policy.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::rule::Rule;

/// Settings of policy.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Security {
    /// Rules that give leave, as `--allow` does.
    #[schemars(with = "Vec<String>")]
    pub allow: Vec<Rule>,
    /// Rules that refuse, as `--deny` does. They beat all leave, and a person's yes.
    #[schemars(with = "Vec<String>")]
    pub deny: Vec<Rule>,
    /// Tools that are always denied. `*` stands for any text.
    pub denied_tools: Vec<String>,
    /// Tools that always need a person. `*` stands for any text.
    pub elevated_tools: Vec<String>,
    /// Shell commands: `auto` runs them in the sandbox, `interactive` confirms each that no
    /// `bash(...)` rule allows, and `deny` refuses them all.
    pub exec_approval: ExecApproval,
    /// `auto` confirms what lacks leave, `strict` every change and every command, and
    /// `interactive` every call.
    pub tool_policy: ToolPolicy,
    /// Confirm every change and every command, as `--safe-mode` does.
    pub safe_mode: bool,
    /// The most calls in a turn. The default is 50, or 2.5 a round if `--max-rounds` allows more.
    pub max_tool_calls_per_turn: Option<usize>,
    /// The only tools of a sender who was paired and is no owner.
    pub guest_tools: Vec<String>,
    /// Further limits on turns that come from a chat platform, by its name.
    pub channels: BTreeMap<String, ChannelLimits>,
}

impl Default for Security {
    fn default() -> Self {
        Self {
            allow: Vec::new(),
            deny: Vec::new(),
            denied_tools: Vec::new(),
            elevated_tools: Vec::new(),
            exec_approval: ExecApproval::Auto,
            tool_policy: ToolPolicy::Auto,
            safe_mode: false,
            max_tool_calls_per_turn: None,
            guest_tools: ["web_search", "web_fetch", "memory_search", "memory_store"]
                .map(String::from)
                .into(),
            channels: BTreeMap::new(),
        }
    }
}

/// What happens to shell commands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum ExecApproval {
    Auto,
    Interactive,
    Deny,
}

/// Which calls need a person.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum ToolPolicy {
    Auto,
    Strict,
    Interactive,
}

/// Limits on the turns of one chat platform.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct ChannelLimits {
    /// The only tools that may be called.
    pub tools: Option<Vec<String>>,
    /// Tools that are denied.
    pub denied_tools: Vec<String>,
    /// The most calls in a turn.
    pub max_tool_calls_per_turn: Option<usize>,
}
