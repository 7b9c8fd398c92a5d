//! What Tab completes: commands and skills, models, and paths.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Stdio,
};

use rustyline::{
    Context, Helper,
    completion::{Completer, Pair},
    highlight::Highlighter,
    hint::Hinter,
    validate::Validator,
};
use serde::Deserialize;
use tc_config::{paths, program};
use tc_events::text::printable;

/// Nothing is kept between two presses, so a new skill or key is found at once.
pub struct Completions {
    workspace: PathBuf,
}

/// A line of `tc-dispatch commands` or of `tc-model models --json`.
#[derive(Deserialize)]
struct Listed {
    name: String,
    #[serde(default)]
    description: String,
}

impl Completions {
    pub fn new(workspace: &Path) -> Self {
        Self { workspace: workspace.into() }
    }

    fn commands(&self) -> Vec<Pair> {
        let mut listed = self.list("tc-dispatch", &["commands"]);
        listed.extend(
            ["exit", "quit"].map(|name| Listed { name: name.into(), description: "Leave".into() }),
        );
        let pair = |it: Listed| {
            let about: String =
                it.description.lines().next().unwrap_or("").chars().take(60).collect();
            Pair {
                display: format!("/{:<12} {about}", it.name),
                replacement: format!("/{} ", it.name),
            }
        };
        listed.into_iter().map(pair).collect()
    }

    fn models(&self) -> Vec<Pair> {
        let listed = self.list("tc-model", &["models", "--json"]);
        listed
            .into_iter()
            .map(|it| Pair { display: it.name.clone(), replacement: it.name })
            .collect()
    }

    /// The entries of the folder that `word` points into. Dot-names wait for their dot.
    fn paths(&self, word: &str) -> Vec<Pair> {
        let (folder, start) = word.split_at(word.rfind('/').map_or(0, |at| at + 1));
        let entries = fs::read_dir(self.workspace.join(paths::expand_home(folder.as_ref())));
        let pair = |entry: fs::DirEntry| {
            let name = entry.file_name().into_string().ok()?;
            let is_wanted =
                name.starts_with(start) && name.starts_with('.') == start.starts_with('.');
            let display = is_wanted.then(|| name + if entry.path().is_dir() { "/" } else { "" })?;
            Some(Pair { replacement: format!("{folder}{display}"), display })
        };
        entries.into_iter().flatten().flatten().filter_map(pair).collect()
    }

    /// A program that fails lists nothing: its message would break into the line being typed.
    fn list(&self, name: &str, args: &[&str]) -> Vec<Listed> {
        let mut command = program::command(name);
        let output = command.args(args).current_dir(&self.workspace).stdin(Stdio::null()).output();
        let lines = output.map(|output| output.stdout).unwrap_or_default();
        serde_json::Deserializer::from_slice(&lines).into_iter().map_while(Result::ok).collect()
    }
}

impl Completer for Completions {
    type Candidate = Pair;

    fn complete(
        &self,
        line: &str,
        at: usize,
        _: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<Pair>)> {
        let word = line[..at]
            .rsplit(|c: char| c.is_whitespace() || "`'\"(@".contains(c))
            .next()
            .unwrap_or("");
        let start = at - word.len();
        let mut pairs = match line[..start].split_whitespace().next_back() {
            None if word.rfind('/') == Some(0) => self.commands(),
            Some("/model" | "++model") => self.models(),
            _ => self.paths(word),
        };
        // The names of files and skills are anyone's text.
        let is_safe = |text: &str| printable(text) == text && !text.contains('\n');
        pairs.retain(|it| {
            it.replacement.starts_with(word) && is_safe(&it.replacement) && is_safe(&it.display)
        });
        pairs.sort_by(|a, b| a.replacement.cmp(&b.replacement));
        Ok((start, pairs))
    }
}

impl Hinter for Completions {
    type Hint = String;
}

impl Highlighter for Completions {}
impl Validator for Completions {}
impl Helper for Completions {}
