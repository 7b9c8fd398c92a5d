//! Keeps keys and tokens out of results, and the mark that stands for them out of files.

use std::{
    borrow::Cow,
    sync::atomic::{AtomicBool, Ordering},
};

use memchr::memmem;
use tc_config::{
    Secrets, Settings,
    secrets::{MARK, redact_shapes},
};

use crate::args::Answer;

pub struct Redactor {
    ours: Secrets,
    /// The model has been shown the mark in place of a value.
    has_marked: AtomicBool,
}

impl Redactor {
    pub fn new(settings: &Settings) -> Self {
        Self { ours: Secrets::gather(settings), has_marked: AtomicBool::new(false) }
    }

    pub fn redact(&self, text: &mut String) {
        if let Cow::Owned(redacted) = self.without_secrets(text) {
            *text = redacted;
            self.has_marked.store(true, Ordering::Relaxed);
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
        if self.has_marked.load(Ordering::Relaxed) || holds_one(&String::from_utf8_lossy(old)) {
            return Err(format!(
                "{MARK} stands for a secret that you were not shown, and writing it would lose the \
                 real value. Use edit_file on the text around it, and leave the secret as it is."
            ));
        }
        Ok(())
    }

    fn without_secrets<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let text = self.ours.redact(text);
        match redact_shapes(&text) {
            Cow::Owned(redacted) => redacted.into(),
            Cow::Borrowed(_) => text,
        }
    }
}
