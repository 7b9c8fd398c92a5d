//! The stage that answers the agent's `memory_store` and `memory_search` calls.

use serde::Deserialize;
use tc_config::Settings;
use tc_events::{
    Class, Decision, Event, Failure, Line, OrFail, Output, Result, Stage, ToolCall, ToolResult,
    Turn,
};

use crate::memory::Memory;

/// How much of one memory the model is shown: all of an indexed piece of the default size.
const SHOWN_BYTES: usize = 4000;

#[derive(Default)]
pub struct Tools {
    /// Says whose memories a call is for. Nothing in a call can.
    turn: Option<Box<Turn>>,
}

#[derive(Deserialize)]
struct Store {
    text: String,
    replaces: Option<i64>,
}

#[derive(Deserialize)]
struct Search {
    query: String,
}

impl Stage for Tools {
    fn line(&mut self, line: Line<'_>, out: &mut Output) -> Result<()> {
        match line.event {
            Event::ToolCall(call) if is_ours(&call) => {
                let answer = self.answer(&call, out);
                let (ok, output) =
                    (answer.is_ok(), answer.unwrap_or_else(|failure| failure.message));
                let ToolCall { id, name, .. } = *call;
                out.emit(&Event::ToolResult(ToolResult {
                    id,
                    name,
                    ok,
                    output,
                    ..Default::default()
                }));
                return Ok(());
            }
            Event::Session(_) => self.turn = None,
            Event::Turn(turn) => self.turn = Some(turn),
            _ => {}
        }
        out.copy(line.raw);
        Ok(())
    }
}

impl Tools {
    fn answer(&self, call: &ToolCall, out: &mut Output) -> Result<String> {
        let no_turn = || Failure::new(Class::Input, "no `turn` has said whose memories to use");
        let turn = self.turn.as_ref().ok_or_else(no_turn)?;
        let mut memory = Memory::open(Settings::load(&turn.workspace)?, turn.memory_scope.clone())?;
        let answer = match call.name.as_str() {
            "memory_store" => store(&mut memory, arguments(call)?),
            _ => search(&mut memory, arguments(call)?),
        };
        memory.notes.into_iter().for_each(|note| out.warn(note));
        answer
    }
}

fn is_ours(call: &ToolCall) -> bool {
    matches!(call.name.as_str(), "memory_store" | "memory_search")
        && call.verdict.as_ref().is_some_and(|verdict| verdict.decision == Decision::Allow)
}

fn arguments<'a, T: Deserialize<'a>>(call: &'a ToolCall) -> Result<T> {
    serde_path_to_error::deserialize(&call.args).or_fail(Class::Input, "bad arguments")
}

fn store(memory: &mut Memory, Store { text, replaces }: Store) -> Result<String> {
    // Some models fill in every parameter, and no memory has the id 0.
    match replaces.filter(|id| *id != 0) {
        Some(id) if text.trim().is_empty() => {
            memory.forget(&[id]).map(|()| format!("Forgot [{id}]."))
        }
        replaces => memory.remember(text, replaces).map(|id| format!("Stored as [{id}].")),
    }
}

fn search(memory: &mut Memory, Search { query }: Search) -> Result<String> {
    let hits = memory.search(&query, None, &[])?;
    let lines: Vec<String> = hits.iter().map(|hit| hit.brief(SHOWN_BYTES)).collect();
    Ok(if lines.is_empty() { "No memory matches.".into() } else { lines.join("\n") })
}
