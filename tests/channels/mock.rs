//! Telegram's Bot API on loopback. It refuses what the real one does.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::{Arc, Condvar, Mutex, MutexGuard},
    time::Duration,
};

use regex::Regex;
use serde_json::{Value, json};

use crate::support::*;

pub const TOKEN: &str = "123456:bot-token-canary";
pub const BOT: i64 = 123_456;

pub struct Telegram {
    pub url: String,
    shared: Arc<(Mutex<State>, Condvar)>,
    _server: Server,
}

#[derive(Default)]
pub struct State {
    /// Those that no poll has confirmed.
    pub updates: Vec<Value>,
    last_update: i64,
    /// The parameters of each message, with `text` as it now reads and `html` as it came.
    pub sent: Vec<Value>,
    /// Every call that was not refused.
    pub calls: Vec<(String, Value)>,
    /// For a method or for `method CHAT`: what its next calls get in the place of an answer.
    pub faults: BTreeMap<String, VecDeque<HttpResponse>>,
    pub files: BTreeMap<String, Vec<u8>>,
    pub webhook: Option<Value>,
    /// Requests that no correct client makes.
    pub refused: Vec<String>,
}

pub fn refusal(status: u16, description: &str, parameters: Value) -> HttpResponse {
    let body = json!({"ok": false, "error_code": status, "description": description, "parameters": parameters});
    HttpResponse::json(status, body)
}

pub fn rate_limit(seconds: u64) -> HttpResponse {
    refusal(
        429,
        &format!("Too Many Requests: retry after {seconds}"),
        json!({"retry_after": seconds}),
    )
}

pub fn dropped() -> HttpResponse {
    HttpResponse { cut: true, ..HttpResponse::new(200, "application/json", "{") }
}

pub fn me() -> Value {
    json!({"id": BOT, "is_bot": true, "first_name": "Claw", "username": "claw_bot"})
}

impl Telegram {
    pub fn start() -> Self {
        let shared = Arc::<(Mutex<State>, Condvar)>::default();
        let theirs = shared.clone();
        let server = Server::start(move |request| answer(&theirs, &request));
        Self { url: server.url.clone(), shared, _server: server }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.shared.0.lock().unwrap()
    }

    /// An update with a private message from `user`, and these fields laid over that.
    pub fn update(&self, user: i64, fields: Value) -> Value {
        let mut state = self.state();
        state.last_update += 1;
        let mut message = json!({
            "message_id": state.last_update, "date": 1_700_000_000, "chat": {"id": user, "type": "private"},
            "from": {"id": user, "is_bot": false, "first_name": format!("User{user}")},
        });
        message.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        json!({"update_id": state.last_update, "message": message})
    }

    pub fn deliver(&self, updates: impl IntoIterator<Item = Value>) {
        let updates: Vec<_> = updates.into_iter().collect();
        self.state().updates.extend(updates);
        self.shared.1.notify_all();
    }

    pub fn post(&self, user: i64, fields: Value) -> Value {
        let update = self.update(user, fields);
        self.deliver([update.clone()]);
        update
    }

    pub fn say(&self, user: i64, text: &str) -> Value {
        self.post(user, json!({"text": text}))
    }

    pub fn fail(&self, call: &str, responses: impl IntoIterator<Item = HttpResponse>) {
        self.state().faults.insert(call.into(), responses.into_iter().collect());
    }

    pub fn messages(&self, chat: i64) -> Vec<Value> {
        self.state().sent.iter().filter(|it| it["chat_id"] == chat).cloned().collect()
    }

    pub fn texts(&self, chat: i64) -> Vec<String> {
        self.messages(chat).iter().map(|it| it["text"].as_str().unwrap().into()).collect()
    }

    pub fn calls(&self, method: &str) -> Vec<Value> {
        self.state().calls.iter().filter(|it| it.0 == method).map(|it| it.1.clone()).collect()
    }

    /// Waits for a message that has `part`, and gives it.
    #[track_caller]
    pub fn hears(&self, chat: i64, part: &str) -> Value {
        let find = || {
            self.messages(chat).into_iter().find(|it| it["text"].as_str().unwrap().contains(part))
        };
        wait_for(&format!("{part:?} in chat {chat}"), || find().is_some());
        find().unwrap()
    }

    /// Waits until the bot has confirmed every update, and so has them on disk.
    pub fn confirmed(&self) {
        wait_for("the updates to be confirmed", || self.state().updates.is_empty());
    }
}

impl Drop for Telegram {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the chats hold: {:.6000}", json!(self.state().sent).to_string());
        } else {
            assert_eq!(self.state().refused.clone(), [""; 0], "Telegram would refuse these");
        }
    }
}

