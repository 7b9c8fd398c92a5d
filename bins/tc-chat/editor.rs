//! The line editor, with its history and its way out to `$EDITOR`.

use std::{
    env, fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use anstyle::AnsiColor;
use rustyline::{
    Cmd, CompletionType, ConditionalEventHandler, Config, Event, EventContext, EventHandler,
    KeyCode, KeyEvent, Modifiers, RepeatCount, error::ReadlineError, history::FileHistory,
};
use tc_config::{Secrets, Settings, input, paths, state};
use tc_events::{Class, Failure, OrFail, Result, text};

use crate::{complete::Completions, terminal};

const PROMPT: &str = "❯ ";
const HISTORY_ENTRIES: usize = 1000;

/// The history is read before the first prompt, so long pastes stay out of it.
const LONGEST_ENTRY: usize = 8 << 10;

pub struct Editor {
    lines: rustyline::Editor<Completions, FileHistory>,
    history: Option<PathBuf>,
    wants_editor: Arc<AtomicBool>,
}

impl Editor {
    pub fn new(workspace: &Path, saves_history: bool) -> Result<Self> {
        let make = || {
            let config = Config::builder().max_history_size(HISTORY_ENTRIES)?;
            let config = config.history_ignore_space(true).completion_type(CompletionType::List);
            rustyline::Editor::with_config(config.completion_show_all_if_ambiguous(true).build())
        };
        let mut lines = make().or_fail(Class::Usage, "cannot use the terminal")?;
        lines.set_helper(Some(Completions::new(workspace)));

        let wants_editor = Arc::<AtomicBool>::default();
        let edit = || EventHandler::Conditional(Box::new(AskForEditor(wants_editor.clone())));
        lines.bind_sequence(KeyEvent::ctrl('O'), edit());
        lines.bind_sequence(Event::KeySeq(vec![KeyEvent::ctrl('X'), KeyEvent::ctrl('E')]), edit());
        lines.bind_sequence(KeyEvent(KeyCode::Enter, Modifiers::ALT), Cmd::Newline);
        let enter = KeyEvent(KeyCode::Enter, Modifiers::NONE);
        lines.bind_sequence(enter, EventHandler::Conditional(Box::new(ContinueLine)));

        let history = paths::state_dir()?.join("history");
        // There is none on a first run, and a damaged one is no reason not to start.
        let _ = lines.load_history(&history);
        Ok(Self { lines, history: saves_history.then_some(history), wants_editor })
    }

    /// The next message; `None` when the person leaves.
    pub fn read(&mut self) -> Result<Option<String>> {
        let styled = terminal::paint(PROMPT, AnsiColor::Magenta.on_default().bold());
        let mut draft = String::new();
        terminal::print("")?;
        loop {
            let start = std::mem::take(&mut draft);
            match self.lines.readline_with_initial(&(PROMPT, styled.as_str()), (&start, "")) {
                Ok(text) if self.wants_editor.swap(false, Ordering::Relaxed) => {
                    draft = edit(&text).inspect_err(|it| text::complain(it)).unwrap_or(text);
                }
                Ok(text) if text.trim().is_empty() => {}
                Ok(text) => return Ok(Some(text)),
                Err(ReadlineError::Interrupted) => terminal::remark("(Ctrl-D or /exit leaves)")?,
                Err(ReadlineError::Eof) => return Ok(None),
                Err(ReadlineError::Io(error))
                    if error.kind() == std::io::ErrorKind::InvalidData =>
                {
                    text::complain("what was typed is not UTF-8; check the terminal's encoding");
                }
                Err(error) => return Err(error).or_fail(Class::Input, "cannot read the terminal"),
            }
        }
    }

    /// Adds a message to the history, without our keys.
    pub fn remember(&mut self, message: &str, settings: &Settings) {
        if message.len() > LONGEST_ENTRY {
            return;
        }
        let _ = self.lines.add_history_entry(Secrets::gather(settings).redact(message));
        // It is made here so that it is private from its first byte.
        if let Some(path) = &self.history
            && let Err(failure) = state::open(path).and_then(|_| {
                let what = format_args!("cannot save the history in {}", path.display());
                self.lines.append_history(path).or_fail(Class::Storage, what)
            })
        {
            text::complain(failure);
            self.history = None;
        }
    }
}

/// Lets the person change `draft` in their own editor.
fn edit(draft: &str) -> Result<String> {
    let named = |variable| env::var(variable).ok().filter(|name| !name.is_empty());
    let editor = named("VISUAL").or_else(|| named("EDITOR")).unwrap_or_else(|| "vi".into());
    let run = || {
        // A private folder, as editors leave backups beside the file.
        let folder =
            tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o700)).tempdir()?;
        let path = folder.path().join("message.md");
        fs::write(&path, draft)?;
        // As for git, the variable is a piece of shell, which may hold options.
        let status = Command::new("sh")
            .args(["-c", &format!("{editor} \"$1\""), "sh"])
            .arg(&path)
            .status()?;
        fs::read(&path).map(|bytes| (status, bytes))
    };
    match run().or_fail(Class::Usage, format_args!("cannot edit with {editor}"))? {
        (status, bytes) if status.success() => {
            Ok(text::printable(&input::decode(bytes)).trim_end().into())
        }
        (status, _) => {
            Err(Failure::new(Class::Usage, format!("{editor} failed ({status}); check $EDITOR")))
        }
    }
}

/// Ends the reading of the line, with a note that it is not to be sent yet.
struct AskForEditor(Arc<AtomicBool>);

impl ConditionalEventHandler for AskForEditor {
    fn handle(&self, _: &Event, _: RepeatCount, _: bool, _: &EventContext) -> Option<Cmd> {
        self.0.store(true, Ordering::Relaxed);
        Some(Cmd::AcceptLine)
    }
}

/// Enter after a backslash starts a new line, for terminals that keep Alt-Enter to themselves.
struct ContinueLine;

impl ConditionalEventHandler for ContinueLine {
    fn handle(&self, _: &Event, _: RepeatCount, _: bool, context: &EventContext) -> Option<Cmd> {
        let is_continued = context.pos() == context.line().len() && context.line().ends_with('\\');
        is_continued.then_some(Cmd::Newline)
    }
}
