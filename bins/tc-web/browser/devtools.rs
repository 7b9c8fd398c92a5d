//! The DevTools protocol over Chromium's pipe: JSON messages, each ended by a zero byte.

use std::{
    io::{BufRead, BufReader, Read, Write},
    process::ChildStdin,
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    thread,
    time::Instant,
};

use serde::Deserialize;
use serde_json::{Value, json};
use tc_config::Settings;
use tc_events::{Class, Failure, Result};

use super::process::Process;

/// The page chooses how large its tree is.
const MAX_MESSAGE_BYTES: u64 = 64 << 20;

/// Messages that wait while no call is running. Past it, Chromium waits.
const BACKLOG: usize = 1024;

pub struct Devtools {
    process: Process,
    pipe: ChildStdin,
    messages: Receiver<Result<Message>>,
    last_id: u64,
}

/// An answer, which has an `id`, or an event, which has a `method`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Message {
    pub id: Option<u64>,
    pub result: Value,
    pub error: Value,
    pub method: String,
    pub params: Value,
    pub session_id: Option<String>,
}

impl Devtools {
    pub fn start(settings: &Settings) -> Result<Self> {
        let (process, pipe, from) = Process::start(settings)?;
        let (sender, messages) = mpsc::sync_channel(BACKLOG);
        thread::spawn(move || {
            let mut from = BufReader::new(from);
            std::iter::from_fn(|| read(&mut from)).all(|message| sender.send(message).is_ok())
        });
        Ok(Self { process, pipe, messages, last_id: 0 })
    }

    /// Sends a command to a tab's session, or to the browser, and gives the id of its answer.
    pub fn send(&mut self, session: Option<&str>, method: &str, params: Value) -> Result<u64> {
        self.last_id += 1;
        let mut command = json!({ "id": self.last_id, "method": method, "params": params });
        if let Some(session) = session {
            command["sessionId"] = session.into();
        }
        let sent = self.pipe.write_all(format!("{command}\0").as_bytes());
        sent.map(|()| self.last_id).map_err(|_| self.process.ended())
    }

    /// The next message, unless the deadline comes first.
    pub fn receive(&mut self, deadline: Instant) -> Result<Option<Message>> {
        let Some(left) = deadline.checked_duration_since(Instant::now()) else { return Ok(None) };
        match self.messages.recv_timeout(left) {
            Ok(message) => message.map(Some),
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => Err(self.process.ended()),
        }
    }
}

fn read(from: &mut impl BufRead) -> Option<Result<Message>> {
    let mut bytes = Vec::new();
    let count = from.take(MAX_MESSAGE_BYTES).read_until(0, &mut bytes).ok()?;
    if count as u64 == MAX_MESSAGE_BYTES {
        let message = "the page is too large for the browser tool; try web_fetch";
        return Some(Err(Failure::new(Class::Limit, message)));
    }
    bytes.pop_if(|last| *last == 0)?;
    let text = mend_surrogates(&String::from_utf8_lossy(&bytes));
    Some(Ok(serde_json::from_str(&text).unwrap_or_default()))
}

/// A script can cut a string between the halves of a character, which is then no valid JSON.
fn mend_surrogates(json: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let (mut mended, mut rest) = (String::new(), json);
    while let Some(at) = rest.find('\\') {
        let escape = &rest[at..];
        let (length, is_whole) = match (unit(escape), escape.get(6..).and_then(unit)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => (12, true),
            (Some(0xd800..0xe000), _) => (6, false),
            _ => (escape.ceil_char_boundary(2), true),
        };
        mended.extend([&rest[..at], if is_whole { &escape[..length] } else { "\u{fffd}" }]);
        rest = &escape[length..];
    }
    mended + rest
}
