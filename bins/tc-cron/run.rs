//! What became of a job at one of its times, and telling its chat.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tc_config::{Secrets, Settings, meanwhile, program};
use tc_events::{Class, OrFail, Origin, Outcome, Result, exit, is_default};

use crate::{
    job::{self, Attempt, Job},
    schedule::Kind,
};

const HOW_TO_APPROVE: &str = "\n\nOr send !approve here to see the call and answer it.";

#[derive(Clone, Serialize, Deserialize)]
pub struct Run {
    pub job: String,
    pub name: String,
    pub due: Timestamp,
    pub started: Timestamp,
    pub ended: Timestamp,
    pub status: Status,
    #[serde(default, skip_serializing_if = "is_default")]
    pub exit: Option<u8>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub session: Option<String>,
    /// The answer, or what went wrong.
    #[serde(default, skip_serializing_if = "is_default")]
    pub text: Option<String>,
    /// Whether a chat got the text, if one was to.
    #[serde(default, skip_serializing_if = "is_default")]
    pub delivered: Option<bool>,
    /// The session in which the agent made the job.
    #[serde(default, skip_serializing_if = "is_default")]
    pub parent: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// No scheduler ran near its time.
    Missed,
    /// Its last run had not ended.
    Skipped,
    #[serde(untagged)]
    Ran(Outcome),
}

impl Run {
    /// A time at which the job did not start, and why.
    pub fn passed_over(
        job: &Job,
        due: Timestamp,
        now: Timestamp,
        status: Status,
        why: &str,
    ) -> Self {
        Self {
            job: job.id.clone(),
            name: job.name.clone(),
            due,
            started: now,
            ended: now,
            status,
            exit: None,
            session: None,
            text: Some(trouble(job, why)),
            delivered: None,
            parent: job.origin.parent.clone(),
        }
    }

    pub fn ended(
        job: &Job,
        attempt: Attempt,
        now: Timestamp,
        exit: u8,
        text: Option<String>,
    ) -> Self {
        let status = Status::Ran(tc_events::Done::new(exit).status);
        Self {
            started: attempt.started,
            exit: Some(exit),
            session: Some(attempt.session),
            text: text.map(|text| if exit == 0 { text } else { trouble(job, &text) }),
            ..Self::passed_over(job, attempt.due, now, status, "")
        }
    }

    pub fn is_ok(&self) -> bool {
        self.exit == Some(0)
    }

    /// Sends its text to the chat that should hear of it, if there is one, and keeps it for the
    /// next turn of that conversation.
    pub fn deliver(&mut self, job: &Job, settings: &Settings) -> Result<()> {
        // A job that repeats will run again, and a note at night would help nobody.
        let is_news = self.exit.is_some() || job.kind == Kind::At;
        let Some(text) = self.text.as_deref().filter(|_| is_news) else { return Ok(()) };
        let notify = settings.cron.notify.as_deref().filter(|_| !self.is_ok());
        let chat = match notify.filter(|_| job.to().is_none()) {
            Some(target) => &job::chat(target)?,
            None => &job.origin,
        };
        if chat.peer.is_some() {
            let can_answer = self.exit == Some(exit::PARKED) && !chat.guest;
            let sent =
                send(chat, &format!("{text}{}", if can_answer { HOW_TO_APPROVE } else { "" }));
            self.delivered = Some(sent.is_ok());
            sent.or_fail(Class::Unknown, format_args!("job {} could not reach its chat", job.id))?;
        } else if chat.parent.is_none() {
            return Ok(());
        }
        let session = chat.parent.as_deref().unwrap_or_default();
        meanwhile::keep(chat, session, &job.id, &Secrets::gather(settings).redact(text))
    }
}

/// A job for one time will not come again, so its prompt is the reminder.
fn trouble(job: &Job, what: &str) -> String {
    let mut text = format!("The job {} ({}) {what}", job.id, job.name);
    if job.kind == Kind::At && job.prompt != job.name {
        text += &format!("\nIts prompt was: {}", job.prompt);
    }
    text
}

fn send(to: &Origin, text: &str) -> Result<()> {
    let mut send = program::command("tc-channel");
    send.arg("send");
    send.args(to.thread.iter().map(|thread| format!("--thread={thread}")));
    let [channel, peer] = [&to.channel, &to.peer].map(|part| part.as_deref().unwrap_or_default());
    send.args(["--", &format!("{channel}:{peer}")]);
    program::output(send, text.as_bytes()).map(drop)
}
