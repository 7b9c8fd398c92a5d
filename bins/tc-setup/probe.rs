//! Finds out whether a model really answers.

use tc_config::{
    driver::{self, Driver},
    models::KEY_VAR,
};
use tc_events::{Class, Event, Failure, Inbound, Result};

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
