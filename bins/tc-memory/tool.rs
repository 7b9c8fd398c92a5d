//! The stage that answers the agent's `memory_store` and `memory_search` calls.

use serde::Deserialize;
use serde_json::Value;
use tc_config::Settings;
use tc_events::{Class, OrFail, Result};
use tc_extend::calls::Call;

use crate::memory::Memory;

/// How much of one memory the model is shown: all of an indexed piece of the default size.
const SHOWN_BYTES: usize = 4000;

pub const NAMES: [&str; 2] = ["memory_store", "memory_search"];

#[derive(Deserialize)]
struct Store {
    text: String,
    /// An id, which models write as `7`, `"7"` or `"[7]"`.
    #[serde(default)]
    replaces: Value,
}

#[derive(Deserialize)]
struct Search {
    query: String,
}

/// The turn says whose memories a call is for. Nothing in the call can.
pub fn answer(call: Call<'_>) -> Result<String> {
    let settings = Settings::load(&call.turn.workspace)?;
    let mut memory = Memory::open(settings, call.turn.memory_scope.clone())?;
    let answer = match call.name {
        "memory_store" => store(&mut memory, call.arguments()?),
        _ => search(&mut memory, call.arguments()?),
    };
    memory.notes.into_iter().for_each(|note| call.out.warn(note));
    answer
}

fn store(memory: &mut Memory, Store { text, replaces }: Store) -> Result<String> {
    let replaces = match replaces.to_string().trim_matches(['"', '[', ']']) {
        // Some models fill in every parameter, and no memory has the id 0.
        "" | "0" | "null" => None,
        id => Some(id.parse().or_fail(Class::Input, "`replaces` is not a memory's id")?),
    };
    match replaces {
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
