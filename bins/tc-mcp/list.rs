//! `tc-mcp list`: asks servers for their tools, and names those so that a model can call them.

use std::{
    collections::HashMap,
    thread,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use serde_json::{Value, json};
use tc_config::{Secrets, Settings, blobs, rule::wildcard, settings::plugins::McpServer};
use tc_events::{Class, Failure, Output, Result, ToolSpec, exit, text};
use tc_extend::{
    mcp::{Listed, Listing},
    spec,
    tools::{self, MAX_NAME_BYTES},
};

use crate::client::{Client, Fault};

/// A run waits for a list that is not saved, so by default it gets less time than a call.
const TIME_LIMIT: Duration = Duration::from_secs(30);
/// A server that took this long to fail is left alone for a while. Others are asked by every run.
const SLOW: Duration = Duration::from_secs(2);
const RETRY_AFTER_SECONDS: i64 = 600;

#[derive(clap::Args, Default)]
pub struct Arguments {
    /// The servers to ask; the default is all
    names: Vec<String>,
    /// Print a JSON line for each tool
    #[arg(long)]
    json: bool,
}

pub fn run(Arguments { names, json }: &Arguments, settings: &Settings) -> Result<u8> {
    let mut servers: Vec<_> = settings.mcp.in_use().collect();
    if let Some(name) = names.iter().find(|name| !servers.iter().any(|it| it.0 == *name)) {
        return Err(Failure::new(
            Class::Usage,
            format!("mcp.servers has no {name} that is enabled"),
        ));
    }
    if servers.is_empty() {
        text::complain("there are no servers; add one to the setting mcp.servers");
    }
    servers.retain(|(name, _)| names.is_empty() || names.contains(name));
    let listings: Vec<_> = thread::scope(|scope| {
        let asked = servers
            .iter()
            .map(|&(name, it)| scope.spawn(move || (name, it, ask(settings, name, it))));
        asked.collect::<Vec<_>>().into_iter().flat_map(|asked| asked.join()).collect()
    });

    let (mut out, mut code) = (Output::default(), 0);
    for (name, server, listing) in listings {
        listing.save(settings, name, server)?;
        listing.warnings.iter().for_each(|warning| text::complain(format!("{name}: {warning}")));
        code = if listing.expires.is_some() { exit::FAILED } else { code };
        for Listed { spec: ToolSpec { name: tool, description, parameters, .. }, .. } in
            listing.tools
        {
            let summary = text::printable(description.trim().lines().next().unwrap_or_default());
            out.copy(match json {
                true => json!({"server": name, "name": tool, "description": description, "parameters": parameters}).to_string(),
                false => format!("{tool}\t{summary}"),
            });
        }
    }
    out.flush().map(|()| code)
}

/// Starts a server only to learn its tools. If it fails, the list is empty and says why.
pub fn ask(settings: &Settings, name: &str, server: &McpServer) -> Listing {
    let start = Instant::now();
    let deadline = start + server.timeout_sec.map_or(TIME_LIMIT, |_| server.timeout());
    let listing = Client::connect(settings, server, false, deadline)
        .and_then(|mut client| listing(&mut client, settings, name, server, deadline));
    listing.unwrap_or_else(|fault| {
        let is_slow = start.elapsed() >= SLOW || matches!(fault, Fault::Silent);
        let (pause, remedy) = match is_slow {
            true => (RETRY_AFTER_SECONDS, "; `tc-mcp list` asks it again"),
            false => (0, ""),
        };
        let warning = secrets(settings, server).redact(&format!("{fault}{remedy}")).into_owned();
        let expires = Some(Timestamp::now().as_second() + pause);
        Listing { warnings: vec![warning], expires, ..Listing::new(settings, server) }
    })
}

/// All that must be kept out of what a server says, its own headers included.
pub fn secrets(settings: &Settings, server: &McpServer) -> Secrets {
    let mut secrets = Secrets::gather(settings);
    let values = server.headers.values().filter_map(|value| match value {
        tc_config::Secret::Command { .. } => None,
        value => value.reveal().ok(),
    });
    values.for_each(|value| secrets.add(value.rsplit(' ').next().unwrap_or_default()));
    secrets
}

/// The server's tools, as a run offers them.
pub fn listing(
    client: &mut Client,
    settings: &Settings,
    name: &str,
    server: &McpServer,
    deadline: Instant,
) -> Result<Listing, Fault> {
    let described = client.tools(deadline)?;
    let own_name = |tool: &Value| tool["name"].as_str().unwrap_or_default().to_owned();
    let mut claims: HashMap<String, usize> = HashMap::new();
    described.iter().for_each(|tool| *claims.entry(legal(&own_name(tool))).or_default() += 1);

    let mut listing =
        Listing { has_handshake: client.has_handshake(), ..Listing::new(settings, server) };
    for tool in &described {
        let own_name = own_name(tool);
        let wanted = |patterns: &Vec<String>| patterns.iter().any(|it| wildcard(it, &own_name));
        if own_name.is_empty() || !server.tools.as_ref().is_none_or(wanted) {
            continue;
        }
        match spec::vet(tool) {
            Ok(spec) => {
                let name = offered_name(name, &own_name, claims[&legal(&own_name)] > 1);
                listing.tools.push(Listed { spec: ToolSpec { name, ..spec }, own_name });
            }
            Err(cause) => listing.warnings.push(format!("skipped {own_name}: {cause}")),
        }
    }
    // Some servers list in no fixed order, which would spoil the provider's cache of the prompt.
    listing.tools.sort_by(|a, b| a.spec.name.cmp(&b.spec.name));
    Ok(listing)
}

/// `SERVER__TOOL`. Where that is too long, or was changed into another's name, a hash ends it.
fn offered_name(server: &str, tool: &str, is_contested: bool) -> String {
    let whole = format!("{server}__{tool}");
    let name = legal(&whole);
    if name.len() <= MAX_NAME_BYTES && (!is_contested || legal(tool) == tool) {
        return name;
    }
    format!("{name:.*}_{:.8}", MAX_NAME_BYTES - 9, blobs::hash(whole.as_bytes()))
}

fn legal(name: &str) -> String {
    name.replace(|c| !tools::fits_a_name(c), "_")
}
