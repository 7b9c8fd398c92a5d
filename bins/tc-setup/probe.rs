//! Finds out what really answers: a local server's list of models, and a model itself.

use std::time::Duration;

use serde::Deserialize;
use tc_config::{
    driver::{self, Driver},
    models::{KEY_VAR, Known},
};
use tc_events::{Class, Event, Failure, Inbound, Result};
use tc_http::Client;

/// A server on this machine answers at once, or is not there.
const LOCAL_PATIENCE: Duration = Duration::from_secs(1);

/// The chat models that a local server has, or none if it is not running.
pub fn served_by(server: &Known) -> Vec<String> {
    #[derive(Deserialize)]
    struct List {
        data: Vec<Entry>,
    }
    #[derive(Deserialize)]
    struct Entry {
        id: String,
    }
    let list = || -> Option<List> {
        let url = server.url("/models").ok()?;
        let agent = Client::new(LOCAL_PATIENCE, LOCAL_PATIENCE).agent(&url).ok()?;
        let body = agent.get(url.as_str()).call().ok()?.body_mut().read_to_vec().ok()?;
        serde_json::from_slice(&body).ok()
    };
    let ids = list().into_iter().flat_map(|list| list.data).map(|entry| entry.id);
    ids.filter(|id| !id.to_lowercase().contains("embed")).collect()
}

/// Sends `model` one small request, the way that any run would. `key` is one not yet stored.
pub fn ask(model: &str, key: Option<&str>) -> Result<()> {
    let mut command = driver::command();
    // A local server may have to load the model first.
    command.args(["--no-session", "--bare", "--max-tokens=64", "--timeout=120"]);
    command.args(["--set=agent.fallbacks=[]", "--set=models.retries=0", "--model", model]);
    command.envs(key.map(|key| (KEY_VAR, key)));
    let inbound = Inbound { text: "Answer with one word: ready".into(), ..Inbound::default() };
    let mut outcome = Err(Failure::new(Class::Unknown, format!("{model} gave no answer")));
    Driver::new(command).turn(inbound, |line| match line.event {
        // An answer that is cut short proves as much as a whole one.
        Event::Usage(_) => outcome = Ok(()),
        Event::Error(failure) if failure.exit.is_some() && outcome.is_err() => {
            outcome = Err(failure)
        }
        _ => {}
    });
    outcome
}
