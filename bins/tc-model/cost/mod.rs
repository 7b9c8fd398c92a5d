//! Caps on spending: an attempt's worst case is reserved before it is sent, and settled afterwards.

pub mod ledger;

use std::{thread, time::Duration};

use jiff::civil::Date;
use tc_config::{models::Target, settings::models::Budget};
use tc_events::{Class, Event, Failure, Output, Result, Status, Usage};

use crate::{conversation::Conversation, zone::Zone};
use ledger::{Account, Entry};

/// With less than this for its output, a request is not worth sending.
pub const LEAST_TOKENS: u64 = 256;
/// Enough for nearly any response. Less is taken only when no more will come free.
const AMPLE_TOKENS: u64 = 8192;
/// Beyond that, a request takes this share of what is left, so that others can run beside it.
const SHARES: u64 = 8;
/// The cap on output of a model whose own is not known.
const UNKNOWN_MAX_TOKENS: u64 = 16_384;

const LOOK_AGAIN: Duration = Duration::from_millis(20);

/// The bill of one attempt.
pub struct Tab<'a> {
    conversation: &'a Conversation,
    target: &'a Target,
    zone: Zone,
    day: Date,
    /// The month's, then the run's if it has a cap.
    accounts: Vec<Account>,
    reserved: f64,
}

/// The tightest of the caps.
struct Room {
    name: &'static str,
    cap: f64,
    left: f64,
    may_grow: bool,
}

impl<'a> Tab<'a> {
    pub fn new(conversation: &'a Conversation, target: &'a Target, zone: Zone) -> Self {
        Self { conversation, target, day: zone.today(), zone, accounts: Vec::new(), reserved: 0.0 }
    }

    /// Reserves for a prompt of at most `prompt` tokens, and gives the cap on output that is paid for.
    pub fn reserve(
        &mut self,
        budget: &Budget,
        prompt: u64,
        wanted: Option<u64>,
        out: &mut Output,
    ) -> Result<Option<u64>> {
        let has_budget = budget.daily.or(budget.monthly).is_some();
        if !has_budget && self.conversation.turn.max_cost.is_none() {
            return Ok(wanted);
        }
        let (prompt_cost, token_cost) =
            self.target.model.price.ok_or_else(|| self.unpriced())?.worst_case(prompt);
        if prompt_cost + token_cost == 0.0 {
            return Ok(wanted);
        }
        let most = wanted.unwrap_or(UNKNOWN_MAX_TOKENS);
        let is_insisted = self.conversation.turn.max_tokens.is_some();
        let ample = if is_insisted { most } else { most.min(AMPLE_TOKENS) };
        let mut has_waited = false;
        loop {
            self.open()?;
            let lock = ledger::lock()?;
            let room = self.room(budget)?;
            // The cast gives 0 for less than nothing, and the most for free output.
            let affordable = ((room.left - prompt_cost) / token_cost) as u64;
            if affordable >= if room.may_grow { ample } else { most.min(LEAST_TOKENS) } {
                let cap = (affordable / SHARES).clamp(ample, most).min(affordable);
                self.reserved = prompt_cost + cap as f64 * token_cost;
                self.enter(None, Some(self.reserved))?;
                self.accounts.iter().try_for_each(Account::hold)?;
                drop(lock);
                if has_budget {
                    self.accounts[0].flush_to_disk()?;
                }
                return Ok(Some(cap));
            }
            drop(lock);
            if !room.may_grow {
                return Err(room.spent(prompt_cost + most.min(LEAST_TOKENS) as f64 * token_cost));
            }
            if !std::mem::replace(&mut has_waited, true) {
                out.emit(&Event::Status(Status {
                    text: format!("waiting for other requests under {}", room.name),
                }));
                out.flush()?;
            }
            thread::sleep(LOOK_AGAIN);
        }
    }

    /// An attempt that may have been billed, but gave no counts, keeps its reservation.
    pub fn settle(mut self, usage: Option<&Usage>, may_be_billed: bool) -> Result<()> {
        let cost = match usage {
            Some(usage) if usage.estimated => usage.cost.map(|cost| cost.max(self.reserved)),
            Some(usage) => usage.cost,
            None if may_be_billed || self.reserved == 0.0 => return Ok(()),
            None => Some(0.0),
        };
        if self.accounts.is_empty() {
            self.open()?;
        }
        let lock = ledger::lock()?;
        let tokens = usage.map(|it| [it.input, it.output, it.cache_read, it.cache_write]);
        self.enter(tokens, cost.map(|cost| cost - self.reserved))?;
        // Under the lock, or a waiting process could see the old total and no holder.
        self.accounts.clear();
        drop(lock);
        Ok(())
    }

    fn open(&mut self) -> Result<()> {
        let turn = &self.conversation.turn;
        self.day = self.zone.today();
        self.accounts = vec![Account::of_month(self.day)?];
        // A turn that was written by hand may name no run.
        let run = if turn.run.is_empty() {
            format!("{:x}", fastrand::u128(..))
        } else {
            turn.run.clone()
        };
        self.accounts.extend(turn.max_cost.map(|_| Account::of_run(&run)).transpose()?);
        Ok(())
    }

    fn room(&self, budget: &Budget) -> Result<Room> {
        let (month, run) = (&self.accounts[0], &self.accounts[self.accounts.len() - 1]);
        let (today, this_month) = month.spent(self.day)?;
        let caps = [
            ("--max-cost", self.conversation.turn.max_cost, run.spent(self.day)?.1, run),
            ("budget.daily", budget.daily, today, month),
            ("budget.monthly", budget.monthly, this_month, month),
        ];
        let rooms = caps.into_iter().filter_map(|(name, cap, spent, account)| {
            cap.map(|cap| Room { name, cap, left: cap - spent, may_grow: account.is_held() })
        });
        Ok(rooms.min_by(|a, b| a.left.total_cmp(&b.left)).expect("there is a cap"))
    }

    fn enter(&self, tokens: Option<[u64; 4]>, change: Option<f64>) -> Result<()> {
        let session = &self.conversation.session;
        let entry = Entry {
            day: self.day,
            session: if session.unsaved { "" } else { &session.id }.into(),
            model: self.target.name.as_str().into(),
            tokens,
            change,
            ..Entry::default()
        };
        self.accounts.iter().try_for_each(|account| account.add(entry.clone()))
    }

    fn unpriced(&self) -> Failure {
        Failure::new(
            Class::Config,
            format!(
                "{} has no known price, so a cap on cost cannot be kept: give it a `price` under \
             models.providers (0 for a free model), or drop --max-cost and budget",
                self.target.name
            ),
        )
    }
}

impl Room {
    fn spent(&self, needed: f64) -> Failure {
        let Self { name, cap, left, .. } = self;
        Failure::new(
            Class::Budget,
            format!(
                "{name} is ${cap}, of which ${:.4} is left, and the next request could cost ${needed:.4}; raise {name}",
                left.max(0.0)
            ),
        )
    }
}
