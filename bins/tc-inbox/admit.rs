//! Judges each new message: whose it is, and whether it is for the agent.

use serde_json::json;
use tc_chats::{Message, to_json};
use tc_config::settings::channels::GroupPolicy;
use tc_events::Result;

use crate::{
    inbox::{Inbox, Mode},
    lane::{Job, Lane},
    pair,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Owner,
    Guest,
    Stranger,
}

/// A word for the inbox itself, which no model reads.
#[derive(Clone, Copy, PartialEq)]
pub enum Control {
    Stop,
    Approve,
    Deny,
}

/// A control word, and what follows it. Slack keeps `/` for itself, so `!` works too.
pub fn control(text: &str) -> Option<(Control, &str)> {
    let text = text.trim().strip_prefix(['/', '!'])?;
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    let control = match word.to_lowercase().as_str() {
        "stop" => Control::Stop,
        "approve" => Control::Approve,
        "deny" => Control::Deny,
        _ => return None,
    };
    Some((control, rest.trim()))
}

impl Inbox {
    pub fn role(&self, message: &Message) -> Result<Role> {
        let owners = tc_chats::rules(&self.settings, &self.channel)?.allow_from;
        let mut ids = [&message.sender].into_iter().chain(&message.alias);
        // Whoever is at the terminal could run `tinyclaw` itself.
        if self.channel == tc_chats::CLI || ids.any(|id| owners.iter().any(|owner| owner.is(id))) {
            return Ok(Role::Owner);
        }
        Ok(if pair::is_guest(&self.store, &message.sender)? { Role::Guest } else { Role::Stranger })
    }

    pub fn admit(&mut self) -> Result<()> {
        let sql =
            "SELECT seq, body FROM messages WHERE state != 'over' AND state = 'new' ORDER BY seq";
        let new: Vec<(i64, String)> = self.store.rows(sql, [])?;
        if new.is_empty() {
            return Ok(());
        }
        self.store.begin()?;
        for (seq, body) in new {
            let (lane, room) = self.judge(&self.store.parse(&body)?)?;
            let sql = "UPDATE messages SET lane = ?1, room = ?2, state = iif(?1 IS NULL, 'over', 'waiting'),
                       body = iif(ifnull(?1, ?2) IS NULL, NULL, body) WHERE seq = ?3";
            self.store.run(sql, (lane, room, seq))?;
        }
        self.store.commit()
    }

    /// Gives the lane in which it waits for a turn, and the room in which it was heard.
    fn judge(&mut self, message: &Message) -> Result<(Option<String>, Option<String>)> {
        let (rules, chat) = (tc_chats::rules(&self.settings, &self.channel)?, &message.chat);
        let (policy, pairing) = (rules.group_policy, rules.pairing);
        let is_direct = !chat.group || message.mentioned;
        let is_empty =
            message.text.trim().is_empty() && message.files.is_empty() && message.quote.is_none();
        if chat.peer.is_empty()
            || chat.group && policy == GroupPolicy::Off
            || is_empty && !message.mentioned
        {
            return Ok((None, None));
        }
        let role = self.role(message)?;
        if role == Role::Stranger {
            if is_direct
                && pairing
                && let Some(text) = pair::invite(&self.store, message)?
            {
                self.say(chat, text)?;
            }
            return Ok((None, None));
        }
        let lane = Lane::name_for(&self.channel, message, role == Role::Guest);
        let room = chat.group.then(|| room(message));
        Ok(match control(&message.text) {
            Some((Control::Stop, _)) => self.stop(&lane, message).map(|()| (None, None))?,
            Some(_) => (Some(lane), None),
            None => ((is_direct || policy == GroupPolicy::ReplyAll).then_some(lane), room),
        })
    }

    /// Ends the lane's turn. With none, it drops the messages that are being collected.
    fn stop(&mut self, lane: &str, message: &Message) -> Result<()> {
        let Some(job) = Job::of(&self.store, lane)? else {
            let sql = "UPDATE messages SET state = 'over', body = NULL, room = NULL WHERE state = 'waiting' AND lane = ?";
            let dropped = self.store.run(sql, [lane])?;
            return self
                .say(&message.chat, if dropped > 0 { "Stopped." } else { "Nothing is running." });
        };
        let is_running = self.live.get(job.session()).is_some_and(|live| !live.is_fetching);
        if is_running && self.mode == Mode::Turns {
            return self
                .say(&message.chat, "Only `tinyclaw serve` can stop a turn that has begun.");
        }
        match is_running {
            true => self.out.copy(json!({"type": "stop", "session": job.session()}).to_string()),
            false => drop(self.live.remove(job.session())),
        }
        Job { is_stopped: true, ..job }.save(&self.store)
    }
}

pub fn room(message: &Message) -> String {
    to_json(&(&message.chat.peer, &message.chat.thread))
}
