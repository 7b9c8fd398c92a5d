//! How what a stage gives today differs from what was recorded.

use std::{fmt, time::Duration};

use serde::Serialize;
use similar::TextDiff;
use tc_events::{Event, System, ToolCall, Tools, Turn, Verdict};

/// A step that would not be the same.
pub struct Difference {
    what: String,
    seq: Option<u64>,
    recorded: String,
    today: String,
}

impl Difference {
    pub fn at(self, seq: Option<u64>) -> Self {
        Self { seq, ..self }
    }
}

pub fn opening(
    turn: &Turn,
    system: &System,
    tools: &Tools,
    today: Vec<Event>,
) -> Option<Difference> {
    let names = |tools: &Tools| tools.tools.iter().map(|tool| format!("{}\n", tool.name)).collect();
    let compare = |event| match event {
        Event::Error(failure) => {
            differ("the turn", "it starts".into(), format!("it fails: {failure}"))
        }
        Event::Tools(today) if today != *tools => {
            differ("the tool list", names(tools), names(&today))
                .or_else(|| differ("a tool's description", pretty(tools), pretty(&today)))
        }
        Event::System(today) => differ("the system prompt", system.text.clone(), today.text),
        // The recipe only says where things are in the prompt.
        Event::Turn(today) => differ(
            "the options",
            pretty(turn),
            pretty(&Turn { recipe: turn.recipe.clone(), ..*today }),
        ),
        _ => None,
    };
    // Last first: a tool that is gone changes all three, and is best shown as itself.
    today.into_iter().rev().find_map(compare)
}

pub fn verdict(call: &ToolCall, recorded: &Verdict, today: Vec<Event>) -> Option<Difference> {
    let today = today.into_iter().find_map(|event| match event {
        Event::ToolCall(call) => call.verdict.map(Ok),
        Event::Error(failure) => Some(Err(failure.message)),
        _ => None,
    });
    let today = match today.unwrap_or_else(|| Err("policy gave none".into())) {
        // Other words for the same decision change nothing that happens.
        Ok(today) if (today.decision, &today.leave) == (recorded.decision, &recorded.leave) => {
            return None;
        }
        Ok(today) => describe(&today),
        Err(cause) => format!("error: {cause}"),
    };
    let what = format!("the verdict on {} {:.200}", call.name, call.args.to_string());
    differ(&what, describe(recorded), today)
}

fn describe(verdict: &Verdict) -> String {
    let Verdict { decision, leave, layer, reason, .. } = verdict;
    let decision = pretty(decision).replace('"', "");
    format!("decision: {decision}\nleave: {}\nlayer: {layer}\nreason: {reason}", leave.join(", "))
}

fn pretty(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).unwrap_or_default()
}

pub fn differ(what: &str, recorded: String, today: String) -> Option<Difference> {
    (recorded != today).then(|| Difference { what: what.into(), seq: None, recorded, today })
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = self.seq.map(|seq| format!("at seq {seq}, ")).unwrap_or_default();
        let diff = TextDiff::configure()
            .timeout(Duration::from_secs(1))
            .diff_lines(&self.recorded, &self.today);
        write!(
            f,
            "{place}{}\n{}",
            self.what,
            diff.unified_diff().missing_newline_hint(false).header("recorded", "today")
        )
    }
}
