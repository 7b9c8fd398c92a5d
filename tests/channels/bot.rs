//! A home with a Telegram bot and a model.

use std::{
    fs::File,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use serde_json::{Value, json};

use super::mock::{TOKEN, Telegram};
use crate::support::*;

pub const OWNER: i64 = 1001;
pub const GUEST: i64 = 2002;
pub const GROUP: i64 = -100_500;

pub struct Bot {
    pub home: Home,
    pub chat: Telegram,
    pub model: Provider,
}

impl Bot {
    /// It collects nothing: each message that finds its chat idle is a turn.
    pub fn new(script: impl IntoIterator<Item = Step>) -> Self {
        let (mut home, chat) = (Home::new(), Telegram::start());
        home.set_env("BOT", TOKEN);
        let model = home.serve(script);
        home.configure(json!({
            "pipeline": {"collectWindowMs": 0},
            "channels": {"telegram": {"token": "${BOT}", "baseUrl": chat.url, "allowFrom": [OWNER]}},
        }));
        Self { home, chat, model }
    }

    pub fn set(&self, telegram: Value) {
        self.home.configure(json!({"channels": {"telegram": telegram}}));
    }

    pub fn serve(&self) -> Running {
        serve(&self.home)
    }

    /// Says something as the owner, and waits for an answer that has `part`.
    #[track_caller]
    pub fn ask(&self, text: &str, part: &str) -> Value {
        self.chat.say(OWNER, text);
        self.chat.hears(OWNER, part)
    }

    /// Takes a stranger through pairing. The gateway must be running.
    pub fn pair(&self, user: i64) {
        self.chat.say(user, "let me in");
        self.home.claw(&["pair", "approve", &self.code(user)]).ok();
        self.chat.hears(user, "You are paired");
    }

    pub fn code(&self, user: i64) -> String {
        let invitation = self.chat.hears(user, "pair approve ");
        invitation["text"].as_str().unwrap().split_once("pair approve ").unwrap().1[..8].into()
    }

    /// Runs SQL on the channel's store, to make time pass.
    pub fn sql(&self, sql: &str) {
        let store = rusqlite::Connection::open(self.home.state.join("chats/telegram.db")).unwrap();
        store.execute_batch(sql).unwrap();
    }

    /// All that the model was last told by people.
    pub fn told(&self) -> String {
        self.model.last().said().join("\n")
    }
}

/// Its stderr is added to `../stderr`.
pub fn serve(home: &Home) -> Running {
    let stderr = File::options().create(true).append(true).open(home.root.join("stderr")).unwrap();
    Running::start(home.command(&["tinyclaw", "serve", "--port=0"]).stderr(stderr))
}

/// Holds back a response until it is opened.
#[derive(Clone, Default)]
pub struct Gate(Arc<AtomicBool>);

impl Gate {
    pub fn before(&self, step: Step) -> Step {
        let gate = self.clone();
        decide(move |_| {
            gate.pass();
            step.clone()
        })
    }

    /// At a gate that is never opened, the thread ends with the process.
    pub fn pass(&self) {
        while !self.0.load(Ordering::SeqCst) {
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
    }

    pub fn open(&self) {
        self.0.store(true, Ordering::SeqCst);
    }
}
