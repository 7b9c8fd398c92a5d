//! The slash commands that the settings give to programs.

use std::time::Duration;

use serde_json::json;
use tc_config::Settings;
use tc_events::{Class, Failure, OrFail, Result};
use tc_extend::{child::Job, executable::Launcher};

use super::{Outcome, is_reserved};
use crate::{message::Message, request::Request};

const TIME_LIMIT: Duration = Duration::from_secs(60);

/// The name, the hint and the description of each.
pub fn listed(settings: &Settings) -> impl Iterator<Item = (&str, &str, &str)> {
    let usable = settings.commands.iter().filter(|(name, _)| !is_reserved(name));
    usable.map(|(name, command)| (&**name, &*command.hint, &*command.description))
}

pub fn run(request: &Request, message: &Message, name: &str, argument: &str) -> Result<Outcome> {
    let Request { settings, inbound, .. } = request;
    if inbound.origin.guest {
        return Err(Failure::usage(format!("/{name} is only for an owner")));
    }
    let argv = settings.commands.get(name).and_then(|command| command.run.split_first());
    let (program, args) =
        argv.ok_or("its `run` is empty").or_fail(Class::Config, format_args!("commands.{name}"))?;
    let launcher = Launcher::new(settings);
    let mut line = json!({"command": name, "text": argument, "session": message.session, "origin": inbound.origin});
    launcher.secrets().redact_value(&mut line);
    let stdin = format!("{line}\n");
    let job = Job { stdin: stdin.as_bytes(), timeout: Some(TIME_LIMIT), ..Job::default() };
    let printed = launcher
        .output(program.as_ref(), args, job)
        .or_fail(Class::Unknown, format_args!("/{name} failed"))?;
    Ok(Outcome::reply(launcher.secrets().redact(printed.trim_end())))
}
