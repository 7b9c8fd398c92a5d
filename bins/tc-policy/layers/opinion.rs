//! What one layer says of a call.

use tc_config::rule::Rule;
use tc_events::Decision;

use crate::always::Grant;

#[derive(Default)]
pub struct Opinion {
    pub decision: Decision,
    pub reason: String,
    pub remedy: Option<String>,
    /// What the call may do, if it runs.
    pub leave: Vec<String>,
    /// What answering "always" would remember. With none, a person is asked every time.
    pub always: Vec<Grant>,
}

impl Opinion {
    pub fn allow(reason: impl Into<String>) -> Self {
        Self { decision: Decision::Allow, reason: reason.into(), ..Self::default() }
    }

    pub fn confirm(reason: impl Into<String>) -> Self {
        Self { decision: Decision::Confirm, reason: reason.into(), ..Self::default() }
    }

    pub fn deny(reason: impl Into<String>) -> Self {
        Self { decision: Decision::Deny, reason: reason.into(), ..Self::default() }
    }

    pub fn forbidden_by(rule: &Rule) -> Self {
        Self::deny(format!("the rule {rule} forbids it")).unless_dropped(rule)
    }

    pub fn unless(self, remedy: impl Into<String>) -> Self {
        Self { remedy: Some(remedy.into()), ..self }
    }

    pub fn unless_dropped(self, rule: &Rule) -> Self {
        self.unless(format!("take {} out of --deny or security.deny", quoted(rule)))
    }

    pub fn unless_allowed(self, rules: &[Rule]) -> Self {
        let flags: Vec<String> = rules.iter().map(|it| format!("--allow {}", quoted(it))).collect();
        self.unless(flags.join(" "))
    }

    /// As [`Self::unless_allowed`], for a rule that "always" may remember.
    pub fn unless_always_allowed(self, rule: Rule) -> Self {
        let opinion = self.unless_allowed(std::slice::from_ref(&rule));
        // The model chose the pattern, and a star in it would match more than was shown.
        let is_exact = !rule.to_string().contains('*');
        let always = is_exact.then_some(Grant { rule, commands: None });
        Self { always: always.into_iter().collect(), ..opinion }
    }

    pub fn with_leave(mut self, leave: impl ToString) -> Self {
        self.leave.push(leave.to_string());
        self
    }
}

/// The rule as a word for a shell.
fn quoted(rule: &Rule) -> String {
    let text = rule.to_string().replace('\0', "");
    shlex::try_quote(&text).unwrap_or_default().into_owned()
}
