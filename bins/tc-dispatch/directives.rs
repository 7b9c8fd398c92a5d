//! Directives: lines such as `++think high`, which change a session and never reach the model.

use serde::{
    Deserialize,
    de::value::{Error, StrDeserializer},
};
use tc_config::{Settings, models};
use tc_events::{Caution, Directives, Failure, Result, Turn};

/// Each directive, with the values that it takes and what it is for.
pub const ALL: [(&str, &str, &str); 5] = [
    ("model", "[NAME]", "Show the model, or change it"),
    ("think", "off|low|medium|high|xhigh|max|TOKENS", "Set how much the model thinks"),
    ("exec", "auto|interactive|deny", "Confirm or refuse shell commands"),
    ("verbose", "on|off", "Show or hide progress"),
    ("log-level", "trace|debug|info|warn|error|fatal", "Set how much of the log is shown"),
];

/// The value that takes a directive back.
const UNSET: &str = "default";

/// A message without its directives.
pub struct Stripped {
    pub text: String,
    /// What each of them did, for a person.
    pub changes: Vec<String>,
}

/// Takes the directives out of `text`, and obeys them.
pub fn strip(text: &str, settings: &Settings, directives: &mut Directives) -> Result<Stripped> {
    let (mut kept, mut changes) = (String::new(), Vec::new());
    let (mut in_code, mut at_start) = (false, true);
    for mut line in text.split_inclusive('\n') {
        in_code ^= line.trim_start().starts_with("```");
        while let Some((name, value, rest)) = split(line, at_start).filter(|_| !in_code) {
            set(directives, settings, name, value)?;
            changes.push(format!("{name} is now {value}."));
            line = rest;
        }
        at_start &= line.trim().is_empty();
        kept.push_str(line);
    }
    let text = if changes.is_empty() { kept } else { kept.trim().into() };
    Ok(Stripped { text, changes })
}

/// Makes a turn follow its directives, but for its model. They only ever add to its guards.
pub fn obey(turn: &mut Turn) {
    if let Some(level) = &turn.directives.think {
        turn.think = Some(level.clone());
    }
    match turn.directives.exec {
        Some(Caution::Interactive) => turn.safe_mode = true,
        Some(Caution::Deny) if !turn.deny.iter().any(|rule| rule == "bash") => {
            turn.deny.push("bash".into())
        }
        _ => {}
    }
}

/// Refuses a level of thinking that there is not.
pub fn check_think(level: &str) -> Result<()> {
    let is_level = ["off", "minimal", "low", "medium", "high", "xhigh", "max"].contains(&level);
    if is_level || level.parse::<u32>().is_ok() { Ok(()) } else { Err(usage("think")) }
}

/// The failure that says how a directive is written.
pub fn usage(name: &str) -> Failure {
    let values = ALL.iter().find(|known| known.0 == name).map_or("", |known| known.1);
    Failure::usage(format!("{name} takes one value: {values}"))
}

/// A directive's name, its value and the rest of its line. It has a line to itself, unless it has
/// `++` and starts the message: `/exec is a folder` is a sentence.
fn split(line: &str, at_start: bool) -> Option<(&str, &str, &str)> {
    let (name, rest) = first_word(line.strip_prefix("++").or_else(|| line.strip_prefix('/'))?);
    let name = without_bot(name);
    let (value, rest) = first_word(rest);
    let stands_alone = rest.is_empty() || at_start && line.starts_with("++");
    let is_known = ALL.iter().any(|known| known.0 == name);
    (is_known && !value.is_empty() && stands_alone).then_some((name, value, rest))
}

/// The text up to the first white space, and what follows that.
pub fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim_start())
}

/// In a group, a chat's menu writes `/new@some_bot`.
pub fn without_bot(name: &str) -> &str {
    name.split_once('@').map_or(name, |(name, _)| name)
}

fn set(directives: &mut Directives, settings: &Settings, name: &str, value: &str) -> Result<()> {
    let lower = value.to_lowercase();
    let word = Some(lower.as_str()).filter(|word| *word != UNSET);
    match name {
        "model" => {
            directives.model = word.map(|_| models::choose(settings, Some(value))).transpose()?
        }
        "think" => {
            word.map(check_think).transpose()?;
            directives.think = word.map(String::from);
        }
        "exec" => directives.exec = variant(name, word.filter(|word| *word != "auto"))?,
        "log-level" => directives.log_level = variant(name, word)?,
        _ if word.is_some_and(|word| !["on", "off"].contains(&word)) => return Err(usage(name)),
        _ => directives.verbose = word.map(|word| word == "on"),
    }
    Ok(())
}

fn variant<'a, T: Deserialize<'a>>(name: &str, word: Option<&str>) -> Result<Option<T>> {
    let parsed = word.map(|word| T::deserialize(StrDeserializer::<Error>::new(word)));
    parsed.transpose().map_err(|_| usage(name))
}
