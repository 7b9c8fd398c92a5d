//! Gathers the messages that wait into turns.

use jiff::{Timestamp, ToSpan};
use tc_chats::{Message, now};
use tc_events::{Class, Inbound, OrFail, Origin, Result};

use crate::{
    admit::{self, Role},
    inbox::Inbox,
    lane::{Job, Lane, open_transcript},
};

const MOST_IN_A_TURN: usize = 100;
/// How many of a group's other messages a turn is told of.
const MOST_OVERHEARD: u32 = 20;

struct Waiting {
    seq: i64,
    at: i64,
    message: Message,
}

impl Inbox {
    /// Makes up to `most` jobs, oldest first, and says whether any message was waiting.
    pub fn collect(&mut self, most: usize) -> Result<(Vec<Job>, bool)> {
        let sql = "SELECT lane FROM messages LEFT JOIN lanes ON name = lane
                   WHERE state != 'over' AND state = 'waiting' AND job IS NULL GROUP BY lane ORDER BY min(seq)";
        let (lanes, mut jobs) = (self.store.rows::<(String,)>(sql, [])?, Vec::new());
        for (lane,) in &lanes {
            if jobs.len() == most {
                break;
            }
            let batch = self.batch(lane)?;
            if let [first, .., last] | [first @ last] = batch.as_slice() {
                self.store.begin()?;
                let sql = "UPDATE messages SET state = 'over', body = iif(room IS NULL, NULL, body)
                           WHERE seq BETWEEN ? AND ? AND lane = ?";
                self.store.run(sql, (first.seq, last.seq, lane))?;
                jobs.extend(self.job(Lane::load(&self.store, lane)?, &batch)?);
                self.store.commit()?;
            }
        }
        Ok((jobs, !lanes.is_empty()))
    }

    /// The lane's next messages, if they are due: one person's, or one command.
    fn batch(&self, lane: &str) -> Result<Vec<Waiting>> {
        let sql = "SELECT seq, at, body FROM messages
                   WHERE state != 'over' AND state = 'waiting' AND lane = ? ORDER BY seq";
        let mut batch: Vec<Waiting> = Vec::new();
        for (seq, at, body) in self.store.rows::<(i64, i64, String)>(sql, [lane])? {
            let message: Message = self.store.parse(&body)?;
            let is_alone = is_command(&message.text);
            if batch.first().is_some_and(|first| is_alone || first.message.sender != message.sender)
            {
                return Ok(batch);
            }
            batch.push(Waiting { seq, at, message });
            if is_alone || batch.len() == MOST_IN_A_TURN {
                return Ok(batch);
            }
        }
        let pipeline = &self.settings.pipeline;
        let is_past = |waiting: Option<&Waiting>, ms: u32| {
            // A time in the future means that the clock was put back.
            waiting.is_some_and(|it| !(0..i64::from(ms)).contains(&(now() - it.at)))
        };
        let is_due = is_past(batch.last(), pipeline.collect_window_ms)
            || is_past(batch.first(), pipeline.collect_max_ms);
        Ok(if is_due || self.is_closing { batch } else { Vec::new() })
    }

