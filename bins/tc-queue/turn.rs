//! Runs a record through the ordinary driver, within the money that is set aside for it.

use std::{rc::Rc, sync::Arc};

use tc_config::driver::Driver;
use tc_events::{Class, Event, Inbound, OrFail, Origin, Result, Via, text};
use tempfile::TempDir;

use crate::{
    budget::{self, Hold},
    job::{JobOptions, Task},
    outcome::Outcome,
    pause,
    store::Subjects,
    worker::Worker,
};

/// About the size of all the usual tools in a request.
const TOOLS_BYTES: usize = 6000;
/// What is set aside for a turn with tools, in requests: at least and at most.
const TOOL_REQUESTS: (f64, f64) = (3.0, 20.0);
/// A turn that outgrows its money is run again with so many times as much.
const RAISES: [f64; 3] = [1.0, 8.0, f64::INFINITY];

pub struct Runner {
    worker: Arc<Worker>,
    driver: Driver,
    last_job: Option<Rc<Prepared>>,
    tab: Tab,
}

/// A run in this host's ledger. Records take turns at it, as each run costs a file there.
struct Tab {
    run: String,
    spent: f64,
}

/// A job's options, made ready for this worker.
struct Prepared {
    name: String,
    args: Vec<String>,
    options: JobOptions,
    /// About the most that the options add to a request.
    bytes: usize,
    _files: TempDir,
}

impl Runner {
    pub fn new(worker: Arc<Worker>, driver: Driver) -> Self {
        Self { worker, driver, last_job: None, tab: Tab::new() }
    }

    pub fn run(&mut self, job: &Subjects, task: Task) -> Outcome {
        let prepared = self.prepare(job, &task.options);
        let outcome = prepared.and_then(|prepared| match prepared.options.max_cost {
            Some(limit) => self.turn_within(limit, job, &task, &prepared),
            None => Ok(self.turn(job, &task, &prepared, None)),
        });
        outcome.unwrap_or_else(Outcome::refused)
    }

    fn prepare(&mut self, job: &Subjects, name: &str) -> Result<Rc<Prepared>> {
        if let Some(prepared) = self.last_job.as_ref().filter(|last| last.name == name) {
            return Ok(prepared.clone());
        }
        let Worker { runtime, store, offer, scratch, .. } = &*self.worker;
        let encoded = runtime.block_on(store.load(job, "options", name))?;
        let options = JobOptions::decode(&encoded)?;
        let files = TempDir::new_in(scratch).or_fail(Class::Storage, "cannot make a folder")?;
        let prepared = Prepared {
            name: name.into(),
            args: [offer.args(&options)?, options.unload(files.path())?].concat(),
            bytes: encoded.len() + if options.tools.is_some() { TOOLS_BYTES } else { 0 },
            options,
            _files: files,
        };
        Ok(self.last_job.insert(Rc::new(prepared)).clone())
    }

    /// The turn's own `--max-cost` is what the job has set aside for it, so no turn can overspend.
    fn turn_within(
        &mut self,
        limit: f64,
        job: &Subjects,
        task: &Task,
        prepared: &Prepared,
    ) -> Result<Outcome> {
        let (worker, options) = (self.worker.clone(), &prepared.options);
        let Worker { runtime, store, settings, offer, .. } = &*worker;
        let bytes = prepared.bytes + task.text.len() + task.input.as_ref().map_or(0, String::len);
        let request =
            budget::worst_case(settings, offer.model_for(options), bytes, options.max_tokens);
        let (least, most) = if options.tools.is_some() { TOOL_REQUESTS } else { (1.0, 1.0) };
        let exhausted = budget::exhausted(limit);
        let (mut outcome, mut had, mut wasted) = (Outcome::refused(exhausted.clone()), 0.0, 0.0);
        for raise in RAISES {
            let wanted = raise * least * request..=raise * most * request;
            let Some(hold) = runtime.block_on(Hold::take(store, job, limit, wanted, had))? else {
                break;
            };
            wasted += outcome.bill.cost;
            had = hold.amount;
            outcome = self.turn(job, task, prepared, Some(had));
            let cost = outcome.bill.at_most(request, had);
            self.tab.spent += cost;
            if !outcome.bill.is_exact() {
                self.tab = Tab::new();
            }
            runtime.block_on(hold.settle(cost)).unwrap_or_else(text::complain);
            if outcome.failure.as_ref() != Some(&exhausted) {
                break;
            }
        }
        if wasted > 0.0 {
            outcome.warn("a record outgrew its share of --max-cost, and was run again".into());
        }
        Ok(outcome)
    }

    fn turn(
        &mut self,
        job: &Subjects,
        task: &Task,
        prepared: &Prepared,
        money: Option<f64>,
    ) -> Outcome {
        let Worker { runtime, store, secrets, offer, .. } = &*self.worker;
        let (mut args, mut outcome) = (prepared.args.clone(), Outcome::default());
        if let Some(money) = money {
            let Tab { run, spent } = &self.tab;
            args.extend([format!("--run-id={run}"), format!("--max-cost={}", spent + money)]);
        }
        let (text, input) = (task.text.clone(), task.input.clone());
        let origin = Origin { via: Via::Batch, ..Origin::default() };
        let mut pause = pause::Caller::new(runtime, store, job);
        self.driver.turn(Inbound { text, input, args, origin, ..Inbound::default() }, |line| {
            pause.see(&line.event);
            match (&line.event, prepared.options.max_cost) {
                // The turn's own cap would mean nothing to whoever gave the job's.
                (Event::Error(failure), Some(limit))
                    if failure.class == Class::Budget && failure.message.contains("--max-cost") =>
                {
                    outcome.fail(budget::exhausted(limit), line.stamp)
                }
                _ => outcome.see(&line, secrets),
            }
        });
        for rule in offer.withheld(&prepared.options) {
            outcome.warn(format!(
                "--allow {rule} is ignored by a worker that was not started with it"
            ));
        }
        outcome
    }
}

impl Tab {
    fn new() -> Self {
        Self { run: format!("worker-{:x}", fastrand::u128(..)), spent: 0.0 }
    }
}
