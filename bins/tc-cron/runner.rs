//! Does the work that was claimed: each job on a driver of its own, side by side.

use std::{
    fs::File,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
        mpsc,
    },
    thread,
    time::Duration,
};

use serde_json::json;
use tc_config::{
    Settings,
    driver::{self, Driver},
    logs, program,
};
use tc_events::{
    Class, Done, Event, FORMAT_VERSION, Failure, Inbound, Level, OrFail, Origin, Result, Session,
    Turn, User, Via, answer::Answer, exit, text,
};

use crate::{
    Clock,
    due::{Claim, Work},
    job::{Attempt, Job},
    run::Run,
    store::{self, Store},
};

/// How often a wait looks up.
const PAUSE: Duration = Duration::from_millis(50);

pub struct Runner<'a> {
    settings: &'a Settings,
    clock: Clock,
    /// The number of the signal that came, or 0.
    signal: Arc<AtomicUsize>,
}

impl<'a> Runner<'a> {
    /// From here on a signal stops the runs, which are still recorded.
    pub fn new(settings: &'a Settings, clock: Clock) -> Result<Self> {
        let signal = Arc::new(AtomicUsize::new(0));
        for number in program::ending_signals() {
            signal_hook::flag::register_usize(number, signal.clone(), number as usize)
                .or_fail(Class::Unknown, "cannot watch for signals")?;
        }
        Ok(Self { settings, clock, signal })
    }

    /// Gives each run to `show` as it ends. The exit code is the highest of theirs.
    pub fn work(&self, all: Vec<Work>, show: impl Fn(&Run) + Sync) -> u8 {
        let one = |work| {
            let ended = match work {
                Work::Start(claim) => self.start(*claim, &show),
                Work::Report(job, run) => self.record(&job, *run, None, &show),
            };
            ended.unwrap_or_else(|failure: Failure| {
                text::complain(&failure);
                failure.code()
            })
        };
        thread::scope(|scope| {
            let threads: Vec<_> = all.into_iter().map(|work| scope.spawn(|| one(work))).collect();
            let codes = threads.into_iter().map(|thread| thread.join().unwrap_or(exit::FAILED));
            codes.max().unwrap_or_default()
        })
    }

    fn start(&self, Claim { job, attempt, lock }: Claim, show: impl Fn(&Run)) -> Result<u8> {
        let place = loop {
            if let Some(signal) = self.signal() {
                // It never started, so its time is given back for the next scheduler.
                let mut store = Store::open()?;
                if let Some(stored) = store.find(&job.id) {
                    (stored.settled, stored.running) = (job.settled.max(stored.created_at), None);
                }
                drop(lock);
                return store.save().map(|()| Failure::signal(signal).code());
            }
            match store::try_lock_place(self.settings.cron.max_concurrent_runs.get())? {
                Some(place) => break place,
                None => thread::sleep(PAUSE),
            }
        };
        let attempt = Attempt { started: self.clock.now(), ..attempt };
        let run = self.turn(&job, attempt);
        drop(place);
        self.record(&job, run, Some(lock), show)
    }

    fn turn(&self, job: &Job, mut attempt: Attempt) -> Run {
        let timeout = job.options.timeout.unwrap_or(self.settings.cron.timeout_sec.get().into());
        let mut command = driver::command();
        command.arg(format!("--timeout={timeout}"));
        // A driver that outlived the job's lock could overlap the next run.
        program::tie_to_this_thread(&mut command);
        let mut driver = Driver::new(command);
        let stopper = driver.stopper();
        let inbound = Inbound {
            text: job.prompt.clone(),
            session: Some(attempt.session.clone()),
            args: job.args(),
            origin: Origin { via: Via::Cron, ..job.origin.clone() },
            ..Inbound::default()
        };
        let (mut answer, mut cause, mut has_begun) = (Answer::default(), None, false);
        let (ended, has_ended) = mpsc::channel::<()>();
        let done = thread::scope(|scope| {
            scope.spawn(move || {
                let is_running =
                    || has_ended.recv_timeout(PAUSE) == Err(mpsc::RecvTimeoutError::Timeout);
                while is_running() && !(self.signal().is_some() && stopper.stop()) {}
            });
            let _ended = ended;
            driver.turn(inbound, |line| match line.event {
                Event::Error(failure) if failure.exit.is_some() => cause = Some(failure),
                Event::Log(log) if log.level >= Level::Warn => {
                    text::complain(format_args!("job {}: {}", job.id, log.message));
                }
                event => {
                    has_begun |= matches!(event, Event::Turn(_));
                    answer.see(&event);
                }
            })
        });
        if !has_begun {
            // The job's own session may be the very thing that is busy or damaged.
            attempt.session = job.fresh_session(attempt.started);
            if let Err(failure) = store_refusal(job, &attempt.session, cause.clone(), &done) {
                text::complain(format_args!("job {} has no transcript: {failure}", job.id));
            }
        }
        let (session, cause) = (&attempt.session, cause.map(|it| it.message).unwrap_or_default());
        let text = match done.advice(session) {
            Some(advice) => Some(format!("waits for approval: {advice}")),
            None if done.exit == 0 => answer.text(&done).map(String::from),
            None => Some(format!("ended with exit {}: {cause}", done.exit)),
        };
        Run::ended(job, attempt, self.clock.now(), done.exit, text)
    }

    /// Delivers a run, logs it and shows it. With the job's lock, it also ends the job's claim.
    fn record(
        &self,
        job: &Job,
        mut run: Run,
        lock: Option<File>,
        show: impl Fn(&Run),
    ) -> Result<u8> {
        let delivered = run.deliver(job, self.settings);
        if let Some(trouble) = run.text.as_ref().filter(|_| !run.is_ok()) {
            logs::write(self.settings, Level::Warn, format_args!("{trouble}"));
        }
        let stored = Store::open().and_then(|mut store| {
            store.log(&run)?;
            if let Some(job) = store.find(&job.id).filter(|_| lock.is_some()) {
                (job.running, job.last_run, job.last_exit) = (None, Some(run.started), run.exit);
            }
            drop(lock);
            store.save()
        });
        show(&run);
        stored.and(delivered).map(|()| run.exit.unwrap_or_default())
    }

    fn signal(&self) -> Option<i32> {
        Some(self.signal.load(Ordering::Relaxed) as i32).filter(|number| *number != 0)
    }
}

/// The driver stores nothing of a turn that its options or settings refuse, but a run must leave
/// a transcript.
fn store_refusal(job: &Job, session: &str, cause: Option<Failure>, done: &Done) -> Result<()> {
    let (workspace, origin) = (job.workspace.clone(), job.origin.clone());
    let (id, cwd) = (session.into(), workspace.clone());
    let mut events = vec![
        Event::Session(Session { v: FORMAT_VERSION, id, cwd, unsaved: false }),
        Event::Turn(Turn { workspace, origin, ..Turn::default() }.into()),
        Event::User(User { text: job.prompt.clone(), ..User::default() }),
    ];
    events.extend(cause.map(Event::Error));
    events.push(Event::Done(done.clone()));
    let lines: Vec<_> = events.iter().map(|event| json!(event).to_string() + "\n").collect();
    let mut append = program::command("tc-session");
    append.arg("append");
    program::output(append, lines.concat().as_bytes()).map(drop)
}
