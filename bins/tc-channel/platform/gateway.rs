//! The Gateway protocol, which Discord and QQ share: heartbeats, and a session that can be resumed.

use std::{
    thread,
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tc_chats::{Message, now, to_json};
use tc_events::{Class, Result};

use super::{
    Fault, Outcome,
    api::SILENCE,
    socket::{self, Frame, Socket, lost},
};
use crate::link::Link;

const DISPATCH: u64 = 0;
const HEARTBEAT: u64 = 1;
const IDENTIFY: u64 = 2;
const RESUME: u64 = 6;
const RECONNECT: u64 = 7;
const INVALID_SESSION: u64 = 9;
const HELLO: u64 = 10;
const HEARTBEAT_ACK: u64 = 11;

const MOST_RESUMES: u32 = 3;
/// The pause between new sessions starts at Discord's least, and doubles up to the longest.
const IDENTIFY_PAUSE_MS: [i64; 2] = [5000, 300_000];
/// After this long without a new session, the pause is the least again.
const CALM_MS: i64 = 1_800_000;

/// What differs between the platforms that speak it.
pub trait Gateway {
    fn closed(&self, code: u16) -> Closing;

    /// The event's message, if a person wrote one. `me` is the bot's user.
    fn read(&self, event: &str, data: &Value, me: &Value) -> Option<Message>;
}

/// What a close code asks for.
pub enum Closing {
    Resume,
    /// Resume, but not at once.
    Wait,
    Identify,
    /// Only a person can mend this.
    Stop(Class, &'static str),
}

pub struct Login {
    /// Changes with the bot and its intents, for which alone a session holds.
    pub scope: String,
    pub url: Value,
    /// For the socket's address, whichever that is.
    pub query: Option<&'static str>,
    /// The data of an Identify, with its `token`.
    pub identify: Value,
}

/// It is kept on disk, so that what was said during a restart is replayed.
#[derive(Serialize, Deserialize)]
struct Session {
    scope: String,
    id: Value,
    /// Where to resume, if not where it began.
    url: Value,
    me: Value,
    /// The last event that was dealt with.
    seq: u64,
    /// How often in a row it was not resumed.
    resumes: u32,
}

/// Holds one connection.
pub fn listen(link: &Link, platform: &impl Gateway, login: &Login) -> Outcome<()> {
    let noted = link.store().note("session")?;
    let session = noted.and_then(|json| serde_json::from_str::<Session>(&json).ok());
    let mut session = session.filter(|it| it.scope == login.scope && it.resumes < MOST_RESUMES);
    match &mut session {
        Some(session) => session.resumes += 1,
        None => pace_identify(link)?,
    }
    let url = session.as_ref().map(|it| &it.url).filter(|url| url.is_string());
    let mut url = socket::address(url.unwrap_or(&login.url))?;
    url.set_query(login.query.or(url.clone().query()));
    link.store().set_note("session", &to_json(&session))?;
    Connection { link, login, session, socket: Socket::open(&url)? }.run(platform)
}

/// Waits until a session may begin. Discord resets the token of a bot that begins 1,000 in a day,
/// so the count outlasts the process.
fn pace_identify(link: &Link) -> Result<()> {
    let noted = link.store().note("identifies")?;
    let last = noted.and_then(|json| serde_json::from_str::<(u32, i64)>(&json).ok());
    let last = last.filter(|(_, at)| (0..CALM_MS).contains(&(now() - at)));
    if let Some((repeats, at)) = last {
        let [least, longest] = IDENTIFY_PAUSE_MS;
        let left = at + longest.min(least << repeats.min(16)) - now();
        if left > least {
            link.warn(format_args!("a new session can begin in {} s", left / 1000));
        }
        thread::sleep(Duration::from_millis(left.try_into().unwrap_or(0)));
    }
    let repeats = last.map_or(0, |(repeats, _)| repeats.saturating_add(1));
    link.store().set_note("identifies", &to_json(&(repeats, now())))
}

struct Connection<'a> {
    link: &'a Link,
    login: &'a Login,
    session: Option<Session>,
    socket: Socket,
}

impl Connection<'_> {
    fn run(mut self, platform: &impl Gateway) -> Outcome<()> {
        // Until the hello, a beat that is due means that none will come.
        let (mut interval, mut due, mut is_answered) = (SILENCE, Instant::now() + SILENCE, false);
        loop {
            let frame = match self.socket.next(due)? {
                Frame::Json(frame) => frame,
                Frame::Closed(code) => return self.end(platform.closed(code), code),
                Frame::Nothing if !is_answered => return Err(lost("no answer to a heartbeat")),
                Frame::Nothing => Value::Null,
            };
            let data = &frame["d"];
            match frame["op"].as_u64() {
                Some(HELLO) => {
                    let ms = data["heartbeat_interval"].as_u64().unwrap_or(u64::MAX);
                    interval = Duration::from_millis(ms.clamp(500, 60_000));
                    (due, is_answered) = (Instant::now() + interval.mul_f64(fastrand::f64()), true);
                    self.log_in()?;
                }
                Some(DISPATCH) => self.dispatch(platform, &frame)?,
                Some(HEARTBEAT) => self.beat()?,
                Some(HEARTBEAT_ACK) => is_answered = true,
                Some(INVALID_SESSION) if *data != true => return self.forget("the session ended"),
                Some(RECONNECT | INVALID_SESSION) => return Ok(()),
                _ => {}
            }
            // An answer may be waiting behind other frames, so only silence counts against it.
            if Instant::now() >= due {
                self.beat()?;
                (due, is_answered) = (Instant::now() + interval, false);
            }
        }
    }

    fn log_in(&mut self) -> Outcome<()> {
        let identify = &self.login.identify;
        self.socket.send(&match &self.session {
            Some(Session { id, seq, .. }) => {
                json!({"op": RESUME, "d": {"token": identify["token"], "session_id": id, "seq": seq}})
            }
            None => json!({"op": IDENTIFY, "d": identify}),
        })
    }

    fn beat(&mut self) -> Outcome<()> {
        self.socket.send(&json!({"op": HEARTBEAT, "d": self.session.as_ref().map(|it| it.seq)}))
    }

    /// The event's number is noted only when its message is on disk.
    fn dispatch(&mut self, platform: &impl Gateway, frame: &Value) -> Outcome<()> {
        let (event, data) = (frame["t"].as_str().unwrap_or_default(), &frame["d"]);
        if event == "READY" {
            self.session = Some(Session {
                scope: self.login.scope.clone(),
                id: data["session_id"].clone(),
                url: data["resume_gateway_url"].clone(),
                me: data["user"].clone(),
                seq: 0,
                resumes: 0,
            });
        }
        let Some(session) = &mut self.session else { return Ok(()) };
        if let Some(message) = platform.read(event, data, &session.me) {
            self.link.receive(&message)?;
        }
        (session.seq, session.resumes) = (frame["s"].as_u64().unwrap_or(session.seq), 0);
        self.link.store().set_note("session", &to_json(session))?;
        Ok(self.link.connected()?)
    }

    fn end(self, closing: Closing, code: u16) -> Outcome<()> {
        let cause = format!("it was closed with code {code}");
        match closing {
            Closing::Resume => Err(lost(cause)),
            Closing::Wait => Err(Fault { wait: Some(Duration::from_secs(60)), ..lost(cause) }),
            Closing::Identify => self.forget(&cause),
            Closing::Stop(class, why) => Err(Fault::new(class, format!("{why} (code {code})"))),
        }
    }

    fn forget(self, cause: &str) -> Outcome<()> {
        self.link.store().set_note("session", "null")?;
        Err(lost(format_args!("{cause}, so messages may have been missed")))
    }
}
