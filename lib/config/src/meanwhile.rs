//! What scheduled jobs said in a chat, kept for the next turn there.
//!
//! A job runs in a session of its own, and the chat's may be busy, parked or not yet begun.

use std::{fs, path::PathBuf};

use serde_json::json;
use tc_events::{Origin, Result};

use crate::{blobs, input, paths, state};

/// How many texts a turn is given, and how much of each.
const MOST_TEXTS: usize = 5;
const MOST_BYTES: usize = 4000;

/// Keeps a job's text, in place of its last one.
pub fn keep(chat: &Origin, session: &str, job: &str, text: &str) -> Result<()> {
    let path = folder(chat, session)?.join(format!("{}.txt", paths::file_name(job)?));
    state::replace(&path, &text.as_bytes()[..text.floor_char_boundary(MOST_BYTES)])
}

/// The last few texts, oldest first. Each is given once.
pub fn take(chat: &Origin, session: &str) -> Result<Vec<String>> {
    let entries = fs::read_dir(folder(chat, session)?).into_iter().flatten().flatten();
    let mut texts = Vec::new();
    for path in entries.map(|entry| entry.path()) {
        if path.extension().is_some_and(|it| it == "txt")
            && let Ok(written) = path.metadata().and_then(|meta| meta.modified())
            && let Some(bytes) = state::read(&path)?
            && fs::remove_file(&path).is_ok()
        {
            texts.push((written, input::decode(bytes)));
        }
    }
    texts.sort();
    let too_old = texts.len().saturating_sub(MOST_TEXTS);
    Ok(texts.into_iter().skip(too_old).map(|(_, text)| text).collect())
}

/// A chat outlasts its sessions; the web chat has only those. A guest's words stay with that guest.
fn folder(chat: &Origin, session: &str) -> Result<PathBuf> {
    let Origin { channel, peer, thread, sender, guest, .. } = chat;
    let name = match peer {
        Some(_) => json!([channel, peer, thread, sender.as_ref().filter(|_| *guest)]),
        None => json!(session),
    };
    Ok(paths::state_dir()?.join("meanwhile").join(blobs::hash(name.to_string().as_bytes())))
}
