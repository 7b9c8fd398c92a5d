//! Where a run's time, tokens and money went, as a fold over its events.

use std::time::Duration;

use jiff::Timestamp;
use tc_events::{Done, Event, Line, Usage};

#[derive(Default)]
pub struct Timeline {
    pub spans: Vec<Span>,
    /// How the last turn ended.
    pub done: Option<Done>,
    pub began: Option<Timestamp>,
    /// When the last span ended, or the turn began: the time between turns is nobody's.
    mark: Option<Timestamp>,
    /// The `seq` of the first event since the last span.
    first_seq: Option<u64>,
}

/// A stretch of the run.
pub struct Span {
    pub work: Work,
    pub label: String,
    pub seconds: f64,
    /// Where it is in the conversation.
    pub seq: u64,
    pub usage: Option<Usage>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Work {
    Model,
    Tool,
    /// A request that failed, or the wait before an error.
    Failure,
}

impl Timeline {
    pub fn see(&mut self, Line { event, stamp, .. }: Line<'_>) {
        self.began = self.began.or(stamp.ts);
        self.first_seq = self.first_seq.or(stamp.seq);
        let (work, label, usage) = match event {
            Event::Turn(_) | Event::User(_) => {
                (self.mark, self.first_seq, self.done) = (stamp.ts, None, None);
                return;
            }
            Event::Done(done) => return self.done = Some(done),
            Event::Usage(usage) => {
                let purpose = usage.purpose.as_ref().map(|purpose| format!(" ({purpose})"));
                (Work::Model, usage.model.clone() + &purpose.unwrap_or_default(), Some(usage))
            }
            Event::ToolResult(result) => {
                let of_sub_agent = Usage { cost: Some(result.cost), ..Usage::default() };
                (Work::Tool, result.name, (result.cost > 0.0).then_some(of_sub_agent))
            }
            Event::Access(access) => match access.status {
                Some(200..300) => return self.end_backoff(stamp.ts, access.ms),
                Some(status) => (Work::Failure, format!("HTTP {status}"), None),
                None => (Work::Failure, "no response".into(), None),
            },
            Event::Error(failure) if failure.exit.is_some() => {
                (Work::Failure, "error".into(), None)
            }
            _ => return,
        };
        let since = std::mem::replace(&mut self.mark, stamp.ts);
        let seconds = since
            .zip(stamp.ts)
            .map_or(0.0, |(since, now)| now.duration_since(since).as_secs_f64().max(0.0));
        self.spans.push(Span {
            work,
            label,
            seconds,
            seq: self.first_seq.take().unwrap_or(0),
            usage,
        });
    }

    /// The pause before a retry, which was answered at `now` after `ms`, is the failure's.
    fn end_backoff(&mut self, now: Option<Timestamp>, ms: u64) {
        let sent = now.and_then(|now| now.checked_sub(Duration::from_millis(ms)).ok());
        if let Some(failure) = self.spans.last_mut().filter(|span| span.work == Work::Failure)
            && let Some((mark, sent)) = self.mark.zip(sent).filter(|(mark, sent)| sent > mark)
        {
            failure.seconds += sent.duration_since(mark).as_secs_f64();
            self.mark = Some(sent);
        }
    }

    pub fn seconds(&self, work: Work) -> f64 {
        self.spans.iter().filter(|span| span.work == work).fold(0.0, |sum, span| sum + span.seconds)
    }

    /// All the responses as one. Its cost is that of those that have a price.
    pub fn total(&self) -> Usage {
        let add = |sum: Usage, usage: &Usage| Usage {
            input: sum.input.saturating_add(usage.input),
            output: sum.output.saturating_add(usage.output),
            cache_read: sum.cache_read.saturating_add(usage.cache_read),
            cache_write: sum.cache_write.saturating_add(usage.cache_write),
            cost: usage.cost.map(|cost| cost + sum.cost.unwrap_or(0.0)).or(sum.cost),
            ..Usage::default()
        };
        self.spans.iter().flat_map(|span| &span.usage).fold(Usage::default(), add)
    }
}
