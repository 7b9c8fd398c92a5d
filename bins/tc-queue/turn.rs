//! Runs a record through the ordinary driver, and collects its transcript.

use std::{mem, rc::Rc, sync::Arc};

use tc_config::{driver::Driver, secrets::Secrets};
use tc_events::{
    Class, Done, Event, Failure, Inbound, Kind, Level, Line, Log, OrFail, Origin, RawLine, Result,
    Stop, Via, exit, text,
};
use tempfile::TempDir;

use crate::{
    budget::{self, Hold},
    job::{JobOptions, Task, attachments},
    store::Subjects,
    worker::Worker,
};

/// About the size of all the usual tools in a request.
const TOOLS_BYTES: usize = 6000;

pub struct Runner {
    worker: Arc<Worker>,
    driver: Driver,
    last_job: Option<Rc<Prepared>>,
}

/// A job's options, made ready for this worker.
struct Prepared {
    name: String,
    args: Vec<String>,
    options: JobOptions,
    /// About the most that the options add to a request.
    bytes: usize,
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
    /// Why the worker stopped the turn.
    stopped_for: Option<Failure>,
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
        let encoded = runtime.block_on(store.load(job, "options", name))?;
        let options = JobOptions::decode(&encoded)?;
        let files = TempDir::new_in(scratch).or_fail(Class::Storage, "cannot make a folder")?;
        let warning = |rule| {
            let message =
                format!("--allow {rule} is ignored by a worker that was not started with it");
            Event::Log(Log { level: Level::Warn, message }).to_line()
        };
        let prepared = Prepared {
            name: name.into(),
            args: [offer.args(&options)?, options.unload(files.path())?].concat(),
            bytes: encoded.len() + if options.tools.is_some() { TOOLS_BYTES } else { 0 },
            warnings: offer.withheld(&options).flat_map(warning).collect(),
            options,
            _files: files,
        };
        Ok(self.last_job.insert(Rc::new(prepared)).clone())
    }

    fn turn(&mut self, job: &Subjects, task: Task, prepared: &Prepared) -> Result<Outcome> {
        let Worker { runtime, store, secrets, settings, offer, .. } = &*self.worker;
        let (options, mut args, mut hold) = (&prepared.options, prepared.args.clone(), None);
        if let Some(limit) = options.max_cost {
            let bytes =
                prepared.bytes + task.text.len() + task.input.as_ref().map_or(0, String::len);
            let wanted =
                budget::worst_case(settings, offer.model_for(options), bytes, options.max_tokens);
            let room = hold.insert(runtime.block_on(Hold::take(store, job, limit, wanted))?).room;
            // It costs a file in the ledger, so it is left out where the hold is enough.
            args.extend(
                (room < wanted || options.tools.is_some()).then(|| format!("--max-cost={room}")),
            );
        }
        let origin = Origin { via: Via::Batch, ..Origin::default() };
        let inbound =
            Inbound { text: task.text, input: task.input, args, origin, ..Inbound::default() };
        let mut outcome = Outcome { lines: prepared.warnings.clone(), ..Outcome::default() };
        let (stopper, mut unpaid) = (self.driver.stopper(), 0.0);
        self.driver.turn(inbound, |line| {
            unpaid += cost_of(&line.event);
            let goes_on = !matches!(&line.event, Event::Usage(usage) if usage.stop != Stop::Calls);
            if let Some(hold) = hold.as_ref().filter(|_| goes_on && cost_of(&line.event) > 0.0) {
                outcome.stopped_for = runtime.block_on(hold.charge(mem::take(&mut unpaid))).err();
                outcome.stopped_for.take_if(|_| !stopper.stop());
            }
            outcome.see(&line, secrets);
        });
        if let Some(Err(failure)) = hold.map(|hold| runtime.block_on(hold.settle(unpaid))) {
            text::complain(failure);
        }
        Ok(outcome)
    }
}

fn cost_of(event: &Event) -> f64 {
    match event {
        Event::Usage(usage) => usage.cost.unwrap_or(0.0),
        Event::ToolResult(result) => result.cost,
        _ => 0.0,
    }
}

impl Outcome {
    /// That of a record whose turn was not started.
    pub fn refused(failure: Failure) -> Self {
        let events = [Event::Error(failure.clone()), Event::Done(Done::new(failure.code()))];
        Self {
            lines: events.iter().flat_map(Event::to_line).collect(),
            failure: Some(failure),
            ..Self::default()
        }
    }

    fn see(&mut self, line: &Line<'_>, secrets: &Secrets) {
        match (&line.event, &self.stopped_for) {
            // The driver knows only that it was stopped, so the transcript is told why.
            (Event::Error(Failure { class: Class::Interrupted, .. }), Some(cause)) => {
                self.failure = Some(cause.clone());
                return Event::Error(cause.clone()).write(line.stamp, &mut self.lines);
            }
            (Event::Done(Done { exit: exit::SIGNAL.., .. }), Some(cause)) => {
                return Event::Done(Done::new(cause.code())).write(line.stamp, &mut self.lines);
            }
            (Event::Error(failure), _) if failure.exit.is_some() => {
                self.failure = Some(failure.clone())
            }
            (event, _) => {
                self.blobs.extend(attachments(event).iter().map(|file| file.blob.clone()))
            }
        }
        let kind = RawLine { bytes: line.raw.as_bytes(), number: 0 }.kind();
        let is_warning = matches!(&line.event, Event::Log(log) if log.level >= Level::Warn);
        if is_warning || kind.is_ok_and(Kind::is_stored) {
            self.lines.extend_from_slice(secrets.redact_json(line.raw).as_bytes());
            self.lines.push(b'\n');
        }
    }
}
