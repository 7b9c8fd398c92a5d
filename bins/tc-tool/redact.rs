//! Keeps keys and tokens out of results, and the mark that stands for them out of files.

use std::{
    borrow::Cow,
    ops::Range,
    sync::atomic::{AtomicBool, Ordering},
};

use memchr::memmem;
use tc_config::{
    Secrets, Settings,
    secrets::{MARK, redact_shapes},
};

use tc_events::{Event, Kind, Reader};

use crate::{call::Answer, sessions};

/// How far before a part of a file the start of a private key is looked for.
const LONGEST_KEY: u64 = 16 << 10;

pub struct Redactor {
    ours: Secrets,
    /// The sessions whose results the model may have drawn on.
    sessions: Vec<String>,
    /// This process has shown it the mark in place of a value.
    has_marked: AtomicBool,
}

impl Redactor {
    pub fn new(settings: &Settings, sessions: Vec<String>) -> Self {
        Self { ours: Secrets::gather(settings), sessions, has_marked: AtomicBool::new(false) }
    }

    /// Says whether anything has been redacted in it.
    pub fn redact(&self, text: &mut String) -> bool {
        if let Cow::Owned(redacted) = self.without_secrets(text) {
            *text = redacted;
            self.has_marked.store(true, Ordering::Relaxed);
        }
        self.has_marked.load(Ordering::Relaxed) && text.contains(MARK)
    }

    /// Redacts a part of a file that starts at `offset`, if that is inside a private key.
    pub fn redact_rest_of_key(
        &self,
        part: &mut String,
        offset: u64,
        read: impl FnOnce(Range<u64>) -> Vec<u8>,
    ) {
        const HEADER: &str = concat!("-----BEGIN PRIVATE", " KEY-----\n");
        if offset > 0
            && let Cow::Owned(as_key) = redact_shapes(&format!("{HEADER}{part}"))
        {
            let before = read(offset.saturating_sub(LONGEST_KEY)..offset);
            let with_key_line = format!("{}\n{}", String::from_utf8_lossy(&before), "A".repeat(64));
            if redact_shapes(&with_key_line).ends_with(MARK) {
                *part = as_key[HEADER.len()..].into();
                self.has_marked.store(true, Ordering::Relaxed);
            }
        }
    }

    /// Refuses to replace `old` by `new` if that would write the mark where a value belongs.
    pub fn check_write(&self, old: &[u8], new: &[u8]) -> Answer<()> {
        let marks = |bytes| memmem::find_iter(bytes, MARK).count();
        let added = marks(new);
        if added == 0 || added <= marks(old) {
            return Ok(());
        }
        let holds_one = |text: &str| matches!(self.without_secrets(text), Cow::Owned(_));
        if holds_one(&String::from_utf8_lossy(old)) || self.has_shown_mark() {
            return Err(format!(
                "{MARK} stands for a secret that you were not shown, and writing it would lose the \
                 real value. Use edit_file on the text around it, and leave the secret as it is."
            ));
        }
        Ok(())
    }

    fn has_shown_mark(&self) -> bool {
        let is_in = |session: &String| {
            let mut lines = Reader::new(sessions::open(session)?);
            while let Some(raw) = lines.read().ok()? {
                let event =
                    (raw.kind() == Ok(Kind::ToolResult)).then(|| raw.parse().map(|it| it.event));
                if matches!(event, Some(Ok(Event::ToolResult(result))) if result.redacted) {
                    return Some(());
                }
            }
            None
        };
        self.has_marked.load(Ordering::Relaxed) || self.sessions.iter().find_map(is_in).is_some()
    }

    fn without_secrets<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let text = self.ours.redact(text);
        match redact_shapes(&text) {
            Cow::Owned(redacted) => redacted.into(),
            Cow::Borrowed(_) => text,
        }
    }
}
