//! The stage behind `PROGRAM tool`, for tools whose result is only text.

use serde::de::DeserializeOwned;
use serde_json::Value;
use tc_events::{
    Class, Decision, Event, Failure, Line, OrFail, Output, Result, Stage, ToolCall, ToolResult,
    Turn, stage,
};

/// An allowed call, with the turn that it is for. Nothing in the call can speak for that.
pub struct Call<'a> {
    /// The tool.
    pub name: &'a str,
    /// The session's name.
    pub session: &'a str,
    /// The turn.
    pub turn: &'a Turn,
    /// For warnings.
    pub out: &'a mut Output,
    /// Set it if the result holds text from the web or from a stranger.
    pub untrusted: &'a mut bool,
    /// Add the responses and the USD of the turns that the call ran: they count against its own.
    pub spent: &'a mut (u32, f64),
    call: &'a ToolCall,
}

impl Call<'_> {
    /// The arguments that were judged. One that does not fit as it is may be respelt, since models
    /// quote numbers and flags, leave ids bare, and give `""` for what they have no use for.
    pub fn arguments<T: DeserializeOwned>(&self) -> Result<T> {
        let rewritten = self.call.verdict.as_ref().and_then(|verdict| verdict.args.as_ref());
        let (mut args, mut respelt) = (rewritten.unwrap_or(&self.call.args).clone(), Vec::new());
        loop {
            let error = match serde_path_to_error::deserialize(&args) {
                Ok(arguments) => return Ok(arguments),
                Err(error) => error,
            };
            let name = error.path().to_string();
            let other = args.get(&name).filter(|_| !respelt.contains(&name)).and_then(respell);
            args[&name] = other.ok_or(error).or_fail(Class::Input, "bad arguments")?;
            respelt.push(name);
        }
    }
}

fn respell(value: &Value) -> Option<Value> {
    match value {
        Value::Number(number) => Some(number.to_string().into()),
        Value::String(text) if text.trim().is_empty() => Some(Value::Null),
        Value::String(text) => {
            text.to_lowercase().parse().ok().filter(|it: &Value| it.is_number() || it.is_boolean())
        }
        _ => None,
    }
}

/// Replaces each allowed call to one of `names` with its result, and gives the exit code.
pub fn serve(names: &[&str], answer: impl FnMut(Call<'_>) -> Result<String>) -> u8 {
    stage::run(&mut Server { names, answer, session: String::new(), turn: None })
}

struct Server<'a, F> {
    names: &'a [&'a str],
    answer: F,
    session: String,
    turn: Option<Box<Turn>>,
}

impl<F: FnMut(Call<'_>) -> Result<String>> Stage for Server<'_, F> {
    fn line(&mut self, line: Line<'_>, out: &mut Output) -> Result<()> {
        match line.event {
            Event::ToolCall(call) if self.names.contains(&&*call.name) && is_allowed(&call) => {
                let (name, session) = (&call.name, &self.session);
                let (mut untrusted, mut spent) = (false, (0, 0.0));
                let answer = match &self.turn {
                    Some(turn) => (self.answer)(Call {
                        name,
                        session,
                        turn,
                        out,
                        untrusted: &mut untrusted,
                        spent: &mut spent,
                        call: &call,
                    }),
                    None => Err(Failure::new(Class::Input, "no `turn` came before the call")),
                };
                let (ok, output) = (answer.is_ok(), answer.unwrap_or_else(|it| it.message));
                let ToolCall { id, name, .. } = *call;
                let (rounds, cost) = spent;
                let result = ToolResult {
                    id,
                    name,
                    ok,
                    output,
                    untrusted,
                    rounds,
                    cost,
                    ..ToolResult::default()
                };
                out.emit(&Event::ToolResult(result));
                return Ok(());
            }
            Event::Session(session) => (self.session, self.turn) = (session.id, None),
            Event::Turn(turn) => self.turn = Some(turn),
            _ => {}
        }
        out.copy(line.raw);
        Ok(())
    }
}

fn is_allowed(call: &ToolCall) -> bool {
    call.verdict.as_ref().is_some_and(|verdict| verdict.decision == Decision::Allow)
}
