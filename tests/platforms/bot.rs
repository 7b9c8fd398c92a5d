//! A home with a model and one platform.

use std::{
    fs::{self, File},
    io::Write,
    process::Stdio,
};

use serde_json::{Value, json};

use super::mock::*;
use crate::support::*;

pub struct Bot {
    pub home: Home,
    pub chat: Mock,
    pub model: Provider,
}

impl Bot {
    /// It collects nothing: each message that finds its chat idle is a turn.
    pub fn new(rules: Rules, settings: Value) -> Self {
        let (mut home, chat) = (Home::new(), Mock::start(rules));
        home.set_env("BOT", TOKEN);
        home.set_env("APP", SECRET);
        home.put("../stderr", "");
        let model = home.serve([say("unused")]);
        home.configure(json!({
            "pipeline": {"collectWindowMs": 0},
            "channels": {rules.name: with(settings, json!({"baseUrl": chat.url}))},
        }));
        Self { home, chat, model }
    }

    pub fn serve(&self) -> Running {
        let stderr = File::options().append(true).open(self.home.root.join("stderr")).unwrap();
        Running::start(self.home.command(&["tinyclaw", "serve", "--port=0"]).stderr(stderr))
    }

    /// Starts the listener alone, whose messages [`Self::heard`] gives.
    pub fn listen(&self) -> Running {
        let script = format!("exec tc-channel {} >> ../heard 2>> ../stderr", self.chat.name);
        self.home.put("../heard", "");
        self.home.start(&["bash", "-c", &script])
    }

    /// Waits for the message with this text, and gives all up to it.
    #[track_caller]
    pub fn heard(&self, last: &str) -> Vec<Value> {
        let (read, wanted) = (|| self.home.read("../heard"), format!("\"text\":{}", json!(last)));
        wait_for(last, || read().rsplit_once('\n').is_some_and(|it| it.0.contains(&wanted)));
        of_type(&events(&read()), "inbound")
    }

    pub fn send(&self, text: &str, peer: &str, options: &[&str]) -> Ran {
        let to = format!("{}:{peer}", self.chat.name);
        self.home.pipe(text, &[&["tinyclaw", "send", &to], options].concat())
    }

    pub fn deliver(&self, outbound: Value) {
        let line = ndjson(&[with(outbound, json!({"type": "outbound"}))]);
        assert_eq!(
            self.home.pipe(line, &["tc-channel", "deliver", self.chat.name]).ok().stderr,
            ""
        );
    }

    /// Shows `draft`, and then has `whole` take its place.
    pub fn stream(&self, peer: &str, draft: &str, whole: &str) {
        let mut command = self.home.command(&["tc-channel", "deliver", self.chat.name]);
        let deliverer = Running::start(command.stdin(Stdio::piped()));
        let give = |act, text| {
            let to = json!({"peer": peer});
            let line = json!({"type": "outbound", "id": "1", "to": to, "act": act, "text": text});
            writeln!(deliverer.child.stdin.as_ref().unwrap(), "{line}").unwrap();
        };
        give("draft", draft);
        self.chat.hears(peer, draft);
        give("say", whole);
        deliverer.wait().ok();
    }

    /// All that was written to stderr and the log, which must hold no secret.
    pub fn complaints(&self) -> String {
        let logs = fs::read_dir(self.home.state.join("logs")).into_iter().flatten();
        let logs: String = logs.map(|it| self.home.read(it.unwrap().path())).collect();
        let said = self.home.read("../stderr") + &logs;
        assert_lacks(&said, "canary");
        said
    }

    /// With a wrong secret in `variable`, this command stops and names the setting.
    #[track_caller]
    pub fn refuses(&mut self, variable: &str, script: &str, setting: &str) {
        self.home.set_env(variable, "wrong-canary");
        let stderr = self.home.sh(script).exits(77).stderr;
        assert_has(&stderr, setting);
        assert_lacks(&stderr, "canary");
    }
}
