//! What a person is shown of a call: its command, its diff or its arguments.

use std::{fs, time::Duration};

use similar::TextDiff;
use tc_config::input;
use tc_events::{Effect, text};

use crate::case::{Case, Target};

/// A larger file is not read to compare with.
const LARGEST_FILE: u64 = 8 << 20;

/// `text` with escapes for what would steer a terminal: to drop it would hide part of a command.
pub fn visible(text: &str) -> String {
    let mut shown = String::new();
    for c in text.chars() {
        match text::printable(c.encode_utf8(&mut [0; 4])).is_empty() {
            true => shown.extend(c.escape_default()),
            false => shown.push(c),
        }
    }
    shown
}

pub fn of(case: &Case) -> String {
    match (case.name, &case.target, &case.url) {
        _ if case.has(Effect::Shell) => case.text("command").into(),
        ("write_file" | "edit_file", Some(target), _) => change(case, target),
        ("delete_file", Some(Target { path, .. }), _) => {
            let is_folder = path.symlink_metadata().is_ok_and(|meta| meta.is_dir());
            format!("delete {}{}", path.display(), if is_folder { "/ and all in it" } else { "" })
        }
        ("apply_patch", ..) => case.text("patch").into(),
        (_, _, Some(url)) => url.to_string(),
        _ => format!("{:#}", case.args),
    }
}

fn change(case: &Case, Target { path, .. }: &Target) -> String {
    let meta = path.metadata().ok();
    let is_readable = meta.as_ref().is_some_and(|it| it.is_file() && it.len() <= LARGEST_FILE);
    let bytes = is_readable.then(|| fs::read(path).ok()).flatten();
    let note = if meta.is_some() && bytes.is_none() { " (too large, or unreadable)" } else { "" };
    let present = input::decode(bytes.unwrap_or_default()).replace("\r\n", "\n");
    let argument = |name| match &case.args[name] {
        serde_json::Value::String(text) => text.replace("\r\n", "\n"),
        other => other.to_string(),
    };
    let (before, after) = match (case.name, argument("old"), argument("new")) {
        ("write_file", ..) => (present, argument("content")),
        (_, old, new) if !old.is_empty() && present.contains(&old) => {
            let after = present.replace(&old, &new);
            (present, after)
        }
        (_, old, new) => (old + "\n", new + "\n"),
    };
    let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(&before, &after);
    let name = path.display();
    format!("--- {name}{note}\n+++ {name}\n{}", diff.unified_diff())
}
