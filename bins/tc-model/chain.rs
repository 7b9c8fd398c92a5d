//! Which model is asked next, with which key, and after what pause.

use std::{
    collections::VecDeque,
    rc::Rc,
    thread,
    time::{Duration, Instant},
};

use tc_config::{
    Settings, blobs,
    models::{self, Target},
};
use tc_events::{Class, Event, Failure, Output, Result, Status};
use tc_http::retry;

use crate::{
    cooldowns::{self, Cooldowns},
    fault::Fault,
    transport,
};

/// How long a key rests that was refused or has no money.
const BAD_KEY_REST: Duration = Duration::from_secs(3600);
/// How long a model rests that is down, or is rate-limited and does not say for how long.
const MODEL_REST: Duration = Duration::from_secs(60);

/// A model and one of its keys.
#[derive(Clone)]
pub struct Route {
    pub target: Rc<Target>,
    /// Empty for none.
    pub key: String,
    /// Names the key without giving it away.
    pub fingerprint: String,
}

/// The routes of a turn's model and of its fallbacks. A fallback's keys are read only when it is needed.
#[derive(Clone)]
pub struct Chain {
    candidates: Vec<Candidate>,
    fallbacks: VecDeque<Target>,
    /// The candidate that was last given.
    at: usize,
    /// The model that was wanted, and the last that a person was told of.
    wanted: String,
    announced: String,
    /// The fingerprint of the key that the session has been using.
    kept_key: String,
    /// The names, as in [`Route::names`], that are not tried again for this request.
    given_up: Vec<String>,
    /// The latest failure of each model, for the message if all fail.
    failures: Vec<(String, Failure)>,
}

#[derive(Clone)]
struct Candidate {
    route: Route,
    /// It failed lately, maybe in another process, and is tried only when nothing else is left.
    rests_until: Option<i64>,
    /// The end of the pause that its last failure calls for.
    ready_at: Instant,
    failures: u32,
}

impl Route {
    /// The names under which it may be resting: the key, the key with this model, the model.
    fn names(&self) -> [String; 3] {
        let (key, model) = (&self.fingerprint, &self.target.name);
        [key.clone(), format!("{key} {model}"), model.clone()]
    }
}

impl Chain {
    pub fn new(settings: &Settings, first: Target, kept_key: &str) -> Result<Self> {
        let others =
            settings.agent.fallbacks.iter().map(|name| models::resolve(settings, Some(name)));
        let mut fallbacks = others.collect::<Result<VecDeque<_>>>()?;
        fallbacks.retain(|other| other.name != first.name);
        // TINYCLAW_API_KEY is meant for where the turn's own model is.
        for other in
            fallbacks.iter_mut().filter(|other| other.url.is_some() && other.url == first.url)
        {
            *other = other.clone().or_general_key();
        }
        let mut chain = Self {
            candidates: Vec::new(),
            fallbacks,
            at: 0,
            wanted: first.name.clone(),
            announced: first.name.clone(),
            kept_key: kept_key.into(),
            given_up: Vec::new(),
            failures: Vec::new(),
        };
        chain.add(first)?;
        Ok(chain)
    }

    /// Makes it ready for another request: failures are forgotten, but for those that still rest.
    pub fn rewind(&mut self) -> Result<()> {
        self.failures.clear();
        self.given_up.clear();
        for candidate in &mut self.candidates {
            (candidate.ready_at, candidate.failures) = (Instant::now(), 0);
        }
        self.look_at_cooldowns(0)
    }

    /// The best route that is left. If all are resting, it is the one whose rest ends first.
    pub fn next(&mut self, out: &mut Output) -> Result<Route> {
        self.at = loop {
            let best = self.left().min_by_key(|(_, it)| it.rests_until);
            if let Some((at, Candidate { rests_until: None, .. })) = best {
                break at;
            }
            let best = best.map(|(at, it)| (at, it.ready_at));
            if let Some(target) = self.fallbacks.pop_front() {
                let added = self.add(target);
                added.unwrap_or_else(|failure| {
                    out.warn(format!("a fallback is of no use: {failure}"))
                });
                continue;
            }
            let (at, time) = best.ok_or_else(|| self.last_word())?;
            pause(time.saturating_duration_since(Instant::now()), out)?;
            break at;
        };
        let route = self.candidates[self.at].route.clone();
        let name = &route.target.name;
        if std::mem::replace(&mut self.announced, name.clone()) != *name && *name != self.wanted {
            let last = self.failures.last().map(|(_, failure)| failure.to_string());
            let why = last.unwrap_or_else(|| format!("{} is resting after a failure", self.wanted));
            out.warn(format!("falling back to {name}: {why}"));
        }
        Ok(route)
    }

    /// The last route answered, so nothing about it needs rest.
    pub fn succeeded(&mut self) -> Result<()> {
        let candidate = &self.candidates[self.at];
        if candidate.rests_until.is_some() && self.has_choice() {
            Cooldowns::with(|all| candidate.route.names().iter().for_each(|name| all.wake(name)))?;
        }
        // The key that answered now has the cache, so it goes before the model's others.
        let target = &self.candidates[self.at].route.target;
        let first = self.candidates.iter().position(|it| Rc::ptr_eq(&it.route.target, target));
        self.candidates.swap(first.unwrap_or(self.at), self.at);
        Ok(())
    }

