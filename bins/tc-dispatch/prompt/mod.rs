//! Puts the system prompt together. Building it reads no file, so a replay can do it again.

pub mod files;
mod sections;

use tc_config::Settings;
use tc_events::{Quote, Turn};

use crate::{agents::Responder, skills};

/// The name of the text that `--system` gave.
const REPLACEMENT: &str = "--system";

const QUIET: &str = "If nothing needs anyone's attention, answer with exactly NOTHING_TO_REPORT.";
const SOUL: &str = "Take on the persona and the tone that this describes.";

/// Something that the prompt takes in: a file, the list of skills, or `--system`.
pub struct Text {
    pub name: String,
    pub text: String,
    /// There is more of it than `text`.
    pub is_partial: bool,
}

impl Text {
    pub fn replacement(text: String) -> Self {
        Self { name: REPLACEMENT.into(), text, is_partial: false }
    }

    /// The text as it stands in a stored system prompt.
    pub fn quoted(quote: &Quote, system: &str) -> Self {
        let lines: Vec<_> = system.split('\n').skip(quote.after).take(quote.lines).collect();
        Self { name: quote.name.clone(), text: lines.join("\n"), is_partial: quote.cut }
    }
}

#[derive(Default)]
pub struct Prompt {
    pub text: String,
    pub quotes: Vec<Quote>,
    /// The name and the bytes of each part.
    pub sizes: Vec<(String, usize)>,
    pub warnings: Vec<String>,
}

/// The system prompt of a turn whose tools are known. What changes most often comes last, so that
/// a provider's cache keeps the rest.
pub fn build(responder: Responder<'_>, turn: &Turn, texts: Vec<Text>) -> Prompt {
    let mut prompt = Prompt::default();
    if let Some(given) = texts.iter().find(|text| text.name == REPLACEMENT) {
        prompt.quote(given, "", "");
    } else {
        for (name, text) in sections::all(responder, turn) {
            prompt.add(name, &text);
        }
        let mut left = responder.settings.prompt.total_budget;
        let loads_skills = turn.tools.iter().any(|tool| tool == skills::TOOL);
        for text in texts.into_iter().filter(|text| loads_skills || text.name != skills::LIST) {
            let budget = budget(responder.settings, &text.name).min(left);
            left -= prompt.add_within(text, budget);
        }
    }
    if turn.quiet_ok {
        prompt.add("--quiet-ok", QUIET);
    }
    prompt
}

/// The most characters that are taken of the text of this name.
fn budget(settings: &Settings, name: &str) -> usize {
    let name = file_name(name);
    settings.prompt.budgets.get(name).copied().unwrap_or(match name {
        "SOUL.md" => 5_000,
        "USER.md" => 3_000,
        "MEMORY.md" => 20_000,
        skills::LIST => 50_000,
        _ => 10_000,
    })
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

impl Prompt {
    fn add(&mut self, name: &str, text: &str) {
        if !self.text.is_empty() {
            self.text.push('\n');
        }
        self.text.push_str(text);
        self.sizes.push((name.into(), text.len()));
    }

    /// Adds as much of a text as its budget allows, and gives the number of characters taken.
    fn add_within(&mut self, mut text: Text, budget: usize) -> usize {
        if let Some((end, _)) = text.text.char_indices().nth(budget) {
            text.text.truncate(end);
            text.is_partial = true;
        }
        let (name, mut after) = (&text.name, String::new());
        if text.is_partial {
            after = format!("\n[Cut at {budget} characters.]");
            self.warnings.push(format!(
                "{name} is cut at {budget} characters in the system prompt; shorten it, or raise \
                 \"{}\" in prompt.budgets (all files together have prompt.totalBudget)",
                file_name(name)
            ));
        }
        let (before, close) = match file_name(name) {
            skills::LIST => (
                format!("\n<skills>\nWhen one fits the job, load it with {}.\n", skills::TOOL),
                "skills",
            ),
            "SOUL.md" => (format!("\n{SOUL}\n<file path={name:?}>\n"), "file"),
            _ => (format!("\n<file path={name:?}>\n"), "file"),
        };
        self.quote(&text, &before, &format!("{after}\n</{close}>"));
        text.text.chars().count()
    }

    fn quote(&mut self, text: &Text, before: &str, after: &str) {
        let line_ends = |text: &str| text.matches('\n').count();
        let name = if text.is_partial { format!("{} (cut)", text.name) } else { text.name.clone() };
        self.add(&name, &format!("{before}{}{after}", text.text));
        let lines = line_ends(&text.text) + 1;
        let after = line_ends(&self.text) + 1 - line_ends(after) - lines;
        self.quotes.push(Quote { name: text.name.clone(), after, lines, cut: text.is_partial });
    }
}
