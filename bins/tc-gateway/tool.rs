//! `tc-gateway tool`: the tools that list, read, spawn and message sessions. They need no daemon.

use std::{collections::VecDeque, fs::File};

use serde::Deserialize;
use serde_json::Value;
use tc_config::{
    Settings,
    driver::{self, Driver},
    paths, program,
};
use tc_events::{
    Class, Event, Failure, Inbound, Kind, OnConfirm, OrFail, Origin, Result, Turn, Via,
    answer::Answer,
    progress::{DEFAULT_MAX_ROUNDS, Progress},
    transcript::{self, Backward},
};
use tc_extend::{
    calls::{self, Call},
    untrusted,
};

use crate::sessions;

const NAMES: [&str; 4] = ["session_list", "session_history", "session_spawn", "session_send"];

/// Agents that message each other would otherwise never stop.
const DEEPEST: u32 = 2;
const MOST_ROWS: usize = 100;
const MESSAGE_BYTES: usize = 2000;
const REPLY_BYTES: usize = 30_000;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Arguments {
    name: Option<String>,
    limit: Option<usize>,
    #[serde(alias = "prompt")]
    message: String,
    agent_id: Option<String>,
    model: Option<String>,
}

pub fn serve() -> u8 {
    // The results of a response's earlier calls may not be in the transcript yet.
    let (mut last_turn, mut used) = (String::new(), 0);
    calls::serve(&NAMES, |mut call| {
        let turn = format!("{} {}", call.session, call.turn.run);
        let stored = progress(call.session).map_or(0, |(_, progress)| progress.rounds());
        used = if turn == last_turn { stored.max(used) } else { stored };
        let answered = answer(&mut call, used);
        (last_turn, used) = (turn, used + call.spent.0);
        answered
    })
}

/// `used` counts the rounds of the calling turn.
fn answer(call: &mut Call<'_>, used: u32) -> Result<String> {
    if !is_private(&call.turn.origin) {
        return Err(Failure::usage("other sessions are closed to a guest and to a group chat"));
    }
    let mut arguments: Arguments = call.arguments()?;
    let text = match call.name {
        "session_list" => list(call, arguments.limit(20)),
        "session_history" => history(call, &arguments),
        "session_spawn" => run(call, None, arguments, used),
        _ => addressee(&mut arguments).and_then(|name| run(call, Some(name), arguments, used)),
    }?;
    // Another session may hold what it fetched, or what a stranger said.
    *call.untrusted = true;
    Ok(untrusted::wrap(&text))
}

impl Arguments {
    fn limit(&self, default: usize) -> usize {
        self.limit.unwrap_or(default).min(MOST_ROWS)
    }
}

fn is_private(origin: &Origin) -> bool {
    !origin.guest && !origin.group
}

fn agent_of(turn: &Turn) -> &str {
    turn.origin.agent.as_deref().unwrap_or("default")
}

fn progress(name: &str) -> Result<(File, Progress)> {
    let what = format_args!("session {name}");
    let file = File::open(paths::session_file(name)?).or_fail(Class::Usage, what)?;
    let (progress, _) = transcript::last_turn(&file).or_fail(Class::Storage, what)?;
    Ok((file, progress))
}

/// A session's transcript, and its last turn.
fn open(name: &str) -> Result<(File, Box<Turn>)> {
    let (file, progress) = progress(name)?;
    Ok((
        file,
        progress.turn.ok_or_else(|| Failure::usage(format!("session {name} has had no turn")))?,
    ))
}

/// An agent reads its own sessions, and those that the calling session started.
fn may_read(call: &Call<'_>, theirs: &Turn) -> bool {
    agent_of(theirs) == agent_of(call.turn) || theirs.origin.parent.as_deref() == Some(call.session)
}

fn list(call: &Call<'_>, limit: usize) -> Result<String> {
    let mut command = program::command("tc-replay");
    command.args(["sessions", "list", "--json"]);
    let listed = program::output(command, &[])?;
    let rows = serde_json::Deserializer::from_str(&listed).into_iter::<Value>().flatten();
    let rows = rows.filter_map(|row| {
        let [name, updated, status, prompt] = ["name", "updated", "status", "prompt"]
            .map(|field| row[field].as_str().unwrap_or_default());
        let mark = if name == call.session { " (this one)" } else { "" };
        may_read(call, &open(name).ok()?.1)
            .then(|| format!("{name}{mark}  {updated:.16}Z  {status}  {prompt}\n"))
    });
    let mut text: String = rows.take(limit).collect();
    let agents = Settings::load(&call.turn.workspace)?.agents;
    let ids: Vec<_> = agents.iter().map(|agent| agent.id.as_str()).collect();
    if !ids.is_empty() {
        text += &format!("Agents: {}. You are {}.", ids.join(", "), agent_of(call.turn));
    }
    Ok(if text.is_empty() { "There are no sessions.".into() } else { text })
}

