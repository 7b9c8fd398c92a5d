//! Slack: messages come by Socket Mode, and go by the Web API.

mod emoji;
mod read;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use tc_config::settings::channels;
use tc_events::{Address, Class, Result};
use url::Url;

use super::{
    Fault, Outcome, Place, Platform,
    api::{self, Api, Body, string},
    is_due,
    socket::{self, Frame, Socket, lost},
};
use crate::{
    link::Link,
    markdown::{Dialect, Format, Piece, Unit},
};

/// A socket that is quiet for this long is pinged, and has as long again to answer.
const QUIET: Duration = Duration::from_secs(5);

pub struct Slack {
    link: Arc<Link>,
    api: Api,
    token: String,
    /// Only listening needs it.
    app_token: Result<String>,
}

impl Slack {
    pub fn new(link: Arc<Link>, settings: &channels::Slack) -> Result<Self> {
        Ok(Self {
            api: Api::new(&settings.base_url, &link.channel)?,
            token: link.reveal("token", settings.token.as_ref())?,
            app_token: link.reveal("appToken", settings.app_token.as_ref()),
            link,
        })
    }

    fn call(&self, method: &str, params: &Value) -> Outcome<Value> {
        self.post(&self.api.at(&[method]), ("token", &self.token), params)
    }

    /// Slack says most failures with status 200.
    fn post(&self, url: &Url, (setting, token): (&str, &str), params: &Value) -> Outcome<Value> {
        let bearer = format!("Bearer {token}");
        let answer =
            self.api.call("POST", url, &[("authorization", &bearer)], Body::Json(params))?;
        let said = answer.json();
        if said["ok"] == true {
            return Ok(said);
        }
        let error = said["error"].as_str().unwrap_or("no answer of Slack's API");
        Err(match error {
            "not_authed"
            | "invalid_auth"
            | "not_allowed_token_type"
            | "token_revoked"
            | "token_expired"
            | "account_inactive"
            | "user_removed_from_team"
            | "team_disabled" => {
                Fault::new(Class::Auth, format!("{error}; check channels.slack.{setting}"))
            }
            "ratelimited" | "rate_limited" => answer.fault(error).of(Class::RateLimit),
            "internal_error" | "fatal_error" | "service_unavailable" | "request_timeout" => {
                answer.fault(error).of(Class::Overload)
            }
            "missing_scope" => answer.fault(&format!("the app lacks the scope {}", said["needed"])),
            _ => answer.fault(error),
        })
    }

    /// An address is good for one connection.
    fn connect(&self) -> Outcome<Socket> {
        let (url, token) = (self.api.at(&["apps.connections.open"]), self.app_token.clone()?);
        Socket::open(&socket::address(&self.post(&url, ("appToken", &token), &json!({}))?["url"])?)
    }

    /// Every envelope is acknowledged, but only once its message is on disk.
    fn take(&self, socket: &mut Socket, frame: &Value, me: &str) -> Outcome<()> {
        let Some(envelope) = frame.get("envelope_id") else { return Ok(()) };
        if let Some(message) = read::message(&frame["payload"]["event"], me) {
            self.link.receive(&message)?;
        }
        socket.send(&json!({"envelope_id": envelope}))
    }
}

impl Platform for Slack {
    fn format(&self) -> Format {
        // An edit takes 4,000 bytes, which is far less than a new message does.
        Format { dialect: Dialect::Slack, limit: 3900, unit: Unit::Bytes }
    }

    fn listen(&self) -> Outcome<()> {
        let me = string(&self.call("auth.test", &json!({}))?["user_id"]).unwrap_or_default();
        let mut socket = self.connect()?;
        loop {
            let frame = match socket.next(Instant::now() + QUIET)? {
                Frame::Json(frame) => frame,
                Frame::Closed(code) => return Err(lost(format!("it was closed with code {code}"))),
                Frame::Nothing if socket.heard.elapsed() >= 2 * QUIET => {
                    return Err(lost("no answer to a ping"));
                }
                Frame::Nothing => {
                    socket.ping()?;
                    continue;
                }
            };
            let reason = frame["reason"].as_str().unwrap_or_default();
            match frame["type"].as_str() {
                Some("hello") => self.link.connected()?,
                Some("disconnect") if reason == "link_disabled" => {
                    return Err(Fault::new(Class::Config, "Socket Mode was switched off"));
                }
                Some("disconnect") if matches!(reason, "warning" | "refresh_requested") => {
                    let mut old = std::mem::replace(&mut socket, self.connect()?);
                    // Slack sends again whatever is left unacknowledged, but minutes later.
                    while let Ok(Frame::Json(frame)) = old.next(Instant::now())
                        && self.take(&mut old, &frame, &me).is_ok()
                    {}
                }
                Some("disconnect") => return Err(lost(reason)),
                _ => self.take(&mut socket, &frame, &me)?,
            }
        }
    }