    /// The last route failed. This fails too if no other attempt could help.
    pub fn failed(&mut self, settings: &Settings, fault: Fault, out: &mut Output) -> Result<()> {
        let class = fault.class();
        let is_wanted = self.candidates[self.at].route.target.name == self.wanted;
        if matches!(class, Class::Format | Class::Budget | Class::Closed | Class::Storage)
            || class == Class::Config && is_wanted
        {
            return Err(fault.failure);
        }
        let candidate = &mut self.candidates[self.at];
        candidate.failures += 1;
        let limits = &settings.models;
        let (first, longest) = (
            Duration::from_millis(limits.retry_delay_ms),
            Duration::from_secs(limits.max_wait_sec.min(u32::MAX.into())),
        );
        let wait =
            retry::backoff(candidate.failures, first, longest).max(fault.wait.unwrap_or_default());
        let may_retry = fault.is_passing && candidate.failures <= limits.retries && wait <= longest;
        let [key, pair, model] = candidate.route.names();
        self.failures.retain(|(name, _)| *name != model);
        self.failures.push((model.clone(), fault.failure.clone()));

        let (name, rest) = match class {
            // A key may lack leave for one model only.
            Class::Auth if fault.status == Some(403) => (pair, BAD_KEY_REST),
            Class::Auth | Class::Billing => (key, BAD_KEY_REST),
            Class::RateLimit => (pair, fault.wait.unwrap_or(MODEL_REST)),
            // Another key would not help, and a fallback would lose the cache over a hiccup.
            _ if may_retry => {
                note(fault.failure, out);
                return pause(wait, out);
            }
            _ => (model, if fault.is_passing { MODEL_REST } else { Duration::ZERO }),
        };
        let is_named = |it: &&mut Candidate| it.route.names().contains(&name);
        for candidate in self.candidates.iter_mut().filter(is_named).filter(|_| may_retry) {
            (candidate.ready_at, candidate.rests_until) =
                (Instant::now() + wait, Some(cooldowns::after(wait)));
        }
        self.given_up.extend((!may_retry).then(|| name.clone()));
        if self.has_choice() && !rest.is_zero() {
            Cooldowns::with(|all| all.rest(&name, rest))?;
        }
        if !self.fallbacks.is_empty() || self.left().next().is_some() {
            note(fault.failure, out);
        }
        Ok(())
    }

    /// Adds a model's routes, starting with the session's own key or else with the next in turn.
    fn add(&mut self, target: Target) -> Result<()> {
        target.check_key()?;
        let keys = target.keys.secrets.iter().map(|secret| secret.reveal());
        let mut keys = keys.collect::<Result<Vec<_>>>()?;
        keys.resize(keys.len().max(1), String::new());
        let place = transport::place(&target);
        let (target, start) = (Rc::new(target), self.candidates.len());
        self.candidates.extend(keys.into_iter().map(|key| {
            let fingerprint = blobs::hash(format!("{place} {key}").as_bytes())[..12].into();
            let route = Route { target: target.clone(), key, fingerprint };
            Candidate { route, rests_until: None, ready_at: Instant::now(), failures: 0 }
        }));
        let added = &mut self.candidates[start..];
        let first = match added.iter().position(|it| it.route.fingerprint == self.kept_key) {
            None if added.len() > 1 => {
                Cooldowns::with(|all| all.take_turn(&added[0].route.fingerprint))?
            }
            kept => kept.unwrap_or(0),
        };
        added.rotate_left(first % added.len());
        self.look_at_cooldowns(start)
    }

    fn look_at_cooldowns(&mut self, start: usize) -> Result<()> {
        let has_choice = self.has_choice();
        let mut mark = |all: &mut Cooldowns| {
            for candidate in &mut self.candidates[start..] {
                candidate.rests_until =
                    candidate.route.names().iter().filter_map(|name| all.until(name)).max();
            }
        };
        if has_choice {
            return Cooldowns::with(mark);
        }
        mark(&mut Cooldowns::default());
        Ok(())
    }

    fn left(&self) -> impl Iterator<Item = (usize, &Candidate)> {
        let is_given_up =
            |it: &Candidate| it.route.names().iter().any(|name| self.given_up.contains(name));
        self.candidates.iter().enumerate().filter(move |(_, it)| !is_given_up(it))
    }

    fn has_choice(&self) -> bool {
        self.candidates.len() + self.fallbacks.len() > 1
    }

    /// If any model may answer later, that is what the exit code says.
    fn last_word(&self) -> Failure {
        let failures = || self.failures.iter().map(|(_, failure)| failure);
        let passing = failures().find(|failure| failure.exit == Some(tc_events::exit::LATER));
        let message = failures().map(ToString::to_string).collect::<Vec<_>>().join("\n  ");
        let unknown = Failure::new(Class::Unknown, "");
        Failure { message, ..passing.or(failures().next()).cloned().unwrap_or(unknown) }
    }
}

/// Records a failure after which the work goes on.
pub fn note(failure: Failure, out: &mut Output) {
    out.emit(&Event::Error(Failure { exit: None, ..failure }));
}

fn pause(time: Duration, out: &mut Output) -> Result<()> {
    if !time.is_zero() {
        out.emit(&Event::Status(Status {
            text: format!("trying again in {:.1} s", time.as_secs_f64()),
        }));
        out.flush()?;
        thread::sleep(time);
    }
    Ok(())
}
