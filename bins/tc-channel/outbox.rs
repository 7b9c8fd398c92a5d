//! Delivers what waits in the outbox: each chat's in order, and no chat held up by another.

use std::{sync::Arc, time::Duration};

use serde_json::json;
use tc_chats::{Store, now, to_json};
use tc_config::{Settings, blobs};
use tc_events::{Act, Class, Failure, Outbound, Result, exit};
use tc_extend::hooks::{self, Moment};
use tc_http::retry;

use crate::{
    link::Link,
    markdown::Piece,
    platform::{Fault, Outcome, Place, Platform},
};

/// The lock that is held from a call to the platform until its outcome is stored.
pub const SENDING: &str = "sending";

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// What has waited this long is given up at its next failure.
const PATIENCE_MS: i64 = 8 * 24 * 3_600_000;

pub struct Outbox {
    pub link: Arc<Link>,
    pub platform: Arc<dyn Platform>,
    pub store: Store,
}

/// What one step found.
pub enum Step {
    Empty,
    /// Nothing is due for this long.
    Rest(Duration),
    Sent,
    /// A chat's next message failed, and is kept or given up.
    Failed(Failure),
}

struct Entry {
    id: String,
    outbound: Outbound,
    pieces: Option<Vec<Piece>>,
    sent: usize,
}

impl Outbox {
    pub fn new(link: Arc<Link>, platform: Arc<dyn Platform>) -> Result<Self> {
        Ok(Self { store: Store::open(&link.channel)?, link, platform })
    }

    /// Sends the one message that is most due: of this chat, or of any.
    pub fn step(&self, peer: Option<&str>) -> Result<Step> {
        let _alone = self.store.lock(SENDING)?;
        let sql = "SELECT id, body, pieces, sent, due, failures, at FROM outbox
                   WHERE seq IN (SELECT min(seq) FROM outbox WHERE body IS NOT NULL GROUP BY peer)
                   AND peer = ifnull(?, peer) ORDER BY due, seq LIMIT 1";
        type Row = (String, String, Option<String>, u32, i64, u32, i64);
        let Some((id, body, pieces, sent, due, failures, at)) =
            self.store.rows::<Row>(sql, [peer])?.pop()
        else {
            return Ok(Step::Empty);
        };
        if let Ok(left @ 1..) = u64::try_from(due - now()) {
            return Ok(Step::Rest(Duration::from_millis(left)));
        }
        let pieces = pieces.map(|json| self.store.parse(&json)).transpose()?;
        let entry = Entry {
            id: id.clone(),
            outbound: self.store.parse(&body)?,
            pieces,
            sent: sent as usize,
        };
        let Fault { failure, wait } = match self.attempt(entry) {
            Ok(true) => return self.close(&id, None).map(|_| Step::Sent),
            Ok(false) => {
                let sql = "UPDATE outbox SET sent = sent + 1, due = ?, failures = 0, failure = NULL WHERE id = ?";
                return self.store.run(sql, (now(), &id)).map(|_| Step::Sent);
            }
            Err(fault) => fault,
        };
        let failure = Failure { message: self.link.redact(&failure.message), ..failure };
        // Only a refusal of this very message is final. A token or a certificate can be mended.
        let is_refusal =
            matches!(failure.class, Class::Format | Class::Refusal | Class::Usage | Class::Input);
        if is_refusal || now() - at > PATIENCE_MS {
            self.close(&id, Some(&failure))?;
        } else {
            let pause =
                wait.unwrap_or_else(|| retry::backoff(failures + 1, FIRST_PAUSE, LONGEST_PAUSE));
            let pause = pause.clamp(FIRST_PAUSE / 10, 60 * LONGEST_PAUSE).as_millis() as i64;
            let sql =
                "UPDATE outbox SET due = ?, failures = failures + 1, failure = ? WHERE id = ?";
            self.store.run(sql, (now() + pause + 1, to_json(&failure), &id))?;
        }
        Ok(Step::Failed(failure))
    }

    /// Takes an entry out of the queue: it is delivered, or given up for this reason.
    pub fn close(&self, id: &str, failure: Option<&Failure>) -> Result<usize> {
        let sql = "UPDATE outbox SET body = NULL, pieces = NULL, failure = ? WHERE id = ?";
        self.store.run(sql, (failure.map(to_json), id))
    }

    /// The messages that a text makes, without any secret.
    pub fn split(&self, text: &str, act: &Act) -> Vec<Piece> {
        let (format, text) = (self.platform.format(), self.link.redact(text));
        if *act == Act::Quote { format.split_literal(&text) } else { format.split(&text) }
    }

    /// Makes one call, and says whether the entry is then complete.
    fn attempt(&self, entry: Entry) -> Outcome<bool> {
        let Entry { id, outbound, pieces, sent } = entry;
        let to = outbound.to.clone().unwrap_or_default();
        match &outbound.act {
            Act::Say | Act::Quote | Act::Draft => {}
            Act::Typing => return self.platform.typing(&to).map(|()| true),
            Act::React => {
                let missing = || Fault::new(Class::Usage, "a reaction needs the id of a message");
                let message = to.message.as_deref().ok_or_else(missing)?;
                return self.platform.react(&to, message, outbound.text.trim()).map(|()| true);
            }
            Act::Upload(blob) => {
                let bytes = blobs::get(blob).map_err(|it| Fault::new(Class::Input, it.message))?;
                return self.platform.upload(&to, &outbound.text, &bytes).map(|()| true);
            }
        }
        let pieces = pieces.map_or_else(|| self.prepare(&id, &outbound), Ok)?;
        let Some(piece) = pieces.get(sent) else { return Ok(true) };
        let draft = if sent == 0 { self.store.note(&draft_key(&id))? } else { None };
        match draft.map(|message| self.platform.edit(&to, &message, piece)) {
            Some(Ok(())) => {}
            Some(Err(fault)) if fault.failure.code() == exit::LATER => return Err(fault),
            // Somebody may have deleted the draft.
            _ => drop(self.platform.send(&to, piece, Place { reply: &id, index: sent })?),
        }
        Ok(sent + 1 == pieces.len())
    }

    /// Runs the hooks and splits the text, once however many attempts follow.
    fn prepare(&self, id: &str, outbound: &Outbound) -> Result<Vec<Piece>> {
        let reply = hooks::fire(&self.settings(), Moment::MessageOutbound, || {
            let (channel, peer) = (&self.link.channel, outbound.to.as_ref().map(|to| &to.peer));
            json!({"text": outbound.text, "session": outbound.session, "channel": channel, "peer": peer})
        });
        if let Some(reason) = reply.abort {
            return Err(Failure::new(
                Class::Refusal,
                format!("a hook stopped the message: {reason}"),
            ));
        }
        let text = reply.transform.get("text").and_then(|it| it.as_str()).unwrap_or(&outbound.text);
        let pieces = self.split(text, &outbound.act);
        self.store.run("UPDATE outbox SET pieces = ? WHERE id = ?", (to_json(&pieces), id))?;
        Ok(pieces)
    }

    /// The settings as they are now, or the last good ones.
    pub fn settings(&self) -> Settings {
        Settings::load(&self.link.settings.workspace).unwrap_or_else(|_| self.link.settings.clone())
    }
}

/// The note that holds the id of the message in which a reply's draft is shown.
pub fn draft_key(reply: &str) -> String {
    format!("draft:{reply}")
}
