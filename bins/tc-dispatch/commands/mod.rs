//! Slash commands. Each is answered here, with an `outbound` and no `user`.

mod actions;
mod program;
mod reports;

use serde_json::json;
use tc_config::Settings;
use tc_events::{Directives, Event, Failure, Outbound, Result, Turn};
use tc_extend::hooks::{self, Moment};

pub use program::run as run_program;

use crate::{directives, message::Message, opening, request::Request, sessions, skills::Skills};

pub struct Command {
    name: &'static str,
    /// How its argument is written; empty if it takes none.
    hint: &'static str,
    description: &'static str,
    /// It shows or changes nothing beyond the session, so a guest may be granted it.
    is_contained: bool,
    act: fn(Call<'_>) -> Result<Outcome>,
}

/// A command as it was typed.
#[derive(Clone, Copy)]
struct Call<'a> {
    request: &'a Request,
    message: &'a Message,
    argument: &'a str,
}

const fn command(
    name: &'static str,
    hint: &'static str,
    description: &'static str,
    act: fn(Call<'_>) -> Result<Outcome>,
) -> Command {
    Command { name, hint, description, is_contained: true, act }
}

const fn for_owner(command: Command) -> Command {
    Command { is_contained: false, ..command }
}

static ALL: [Command; 12] = [
    command("help", "", "List the commands", reports::help),
    command("new", "", "Start a new session; the old one is kept", actions::new),
    command("reset", "", "The same as /new", actions::new),
    command("clear", "", "The same as /new", actions::new),
    command("status", "", "Show this session's turns, tokens, cost and age", reports::status),
    command("model", "[NAME]", "Show the model, or change it", reports::model),
    command("tools", "", "List the tools that are offered", reports::tools),
    command("compact", "[INSTRUCTION]", "Shorten the conversation to a summary", actions::compact),
    for_owner(command("skills", "", "List the skills", reports::skills)),
    for_owner(command("save", "[FILE]", "Copy the transcript into the workspace", actions::save)),
    for_owner(command("undo", "", "Put back the files that the last turn changed", actions::undo)),
    for_owner(command("debug", "", "Show the settings in force, with keys masked", reports::debug)),
];

pub fn find(name: &str) -> Option<&'static Command> {
    ALL.iter().find(|command| command.name.eq_ignore_ascii_case(name))
}

/// Whether `/NAME` is a command or a directive, and so can be no skill.
pub fn is_reserved(name: &str) -> bool {
    listed(false).any(|(known, ..)| known == name)
}

/// The commands, the directives and the skills, as JSON lines for completion.
pub fn as_json(settings: &Settings) -> Result<String> {
    let line = |kind, name: &str, hint: &str, description: &str| {
        format!(
            "{}\n",
            json!({"name": name, "hint": hint, "description": description, "kind": kind})
        )
    };
    let commands = listed(false)
        .chain(program::listed(settings))
        .map(|(name, hint, description)| line("command", name, hint, description));
    let skills = Skills::load(settings)?
        .all()
        .into_iter()
        .filter(|skill| !is_reserved(&skill.name) && !settings.commands.contains_key(&skill.name));
    Ok(commands
        .chain(skills.map(|it| line("skill", &it.name, &it.hint, &it.description)))
        .collect())
}

/// The name, the hint and the description of each command and directive.
fn listed<'a>(for_guest: bool) -> impl Iterator<Item = (&'a str, &'a str, &'a str)> {
    let commands = ALL.iter().filter(move |command| command.is_contained || !for_guest);
    let commands = commands.map(|command| (command.name, command.hint, command.description));
    commands.chain(directives::ALL.into_iter().filter(|(name, ..)| find(name).is_none()))
}

impl Command {
    pub fn run(&self, request: &Request, message: &Message, argument: &str) -> Result<Outcome> {
        if request.inbound.origin.guest && !self.is_contained {
            return Err(Failure::usage(format!("/{} is only for an owner", self.name)));
        }
        if self.hint.is_empty() && !argument.is_empty() {
            return Err(Failure::usage(format!("/{} takes no argument", self.name)));
        }
        (self.act)(Call { request, message, argument })
    }
}

/// What became of a message that is no prompt.
pub struct Outcome {
    reply: Option<String>,
    effect: Effect,
}

/// What it does to its session.
enum Effect {
    /// Nothing is stored, so that a parked call stays parked and the last turn stays the last.
    None,
    /// A turn is stored, which carries the directives.
    Directives,
    /// Another session takes its place.
    New(String),
    /// The model is asked for a summary, with this instruction.
    Compact(String),
}

impl Outcome {
    /// For a message that needs no turn and no answer.
    pub fn silent() -> Self {
        Self { reply: None, effect: Effect::None }
    }

    /// For a message of nothing but directives.
    pub fn changed(request: &Request, changes: &[String]) -> Result<Self> {
        if request.options.no_session {
            return Err(Failure::usage(
                "with --no-session a directive lasts for one message: put it before a prompt",
            ));
        }
        Ok(Self { reply: Some(changes.join("\n")), effect: Effect::Directives })
    }

    fn reply(text: impl Into<String>) -> Self {
        Self { reply: Some(text.into()), effect: Effect::None }
    }

    pub fn into_events(self, request: &Request, mut message: Message) -> Vec<Event> {
        let unsaved = request.options.no_session || matches!(self.effect, Effect::None);
        let mut compact = None;
        match self.effect {
            Effect::New(name) => {
                let ended = || json!({"session": message.session, "reason": "new"});
                let reply = hooks::fire(&request.settings, Moment::SessionEnd, ended);
                message.warnings.extend(reply.warnings);
                (message.session, message.directives) = (name, Directives::default());
            }
            Effect::Compact(instruction) => compact = Some(instruction),
            Effect::None | Effect::Directives => {}
        }
        // `/help` must work before any model is set up.
        let model = request.model(&message.directives, None).unwrap_or_default();
        let turn = Turn { model, compact, ..opening::turn(request, &message) };
        let session = sessions::header(message.session, &turn.workspace, unsaved);
        let mut events = vec![Event::Session(session), Event::Turn(turn.into())];
        events.extend(
            self.reply.map(|text| Event::Outbound(Outbound { text, ..Outbound::default() })),
        );
        events.extend(opening::warnings(message.warnings));
        events
    }
}
