//! Parked calls. They are read from the transcripts, so they outlive the gateway, and a call that
//! a cron job or a chat parked can be answered here too.

use std::{fs::File, sync::Arc};

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;
use tc_config::paths;
use tc_events::{
    Approval, Class, Event, Inbound, Level, Origin, Result, Via, task_session, transcript,
};

use crate::{
    gateway::{Gateway, blocking},
    pool::Asker,
    sessions,
    turn::Run,
};

/// A call that waits for a person.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Parked {
    id: String,
    session_key: String,
    tool_name: String,
    args: Value,
    /// A shell command, or else the tool with its arguments.
    command: String,
    reason: String,
    timestamp: Option<Timestamp>,
    #[serde(skip)]
    origin: Origin,
}

/// A session's name has no slash.
pub fn id(session: &str, call: &str) -> String {
    format!("{session}/{call}")
}

pub fn parked(session: &str) -> Option<Parked> {
    let file = File::open(paths::session_file(session).ok()?).ok()?;
    let (progress, _) = transcript::last_turn(&file).ok()?;
    let open = progress.parked()?;
    let (call, verdict) = (&open.call, open.verdict.as_ref()?);
    let args = verdict.args.clone().unwrap_or_else(|| call.args.clone());
    let command = args["command"].as_str().filter(|_| call.name == "bash");
    let own = Parked {
        id: id(session, &call.id),
        session_key: session.into(),
        tool_name: call.name.clone(),
        command: command.map_or_else(|| format!("{} {args}", call.name), Into::into),
        args,
        reason: verdict.reason.clone(),
        timestamp: open.stamp.ts,
        origin: progress.turn.as_ref()?.origin.clone(),
    };
    // What a parked `task` asks leave for is its sub-agent's call, so that is what a person sees.
    let inner = (verdict.layer == "task").then(|| parked(&task_session(session, open.stamp)));
    Some(match inner.flatten() {
        Some(Parked { tool_name, args, command, .. }) => Parked { tool_name, args, command, ..own },
        None => own,
    })
}

pub async fn pending(gateway: &Gateway) -> Result<Vec<Parked>> {
    let mut sessions = sessions::list(gateway, &["--failed"]).await?;
    sessions.retain(|session| session["status"] == "parked");
    Ok(blocking(move || {
        let all = sessions.iter().filter_map(|session| parked(session["name"].as_str()?));
        // A parked sub-agent parks its parent, and is answered through it.
        all.filter(|call| call.origin.parent.as_deref().and_then(parked).is_none()).collect()
    })
    .await)
}

/// Resumes the turn with a client's answer, and says whether the call was waiting for one.
pub async fn answer(
    gateway: &Arc<Gateway>,
    client: u64,
    id: &str,
    granted: bool,
    text: Option<String>,
) -> Result<bool> {
    let Some((session, call)) = id.split_once('/') else { return Ok(false) };
    let name = session.to_owned();
    let Some(Parked { origin, .. }) =
        blocking(move || parked(&name)).await.filter(|it| it.id == id)
    else {
        return Ok(false);
    };
    if gateway.pool.has(|turn| turn.run_id == id) {
        return Ok(false);
    }
    let inbound = Inbound {
        session: Some(session.into()),
        approval: Some(Approval { id: call.into(), granted, by: "gateway".into(), text }),
        // It keeps its chat, but an owner answers.
        origin: Origin { via: Via::Gateway, guest: false, ..origin.clone() },
        ..Inbound::default()
    };
    let asker = Asker { client: Some(client), run_id: Some(id.into()), is_streamed: true };
    let mut run = gateway.start_for(asker, inbound)?;
    while let Some(event) = run.next().await {
        match event {
            Event::Approval(_) => {
                tokio::spawn(deliver(gateway.clone(), run, origin));
                return Ok(true);
            }
            // With any other, somebody else answered first.
            Event::Error(failure) if failure.exit.is_some() && failure.class != Class::Usage => {
                return Err(failure);
            }
            _ => {}
        }
    }
    Ok(false)
}

/// The end of a turn that began in a chat goes to that chat.
async fn deliver(gateway: Arc<Gateway>, run: Run, origin: Origin) {
    let ended = run.finish().await;
    let apology = ended.failure.map(|failure| match origin.guest || origin.group {
        // A cause may name paths and providers.
        true => "That failed.".into(),
        false => format!("That failed: {failure}"),
    });
    let question = ended.done.waiting.map(|it| format!("{it}\n\nSend !approve to see the call."));
    let text = ended.reply.or(apology).or(question);
    if let (Some(channel), Some(peer), Some(text)) = (&origin.channel, &origin.peer, text)
        && let Err(failure) = send(&gateway, channel, peer, origin.thread.as_deref(), &text).await
    {
        gateway.log(Level::Error, format_args!("{}: {failure}", ended.session));
    }
}

/// Delivers text to a chat.
pub async fn send(
    gateway: &Gateway,
    channel: &str,
    peer: &str,
    thread: Option<&str>,
    text: &str,
) -> Result<()> {
    let (thread, to) = (thread.map(|it| format!("--thread={it}")), format!("{channel}:{peer}"));
    let args: Vec<&str> =
        ["send"].into_iter().chain(thread.as_deref()).chain(["--", &to]).collect();
    gateway.call("tc-channel", &args, text.as_bytes()).await.map(drop)
}
