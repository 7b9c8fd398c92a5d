//! The sessions that clients name. `tc-replay` lists, shows and removes them.

use std::fs::{self, File};

use serde_json::{Value, json};
use tc_config::paths;
use tc_events::{Class, Event, Failure, Inbound, Origin, Reader, Result, Via};

use crate::gateway::{Gateway, blocking};

/// The session of a message that names none.
pub const DEFAULT: &str = "gateway";

/// The session's name for a client's key: the key itself if it can be a file's, else an encoding.
pub fn name(key: &str) -> Result<String> {
    if key.is_empty() {
        return Err(Failure::usage("a session's key cannot be empty"));
    }
    let encode = |byte: u8| match byte.is_ascii_alphanumeric() || byte == b':' {
        true => char::from(byte).into(),
        false => format!("%{byte:02X}"),
    };
    let fits = |name: &String| paths::file_name(name).is_ok();
    let encoded = || Some(key.bytes().map(encode).collect()).filter(fits);
    let hashed = || blake3::hash(key.as_bytes()).to_string();
    Ok(Some(key.into()).filter(fits).or_else(encoded).unwrap_or_else(hashed))
}

pub fn exists(name: &str) -> bool {
    paths::session_file(name).is_ok_and(|path| path.exists())
}

/// Where a session's first turn came from.
pub fn starter(name: &str) -> Option<Origin> {
    let mut lines = Reader::new(File::open(paths::session_file(name).ok()?).ok()?);
    loop {
        if let Event::Turn(turn) = lines.read().ok()??.parse().ok()?.event {
            return Some(turn.origin);
        }
    }
}

pub fn count() -> usize {
    let entries = paths::sessions_dir().into_iter().flat_map(fs::read_dir).flatten().flatten();
    entries.filter(|entry| entry.path().extension().is_some_and(|it| it == "jsonl")).count()
}

/// A message from a client of the gateway.
pub fn inbound(text: String, session: Option<String>, agent: Option<String>) -> Inbound {
    let origin = Origin { via: Via::Gateway, agent, ..Origin::default() };
    Inbound { text, session, origin, ..Inbound::default() }
}

/// Newest first.
pub async fn list(gateway: &Gateway, options: &[&str]) -> Result<Vec<Value>> {
    let args = [&["sessions", "list", "--json"], options].concat();
    let mut sessions = gateway.records("tc-replay", &args, &[]).await?;
    sessions.iter_mut().for_each(|session| session["sessionKey"] = session["name"].clone());
    Ok(sessions)
}

/// The stored events after `since`.
pub async fn events(gateway: &Gateway, name: &str, since: u64) -> Result<Vec<Value>> {
    let path = paths::session_file(name)?;
    let args = ["sessions", "show", "--json", "--", &path.to_string_lossy()];
    let mut events = gateway.records("tc-replay", &args, &[]).await?;
    events.retain(|event| event["seq"].as_u64() > Some(since));
    Ok(events)
}

/// Says whether there was such a session.
pub async fn clear(gateway: &Gateway, name: &str) -> Result<bool> {
    if !exists(name) {
        return Ok(false);
    }
    gateway.call("tc-replay", &["sessions", "rm", "--", name], &[]).await?;
    gateway.hub.broadcast("session.end", json!({"sessionKey": name}));
    Ok(true)
}

/// Removes the sessions that the gateway's clients began, but for running ones, and counts them.
pub async fn clear_all(gateway: &Gateway) -> Result<usize> {
    let sessions = list(gateway, &[]).await?;
    let is_ours = |session: &Value| {
        session["name"].as_str().and_then(starter).is_some_and(|it| it.via == Via::Gateway)
    };
    let sessions = blocking(move || Vec::from_iter(sessions.into_iter().filter(is_ours))).await;
    let names: Vec<&str> = sessions.iter().filter_map(|it| it["name"].as_str()).collect();
    let mut cleared = 0;
    // So many names fit any command line.
    for names in names.chunks(500) {
        let args = [&["sessions", "rm", "--"], names].concat();
        let removed = gateway.call("tc-replay", &args, &[]).await;
        for name in names.iter().filter(|name| !exists(name)) {
            gateway.hub.broadcast("session.end", json!({"sessionKey": name}));
            cleared += 1;
        }
        removed.err().filter(|failure| failure.class != Class::Busy).map_or(Ok(()), Err)?;
    }
    Ok(cleared)
}
