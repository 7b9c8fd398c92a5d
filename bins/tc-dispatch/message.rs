//! Reads a message's text: for hooks, directives, a command or a skill.

use std::{env, path::Path};

use serde_json::{Value, json};
use tc_events::{Class, Directives, Failure, Result, Via};
use tc_extend::{
    hooks::{self, Moment},
    untrusted,
};

use crate::{
    commands::{self, Command},
    directives,
    request::Request,
    sessions,
    skills::Skills,
};

/// A message on its way to becoming a turn.
#[derive(Clone)]
pub struct Message {
    pub session: String,
    /// What the model is to read.
    pub text: String,
    pub directives: Directives,
    /// The model that its skill would like.
    pub wished_model: Option<String>,
    /// What the model is told beside it.
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
}

/// What a message asks for.
pub enum Intent {
    /// An answer from the model.
    Prompt,
    /// Nothing but its directives, which did this.
    Directives(Vec<String>),
    /// A command, with its argument.
    Command(&'static Command, String),
    /// A command of the settings, by its name, with its argument.
    Program(String, String),
}

impl Message {
    pub fn new(request: &Request) -> Result<Self> {
        let named = sessions::named(request)?;
        let earlier = named.as_deref().filter(|_| !request.options.no_session);
        let earlier = earlier.map(sessions::directives).transpose()?.unwrap_or_default();
        Ok(Self {
            session: named.unwrap_or_else(sessions::fresh_name),
            text: request.inbound.text.clone(),
            directives: request.inherit(earlier),
            wished_model: None,
            notes: Vec::new(),
            warnings: Vec::new(),
        })
    }

    /// Takes out the directives, and says what is left.
    pub fn read(&mut self, request: &Request) -> Result<Intent> {
        if !request.may_command() {
            return Ok(Intent::Prompt);
        }
        let stripped = directives::strip(&self.text, &request.settings, &mut self.directives)?;
        self.text = stripped.text;
        let has_data = request.inbound.input.as_ref().is_some_and(|input| !input.trim().is_empty())
            || !request.options.attach.is_empty();
        if self.text.is_empty() && !stripped.changes.is_empty() && !has_data {
            return Ok(Intent::Directives(stripped.changes));
        }
        let Some((name, argument)) = slash(&self.text) else { return Ok(Intent::Prompt) };
        match commands::find(name) {
            Some(command) => Ok(Intent::Command(command, argument.into())),
            None if argument.is_empty() && directives::ALL.iter().any(|known| known.0 == name) => {
                Err(directives::usage(name))
            }
            None if request.settings.commands.contains_key(name) => {
                Ok(Intent::Program(name.into(), argument.into()))
            }
            None => Ok(Intent::Prompt),
        }
    }

    /// Puts a skill's instructions in the place of `/NAME ARGUMENTS`.
    pub fn expand(&mut self, request: &Request, skills: &Skills) -> Result<()> {
        let Some((name, arguments)) = slash(&self.text) else { return Ok(()) };
        // A job that a model made must not start what only the user may.
        let is_by_model = request.inbound.origin.parent.is_some();
        if let Some(skill) = skills.find(name)?.filter(|skill| skill.for_model || !is_by_model) {
            self.wished_model = skill.model.clone();
            self.text = skill.instructions(arguments);
            return Ok(());
        }
        let is_typed = matches!(request.inbound.origin.via, Via::Terminal | Via::Repl);
        if is_typed && arguments.is_empty() && !Path::new(self.text.trim()).exists() {
            return Err(Failure::usage(format!(
                "there is no command or skill /{name}; /help lists them"
            )));
        }
        Ok(())
    }

    /// Runs the hooks of a moment, which may stop the message, rewrite it or add to it.
    pub fn hook(&mut self, request: &Request, moment: Moment, model: Option<&str>) -> Result<()> {
        if env::var_os("TINYCLAW_REPLAY").is_some() {
            return Ok(());
        }
        let input = request.inbound.input.as_deref();
        let mut reply = hooks::fire(&request.settings, moment, || {
            let suspicious =
                untrusted::is_suspicious(&self.text) || input.is_some_and(untrusted::is_suspicious);
            let mut fields = json!({
                "text": self.text, "input": input, "session": self.session,
                "origin": request.inbound.origin, "suspicious": suspicious,
            });
            if let Some(model) = model {
                fields["model"] = model.into();
            }
            fields
        });
        if let Some(reason) = reply.abort {
            return Err(Failure::new(
                Class::Refusal,
                format!("a hook stopped the message: {reason}"),
            ));
        }
        if let Some(Value::String(text)) = reply.transform.remove("text") {
            self.text = text;
        }
        self.notes.extend(reply.inject);
        self.warnings.extend(reply.warnings);
        Ok(())
    }
}

/// The name and the argument of `/NAME ARGUMENT`. A path of several parts is none.
fn slash(text: &str) -> Option<(&str, &str)> {
    let (word, argument) = directives::first_word(text.trim().strip_prefix('/')?);
    let name = directives::without_bot(word);
    (!name.is_empty() && !word.contains('/')).then_some((name, argument))
}