    /// The turn for some messages, unless they need none.
    fn job(&mut self, mut lane: Lane, batch: &[Waiting]) -> Result<Option<Job>> {
        let (first, last) = (&batch[0], &batch[batch.len() - 1]);
        let (message, role) = (&last.message, self.role(&last.message)?);
        // Their leave may have been taken away while they waited.
        if role == Role::Stranger
            || Lane::name_for(&self.channel, message, role == Role::Guest) != lane.name
        {
            return Ok(None);
        }
        let texts = batch.iter().map(|it| it.message.text.trim()).filter(|text| !text.is_empty());
        let text = texts.collect::<Vec<_>>().join("\n");
        let answer = lane.asked.as_ref().map(|it| it.answer(first.seq, &message.sender, &text));
        let approval = answer.transpose()?.flatten();
        if approval.is_none() && admit::control(&text).is_some() {
            return self.show_waiting(lane, message, role).map(|()| None);
        }
        if approval.is_none() && self.is_stale(&lane)? {
            lane.session =
                format!("{}@{}", lane.name, Timestamp::now().strftime("%Y%m%d-%H%M%S%.3f"));
        }
        // Once the talk has moved on, `/approve` shows a job's call again before it answers it.
        let asked = lane.asked.take_if(|it| it.session != lane.session);
        let asked = asked.filter(|_| approval.is_some());
        let session = asked.map_or_else(|| lane.session.clone(), |it| it.session);
        let transcript = open_transcript(&session)?.map(|file| file.metadata()).transpose();
        let mut job = Job {
            id: format!("{:032x}", fastrand::u128(..)),
            lane: lane.name.clone(),
            to: message.chat.clone(),
            files: Vec::new(),
            offset: transcript.or_fail(Class::Storage, &session)?.map_or(0, |it| it.len()),
            losses: 0,
            due: 0,
            is_stopped: false,
            inbound: Inbound {
                session: Some(session),
                origin: Origin { guest: role == Role::Guest, ..message.origin(&self.channel) },
                approval,
                ..Inbound::default()
            },
        };
        if job.inbound.approval.is_none() {
            let is_talk = message.chat.group && !is_command(&text);
            if is_talk {
                self.overheard(&lane, last)?.inspect(|heard| job.add_input(heard));
                lane.heard = last.seq;
            }
            job.inbound.text = if is_talk { format!("{}: {text}", speaker(message)) } else { text };
            for message in batch.iter().map(|it| &it.message) {
                job.files.extend(message.files.iter().cloned());
                if let Some(quote) = &message.quote {
                    job.add_input(&format!("The message quotes or forwards this:\n{quote}"));
                }
            }
        }
        lane.active_at = now();
        lane.save(&self.store, Some(&job)).map(|()| Some(job))
    }

    /// What was said in the group, outside this lane, since its last turn.
    fn overheard(&self, lane: &Lane, last: &Waiting) -> Result<Option<String>> {
        let sql =
            "SELECT body FROM messages WHERE room = ? AND seq > ? AND seq < ? AND lane IS NOT ?
                   ORDER BY seq DESC LIMIT ?";
        let params = (admit::room(&last.message), lane.heard, last.seq, &lane.name, MOST_OVERHEARD);
        let mut text = String::new();
        for (body,) in self.store.rows::<(String,)>(sql, params)?.iter().rev() {
            let message: Message = self.store.parse(body)?;
            // Indented, so that nobody's second line can pass for another's first.
            text += &format!("\n{}: {}", speaker(&message), message.text.replace('\n', "\n    "));
        }
        Ok((!text.is_empty())
            .then(|| format!("Said in this group meanwhile, and not to you:{text}")))
    }

    /// Whether the settings call for a new session.
    fn is_stale(&self, lane: &Lane) -> Result<bool> {
        let pipeline = &self.settings.pipeline;
        let idle_since =
            pipeline.reset_idle_minutes.map(|minutes| now() - i64::from(minutes) * 60_000);
        let today = Timestamp::now().to_zoned_datetime(self.settings.agent.zone()?);
        let day_began = pipeline.reset_at_hour.and_then(|hour| {
            let days = [today.date(), today.date().checked_sub(1.day()).ok()?];
            let at = |day: jiff::civil::Date| {
                day.at(hour as i8, 0, 0, 0).to_zoned_datetime(today.time_zone().clone()).ok()
            };
            Some(
                days.into_iter()
                    .filter_map(at)
                    .find(|at| *at <= today)?
                    .timestamp()
                    .as_millisecond(),
            )
        });
        Ok(lane.active_at > 0
            && idle_since.max(day_began).is_some_and(|since| lane.active_at < since))
    }
}

/// A command or a directive is read only at the start of a turn's text.
pub fn is_command(text: &str) -> bool {
    let word = text.split_whitespace().next().unwrap_or_default();
    word.strip_prefix('/').is_some_and(|name| !name.contains('/'))
        || word.starts_with("++")
        || admit::control(text).is_some()
}

/// Anybody may take any name, so the id goes with it.
fn speaker(message: &Message) -> String {
    let name = message.name.as_deref().unwrap_or_default().chars();
    let name: String =
        name.filter(|c| c.is_alphanumeric() || " .'-_".contains(*c)).take(60).collect();
    format!("{name} ({})", message.sender).trim_start().into()
}
