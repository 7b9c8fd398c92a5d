//! A call on its way to be run.

use serde_json::Value;
use tc_events::{Approval, Decision, Stamp, ToolCall, ToolResult, Verdict};

/// What a tool gives the model: its output, or why it failed.
pub type Answer<T = String> = Result<T, String>;

/// A call with its verdict, and the arguments that were judged.
pub struct Call {
    pub id: String,
    pub name: String,
    pub args: Value,
    pub verdict: Verdict,
    pub stamp: Stamp,
    /// What a person has just answered about it.
    pub approval: Option<Approval>,
    /// How many calls run side by side, itself included.
    pub group_size: usize,
    /// The rounds of its turn that this process knows of.
    pub rounds_used: u32,
}

impl Call {
    pub fn new(call: ToolCall, stamp: Stamp, approval: Option<Approval>) -> Self {
        let ToolCall { id, name, args, verdict, .. } = call;
        let mut verdict = verdict.unwrap_or_default();
        let args = verdict.args.take().unwrap_or(args);
        Self { id, name, args, verdict, stamp, approval, group_size: 1, rounds_used: 0 }
    }

    pub fn result(&self, answer: Answer) -> ToolResult {
        let (ok, output) = (answer.is_ok(), answer.unwrap_or_else(|why| why));
        let (id, name) = (self.id.clone(), self.name.clone());
        ToolResult { id, name, ok, output, ..ToolResult::default() }
    }

    /// Whether it is allowed, and nobody has answered in its place.
    pub fn runs(&self) -> bool {
        self.verdict.decision == Decision::Allow && self.verdict.answer.is_none()
    }
}
