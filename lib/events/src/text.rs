//! Text on its way to a terminal.

use std::{borrow::Cow, fmt::Display, io::Write, path::Path};

/// `text` without what could steer a terminal or disguise what it shows.
pub fn printable(text: &str) -> Cow<'_, str> {
    fn steers(c: char) -> bool {
        let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        reorders || c.is_control() && !matches!(c, '\n' | '\t')
    }
    match text.contains(steers) {
        true => text.replace(steers, "").into(),
        false => text.into(),
    }
}

/// The name that this program was started by.
pub fn program_name() -> String {
    let path = std::env::args_os().next().unwrap_or_default();
    Path::new(&path).file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Writes a line to stderr after the program's name. Unlike `eprintln!`, it cannot panic.
pub fn complain(message: impl Display) {
    let line = format!("{}: {}\n", program_name(), printable(&message.to_string()));
    let _ = std::io::stderr().write_all(line.as_bytes());
}
