//! Runs the hooks of a moment.

use std::{cmp::Reverse, time::Duration};

use serde::Deserialize;
use serde_json::{Map, Value};
pub use tc_config::settings::extend::Moment;
use tc_config::{Settings, settings::extend::Hook};
use tc_events::MAX_LINE_BYTES;

use crate::{child::Job, executable::Launcher};

const TIME_LIMIT: Duration = Duration::from_secs(5);

/// What the hooks of a moment said, taken together.
#[derive(Debug, Default)]
pub struct Reply {
    /// Why the message or the call must stop.
    pub abort: Option<String>,
    /// The fields that hooks changed: `text`, `args` or `output`.
    pub transform: Map<String, Value>,
    /// What they want the model told.
    pub inject: Vec<String>,
    /// Hooks that failed where failing stops nothing, or asked for what cannot be done.
    pub warnings: Vec<String>,
}

/// What one hook printed. A misspelt `abort` must not pass for silence.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Said {
    abort: Value,
    transform: Map<String, Value>,
    inject: Option<String>,
}

/// Runs the hooks. `fields` makes the object that they get, and is called only if there are any.
pub fn fire(settings: &Settings, moment: Moment, fields: impl FnOnce() -> Value) -> Reply {
    let mut reply = Reply::default();
    let listens = |hook: &&Hook| hook.event == moment || hook.event == Moment::Every;
    let mut hooks: Vec<&Hook> = settings.hooks.iter().filter(listens).collect();
    if hooks.is_empty() {
        return reply;
    }
    hooks.sort_by_key(|hook| Reverse(hook.priority));

    let event = serde_json::to_value(moment).unwrap_or_default();
    let mut line = Map::from_iter([("event".into(), event.clone())]);
    if let Value::Object(fields) = fields() {
        line.extend(fields);
    }
    for hook in hooks {
        let name =
            || format!("the {} hook `{}`", event.as_str().unwrap_or_default(), hook.run.join(" "));
        let mut said = match run(settings, hook, &line) {
            Ok(said) => said,
            Err(cause) => {
                let failure = format!("{} failed: {cause}", name());
                if can_abort(moment) {
                    return Reply { abort: Some(failure), ..reply };
                }
                reply.warnings.push(failure);
                continue;
            }
        };
        said.transform.retain(|field, _| {
            let counts = changeable(moment).contains(&field.as_str());
            // A hook for every event may give them all one answer.
            if !counts && hook.event == moment {
                reply.warnings.push(format!("{} cannot change `{field}`", name()));
            }
            counts
        });
        line.extend(said.transform.clone());
        match reply.take_in(said) {
            Some(reason) if can_abort(moment) => return Reply { abort: Some(reason), ..reply },
            Some(reason) => {
                reply.warnings.push(format!("{} is too late to abort: {reason}", name()))
            }
            None => {}
        }
    }
    reply
}

fn changeable(moment: Moment) -> &'static [&'static str] {
    match moment {
        Moment::MessageInbound | Moment::PreRun | Moment::MessageOutbound => &["text"],
        Moment::ToolStart => &["args", "output"],
        Moment::ToolEnd => &["output"],
        _ => &[],
    }
}

/// At the other moments, what a hook might stop has already happened.
fn can_abort(moment: Moment) -> bool {
    use Moment::{MessageInbound, MessageOutbound, PreRun, ToolStart};
    matches!(moment, MessageInbound | PreRun | ToolStart | MessageOutbound)
}

impl Reply {
    /// Gives the hook's reason to stop, if it has one.
    fn take_in(&mut self, said: Said) -> Option<String> {
        self.transform.extend(said.transform);
        self.inject.extend(said.inject.filter(|text| !text.trim().is_empty()));
        match said.abort {
            Value::Null | Value::Bool(false) => None,
            Value::String(reason) if !reason.is_empty() => Some(reason),
            _ => Some("a hook said to stop".into()),
        }
    }
}

fn run(settings: &Settings, hook: &Hook, line: &Map<String, Value>) -> Result<Said, String> {
    let launcher = Launcher::chosen(settings, hook.in_workspace);
    let (program, args) = hook.run.split_first().ok_or("its `run` is empty")?;
    let mut line = Value::Object(line.clone());
    launcher.secrets().redact_value(&mut line);
    let stdin = format!("{line}\n");
    let job = Job {
        stdin: stdin.as_bytes(),
        timeout: Some(TIME_LIMIT),
        cap: MAX_LINE_BYTES,
        ..Job::default()
    };
    match launcher.output(program.as_ref(), args, job)? {
        // As `tee` does.
        printed if printed == stdin => Ok(Said::default()),
        printed => parse(&printed),
    }
}

fn parse(printed: &str) -> Result<Said, String> {
    let printed = printed.trim();
    if printed.is_empty() {
        return Ok(Said::default());
    }
    let said = serde_json::from_str::<Map<String, Value>>(printed)
        .and_then(Said::deserialize)
        .map_err(|error| format!("it must print nothing or one JSON object ({error})"))?;
    for (field, value) in &said.transform {
        match (field.as_str(), value) {
            ("text" | "output", Value::String(_)) | ("args", Value::Object(_)) => {}
            _ => {
                return Err(format!(
                    "it cannot transform `{field}` so: `text` and `output` take a string, \
                     and `args` an object"
                ));
            }
        }
    }
    Ok(said)
}
