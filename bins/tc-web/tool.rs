//! `tc-web tool`: the stage that runs `web_fetch` and `web_search` calls.

use serde_json::Value;
use tc_config::{Settings, rule::Rule};
use tc_events::{
    Class, Decision, Event, Line, OrFail, Output, Result, Stage, ToolCall, ToolResult, Turn,
};
use tc_extend::untrusted;

use crate::{fetch, search};

/// The most of a page in one result.
const PAGE_BYTES: usize = 24_000;

#[derive(Default)]
pub struct Tools {
    turn: Turn,
}

impl Stage for Tools {
    fn line(&mut self, line: Line<'_>, out: &mut Output) -> Result<()> {
        match line.event {
            Event::ToolCall(call) if is_ours_and_allowed(&call) => {
                // A failure's words are our own, and need no mark.
                let (ok, output) = match self.run(&call) {
                    Ok(text) => (true, untrusted::wrap(&text)),
                    Err(failure) => (false, failure.message),
                };
                let ToolCall { id, name, .. } = *call;
                let result = ToolResult { id, name, ok, output, ..ToolResult::default() };
                out.emit(&Event::ToolResult(ToolResult { untrusted: ok, ..result }));
                return Ok(());
            }
            Event::Turn(turn) => self.turn = *turn,
            _ => {}
        }
        out.copy(line.raw);
        Ok(())
    }
}

fn is_ours_and_allowed(call: &ToolCall) -> bool {
    matches!(call.name.as_str(), "web_fetch" | "web_search")
        && call.verdict.as_ref().is_some_and(|verdict| verdict.decision == Decision::Allow)
}

impl Tools {
    /// A result never repeats an argument: policy would take a URL in it for one that the web gave.
    fn run(&self, call: &ToolCall) -> Result<String> {
        let settings = Settings::load(&self.turn.workspace)?;
        let args = call.verdict.as_ref().and_then(|it| it.args.as_ref()).unwrap_or(&call.args);
        let text =
            |name: &str| args[name].as_str().ok_or("expected a string").or_fail(Class::Usage, name);
        if call.name == "web_search" {
            let hits = search::search(text("query")?, search::DEFAULT_COUNT, &settings)?;
            let hits: Vec<String> =
                hits.iter().map(|it| format!("{}\n{}\n{}", it.title, it.url, it.snippet)).collect();
            return Ok(if hits.is_empty() { "No results.".into() } else { hits.join("\n\n") });
        }
        let offset = match &args["offset"] {
            Value::Null => Ok(0),
            Value::String(number) => number.trim().parse(),
            number => number.to_string().parse(),
        };
        let offset = offset.or_fail(Class::Usage, "offset must be a whole number")?;
        let page = fetch::fetch(text("url")?, &settings, Rule::parse_all(&self.turn.deny)?)?;
        let moved = page.moved_to.map(|url| format!("[Redirected to {url} ]\n"));
        Ok(moved.unwrap_or_default() + &part(&page.text, offset))
    }
}

/// One result's worth of `text`, cut at a line's end if one is near.
fn part(text: &str, offset: usize) -> String {
    let start = text.floor_char_boundary(offset);
    let rest = &text[start..];
    if rest.trim().is_empty() {
        return format!("[Nothing to read: the page's text has {} bytes.]", text.trim().len());
    }
    if rest.len() <= PAGE_BYTES {
        return rest.into();
    }
    let most = rest.floor_char_boundary(PAGE_BYTES);
    let end = rest[..most].rfind('\n').filter(|at| *at > most / 2).map_or(most, |at| at + 1);
    let (next, all) = (start + end, text.len());
    format!("{}\n[The page has {all} bytes. For more, pass offset {next}.]", &rest[..end])
}
