//! A call, with all that the layers need to know of it.

use std::{cell::OnceCell, path::PathBuf};

use serde_json::Value;
use tc_config::{access::Zone, rule::Rule};
use tc_events::{Effect, Result, ToolCall};
use url::Url;

use crate::{context::Context, rules::Rules, shell::Script};

pub struct Case<'a> {
    pub id: &'a str,
    pub name: &'a str,
    pub args: &'a Value,
    pub context: &'a Context,
    pub rules: &'a Rules,
    /// `None` if there is no such tool.
    pub effects: Option<&'a [Effect]>,
    /// What it reads or changes.
    pub target: Option<Target>,
    /// What it fetches.
    pub url: Option<Url>,
    /// Why its arguments cannot be judged.
    pub fault: Option<String>,
    script: OnceCell<Script>,
}

/// A path without links.
pub struct Target {
    pub path: PathBuf,
    pub zone: Zone,
}

impl<'a> Case<'a> {
    pub fn new(
        call: &'a ToolCall,
        args: &'a Value,
        context: &'a Context,
        rules: &'a Rules,
    ) -> Result<Self> {
        let is_withheld = context.has_turn && !context.turn.tools.contains(&call.name);
        let effects = match context.tools.iter().find(|tool| tool.name == call.name) {
            Some(tool) => Some(&tool.effects[..]),
            None if is_withheld => None,
            None => rules.effects_of(&call.name)?,
        };
        let effects = effects.map(|all| if call.name == "browser" { of_action(args) } else { all });
        let mut case = Self {
            id: &call.id,
            name: &call.name,
            args,
            context,
            rules,
            effects,
            target: None,
            url: None,
            fault: None,
            script: OnceCell::new(),
        };
        case.fault = case.read_arguments().err();
        Ok(case)
    }

    pub fn has(&self, effect: Effect) -> bool {
        self.effects.is_some_and(|effects| effects.contains(&effect))
    }

    /// A string argument, or nothing.
    pub fn text(&self, name: &str) -> &'a str {
        self.args[name].as_str().unwrap_or_default()
    }

    /// Its command, which is parsed only if a rule looks at it.
    pub fn script(&self) -> &Script {
        self.script.get_or_init(|| Script::parse(self.text("command")))
    }

    /// The rules that give leave. What "always" gave a command is judged with the shell's rules.
    pub fn allowed(&self) -> impl Iterator<Item = &'a Rule> {
        let always = self.rules.always.iter().filter(|grant| grant.commands.is_none());
        self.rules.allow.iter().chain(always.map(|grant| &grant.rule))
    }

    /// Whether a rule's pattern, read as a path, holds the target.
    pub fn is_at(&self, rule: &Rule) -> bool {
        let place = rule.place(self.rules.access.workspace());
        place.zip(self.target.as_ref()).is_some_and(|(place, target)| place.contains(&target.path))
    }

    fn read_arguments(&mut self) -> Result<(), String> {
        if !self.args.is_object() && !self.args.is_null() {
            return Err("the arguments are not a JSON object".into());
        }
        if self.has(Effect::Shell) {
            self.required("command")?;
        }
        if self.has(Effect::Fetch) {
            let url = Url::parse(self.required("url")?);
            self.url = Some(url.map_err(|error| format!("`url` is no http(s) URL: {error}"))?);
        }
        if self.has(Effect::Read) || self.has(Effect::Write) {
            let path: String = match &self.args["path"] {
                Value::Null => ".".into(),
                Value::Number(number) => number.to_string(),
                _ => self.required("path")?.into(),
            };
            let located = match self.name {
                "delete_file" => self.rules.access.locate_entry(path.as_ref()),
                _ => self.rules.access.locate(path.as_ref()),
            };
            let (path, zone) = located.map_err(|error| format!("{path}: {error}"))?;
            self.target = Some(Target { path, zone });
        }
        Ok(())
    }

    fn required(&self, name: &str) -> Result<&'a str, String> {
        self.args[name].as_str().ok_or_else(|| format!("`{name}` must be a string"))
    }
}

/// The browser is judged by what it is asked to do, so that looking needs no leave.
fn of_action(args: &Value) -> &'static [Effect] {
    match args["action"].as_str() {
        Some("open") => &[Effect::Fetch],
        Some("read" | "screenshot") => &[],
        _ => &[Effect::External],
    }
}
