//! The commands that only show something. Their replies are Markdown.

use std::fs::File;

use jiff::{SignedDuration, Timestamp};
use tc_config::{Secrets, secrets};
use tc_events::{Event, Kind, Reader, Result, Via};

use super::{Call, Outcome, listed};
use crate::{directives, message::Message, opening, skills::Skills};

pub fn help(Call { request, .. }: Call<'_>) -> Result<Outcome> {
    let origin = &request.inbound.origin;
    let mut lines: Vec<_> =
        listed(origin.guest).map(|(name, hint, what)| item(name, hint, what)).collect();
    if !origin.guest {
        lines.extend(
            super::program::listed(&request.settings)
                .map(|(name, hint, what)| item(name, hint, what)),
        );
    }
    if request.may_use_skills() {
        lines.push(item("SKILL", "[ARGUMENTS]", "Use a skill"));
    }
    if origin.via == Via::Repl {
        lines.push(item("exit", "", "Leave; so do /quit and /q"));
    }
    lines.push(
        "\nA setting lasts for the session, and `default` takes it back. \
                With `++` it can go before a message: `++think high Why is it slow?`"
            .into(),
    );
    Ok(Outcome::reply(lines.join("\n")))
}

pub fn model(Call { request, message, argument }: Call<'_>) -> Result<Outcome> {
    if !argument.is_empty() {
        return Err(directives::usage("model"));
    }
    let model = request.model(&message.directives, None)?;
    Ok(Outcome::reply(format!("The model is {model}. `/model NAME` changes it.")))
}

pub fn tools(Call { request, message, .. }: Call<'_>) -> Result<Outcome> {
    let mut blank = Message { text: String::new(), ..message.clone() };
    let tools = opening::set_up(request, &mut blank)?.tools;
    let lines: Vec<_> =
        tools.iter().map(|tool| format!("- `{}`: {}", tool.name, tool.description)).collect();
    Ok(Outcome::reply(if lines.is_empty() {
        "No tools are offered.".into()
    } else {
        lines.join("\n")
    }))
}

pub fn skills(Call { request, .. }: Call<'_>) -> Result<Outcome> {
    let skills = Skills::load(&request.settings)?;
    let mut lines: Vec<_> =
        skills.all().iter().map(|it| item(&it.name, &it.hint, &it.description)).collect();
    lines.extend(skills.broken.iter().map(|broken| format!("- {broken}")));
    Ok(Outcome::reply(lines.join("\n")))
}

pub fn status(call: Call<'_>) -> Result<Outcome> {
    let Call { request, message, .. } = call;
    let Totals { turns, input, output, cost, unpriced, since } =
        call.transcript()?.map(Totals::of).transpose()?.unwrap_or_default();
    let turn = opening::turn(request, message);
    let model = request.model(&message.directives, None).unwrap_or_else(|_| "none is set".into());
    let age = since
        .map(|since| SignedDuration::from_secs(Timestamp::now().duration_since(since).as_secs()));
    let rows = [
        ("Session", Some(message.session.clone())),
        ("Agent", turn.origin.agent),
        ("Model", Some(model)),
        ("Thinking", turn.think),
        ("Workspace", (!turn.origin.guest).then(|| turn.workspace.display().to_string())),
        (
            "Allowed",
            Some(turn.allow.join(", ")).filter(|rules| !rules.is_empty() && !turn.origin.guest),
        ),
        (
            "Denied",
            Some(turn.deny.join(", ")).filter(|rules| !rules.is_empty() && !turn.origin.guest),
        ),
        ("Safe mode", turn.safe_mode.then(|| "on".into())),
        ("Turns", Some(turns.to_string())),
        ("Tokens", Some(format!("{input} in, {output} out"))),
        (
            "Cost",
            Some(format!(
                "${cost:.4}{}",
                if unpriced { ", and more at an unknown price" } else { "" }
            )),
        ),
        ("Age", age.map(|age| format!("{age:#}"))),
    ];
    let lines = rows.into_iter().filter_map(|(name, value)| Some(format!("- {name}: {}", value?)));
    Ok(Outcome::reply(lines.collect::<Vec<_>>().join("\n")))
}

pub fn debug(Call { request, message, .. }: Call<'_>) -> Result<Outcome> {
    let mut settings = request.settings.merged.clone();
    secrets::mask(&mut settings);
    Secrets::gather(&request.settings).redact_value(&mut settings);
    let turn = serde_json::to_value(opening::turn(request, message)).unwrap_or_default();
    let model = request.model(&message.directives, None).unwrap_or_else(|failure| failure.message);
    Ok(Outcome::reply(format!(
        "Model: {model}\n\nSettings that are not at their defaults:\n```json\n{settings:#}\n```\n\nOptions:\n```json\n{turn:#}\n```"
    )))
}

fn item(name: &str, hint: &str, description: &str) -> String {
    format!("- `{}`: {description}", format!("/{name} {hint}").trim_end())
}

#[derive(Default)]
struct Totals {
    turns: u64,
    input: u64,
    output: u64,
    cost: f64,
    /// Some response had no known price.
    unpriced: bool,
    since: Option<Timestamp>,
}

impl Totals {
    fn of(transcript: File) -> Result<Self> {
        let (mut totals, mut lines) = (Self::default(), Reader::new(transcript));
        while let Some(raw) = lines.read()? {
            let counts = matches!(raw.kind(), Ok(Kind::Session | Kind::User | Kind::Usage));
            let Some(Ok(line)) = counts.then(|| raw.parse()) else { continue };
            totals.since = totals.since.or(line.stamp.ts);
            match line.event {
                Event::User(_) => totals.turns += 1,
                Event::Usage(usage) => {
                    totals.input += usage.input + usage.cache_read + usage.cache_write;
                    totals.output += usage.output;
                    totals.cost += usage.cost.unwrap_or_default();
                    totals.unpriced |= usage.cost.is_none();
                }
                _ => {}
            }
        }
        Ok(totals)
    }
}
