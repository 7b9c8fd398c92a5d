//! A line for each tool call, with what came of it underneath.

use std::collections::VecDeque;

use serde_json::Value;
use tc_events::{ToolCall, ToolResult};

use crate::{
    line::Line,
    screen::Screen,
    theme::{ACCENT, BAD, BOLD, DIM, PLAIN},
};

/// The lines of a result that are shown.
const RESULT_LINES: usize = 3;

/// The arguments that say most about a call, best first.
const MAIN_ARGUMENTS: [&str; 8] =
    ["command", "pattern", "url", "query", "path", "name", "prompt", "text"];

/// A response's calls arrive together. Each is announced in its turn, so its result is beside it.
#[derive(Default)]
pub struct Calls {
    open: VecDeque<Call>,
    /// The call that the last lines on the screen belong to.
    current: Option<String>,
    /// The calls behind a parked one do not run in this turn.
    pub is_parked: bool,
}

struct Call {
    id: String,
    heading: Line,
    is_announced: bool,
}

impl Calls {
    pub fn is_running(&self) -> bool {
        !self.open.is_empty()
    }

    /// A call may come twice: as the model made it, and as policy judged it.
    pub fn add(&mut self, call: &ToolCall, screen: &mut Screen) {
        if self.open.iter().all(|open| open.id != call.id) {
            let heading = heading(&call.name, &main_argument(&call.args));
            self.open.push_back(Call { id: call.id.clone(), heading, is_announced: false });
        }
        self.announce_next(screen);
    }

    /// Makes sure that the lines printed next are under this call's heading.
    pub fn turn_to(&mut self, id: &str, screen: &mut Screen) {
        if self.current.as_deref() != Some(id)
            && let Some(call) = self.open.iter_mut().find(|call| call.id == id)
        {
            screen.print(call.heading.clip(screen.look.width));
            call.is_announced = true;
        }
        self.current = Some(id.into());
    }

    pub fn result(&mut self, result: &ToolResult, screen: &mut Screen) {
        self.turn_to(&result.id, screen);
        let call = self.open.iter().position(|call| call.id == result.id);
        // Its call was drawn by another process, so the result has to say whose it is.
        let is_stray =
            call.and_then(|at| self.open.remove(at)).is_none() && !result.name.is_empty();
        let name = if is_stray { format!("{}: ", result.name) } else { String::new() };
        for line in summary(result, &name) {
            screen.print(line.clip(screen.look.width));
        }
        self.current = None;
        self.announce_next(screen);
    }

    /// The turn is over: calls that it never came to are listed, unless they still wait.
    pub fn end(&mut self, screen: &mut Screen) {
        self.current = None;
        if !self.is_parked {
            for call in self.open.drain(..).filter(|call| !call.is_announced) {
                screen.print(call.heading.clip(screen.look.width));
            }
        }
    }

    fn announce_next(&mut self, screen: &mut Screen) {
        if let Some(call) = self.open.front().filter(|call| !call.is_announced) {
            self.turn_to(&call.id.clone(), screen);
        }
    }
}

fn heading(name: &str, argument: &str) -> Line {
    let argument = argument.trim().replace('\n', " ↵ ").replace('\t', " ");
    Line::new("● ", ACCENT).with(name, BOLD).with(" ", PLAIN).with(&argument, PLAIN).trimmed()
}

fn main_argument(args: &Value) -> String {
    let text = |name: &str| args.get(name).and_then(Value::as_str);
    match (MAIN_ARGUMENTS.into_iter().find_map(text), args) {
        _ if let (Some(pattern), Some(path)) = (text("pattern"), text("path")) => {
            format!("{pattern} in {path}")
        }
        (Some(main), _) => main.into(),
        (None, Value::Object(fields)) if fields.is_empty() => String::new(),
        (None, Value::Null) => String::new(),
        (None, other) => other.to_string(),
    }
}

fn summary(result: &ToolResult, name: &str) -> Vec<Line> {
    let (mark, style) = if result.ok { ("  └ ", DIM) } else { ("  ✗ ", BAD) };
    let mut output = result.output.trim_matches(['\n', '\r']).lines();
    let first = output.next().unwrap_or(if result.ok { "no output" } else { "failed" });
    let mut lines = vec![Line::new(mark, style).with(name, style).with(&as_shown(first), style)];
    let row = |text| Line::new("    ", PLAIN).with(&as_shown(text), style).trimmed();
    let rest = output.clone().count();
    if rest <= RESULT_LINES {
        lines.extend(output.map(row));
        return lines;
    }
    // A failure gives its reason at the end.
    let last = if result.ok { 0 } else { RESULT_LINES - 1 };
    lines.extend(output.clone().take(RESULT_LINES - 1 - last).map(row));
    lines.push(Line::new(&format!("    … {} more lines", rest + 1 - RESULT_LINES), DIM));
    lines.extend(output.skip(rest - last).map(row));
    lines
}

/// A command's line as it would have ended up: without colour codes or what it wrote over.
fn as_shown(text: &str) -> String {
    let mut pieces = text.rsplit('\r').find(|it| !it.is_empty()).unwrap_or("").split("\x1b[");
    let first = pieces.next();
    let after_code =
        |piece: &'_ str| piece.find(|c| ('@'..='~').contains(&c)).map_or(0, |at| at + 1);
    let rest = pieces.map(|piece| &piece[after_code(piece)..]);
    first.into_iter().chain(rest).collect::<String>().replace('\t', "  ")
}
