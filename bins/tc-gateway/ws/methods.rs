//! The table of methods. Most only pass their work to the program that owns it.

use std::{collections::BTreeSet, sync::atomic::Ordering::Relaxed};

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tc_config::models;
use tc_events::{Class, OrFail, Result};

use super::{
    Client, chat,
    frames::{Fault, Outcome},
};
use crate::{
    approvals, config, extensions,
    gateway::{Gateway, Phase, blocking, parse},
    heap, http, markdown,
    serve::Server,
    sessions, token,
};

/// A request's parameters.
struct Params(Value);

pub async fn call(client: &Client, method: &str, id: &Value, params: Value) -> Outcome {
    let (server, gateway, params) = (&client.server, &client.server.gateway, Params(params));
    Ok(match method {
        "connect" => connect(client, &params)?,
        "chat.send" => chat::send(client, parse(params.0)?, false).await?,
        "chat.stream" => chat::send(client, parse(params.0)?, true).await?,
        "agent" => chat::agent(client, id, parse(params.0)?)?,
        "chat.abort" | "agent:abort" => chat::abort(client, parse(params.0)?)?,
        "sessions.list" => {
            let limit = params.option::<u32>("limit")?;
            let sessions = sessions::list(gateway, &Vec::from_iter(limit.as_deref())).await?;
            json!({"count": sessions.len(), "sessions": sessions})
        }
        "sessions.get" => get_session(gateway, &params).await?,
        "sessions.clear" => {
            let name = params.session()?;
            json!({"cleared": sessions::clear(gateway, &name).await?, "sessionKey": name})
        }
        "sessions.clearAll" => json!({"cleared": sessions::clear_all(gateway).await?}),
        "config.get" => get_config(gateway).await?,
        "config.reload" => config::reload(gateway).await,
        "health" => health(server).await,
        "system.shutdown" => {
            gateway.enter(Phase::Draining);
            json!({"status": "shutting_down"})
        }
        "channels.list" => json!(server.chats.status()),
        "channels.send" => send_to_chat(gateway, &params).await?,
        "models.list" => json!({"models": http::list_models(gateway).await?}),
        "exec.pending" => json!({"approvals": approvals::pending(gateway).await?}),
        "exec.approve" | "exec.deny" => {
            let (id, text, me) = (params.text("id")?, params.get("text")?, client.outbox.client);
            json!({"resolved": approvals::answer(gateway, me, &id, method == "exec.approve", text).await?})
        }
        "memory.search" => search_memory(gateway, &params).await?,
        "memory.store" => store_memory(gateway, &params).await?,
        "cron.list" => json!({"jobs": gateway.records("tc-cron", &["list", "--json"], &[]).await?}),
        "cron.log" => json!({"runs": gateway.records("tc-cron", &["log", "--json"], &[]).await?}),
        "cron.add" => add_job(gateway, &params).await?,
        "cron.remove" => {
            let args = ["remove", "--json", "--", &params.text("id")?];
            json!(gateway.records("tc-cron", &args, &[]).await?.pop())
        }
        "presence.list" => {
            let entries = server.presence.list();
            json!({"count": entries.len(), "entries": entries})
        }
        "presence.upsert" => {
            let id = params.text("id")?;
            server.presence.upsert(&id, params.get("role")?);
            json!({"id": id, "upserted": true})
        }
        "markdown.parse" => {
            let text = params.text("text")?;
            json!({"nodes": blocking(move || markdown::nodes(&text)).await})
        }
        _ => {
            let added = gateway.settings().gateway.methods.get(method).cloned();
            let added = added.ok_or_else(|| Fault::NoMethod(method.into()))?;
            let printed = extensions::run(gateway, method, added.run, &params.0).await?;
            serde_json::from_str(&printed).unwrap_or_else(|_| printed.trim_end().into())
        }
    })
}

impl Params {
    /// With an `Option`, the parameter may be left out.
    fn get<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        T::deserialize(&self.0[name]).or_fail(Class::Usage, name)
    }

    fn text(&self, name: &str) -> Result<String> {
        self.get(name)
    }

    fn session(&self) -> Result<String> {
        sessions::name(&self.text("sessionKey")?)
    }

    /// The option of the same name, if the parameter is given.
    fn option<T: DeserializeOwned + ToString>(&self, name: &str) -> Result<Option<String>> {
        self.renamed::<T>(name, name)
    }

    fn renamed<T: DeserializeOwned + ToString>(
        &self,
        name: &str,
        option: &str,
    ) -> Result<Option<String>> {
        Ok(self.get::<Option<T>>(name)?.map(|value| format!("--{option}={}", value.to_string())))
    }
}

fn connect(client: &Client, params: &Params) -> Outcome {
    let Client { server, outbox, .. } = client;
    let shown: Option<String> = params.get("token")?;
    if shown.is_some_and(|shown| !token::matches(&server.gateway.config.token(), &shown)) {
        return Err(Fault::Unauthorized);
    }
    if let Some(id) = params.get::<Option<String>>("deviceId")? {
        server.presence.upsert(&id, params.get("role")?);
    }
    let keys = params.get::<Option<Vec<String>>>("follow")?.unwrap_or_default();
    let follows: BTreeSet<_> = keys.iter().map(|key| sessions::name(key)).collect::<Result<_>>()?;
    let (seq, has_gap) = server.gateway.hub.resume(outbox.client, follows, params.get("since")?);
    client.has_connected.store(true, Relaxed);
    Ok(
        json!({"clientId": outbox.client.to_string(), "status": "connected", "seq": seq, "gap": has_gap}),
    )
}

