//! `tc-mcp serve`: our tools, for a client of either era on stdin and stdout.

mod pipeline;
mod queue;

use std::{
    io::{self, Write},
    sync::Arc,
    thread,
};

use serde_json::{Value, json};
use tc_config::{Settings, rule::Rule};
use tc_events::{Reader, Result, ToolSpec};

use self::{
    pipeline::Pipeline,
    queue::{Job, Queue},
};
use crate::{
    content,
    protocol::{self, RpcError, STATELESS, WITH_HANDSHAKE},
};

/// How long a client may keep the list of tools, which does not change while we run.
const LIST_TTL_MS: u32 = 60_000;

#[derive(clap::Args)]
pub struct Arguments {
    /// Offer these tools, with commas between, in place of the usual ones
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    tools: Option<Vec<String>>,
    /// Give leave: read, write, net, host or a tool's name, with an optional (pattern)
    #[arg(long, value_name = "RULE")]
    allow: Vec<Rule>,
    /// Refuse what matches, whatever leave is given
    #[arg(long, value_name = "RULE")]
    deny: Vec<Rule>,
}

/// This thread answers all but calls, so that a client is heard while one runs.
pub fn run(arguments: &Arguments, settings: Settings) -> Result<u8> {
    let pipeline = Pipeline::new(arguments, settings)?;
    let tools = pipeline.tools.clone();
    let queue = Arc::new(Queue::default());
    let (sender, jobs) = std::sync::mpsc::channel::<Job>();
    let shared = queue.clone();
    let worker = thread::spawn(move || {
        for job in jobs {
            let result = content::for_client(&pipeline.call(&job, &shared));
            if shared.finish(&job.id) {
                reply(&job.id, Ok(result), job.is_stateless);
            }
        }
    });

    let mut input = Reader::new(io::stdin().lock());
    while let Some(line) = input.read()? {
        let Ok(message) = serde_json::from_slice::<Value>(line.bytes) else {
            reply(&Value::Null, Err(RpcError::new(protocol::PARSE_ERROR, "not JSON")), false);
            continue;
        };
        let (id, params) = (&message["id"], &message["params"]);
        let version = &params["_meta"][protocol::VERSION_KEY];
        let outcome = match message["method"].as_str() {
            Some(protocol::CANCELLED) => {
                queue.cancel(&params["requestId"]);
                continue;
            }
            Some(_) if id.is_null() => continue,
            Some(_) if !version.is_null() && version != STATELESS => Err(unsupported(version)),
            Some("tools/call") => match job(id, params, &tools) {
                Ok(job) => {
                    queue.add(id);
                    // It fails only if the worker has panicked, which `join` reports.
                    let _ = sender.send(job);
                    continue;
                }
                Err(error) => Err(error),
            },
            Some(method) => answer(method, params, &tools),
            None => Err(RpcError::new(protocol::INVALID_REQUEST, "a request needs a method")),
        };
        reply(id, outcome, !version.is_null());
    }
    drop(sender);
    Ok(u8::from(worker.join().is_err()))
}

fn answer(method: &str, params: &Value, tools: &[ToolSpec]) -> Result<Value, RpcError> {
    Ok(match method {
        "server/discover" => json!({
            "supportedVersions": [STATELESS], "capabilities": {"tools": {}},
            "ttlMs": LIST_TTL_MS, "cacheScope": "private",
        }),
        "initialize" => {
            let agreed = WITH_HANDSHAKE.into_iter().find(|it| params["protocolVersion"] == *it);
            json!({
                "protocolVersion": agreed.unwrap_or(WITH_HANDSHAKE[0]),
                "capabilities": {"tools": {}}, "serverInfo": protocol::identity(),
            })
        }
        "tools/list" => {
            let describe = |ToolSpec { name, description, parameters, .. }: &ToolSpec| json!({"name": name, "description": description, "inputSchema": parameters});
            let tools: Vec<_> = tools.iter().map(describe).collect();
            json!({"tools": tools, "ttlMs": LIST_TTL_MS, "cacheScope": "private"})
        }
        "ping" => json!({}),
        _ => return Err(RpcError::no_such_method(method)),
    })
}

fn job(id: &Value, params: &Value, tools: &[ToolSpec]) -> Result<Job, RpcError> {
    let invalid = |message| RpcError::new(protocol::INVALID_PARAMS, message);
    let name = &params["name"];
    let tool = tools.iter().find(|tool| *name == tool.name);
    let tool = tool.ok_or_else(|| invalid(format!("there is no tool {name}")))?;
    let args = match &params["arguments"] {
        Value::Null => json!({}),
        args @ Value::Object(_) => args.clone(),
        _ => return Err(invalid("`arguments` must be an object".into())),
    };
    let is_stateless = params["_meta"][protocol::VERSION_KEY] == STATELESS;
    Ok(Job { id: id.clone(), name: tool.name.clone(), args, is_stateless })
}

fn unsupported(version: &Value) -> RpcError {
    let error = RpcError::new(protocol::UNSUPPORTED_VERSION, "unsupported protocol version");
    RpcError { data: json!({"supported": [STATELESS], "requested": version}), ..error }
}

fn reply(id: &Value, mut outcome: Result<Value, RpcError>, is_stateless: bool) {
    if let (Ok(result), true) = (&mut outcome, is_stateless) {
        result["resultType"] = "complete".into();
        result["_meta"] = json!({protocol::SERVER_KEY: protocol::identity()});
    }
    // A client that has gone closes our input too, which ends us.
    let _ = writeln!(io::stdout().lock(), "{}", protocol::response(id, outcome));
}
