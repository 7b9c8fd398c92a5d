//! A running gateway, and small clients of it.

use std::{
    collections::VecDeque,
    fs::File,
    net::TcpStream,
    sync::{Arc, Condvar, Mutex},
    time::Duration,
};

use serde_json::{Value, json};
use tungstenite::{Message, WebSocket};

use crate::support::*;

pub const TOKEN: &str = "gateway-token-0123456789";
const PATIENCE: Duration = Duration::from_secs(90);

pub struct Served {
    pub running: Running,
    /// `IP:PORT`
    pub address: String,
    agent: ureq::Agent,
}

pub struct Answered {
    pub status: u16,
    pub headers: ureq::http::HeaderMap,
    pub text: String,
}

impl Served {
    pub fn start(home: &Home) -> Self {
        Self::with(home, &[])
    }

    pub fn with(home: &Home, options: &[&str]) -> Self {
        home.configure(json!({"gateway": {"token": TOKEN}}));
        Self::as_configured(home, options)
    }

    /// Its stderr is in `../stderr`.
    pub fn as_configured(home: &Home, options: &[&str]) -> Self {
        let port: &[_] = if options.contains(&"--port") { &[] } else { &["--port=0"] };
        let mut command = home.command(&[&["tinyclaw", "serve"], port, options].concat());
        let mut running =
            Running::start(command.stderr(File::create(home.root.join("stderr")).unwrap()));
        let mut address = None;
        wait_for("the gateway", || {
            let said = home.read("../stderr");
            assert!(running.child.try_wait().unwrap().is_none(), "it ended: {said}");
            address = said
                .split_once("http://")
                .and_then(|it| it.1.split_once(' '))
                .map(|it| it.0.into());
            address.is_some()
        });
        let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
        let agent = config.timeout_global(Some(PATIENCE * 3)).build().into();
        Self { running, address: address.unwrap(), agent }
    }

    /// A POST if there is a body. It has no token unless `headers` do.
    pub fn request(&self, path: &str, headers: &[(&str, &str)], body: Option<&str>) -> Answered {
        let request = ureq::http::Request::builder().uri(format!("http://{}{path}", self.address));
        let request =
            headers.iter().fold(request, |request, (name, it)| request.header(*name, *it));
        let response = match body {
            Some(body) => self.agent.run(request.method("POST").body(body).unwrap()),
            None => self.agent.run(request.body(()).unwrap()),
        };
        let (head, mut body) = response.unwrap().into_parts();
        Answered {
            status: head.status.into(),
            headers: head.headers,
            text: body.read_to_string().unwrap(),
        }
    }

    pub fn get(&self, path: &str) -> Answered {
        self.request(path, &[("authorization", &bearer())], None)
    }

    pub fn post(&self, path: &str, body: Value) -> Answered {
        self.request(path, &[("authorization", &bearer())], Some(&body.to_string()))
    }

    pub fn webhook(&self, message: &str) -> Answered {
        self.post("/webhook", json!({"message": message}))
    }

    pub fn tcp(&self) -> TcpStream {
        let stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
    }

    /// A client that the gateway has taken in, and so misses no later event.
    pub fn client(&self) -> Client {
        let mut client = self.silent_client();
        client.call("presence.list", json!({}));
        client
    }

    pub fn silent_client(&self) -> Client {
        self.client_at(&format!("/ws?token={TOKEN}"))
    }

    pub fn client_at(&self, path: &str) -> Client {
        let url = format!("ws://{}{path}", self.address);
        let socket = tungstenite::client(url, self.tcp()).unwrap().0;
        Client { socket, unread: VecDeque::new(), last_id: 0 }
    }
}

pub fn bearer() -> String {
    format!("Bearer {TOKEN}")
}

impl Answered {
    #[track_caller]
    pub fn json(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        serde_json::from_str(&self.text).unwrap()
    }

    #[track_caller]
    pub fn error(&self, status: u16) -> String {
        self.json(status)["error"]["message"].as_str().unwrap().into()
    }
}

pub struct Client {
    pub socket: WebSocket<TcpStream>,
    /// Frames that came while another was waited for.
    pub unread: VecDeque<Value>,
    last_id: u64,
}

impl Client {
    pub fn send(&mut self, frame: impl ToString) {
        self.socket.send(Message::text(frame.to_string())).unwrap();
    }

    /// The first frame that is wanted. The others stay unread.
    #[track_caller]
    pub fn frame(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(at) = self.unread.iter().position(&is_wanted) {
                return self.unread.remove(at).unwrap();
            }
            let read = self.socket.read();
            let read = read.unwrap_or_else(|error| panic!("{error}; unread: {:?}", self.unread));
            self.unread.extend(serde_json::from_slice::<Value>(&read.into_data()));
        }
    }

    /// Sends a request, and gives its id.
    pub fn ask(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.send(
            json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}),
        );
        self.last_id
    }

    #[track_caller]
    pub fn result(&mut self, id: u64) -> Value {
        let mut frame = self.frame(|frame| frame["id"] == id);
        assert!(frame["error"].is_null(), "{frame}");
        frame["result"].take()
    }

    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let id = self.ask(method, params);
        self.result(id)
    }

    #[track_caller]
    pub fn error(&mut self, method: &str, params: Value) -> Value {
        let id = self.ask(method, params);
        self.frame(|frame| frame["id"] == id)["error"].take()
    }

    #[track_caller]
    pub fn event(&mut self, name: &str) -> Value {
        self.frame(|frame| frame["method"] == name)["params"].take()
    }

    /// The events of this name that have been sent so far.
    pub fn events(&mut self, name: &str) -> Vec<Value> {
        self.call("presence.list", json!({}));
        self.unread
            .iter()
            .filter(|it| it["method"] == name)
            .map(|it| it["params"].clone())
            .collect()
    }

    /// The code that the gateway closes with.
    pub fn closed(&mut self) -> u16 {
        loop {
            if let Message::Close(frame) = self.socket.read().unwrap() {
                return frame.unwrap().code.into();
            }
        }
    }
}

pub fn message(text: &str, session: &str) -> Value {
    json!({"message": text, "sessionKey": session})
}

/// Holds the provider's answers back until it is opened.
#[derive(Clone, Default)]
pub struct Gate(Arc<(Mutex<bool>, Condvar)>);

impl Gate {
    /// Repeats the last message. It waits for the gate first if that holds "slow".
    pub fn echo(&self) -> Step {
        let gate = self.0.clone();
        decide(move |request| {
            let said = request.said().pop().unwrap();
            if said.contains("slow") {
                drop(
                    gate.1.wait_timeout_while(gate.0.lock().unwrap(), PATIENCE * 3, |is_open| {
                        !*is_open
                    }),
                );
            }
            say(&format!("echo: {said}"))
        })
    }

    pub fn open(&self) {
        *self.0.0.lock().unwrap() = true;
        self.0.1.notify_all();
    }
}

/// All the processes below one.
pub fn descendants(pid: i32) -> Vec<i32> {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists =
        threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("children")).ok());
    let children: Vec<i32> =
        lists.collect::<String>().split_whitespace().flat_map(str::parse).collect();
    children.iter().flat_map(|child| descendants(*child)).chain(children.clone()).collect()
}

pub fn is_alive(pid: impl std::fmt::Display) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}
