//! A scripted model provider, which speaks all three wire formats and rejects what real ones do.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use serde_json::{Value, json};

use super::{HttpRequest, HttpResponse, Request, Server, streams};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Api {
    Messages,
    Chat,
    Responses,
}

pub const APIS: [Api; 3] = [Api::Messages, Api::Chat, Api::Responses];

impl Api {
    /// Its name in the settings.
    pub fn setting(self) -> &'static str {
        ["anthropic-messages", "openai-completions", "openai-responses"][self as usize]
    }

    /// The end of its URL.
    pub fn path(self) -> &'static str {
        ["/messages", "/chat/completions", "/responses"][self as usize]
    }
}

/// One response of the model.
#[derive(Clone, Debug, Default)]
pub struct Reply {
    pub thinking: String,
    pub deltas: Vec<String>,
    pub calls: Vec<(String, Value)>,
    /// It ends on the output limit.
    pub truncated: bool,
    /// The connection drops before the stream's last events.
    pub cut: bool,
    pub delay: Duration,
    /// Input and output tokens; the default is 100 and 10.
    pub usage: Option<(u64, u64)>,
}

impl Reply {
    pub fn text(text: &str) -> Self {
        Self { deltas: vec![text.into()], ..Self::default() }
    }

    pub fn call(name: &str, args: Value) -> Self {
        Self::default().and_call(name, args)
    }

    pub fn and_call(mut self, name: &str, args: Value) -> Self {
        self.calls.push((name.into(), args));
        self
    }
}

/// What the provider does with a request.
#[derive(Clone)]
pub enum Step {
    Reply(Reply),
    Http(HttpResponse),
    Decide(Arc<dyn Fn(&Request) -> Step + Send + Sync>),
}

impl From<Reply> for Step {
    fn from(reply: Reply) -> Self {
        Self::Reply(reply)
    }
}

impl From<HttpResponse> for Step {
    fn from(response: HttpResponse) -> Self {
        Self::Http(response)
    }
}

pub fn say(text: &str) -> Step {
    Reply::text(text).into()
}

pub fn call(name: &str, args: Value) -> Step {
    Reply::call(name, args).into()
}

/// An HTTP error with this `type` and `message`.
pub fn fail(status: u16, kind: &str, message: &str) -> Step {
    HttpResponse::json(
        status,
        json!({"type": "error", "error": {"type": kind, "message": message}}),
    )
    .into()
}

/// A step that depends on the request. It may block, to hold a turn open.
pub fn decide(step: impl Fn(&Request) -> Step + Send + Sync + 'static) -> Step {
    Step::Decide(Arc::new(step))
}

/// Plays its script in order and repeats the last step. The test fails if it had to reject a request.
pub struct Provider {
    /// Ends in `/v1`.
    pub url: String,
    pub server: Server,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    script: VecDeque<Step>,
    requests: Vec<Request>,
    rejected: Vec<String>,
}

impl Provider {
    pub fn start(script: impl IntoIterator<Item = Step>) -> Self {
        let state = Arc::new(Mutex::new(State {
            script: script.into_iter().collect(),
            ..State::default()
        }));
        let shared = state.clone();
        let server = Server::start(move |request| answer(&shared, request));
        Self { url: format!("{}/v1", server.url), server, state }
    }

    /// Replaces what is left of the script.
    pub fn play(&self, script: impl IntoIterator<Item = Step>) {
        self.state.lock().unwrap().script = script.into_iter().collect();
    }

    pub fn requests(&self) -> Vec<Request> {
        self.state.lock().unwrap().requests.clone()
    }

    pub fn count(&self) -> usize {
        self.state.lock().unwrap().requests.len()
    }

    #[track_caller]
    pub fn last(&self) -> Request {
        self.state.lock().unwrap().requests.last().cloned().expect("no request was made")
    }
}

impl Drop for Provider {
    fn drop(&mut self) {
        if !thread::panicking() {
            let rejected = std::mem::take(&mut self.state.lock().unwrap().rejected);
            assert!(
                rejected.is_empty(),
                "a real provider would reject these requests: {rejected:?}"
            );
        }
    }
}

fn answer(state: &Mutex<State>, http: HttpRequest) -> HttpResponse {
    let Some(request) = Request::new(http) else {
        return HttpResponse::json(
            404,
            json!({"error": {"type": "not_found_error", "message": "no such path"}}),
        );
    };
    let objection = request.objection();
    let mut step = {
        let mut state = state.lock().unwrap();
        state.requests.push(request.clone());
        state.rejected.extend(objection.clone());
        match objection {
            Some(why) => fail(400, "invalid_request_error", &why),
            None if state.script.len() > 1 => state.script.pop_front().unwrap(),
            None => state.script[0].clone(),
        }
    };
    loop {
        match step {
            Step::Decide(decide) => step = decide(&request),
            Step::Http(response) => return response,
            Step::Reply(reply) => {
                thread::sleep(reply.delay);
                return streams::response(&reply, &request);
            }
        }
    }
}
