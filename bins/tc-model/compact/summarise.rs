//! Has a model write a summary, and before that the facts that are worth remembering.

use tc_config::{models, program};
use tc_events::{Class, Compaction, Event, Failure, OrFail, Result, Status, Stop, Usage, Via};

use super::job::{Job, Purpose};
use crate::{
    chain::{self, Chain},
    conversation::{BYTES_PER_TOKEN, clip},
    request::Body,
    step::Step,
};

/// The window that is assumed until a provider says otherwise.
const USUAL_WINDOW: u64 = 128_000;
/// A model that cannot take this much at once is of no use.
const LEAST_PART_BYTES: usize = 64;

const MAX_FACTS: usize = 20;

impl Step<'_> {
    /// Puts a summary of about `tokens` in place of all up to `through`. If it fails, nothing changes.
    pub(super) fn summarise(&mut self, through: u64, tokens: u64) -> Result<()> {
        self.out.emit(&Event::Status(Status { text: "summarising earlier messages".into() }));
        self.out.flush()?;
        let settings = &self.asker.settings;
        let mut chain = match &settings.compaction.model {
            Some(name) => {
                let (target, own) =
                    (models::resolve(settings, Some(name))?, self.asker.target(self.conversation)?);
                // TINYCLAW_API_KEY is meant for where the turn's own model is.
                let target = if target.url == own.url { target.or_general_key() } else { target };
                Chain::new(settings, target, &self.conversation.key)?
            }
            None => self.chain.clone(),
        };
        let job = Job { through, tokens, ..Job::default() };
        let mut summary = self.work_through(job.clone(), &mut chain).map_err(|failure| {
            Failure { message: format!("cannot summarise the conversation: {failure}"), ..failure }
        })?;
        if let Err(failure) = self.save_facts(job, &mut chain) {
            self.out.warn(format!("no facts were saved before the summary: {failure}"));
        }
        let (seq, words) = &self.conversation.last_words;
        if *seq <= through && self.conversation.turn.compact.is_none() && !words.is_empty() {
            let words = clip(words, (tokens * BYTES_PER_TOKEN) as usize);
            summary +=
                &format!("\n\nThe user's last message, which is still to be answered:\n{words}");
        }
        let compaction = Compaction { summary, through };
        self.out.emit(&Event::Compaction(compaction.clone()));
        self.conversation.compact(compaction);
        Ok(())
    }

    /// Gives the last summary, or all the facts.
    fn work_through(&mut self, mut job: Job, chain: &mut Chain) -> Result<String> {
        let history = job.history(self.conversation);
        let (mut result, mut most_bytes) = (String::new(), usize::MAX);
        while job.start < history.len() {
            let route = chain.next(self.out)?;
            let window =
                self.asker.model(&route.target).context_window.map_or(USUAL_WINDOW, u64::from);
            // At three bytes a token this is half the window, which leaves room for two summaries.
            let bytes =
                most_bytes.min((window / 2).saturating_mul(3) as usize).max(LEAST_PART_BYTES);
            job.end = history.floor_char_boundary(job.start.saturating_add(bytes));
            let mut asked = job.conversation(self.conversation, &history);
            let body = &mut Body::default();
            let mut reply =
                match self.asker.attempt(&route, &mut asked, body, Some(job.clone()), self.out) {
                    Ok(reply) => reply,
                    Err(fault) => {
                        if fault.class() == Class::Overflow
                            && job.end - job.start > LEAST_PART_BYTES
                        {
                            most_bytes = (job.end - job.start) / 2;
                            let named = fault.window.and_then(|window| window.try_into().ok());
                            let model = self.asker.model(&route.target);
                            model.context_window = named.or(model.context_window);
                        } else if !self.asker.learn(&fault, &route.target, &asked) {
                            chain.failed(&self.asker.settings, fault, self.out)?;
                            continue;
                        }
                        chain::note(fault.failure, self.out);
                        continue;
                    }
                };
            chain.succeeded()?;
            chain.rewind()?;
            reply.split_thinking();
            let (text, stop) = (reply.text(), reply.stop.unwrap_or_default());
            let purpose = if job.purpose == Purpose::Summary { "summary" } else { "memory" };
            self.out.emit(&Event::Usage(Usage {
                purpose: Some(purpose.into()),
                stop,
                ..reply.usage.unwrap_or_default()
            }));
            if stop == Stop::Length && text.trim().is_empty() && !job.is_uncapped {
                job.is_uncapped = true;
                continue;
            }
            match job.purpose {
                Purpose::Memory => result.extend([&text, "\n"]),
                Purpose::Summary if stop == Stop::Refusal || text.trim().is_empty() => {
                    return Err(Failure::new(
                        Class::Refusal,
                        format!("{} wrote no summary", route.target.name),
                    ));
                }
                Purpose::Summary => (job.so_far, result) = (text.trim().into(), text.trim().into()),
            }
            job.start = job.end;
        }
        Ok(result)
    }

    /// Only where one person speaks, memories come back unasked, and the model could store them itself.
    fn save_facts(&mut self, job: Job, chain: &mut Chain) -> Result<()> {
        let origin = &self.conversation.turn.origin;
        let is_wanted = matches!(origin.via, Via::Repl | Via::Chat)
            && !origin.group
            && !self.conversation.turn.safe_mode
            && self.conversation.tools.iter().any(|tool| tool.name == "memory_store")
            && !self.conversation.session.unsaved
            && self.asker.settings.memory.save_before_compaction;
        if !(cfg!(feature = "memory") && is_wanted) {
            return Ok(());
        }
        let text = self.work_through(Job { purpose: Purpose::Memory, ..job }, chain)?;
        let facts = text.lines().filter_map(|line| line.trim().strip_prefix("- ")).map(str::trim);
        let facts = facts.filter(|fact| !fact.is_empty() && !fact.eq_ignore_ascii_case("none"));
        let source = format!("session {}", self.conversation.session.id);
        let records = facts
            .take(MAX_FACTS)
            .map(|text| format!("{}\n", serde_json::json!({"text": text, "source": source})));
        let records: String = records.collect();
        if records.is_empty() {
            return Ok(());
        }
        let mut add = program::command("tc-memory");
        add.args(["add", "--skip-known", "--tag", "compaction"])
            .current_dir(&self.asker.settings.workspace);
        add.args(
            self.conversation.turn.memory_scope.iter().map(|scope| format!("--scope={scope}")),
        );
        let job = tc_extend::child::Job { stdin: records.as_bytes(), ..Default::default() };
        let finished = tc_extend::child::run(add, job).or_fail(Class::Stage, "tc-memory")?;
        finished
            .ok()
            .then_some(())
            .ok_or(finished.stderr.text().trim())
            .or_fail(Class::Stage, "tc-memory")
    }
}
