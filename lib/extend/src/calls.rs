//! The stage behind `PROGRAM tool`, for tools whose result is only text.

use serde::de::DeserializeOwned;
use tc_events::{Class, Event, Failure, Line, Output, Result, Stage, ToolResult, Turn, stage};

use crate::args::Args;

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
    /// The arguments that were judged.
    pub args: Args<'a>,
}

impl Call<'_> {
    /// The arguments as a `T`.
    pub fn arguments<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(self.args.parse()?)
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
            Event::ToolCall(ref call)
                if self.names.contains(&&*call.name)
                    && let Some(args) = Args::allowed(call) =>
            {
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
                        args,
                    }),
                    None => Err(Failure::new(Class::Input, "no `turn` came before the call")),
                };
                let (ok, output) = (answer.is_ok(), answer.unwrap_or_else(|it| it.message));
                let (id, name) = (call.id.clone(), name.clone());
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
