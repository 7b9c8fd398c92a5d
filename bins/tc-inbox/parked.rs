//! Parked calls: showing one in a chat, and reading the answer to it.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tc_chats::Message;
use tc_config::program;
use tc_events::{
    Act, Address, Approval, Class, OrFail, Origin, Outbound, Result, ToolCall, Verdict,
    task_session, text, transcript,
};

use crate::{
    admit::{self, Control, Role},
    collect::is_command,
    inbox::Inbox,
    lane::{Lane, open_transcript},
};

/// The tool whose call is a question, which the next message answers.
const QUESTION_TOOL: &str = "ask_user";
const MAX_SHOWN_BYTES: usize = 3000;

/// A parked call that was shown in the chat.
#[derive(Serialize, Deserialize)]
pub struct Asked {
    /// The lane's own, or a scheduled job's.
    pub session: String,
    call: String,
    /// The last message that had come by then. One sent before the question is no answer to it.
    after: i64,
}

/// The call at which a session's last turn parked.
pub struct Parked {
    session: String,
    call: ToolCall,
    reason: String,
    origin: Origin,
}

impl Parked {
    pub fn find(session: &str) -> Result<Option<Self>> {
        let Some(file) = open_transcript(session)? else { return Ok(None) };
        let (progress, _) = transcript::last_turn(&file).or_fail(Class::Storage, session)?;
        let (Some(open), Some(turn)) = (progress.parked(), &progress.turn) else { return Ok(None) };
        let Verdict { args, layer, reason, .. } = open.verdict.clone().unwrap_or_default();
        // A person approves what would run: the call as a hook rewrote it, or a sub-agent's.
        let inner = (layer == "task").then(|| Self::find(&task_session(session, open.stamp)));
        let own = (open.call.name.clone(), args.unwrap_or_else(|| open.call.args.clone()));
        let (name, args) =
            inner.transpose()?.flatten().map_or(own, |it| (it.call.name, it.call.args));
        let call = ToolCall { name, args, ..(*open.call).clone() };
        Ok(Some(Self { session: session.into(), call, reason, origin: turn.origin.clone() }))
    }

    /// A call is shown as it is: Markdown in it could hide a part of what is approved.
    fn question(&self, whose: &str, how: &str) -> (Act, String) {
        let ToolCall { name, args, .. } = &self.call;
        if let Some(question) = args["question"].as_str().filter(|_| name == QUESTION_TOOL) {
            return (Act::Say, question.into());
        }
        let line = |(name, value): (&String, &Value)| match value.as_str() {
            Some(text) => format!("{name}: {}\n", text.replace('\n', "\n    ")),
            None => format!("{name}: {value}\n"),
        };
        let shorten = |line: String| match line.floor_char_boundary(MAX_SHOWN_BYTES) {
            end if end == line.len() => line,
            end => format!("{}\n[{} MORE BYTES ARE NOT SHOWN]\n", &line[..end], line.len() - end),
        };
        let args: String = args.as_object().into_iter().flatten().map(line).map(shorten).collect();
        let text = format!("Allow {name}{whose}? {}\n\n{args}\n{how}", self.reason);
        (Act::Quote, text::printable(&text).into())
    }
}

impl Inbox {
    /// The question for a call, which the lane's later messages then answer.
    pub fn put_question(
        &self,
        lane: &mut Lane,
        to: &Address,
        parked: Parked,
    ) -> Result<(Act, String)> {
        let whose = (parked.session != lane.session).then(|| format!(" in {}", parked.session));
        let sign = if self.channel == "slack" { '!' } else { '/' };
        // In a group, a platform may show a bot only what mentions it.
        let verb = if to.group { "Mention me with" } else { "Answer" };
        let how = format!("{verb} {sign}approve or {sign}deny.");
        let question = parked.question(&whose.unwrap_or_default(), &how);
        let after = self.store.value("SELECT max(seq) FROM messages", [])?.unwrap_or(0);
        lane.asked = Some(Asked { session: parked.session, call: parked.call.id, after });
        Ok(question)
    }

    /// After an answer that fits no question: shows a call that waits, if there is one.
    pub fn show_waiting(&mut self, mut lane: Lane, message: &Message, role: Role) -> Result<()> {
        let parked = match Parked::find(&lane.session)? {
            None if role == Role::Owner => self.parked_job(message),
            own => own,
        };
        let Some(parked) = parked else {
            return self.say(&message.chat, "No call was waiting for an answer.");
        };
        let (act, text) = self.put_question(&mut lane, &message.chat, parked)?;
        self.post(Outbound { text, act, to: Some(message.chat.clone()), ..Outbound::default() })?;
        lane.save(&self.store, None)
    }

    /// The latest of the scheduled jobs that answer in this chat or, for a private one, in none.
    fn parked_job(&self, Message { chat, .. }: &Message) -> Option<Parked> {
        let mut log = program::command("tc-cron");
        log.args(["log", "--json", "--lines=200"]);
        let log = program::output(log, &[]).inspect_err(|failure| text::complain(failure)).ok()?;
        let runs = log.lines().rev().flat_map(serde_json::from_str::<Value>);
        let runs = runs.filter(|run| run["status"] == "parked");
        let mut calls = runs.filter_map(|run| Parked::find(run["session"].as_str()?).ok()?);
        calls.find(|Parked { origin, .. }| match &origin.peer {
            Some(peer) => {
                origin.channel.as_ref() == Some(&self.channel)
                    && (peer, &origin.thread) == (&chat.peer, &chat.thread)
            }
            None => !chat.group,
        })
    }
}

impl Asked {
    /// The answer in a text whose first message is `seq`, if its writer can have seen the call.
    pub fn answer(&self, seq: i64, sender: &str, text: &str) -> Result<Option<Approval>> {
        let parked = Parked::find(&self.session)?.filter(|it| it.call.id == self.call);
        let Some(Parked { call, .. }) = parked.filter(|_| seq > self.after) else {
            return Ok(None);
        };
        let is_reply = call.name == QUESTION_TOOL && !is_command(text) && !text.is_empty();
        let (granted, words) = match admit::control(text) {
            Some((control, words)) => (control == Control::Approve, words),
            None if is_reply => (true, text),
            None => return Ok(None),
        };
        let text = (!words.is_empty()).then(|| words.into());
        Ok(Some(Approval { id: call.id, granted, by: sender.into(), text }))
    }
}
