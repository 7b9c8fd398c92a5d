//! What the mocks share: an API that records, refuses and fails on request, and a socket.

pub mod discord;
pub mod gateway;
pub mod qq;
pub mod slack;
mod socket;
pub mod whatsapp;

use std::{
    collections::{BTreeMap, VecDeque},
    sync::{Arc, Mutex, MutexGuard},
    thread,
};

use serde_json::{Value, json};

pub use self::socket::{Order, Wire};
use crate::support::*;

/// Every secret has `canary` in it.
pub const TOKEN: &str = "bot-token-canary";
pub const SECRET: &str = "app-secret-canary";
pub const PNG: &[u8] = b"\x89PNG\r\n\x1a\n and so on";

/// How a platform behaves.
#[derive(Clone, Copy)]
pub struct Rules {
    pub name: &'static str,
    /// An error is a refusal of something that no client should ask.
    pub api: fn(&mut State, &Call) -> Result<HttpResponse, HttpResponse>,
    /// Sees each frame of a socket, and null between them.
    pub socket: fn(&mut State, &mut Wire, &Value),
}

#[derive(Default)]
pub struct State {
    pub url: String,
    pub socket_url: String,
    pub calls: Vec<Call>,
    /// What the chats show, each with `chat`, `text`, and the `params` that made it.
    pub messages: Vec<Value>,
    /// What the platform has to tell the bot.
    pub events: Vec<Value>,
    /// What the bot sent on its sockets.
    pub frames: Vec<Value>,
    /// For the newest socket.
    pub orders: VecDeque<Order>,
    pub sockets: usize,
    /// Counts the sessions, or the addresses of sockets, that were given out.
    pub tickets: usize,
    /// Changes with each new access token.
    pub epoch: usize,
    pub refused: Vec<String>,
    troubles: Vec<(&'static str, Trouble)>,
}

#[derive(Clone)]
pub struct Call {
    /// Such as `POST /channels/1/messages`.
    pub route: String,
    /// From the query and the body. A form's file is `file`, with `name` and `text`.
    pub params: Value,
    pub headers: BTreeMap<String, String>,
}

pub enum Trouble {
    Answer(HttpResponse),
    /// The call takes effect, and the connection drops.
    LostAnswer,
}

pub struct Mock {
    pub name: &'static str,
    pub url: String,
    pub socket_port: u16,
    state: Arc<Mutex<State>>,
    _servers: [Server; 2],
}

impl Mock {
    pub fn start(rules: Rules) -> Self {
        let state = Arc::<Mutex<State>>::default();
        let (for_api, for_sockets) = (state.clone(), state.clone());
        let api = Server::start(move |it| for_api.lock().unwrap().answer(rules, Call::new(it)));
        let sockets = Server::raw(move |stream| socket::serve(stream, &for_sockets, rules));
        let (url, socket_port) = (api.url.clone(), sockets.port);
        let mock = Self { name: rules.name, url, socket_port, state, _servers: [api, sockets] };
        mock.state().url = mock.url.clone();
        mock.state().socket_url = format!("ws://127.0.0.1:{socket_port}");
        mock
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn push(&self, event: Value) {
        self.state().events.push(event);
    }

    pub fn order(&self, order: Order) {
        self.state().orders.push_back(order);
    }

    /// Spoils the next call, other than typing, whose route ends with `route`.
    pub fn spoil(&self, route: &'static str, trouble: Trouble) {
        self.state().troubles.push((route, trouble));
    }

    pub fn calls(&self, route: &str) -> Vec<Value> {
        let calls = self.state().calls.clone();
        calls.into_iter().filter(|it| it.route.ends_with(route)).map(|it| it.params).collect()
    }

    pub fn messages(&self, chat: &str) -> Vec<Value> {
        self.state().messages.iter().filter(|it| it["chat"] == chat).cloned().collect()
    }

    pub fn texts(&self, chat: &str) -> Vec<String> {
        self.messages(chat).iter().map(|it| text(&it["text"]).into()).collect()
    }

    /// Waits for a message that has `part`, and gives the params that made it.
    #[track_caller]
    pub fn hears(&self, chat: &str, part: &str) -> Value {
        let find = || self.messages(chat).into_iter().find(|it| text(&it["text"]).contains(part));
        wait_for(&format!("{part:?} in {chat}"), || find().is_some());
        find().unwrap()["params"].take()
    }

    /// Holds the model's answer back until the chat shows that it is on its way.
    pub fn after_typing(&self, step: Step) -> Step {
        let state = self.state.clone();
        decide(move |_| {
            wait_for("typing", || state.lock().unwrap().calls.iter().any(Call::is_typing));
            step.clone()
        })
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        let refused = std::mem::take(&mut self.state().refused);
        assert!(thread::panicking() || refused.is_empty(), "the mock refused {refused:#?}");
    }
}

impl State {
    fn answer(&mut self, rules: Rules, call: Call) -> HttpResponse {
        self.calls.push(call.clone());
        let at = self.troubles.iter().position(|(route, _)| call.route.ends_with(route));
        let trouble = at.filter(|_| !call.is_typing()).map(|at| self.troubles.remove(at).1);
        if let Some(Trouble::Answer(response)) = trouble {
            return response;
        }
        let response = (rules.api)(self, &call).unwrap_or_else(|refusal| {
            let said = String::from_utf8_lossy(&refusal.pieces[0]);
            self.refused.push(format!("{} {}: {said}", call.route, call.params));
            refusal
        });
        HttpResponse { cut: trouble.is_some(), ..response }
    }

    /// Shows a message, and gives its place in `messages`.
    fn show(&mut self, chat: &str, text: &str, params: &Value) -> usize {
        self.messages.push(json!({"chat": chat, "text": text, "params": params}));
        self.messages.len() - 1
    }
}

impl Call {
    fn new(request: HttpRequest) -> Self {
        let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
        let kind = request.headers.get("content-type").map_or("", String::as_str);
        let body = String::from_utf8_lossy(&request.body);
        let mut params = serde_json::from_str(&body).unwrap_or(json!({}));
        let form = if kind.ends_with("urlencoded") { &body } else { "" };
        for (name, value) in url::form_urlencoded::parse(format!("{query}&{form}").as_bytes()) {
            params[&*name] = value.into();
        }
        if let Some((_, boundary)) = kind.split_once("boundary=") {
            let boundary = format!("--{boundary}");
            for (head, value) in body.split(&boundary).filter_map(|it| it.split_once("\r\n\r\n")) {
                let (names, value) = (Vec::from_iter(head.split('"')), &value[..value.len() - 2]);
                match names.get(3) {
                    Some(name) => params["file"] = json!({"name": name, "text": value}),
                    None => params[names[1]] = value.into(),
                }
            }
        }
        Self { route: format!("{} {path}", request.method), params, headers: request.headers }
    }

    /// The method, and then the segments of the path.
    fn parts(&self) -> Vec<&str> {
        self.route.split('/').map(str::trim).collect()
    }

    fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    fn is_typing(&self) -> bool {
        self.route.ends_with("/typing")
            || self.params["name"] == "eyes"
            || ["typing_indicator", "input_notify"].iter().any(|it| self.params[it].is_object())
    }
}

fn ok(body: Value) -> Result<HttpResponse, HttpResponse> {
    Ok(HttpResponse::json(200, body))
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn with(mut object: Value, more: Value) -> Value {
    object.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    object
}
