//! `tc-mcp tool`: runs calls on servers. Each starts at its first call, and lasts for the turn.

use std::{collections::HashMap, path::PathBuf, time::Instant};

use serde_json::Value;
use tc_config::{Settings, settings::plugins::McpServer};
use tc_events::{Event, Line, Output, Result, Stage, ToolCall, ToolResult};
use tc_extend::{
    args::Args,
    mcp::{Listed, Listing},
};

use crate::{
    client::{Client, Fault},
    content, list,
};

#[derive(Default)]
pub struct Calls {
    workspace: PathBuf,
    /// By the name of their server.
    clients: HashMap<String, Client>,
}

/// A tool, and the server that has it.
struct Target<'a> {
    name: &'a str,
    server: &'a McpServer,
    listing: &'a Listing,
    tool: &'a Listed,
}

impl Stage for Calls {
    fn line(&mut self, line: Line<'_>, out: &mut Output) -> Result<()> {
        match line.event {
            Event::ToolCall(call) => {
                if let Some(result) = self.run(&call)? {
                    let ToolCall { id, name, .. } = *call;
                    out.emit(&Event::ToolResult(ToolResult { id, name, ..result }));
                    return Ok(());
                }
            }
            Event::Turn(turn) => *self = Self { workspace: turn.workspace, ..Self::default() },
            _ => {}
        }
        out.copy(line.raw);
        Ok(())
    }
}

impl Calls {
    /// Nothing, for a call that is not allowed or that no server has the tool for.
    fn run(&mut self, call: &ToolCall) -> Result<Option<ToolResult>> {
        let Some(Args(args)) = Args::allowed(call) else { return Ok(None) };
        let settings = Settings::load(&self.workspace)?;
        for (name, server) in settings.mcp.in_use() {
            let listing = Listing::saved(&settings, name, server)
                .unwrap_or_else(|| list::ask(&settings, name, server));
            let Some(tool) = listing.tools.iter().find(|it| it.spec.name == call.name) else {
                continue;
            };
            let target = Target { name, server, listing: &listing, tool };
            let outcome = self.call(&settings, &target, args);
            let secrets = list::secrets(&settings, server);
            return Ok(Some(match outcome {
                Ok(result) => content::from_server(&result, &secrets),
                Err(fault) => {
                    let output = format!("the MCP server {name}: {fault}");
                    ToolResult { output: secrets.redact(&output).into(), ..ToolResult::default() }
                }
            }));
        }
        Ok(None)
    }

    /// A call is never sent twice, since the first may have had its effect.
    fn call(
        &mut self,
        settings: &Settings,
        target: &Target<'_>,
        args: &Value,
    ) -> Result<Value, Fault> {
        let Target { name, server, tool, .. } = *target;
        let deadline = Instant::now() + server.timeout();
        let kept = self.clients.remove(name).and_then(|mut it| it.is_alive().then_some(it));
        let mut client = kept.map_or_else(|| connect(settings, target, deadline), Ok)?;
        let outcome = client.call(&tool.own_name, &tool.spec.parameters.value(), args, deadline);
        // A server that hung or broke is stopped, and the next call gets a fresh one.
        if matches!(outcome, Ok(_) | Err(Fault::Refused(_))) {
            self.clients.insert(name.into(), client);
        }
        outcome
    }
}

/// While the server is running anyway, its saved list is brought up to date.
fn connect(settings: &Settings, target: &Target<'_>, deadline: Instant) -> Result<Client, Fault> {
    let Target { name, server, listing: saved, .. } = *target;
    let mut client = Client::connect(settings, server, saved.has_handshake, deadline)?;
    let listing = list::listing(&mut client, settings, name, server, deadline)?;
    listing.save(settings, name, server)?;
    Ok(client)
}