fn history(call: &Call<'_>, arguments: &Arguments) -> Result<String> {
    let name =
        arguments.name.as_deref().ok_or_else(|| Failure::usage("give the session's `name`"))?;
    let ((file, turn), limit) = (open(name)?, arguments.limit(10));
    if !may_read(call, &turn) {
        return Err(Failure::usage(format!(
            "session {name} is another agent's; ask it with session_send"
        )));
    }
    let mut lines = Backward::new(&file).or_fail(Class::Storage, name)?;
    let mut messages = VecDeque::new();
    while messages.len() < limit
        && let Some((_, raw)) = lines.previous().or_fail(Class::Storage, name)?
    {
        let is_said = matches!(raw.kind(), Ok(Kind::User | Kind::Text));
        let (who, text) = match is_said.then(|| raw.parse().map(|line| line.event)) {
            Some(Ok(Event::User(user))) => ("user", user.text),
            Some(Ok(Event::Text(block))) => ("assistant", block.text),
            _ => continue,
        };
        messages.push_front(format!("{who}: {}\n", shortened(&text, MESSAGE_BYTES)));
    }
    Ok(messages.into_iter().collect())
}

/// The session that a message is for. If that exists, its own agent answers.
fn addressee(arguments: &mut Arguments) -> Result<String> {
    let name = match (&arguments.name, &arguments.agent_id) {
        (Some(name), _) => name.clone(),
        (None, Some(agent)) => sessions::name(&format!("agent:{agent}:main"))?,
        (None, None) => return Err(Failure::usage("give the session's `name`, or an `agentId`")),
    };
    if arguments.name.is_some() || sessions::exists(&name) {
        let (file, turn) = open(&name)?;
        // It may be the very session that waits for this one.
        if file.try_lock_shared().is_err() {
            return Err(Failure::usage(format!("session {name} is in the middle of a turn")));
        }
        if !is_private(&turn.origin) {
            return Err(Failure::usage(format!(
                "others read session {name}, so nothing is sent into it"
            )));
        }
        arguments.agent_id = Some(agent_of(&turn).into());
    }
    Ok(name)
}

/// Runs a turn with the caller's leave and no more, and on its budget.
fn run(
    call: &mut Call<'_>,
    session: Option<String>,
    arguments: Arguments,
    used: u32,
) -> Result<String> {
    let (turn, depth) = (call.turn, call.turn.origin.depth + 1);
    if depth > DEEPEST {
        return Err(Failure::usage(format!("sessions call each other no deeper than {DEEPEST}")));
    }
    let agent = arguments.agent_id.unwrap_or_else(|| agent_of(turn).into());
    // One round is kept back, for the caller to read the reply.
    let left = turn.max_rounds.unwrap_or(DEFAULT_MAX_ROUNDS).saturating_sub(used + 1);
    if left == 0 {
        return Err(Failure::usage("this turn has no rounds left for another session"));
    }
    let mut args = vec![format!("--run-id={}", turn.run), format!("--max-rounds={left}")];
    args.extend(turn.allow.iter().map(|rule| format!("--allow={rule}")));
    args.extend(turn.deny.iter().map(|rule| format!("--deny={rule}")));
    args.extend(turn.max_cost.map(|cost| format!("--max-cost={cost}")));
    args.extend(turn.safe_mode.then(|| "--safe-mode".into()));
    args.extend((turn.on_confirm == OnConfirm::Deny).then(|| "--on-confirm=deny".into()));
    if agent == agent_of(turn) {
        args.push(format!("--project-dir={}", turn.workspace.display()));
        args.push(format!("--tools={}", turn.tools.join(",")));
        args.push(format!("--model={}", turn.model));
    }
    args.extend(arguments.model.map(|model| format!("--model={model}")));
    let parent = Some(call.session.into());
    let origin = Origin { via: Via::Task, agent: Some(agent), parent, depth, ..Origin::default() };
    let inbound = Inbound { text: arguments.message, session, args, origin, ..Inbound::default() };

    let mut command = driver::command();
    program::tie_to_this_thread(command.current_dir(&turn.workspace));
    let (mut answer, mut name, mut failure) = (Answer::default(), String::new(), None);
    let done = Driver::new(command).turn(inbound, |line| {
        answer.see(&line.event);
        let (rounds, cost) = &mut *call.spent;
        match line.event {
            Event::Session(session) => name = session.id,
            Event::Usage(usage) => {
                *rounds += u32::from(usage.purpose.is_none());
                *cost += usage.cost.unwrap_or_default();
            }
            Event::ToolResult(result) => {
                *rounds += result.rounds;
                *cost += result.cost;
            }
            Event::Error(error) if error.exit.is_some() => failure = Some(error),
            _ => {}
        }
    });
    if let Some(failure) = failure {
        return Err(failure);
    }
    let reply =
        done.advice(&name).or_else(|| answer.text(&done).map(|it| shortened(it, REPLY_BYTES)));
    Ok(format!("Session {name}:\n{}", reply.as_deref().unwrap_or("[no reply]")))
}

fn shortened(text: &str, most: usize) -> String {
    match text.split_at(text.floor_char_boundary(most)) {
        (whole, "") => whole.into(),
        (start, rest) => format!("{start} [and {} more bytes]", rest.len()),
    }
}
