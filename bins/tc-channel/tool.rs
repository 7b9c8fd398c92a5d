//! `tc-channel tool`: the stage that runs the message tools.

use std::time::Duration;

use serde_json::Value;
use tc_config::Settings;
use tc_events::{
    Act, Address, Class, Decision, Event, Failure, Line, Outbound, Output, Result, Stage, ToolCall,
    ToolResult, Turn,
};

use crate::send::{self, Fate};

const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Tools {
    turn: Turn,
    session: Option<String>,
}

impl Stage for Tools {
    fn line(&mut self, line: Line<'_>, out: &mut Output) -> Result<()> {
        match line.event {
            Event::ToolCall(ref call) if let Some((act, args)) = allowed(call) => {
                let (ok, output) = match self.run(act, args) {
                    Ok(Fate::Delivered) => (true, "Delivered.".into()),
                    Ok(Fate::Waiting) => {
                        (true, "It waits in the outbox, and will be delivered.".into())
                    }
                    Err(failure) => (false, failure.message),
                };
                let (id, name) = (call.id.clone(), call.name.clone());
                out.emit(&Event::ToolResult(ToolResult {
                    id,
                    name,
                    ok,
                    output,
                    ..ToolResult::default()
                }));
                return Ok(());
            }
            Event::Turn(turn) => self.turn = *turn,
            Event::Session(session) => self.session = Some(session.id),
            _ => {}
        }
        out.copy(line.raw);
        Ok(())
    }
}

fn allowed(call: &ToolCall) -> Option<(Act, &Value)> {
    let verdict = call.verdict.as_ref().filter(|verdict| verdict.decision == Decision::Allow)?;
    let act = match call.name.as_str() {
        "message_send" => Act::Say,
        "message_react" => Act::React,
        "message_typing" => Act::Typing,
        _ => return None,
    };
    Some((act, verdict.args.as_ref().unwrap_or(&call.args)))
}

impl Tools {
    /// Only `message_send`, which needs leave, reaches beyond the chat that the turn came from.
    fn run(&self, act: Act, args: &Value) -> Result<Fate> {
        let origin = &self.turn.origin;
        let arg =
            |name: &str| crate::platform::string(&args[name]).filter(|it| !it.trim().is_empty());
        let needed = |name: &str, value: Option<String>| {
            value.ok_or_else(|| Failure::new(Class::Usage, format!("`{name}` is missing")))
        };
        if act != Act::Say && origin.peer.is_none() {
            return Err(Failure::new(Class::Usage, "this turn did not come from a chat"));
        }
        let given = |name| arg(name).filter(|_| act == Act::Say);
        let channel = needed("channel", given("channel").or_else(|| origin.channel.clone()))?;
        let is_same_channel = origin.channel.as_ref() == Some(&channel);
        let peer =
            needed("to", given("to").or_else(|| origin.peer.clone().filter(|_| is_same_channel)))?;
        let text = match act {
            Act::Say => needed("text", arg("text"))?,
            Act::React => needed("emoji", arg("emoji"))?,
            _ => String::new(),
        };
        let outbox = crate::outbox(&channel, Settings::load(&self.turn.workspace)?)?;
        let mut to = Address { peer, thread: given("thread"), ..Address::default() };
        if is_same_channel && origin.peer.as_ref() == Some(&to.peer) && to.thread.is_none() {
            let sql = "SELECT job -> 'to' FROM lanes WHERE job IS NOT NULL AND job ->> '$.inbound.session' = ?";
            to = match outbox.store.value::<String>(sql, [&self.session])? {
                Some(answered) => outbox.store.parse(&answered)?,
                None => Address { thread: origin.thread.clone(), group: origin.group, ..to },
            };
        }
        let outbound =
            Outbound { text, to: Some(to), id: None, act, session: self.session.clone() };
        send::deliver(&outbox, &outbound, PATIENCE)
    }
}