fn answer((state, news): &(Mutex<State>, Condvar), request: &HttpRequest) -> HttpResponse {
    let mut state = state.lock().unwrap();
    if let Some(file) = request.path.strip_prefix(&format!("/file/bot{TOKEN}/files/")) {
        return HttpResponse::new(200, "application/octet-stream", state.files[file].clone());
    }
    let Some(method) = request.path.strip_prefix(&format!("/bot{TOKEN}/")) else {
        return refusal(401, "Unauthorized", json!({}));
    };
    let params = parameters(request);
    let keys = [method.into(), format!("{method} {}", params["chat_id"])];
    if let Some(fault) = keys.iter().find_map(|key| state.faults.get_mut(key)?.pop_front()) {
        return fault;
    }
    if method == "getUpdates" {
        if state.webhook.is_some() {
            return refusal(
                409,
                "Conflict: can't use getUpdates method while webhook is active",
                json!({}),
            );
        }
        state.updates.retain(|it| it["update_id"].as_i64() >= params["offset"].as_i64());
        let timeout = Duration::from_secs(params["timeout"].as_u64().unwrap_or(0).min(50));
        state =
            news.wait_timeout_while(state, timeout, |state| state.updates.is_empty()).unwrap().0;
    }
    match state.call(method, &params) {
        Ok(result) => {
            state.calls.push((method.into(), params));
            HttpResponse::json(200, json!({"ok": true, "result": result}))
        }
        Err(why) => {
            let is_fair =
                why.contains("not modified") || why.contains("too big") || why.contains("REACTION");
            state.refused.extend((!is_fair).then(|| format!("{why}: {params:.300}")));
            refusal(400, &format!("Bad Request: {why}"), json!({}))
        }
    }
}

/// From JSON or from either kind of form. A file's value is its name and its length.
fn parameters(request: &HttpRequest) -> Value {
    let typed = |name: &str, text: &str| {
        (
            name.to_owned(),
            serde_json::from_str(text).ok().filter(|_| name != "text").unwrap_or(json!(text)),
        )
    };
    let kind = request.headers.get("content-type").map_or("", String::as_str);
    if let Some((_, boundary)) = kind.split_once("boundary=") {
        let part = r#"(?s-u)name="(\w+)"(?:; filename="([^"]*)")?.*?\r\n\r\n(.*?)\r\n--"#;
        let parts = regex::bytes::Regex::new(&format!("{part}{boundary}")).unwrap();
        let field = |it: regex::bytes::Captures<'_>| {
            let text = |at: usize| String::from_utf8_lossy(&it[at]).into_owned();
            it.get(2).map_or_else(
                || typed(&text(1), &text(3)),
                |_| (text(1), json!([text(2), it[3].len()])),
            )
        };
        return parts.captures_iter(&request.body).map(field).collect();
    }
    let form =
        || url::form_urlencoded::parse(&request.body).map(|(name, it)| typed(&name, &it)).collect();
    serde_json::from_slice(&request.body).unwrap_or_else(|_| form())
}

impl State {
    fn call(&mut self, method: &str, params: &Value) -> Result<Value, &'static str> {
        if params["message_thread_id"] == 1 {
            return Err("message thread not found");
        }
        let message = |id: usize, text: &Value| {
            let chat = json!({"id": params["chat_id"], "type": "private"});
            json!({"message_id": id, "date": 1_700_000_000, "chat": chat, "from": me(), "text": text})
        };
        Ok(match method {
            "getMe" => me(),
            "getUpdates" => self.updates.iter().take(100).cloned().collect(),
            "setWebhook" | "deleteWebhook" => {
                self.webhook = (method == "setWebhook").then(|| params.clone());
                json!(true)
            }
            "sendMessage" => {
                let mut sent = params.clone();
                (sent["html"], sent["text"]) = (params["text"].clone(), visible(params)?);
                self.sent.push(sent);
                message(self.sent.len(), &self.sent[self.sent.len() - 1]["text"])
            }
            "editMessageText" => {
                let (id, text) =
                    (params["message_id"].as_u64().unwrap() as usize, visible(params)?);
                let old = self.sent.get_mut(id - 1).filter(|it| it["chat_id"] == params["chat_id"]);
                let old = old.ok_or("message to edit not found")?;
                if old["html"] == params["text"] {
                    return Err("message is not modified");
                }
                (old["html"], old["text"]) = (params["text"].clone(), text.clone());
                message(id, &text)
            }
            "setMessageReaction"
                if !"👍👀❤🔥".contains(params["reaction"][0]["emoji"].as_str().unwrap()) =>
            {
                return Err("REACTION_INVALID");
            }
            "sendChatAction" | "setMessageReaction" => json!(true),
            "sendPhoto" | "sendDocument" | "sendVoice" => message(0, &Value::Null),
            "getFile" => {
                let id = params["file_id"].as_str().filter(|id| self.files.contains_key(*id));
                let id = id.ok_or("file is too big")?;
                json!({"file_id": id, "file_unique_id": id, "file_path": format!("files/{id}")})
            }
            _ => return Err("method not found"),
        })
    }
}

/// A message's text once its markup is parsed, which is what the limit counts.
fn visible(params: &Value) -> Result<Value, &'static str> {
    let mut text = params["text"].as_str().ok_or("message text is empty")?.to_owned();
    if params["parse_mode"] == "HTML" {
        text = without_tags(&text).ok_or("can't parse entities")?;
    }
    match text.trim().chars().count() {
        0 => Err("message text is empty"),
        4097.. => Err("message is too long"),
        _ => Ok(json!(text)),
    }
}

/// `None` unless every tag is one that Telegram knows, and is closed in order.
pub fn without_tags(html: &str) -> Option<String> {
    static TAG: std::sync::LazyLock<Regex> = std::sync::LazyLock::new(|| {
        Regex::new(r#"<(/?)(b|i|u|s|a|code|pre|blockquote)( (href|class)="[^"<>]*")?>"#).unwrap()
    });
    let mut open = Vec::new();
    for tag in TAG.captures_iter(html) {
        match &tag[1] {
            "" => open.push(tag[2].to_owned()),
            _ => (open.pop()? == tag[2]).then_some(())?,
        }
    }
    let text = TAG.replace_all(html, "");
    let is_sound = open.is_empty() && !text.contains('<');
    is_sound.then(|| text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&"))
}