async fn get_session(gateway: &Gateway, params: &Params) -> Result<Value> {
    let (name, since) = (params.session()?, params.get::<Option<u64>>("since")?);
    let exists = sessions::exists(&name);
    let events = match exists {
        true => sessions::events(gateway, &name, since.unwrap_or_default()).await?,
        false => Vec::new(),
    };
    let running = gateway.pool.has(|turn| turn.session.as_ref() == Some(&name));
    let mut session = json!({"sessionKey": name, "exists": exists, "running": running});
    session["events"] = events.into();
    session["approval"] = json!(blocking(move || approvals::parked(&name)).await);
    Ok(session)
}

/// `tc-setup` masks the secrets.
async fn get_config(gateway: &Gateway) -> Result<Value> {
    let printed = gateway.call("tc-setup", &["config", "get"], &[]).await?;
    serde_json::from_str(&printed).or_fail(Class::Stage, "`tinyclaw config get`")
}

async fn health(server: &Server) -> Value {
    let (gateway, problem) = (&server.gateway, server.gateway.config.problem());
    json!({
        "status": if problem.is_some() { "degraded" } else { "ok" },
        "configError": problem,
        "uptime": gateway.started.elapsed().as_secs(),
        "heap": heap::bytes(),
        "sessions": blocking(sessions::count).await,
        "turns": gateway.pool.turns(),
        "channels": server.chats.status().len(),
        "services": server.services.status(),
        "wsClients": gateway.hub.clients().len(),
        "presence": server.presence.list().len(),
        "model": models::choose(&gateway.settings(), None).ok(),
    })
}

async fn send_to_chat(gateway: &Gateway, params: &Params) -> Result<Value> {
    let (channel, text) = (params.text("channelId")?, params.text("text")?);
    // A chat's id is often a number.
    let to = params.0["to"].as_i64().map_or_else(|| params.text("to"), |id| Ok(id.to_string()))?;
    let thread: Option<String> = params.get("thread")?;
    approvals::send(gateway, &channel, &to, thread.as_deref(), &text).await?;
    Ok(json!({"sent": true, "channelId": channel, "to": to}))
}

async fn search_memory(gateway: &Gateway, params: &Params) -> Result<Value> {
    let (options, query) = (
        [params.option::<u32>("limit")?, params.option::<String>("scope")?],
        params.text("query")?,
    );
    let args = command_line(["search", "--json"], &options, [&query]);
    let mut results = gateway.records("tc-memory", &args, &[]).await?;
    let kind = if gateway.settings().memory.embedding_model.is_some() { "hybrid" } else { "bm25" };
    for hit in &mut results {
        (hit["content"], hit["matchType"]) = (hit["text"].clone(), json!(kind));
    }
    Ok(json!({"results": results}))
}

async fn store_memory(gateway: &Gateway, params: &Params) -> Result<Value> {
    let tags = params.get::<Option<Vec<String>>>("tags")?.unwrap_or_default();
    let mut record = json!({"text": params.text("content")?, "tags": tags, "source": "gateway"});
    if let Some(metadata) = params.get("metadata")? {
        record["metadata"] = metadata;
    }
    let scope = [params.option::<String>("scope")?];
    let args = command_line(["add", "--json"], &scope, []);
    let stored = gateway.records("tc-memory", &args, record.to_string().as_bytes()).await?.pop();
    Ok(json!({"id": stored.unwrap_or_default()["id"]}))
}

async fn add_job(gateway: &Gateway, params: &Params) -> Result<Value> {
    let session = params.get::<Option<String>>("sessionName")?.as_deref().map(sessions::name);
    let options = [
        params.option::<String>("type")?,
        params.option::<String>("id")?,
        params.option::<String>("name")?,
        params.option::<String>("to")?,
        params.renamed::<String>("agentId", "agent")?,
        session.transpose()?.map(|name| format!("--session={name}")),
        (params.get::<Option<bool>>("enabled")? == Some(false)).then(|| "--disabled".into()),
    ];
    // A job has the leave of the turns that its maker could start.
    let options =
        [&options[..], &Vec::from_iter(gateway.options.iter().cloned().map(Some))].concat();
    let (schedule, prompt) = (params.text("schedule")?, params.text("prompt")?);
    let args = command_line(["add", "--json"], &options, [&schedule, &prompt]);
    Ok(json!({"job": gateway.records("tc-cron", &args, &[]).await?.pop()}))
}

/// After `--`, a client's words cannot be options.
fn command_line<'a, const N: usize>(
    start: [&'a str; 2],
    options: &'a [Option<String>],
    words: [&'a str; N],
) -> Vec<&'a str> {
    let options = options.iter().flatten().map(String::as_str);
    start.into_iter().chain(options).chain(["--"]).chain(words).collect()
}
