//! What policy and people decide about a call.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::is_default;

/// Policy's judgement of a call.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    /// The call's id. A verdict inside a call needs none.
    #[serde(default, skip_serializing_if = "is_default")]
    pub id: String,
    /// What happens to the call.
    pub decision: Decision,
    /// The layer that decided.
    #[serde(default)]
    pub layer: String,
    /// Why.
    #[serde(default)]
    pub reason: String,
    /// The flag or setting that would change it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub remedy: Option<String>,
    /// What the call may do beyond looking, as rules. With none, it has no side effects.
    #[serde(default)]
    pub leave: Vec<String>,
    /// The arguments that were judged, if a hook rewrote them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub args: Option<Value>,
    /// The call's result, when a hook or a person gave it: then nothing runs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub answer: Option<String>,
    /// It was judged without believing the input's `turn`, so the call must not run by it either.
    #[serde(default, skip_serializing_if = "is_default")]
    pub detached: bool,
}

impl Verdict {
    /// Whether it lets a call run that has side effects. It must be on the disk before that call runs.
    pub fn allows_effects(&self) -> bool {
        self.decision == Decision::Allow && !self.leave.is_empty()
    }
}

/// Ordered by strictness.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    /// It runs.
    Allow,
    /// It waits for a person.
    Confirm,
    /// It fails, and the model is told why.
    #[default]
    Deny,
}

/// A person's answer to a parked call.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Approval {
    /// The call's id. In an `inbound` it may be left out, and means the parked one.
    #[serde(default)]
    pub id: String,
    /// Whether it may run.
    pub granted: bool,
    /// Who answered.
    #[serde(default)]
    pub by: String,
    /// Their words for the model: a reason, or the answer to a question.
    #[serde(default, skip_serializing_if = "is_default")]
    pub text: Option<String>,
}
