//! Runs a record through the ordinary driver, and collects its transcript.

use std::{rc::Rc, sync::Arc};

use tc_config::driver::Driver;
use tc_events::{
    Class, Done, Event, Failure, Inbound, Level, Log, OrFail, Origin, RawLine, Result, Stop, Via,
    exit,
};
use tempfile::TempDir;

use crate::{
    budget,
    job::{JobOptions, Task, attachments},
    store::Subjects,
    worker::Worker,
};

pub struct Runner {
    worker: Arc<Worker>,
    driver: Driver,
    last_job: Option<Rc<Prepared>>,
}

/// A job's options, made ready for this worker.
struct Prepared {
    name: String,
    args: Vec<String>,
    max_cost: Option<f64>,
    warnings: Vec<u8>,
    _files: TempDir,
}

/// What a turn left.
#[derive(Default)]
pub struct Outcome {
    pub lines: Vec<u8>,
    /// The files that they name.
    pub blobs: Vec<String>,
    pub failure: Option<Failure>,
}

impl Runner {
    pub fn new(worker: Arc<Worker>, driver: Driver) -> Self {
        Self { worker, driver, last_job: None }
    }

    pub fn run(&mut self, job: &Subjects, task: Task) -> Outcome {
        let prepared = self.prepare(job, &task.options);
        prepared
            .and_then(|prepared| self.turn(job, task, &prepared))
            .unwrap_or_else(Outcome::refused)
    }

    fn prepare(&mut self, job: &Subjects, name: &str) -> Result<Rc<Prepared>> {
        if let Some(prepared) = self.last_job.as_ref().filter(|last| last.name == name) {
            return Ok(prepared.clone());
        }
        let Worker { runtime, store, offer, scratch, .. } = &*self.worker;
        let options = JobOptions::decode(&runtime.block_on(store.load(job, "options", name))?)?;
        let files = TempDir::new_in(scratch).or_fail(Class::Storage, "cannot make a folder")?;
        let warning = |rule| {
            let message =
                format!("--allow {rule} is ignored by a worker that was not started with it");
            Event::Log(Log { level: Level::Warn, message }).to_line()
        };
        let prepared = Prepared {
            name: name.into(),
            args: [offer.args(&options)?, options.unload(files.path())?].concat(),
            max_cost: options.max_cost,
            warnings: offer.withheld(&options).flat_map(warning).collect(),
            _files: files,
        };
        Ok(self.last_job.insert(Rc::new(prepared)).clone())
    }

    fn turn(&mut self, job: &Subjects, task: Task, prepared: &Prepared) -> Result<Outcome> {
        let Worker { runtime, store, secrets, .. } = &*self.worker;
        let origin = Origin { via: Via::Batch, ..Origin::default() };
        let mut inbound = Inbound {
            text: task.text,
            input: task.input,
            args: prepared.args.clone(),
            origin,
            ..Inbound::default()
        };
        if let Some(limit) = prepared.max_cost {
            match limit - runtime.block_on(store.spent(job))? {
                ..=0.0 => return Err(budget::exhausted(limit)),
                left => inbound.args.push(format!("--max-cost={left}")),
            }
        }
        let mut outcome = Outcome { lines: prepared.warnings.clone(), ..Outcome::default() };
        let (stopper, mut cut_short) = (self.driver.stopper(), None);
        self.driver.turn(inbound, |line| {
            outcome.blobs.extend(attachments(&line.event).iter().map(|file| file.blob.clone()));
            match (&line.event, prepared.max_cost, cut_short.clone()) {
                (Event::Usage(usage), Some(limit), _) => {
                    let spent = runtime.block_on(store.charge(job, usage.cost.unwrap_or(0.0)));
                    let cause = spent.map_or_else(Some, |spent| {
                        (spent >= limit).then(|| budget::exhausted(limit))
                    });
                    if cause.is_some() && usage.stop == Stop::Calls && stopper.stop() {
                        cut_short = cause;
                    }
                }
                // The driver knows only that it was stopped, so the transcript is told why.
                (Event::Error(Failure { class: Class::Interrupted, .. }), _, Some(cause)) => {
                    outcome.failure = Some(cause.clone());
                    return Event::Error(cause).write(line.stamp, &mut outcome.lines);
                }
                (Event::Done(Done { exit: exit::SIGNAL.., .. }), _, Some(cause)) => {
                    return Event::Done(Done::new(cause.code()))
                        .write(line.stamp, &mut outcome.lines);
                }
                (Event::Error(failure @ Failure { exit: Some(_), .. }), ..) => {
                    outcome.failure = Some(failure.clone())
                }
                _ => {}
            }
            let is_stored = RawLine { bytes: line.raw.as_bytes(), number: 0 }
                .kind()
                .is_ok_and(|kind| kind.is_stored());
            if is_stored || matches!(&line.event, Event::Log(log) if log.level >= Level::Warn) {
                outcome.lines.extend(secrets.redact_json(line.raw).bytes().chain([b'\n']));
            }
        });
        Ok(outcome)
    }
}

impl Outcome {
    /// That of a record whose turn was not started.
    pub fn refused(failure: Failure) -> Self {
        let events = [Event::Error(failure.clone()), Event::Done(Done::new(failure.code()))];
        Self {
            lines: events.iter().flat_map(Event::to_line).collect(),
            blobs: Vec::new(),
            failure: Some(failure),
        }
    }
}