    fn send(&self, to: &Address, piece: &Piece, _: Place<'_>) -> Outcome<String> {
        // Unfurling would have Slack fetch any address that a model was led to write.
        let params = json!({
            "channel": to.peer, "text": piece.text, "unfurl_links": false, "unfurl_media": false,
        });
        let sent = self.call("chat.postMessage", &in_thread(params, to))?;
        Ok(string(&sent["ts"]).unwrap_or_default())
    }

    fn can_edit(&self) -> bool {
        true
    }

    fn edit(&self, to: &Address, id: &str, piece: &Piece) -> Outcome<()> {
        // Unlike a new message, an edit is by default read as if a person had typed it.
        let params = json!({"channel": to.peer, "ts": id, "text": piece.text, "parse": "none"});
        self.call("chat.update", &params).map(drop)
    }

    /// A bot can show neither typing nor a receipt, so a reaction stands for both.
    fn typing(&self, to: &Address) -> Outcome<()> {
        match &to.message {
            Some(message) if is_due(&self.link, to, Duration::MAX)? => {
                self.react(to, message, "eyes")
            }
            _ => Ok(()),
        }
    }

    fn react(&self, to: &Address, message: &str, emoji: &str) -> Outcome<()> {
        let params = json!({"channel": to.peer, "timestamp": message, "name": emoji::name(emoji)?});
        match self.call("reactions.add", &params) {
            Err(fault) if !fault.failure.message.contains("already_reacted") => Err(fault),
            _ => Ok(()),
        }
    }

    fn upload(&self, to: &Address, name: &str, bytes: &[u8]) -> Outcome<()> {
        // This method reads no JSON.
        let mut url = self.api.at(&["files.getUploadURLExternal"]);
        url.query_pairs_mut()
            .extend_pairs([("filename", name), ("length", &bytes.len().to_string())]);
        let slot = self.post(&url, ("token", &self.token), &json!({}))?;
        let url = api::file_url(slot["upload_url"].as_str().unwrap_or_default())?;
        let answer =
            self.api.call("POST", &url, &[], Body::Form(&[], ("filename", name, bytes)))?;
        if answer.status != 200 {
            return Err(answer.fault("the file was not taken"));
        }
        let params =
            json!({"files": [{"id": slot["file_id"], "title": name}], "channel_id": to.peer});
        self.call("files.completeUploadExternal", &in_thread(params, to)).map(drop)
    }

    fn fetch(&self, source: &str) -> Outcome<Vec<u8>> {
        // Whoever shares a file from another service chooses its address.
        let url = api::file_url(source)?;
        let is_slack =
            url.scheme() == "https" && url.domain().is_some_and(|it| it.ends_with(".slack.com"));
        if !is_slack && url.origin() != self.api.at(&[]).origin() {
            return Err(Fault::new(Class::Input, "it is kept outside Slack"));
        }
        let bearer = format!("Bearer {}", self.token);
        let answer = self.api.call("GET", &url, &[("authorization", &bearer)], Body::None)?;
        let kind = answer.headers.get("content-type").map(|kind| kind.as_bytes());
        let is_sign_in = kind.is_some_and(|kind| kind.starts_with(b"text/html"))
            && !answer.headers.contains_key("content-disposition");
        match answer.status {
            200 if !is_sign_in => Ok(answer.bytes),
            200 | 302 => Err(answer.fault("no file; the app needs the scope files:read")),
            _ => Err(answer.fault("no file")),
        }
    }
}

fn in_thread(mut params: Value, to: &Address) -> Value {
    if let Some(thread) = &to.thread {
        params["thread_ts"] = thread.as_str().into();
    }
    params
}
