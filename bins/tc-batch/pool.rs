//! Runs records side by side, and hands on their rows in the order of the input.

use std::{
    sync::{
        Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError,
        mpsc::{self, Receiver, Sender, SyncSender},
    },
    thread,
    time::Duration,
};

use signal_hook::iterator::Signals;
use tc_config::program;
use tc_events::{Class, Event, Failure, OrFail, Result, exit};

use crate::{
    job::{Job, Need},
    progress::Progress,
    records::{Record, Records},
    rows::{Row, Rows},
    runner::{Reply, Runner, Trace},
};

/// So many records in a row that fail with "try again later" mean that the provider is down.
const OUTAGE: usize = 10;

/// How far the input is read ahead of the output, so that one slow turn holds up no worker.
/// However large they are, each worker is still given two records.
const RECORDS_AHEAD: usize = 1024;
const BYTES_AHEAD: usize = 16 << 20;

/// The places of the rows to come, in order. `None` is the end.
type Order = Option<Receiver<Row>>;

/// A record, what it needs, and the place for its row.
type Task = (Record, Result<Need>, SyncSender<Row>);

struct Pool {
    job: Job,
    progress: Progress,
    queue: Mutex<Receiver<Option<Task>>>,
    /// How many workers are waiting out a rate limit. No record starts while one is.
    limited: Mutex<usize>,
    unlimited: Condvar,
    /// The records that are read and not yet written, and their bytes.
    ahead: Mutex<(usize, usize)>,
    written: Condvar,
    stopped: OnceLock<Failure>,
    cancellers: Vec<Box<dyn Fn() + Send + Sync>>,
}

/// Runs them all. Fails if it stopped early.
pub fn run(
    job: Job,
    records: Records,
    runners: Vec<impl Runner + 'static>,
    rows: &mut Rows,
    progress: &Progress,
) -> Result<()> {
    let (work, queue) = mpsc::channel();
    let (order, places) = mpsc::channel();
    let pool = Arc::new(Pool {
        job,
        progress: progress.clone(),
        queue: Mutex::new(queue),
        limited: Mutex::new(0),
        unlimited: Condvar::new(),
        ahead: Mutex::default(),
        written: Condvar::new(),
        stopped: OnceLock::new(),
        cancellers: runners.iter().map(Runner::canceller).collect(),
    });
    let signals =
        Signals::new(program::ending_signals()).or_fail(Class::Stage, "cannot catch signals")?;
    let (listener, waker) = (pool.clone(), order.clone());
    thread::spawn(move || listener.await_signal(signals, &waker));
    // It is never joined, since it may be waiting for input that is no longer wanted.
    let (reader, feed) = (pool.clone(), work.clone());
    thread::spawn(move || reader.read(records, &feed, &order));
    thread::scope(|scope| {
        let workers = runners.len();
        for runner in runners {
            scope.spawn(|| pool.work(runner));
        }
        if let Err(failure) = pool.write(&places, rows) {
            pool.stop(failure);
            pool.cancellers.iter().for_each(|cancel| cancel());
        }
        (0..workers).for_each(|_| _ = work.send(None));
    });
    pool.job.finish()?;
    pool.stopped.get().cloned().map_or(Ok(()), Err)
}

impl Pool {
    fn read(&self, mut records: Records, work: &Sender<Option<Task>>, order: &Sender<Order>) {
        while self.stopped.get().is_none() {
            let (filler, place) = mpsc::sync_channel(1);
            match records.read() {
                Ok(Some(record)) => {
                    self.progress.read_one();
                    self.admit(&record);
                    let need = self.job.need(&record);
                    if order.send(Some(place)).is_err()
                        || work.send(Some((record, need, filler))).is_err()
                    {
                        return;
                    }
                }
                end => {
                    self.progress.read_all(end.err());
                    break;
                }
            }
        }
        // Nobody listens if the batch has stopped.
        let _ = order.send(None);
    }

    fn admit(&self, record: &Record) {
        let least = 2 * self.cancellers.len();
        let is_full = |(count, bytes): &mut (usize, usize)| {
            *count >= least && (*count >= RECORDS_AHEAD || *bytes >= BYTES_AHEAD)
        };
        let mut ahead = self
            .written
            .wait_while(lock(&self.ahead), is_full)
            .unwrap_or_else(PoisonError::into_inner);
        *ahead = (ahead.0 + 1, ahead.1 + record.input.get().len());
    }

    fn release(&self, record: &Record) {
        let mut ahead = lock(&self.ahead);
        *ahead = (ahead.0 - 1, ahead.1 - record.input.get().len());
        self.written.notify_one();
    }

    fn work(&self, mut runner: impl Runner) {
        while let Some((record, need, filler)) = self.take() {
            let row = self.job.answer(record, need, |key, message| {
                let (mut trace, mut is_limited) = (Trace::default(), false);
                runner.run(key, message, &mut |line| {
                    match &line.event {
                        Event::Access(access) => {
                            self.limit(&mut is_limited, access.status == Some(429))
                        }
                        Event::TextDelta(_) | Event::ThinkingDelta(_) | Event::Done(_) => {
                            self.limit(&mut is_limited, false);
                        }
                        _ => {}
                    }
                    trace.see(line);
                })?;
                trace.warnings.drain(..).for_each(|warning| self.progress.warn(warning));
                Ok(trace)
            });
            let Ok(row) = row.map_err(|failure| self.stop(failure)) else { continue };
            if let Some(failure) = row.reply.error.as_ref().filter(|failure| is_fatal(failure)) {
                self.stop(failure.clone());
            }
            let _ = filler.send(row);
        }
    }

    /// The next record to run. It is all done under one lock, so that after a stop the records
    /// that ran have no gaps between them.
    fn take(&self) -> Option<Task> {
        let queue = lock(&self.queue);
        loop {
            let task = queue.recv().ok()??;
            drop(self.unlimited.wait_while(lock(&self.limited), |limited| *limited > 0));
            if self.stopped.get().is_none() {
                return Some(task);
            }
        }
    }

    fn limit(&self, was_limited: &mut bool, is_limited: bool) {
        if std::mem::replace(was_limited, is_limited) != is_limited {
            let mut limited = lock(&self.limited);
            *limited = if is_limited { *limited + 1 } else { *limited - 1 };
            self.unlimited.notify_all();
        }
    }

    fn write(&self, places: &Receiver<Order>, rows: &mut Rows) -> Result<()> {
        let mut postponed = 0;
        loop {
            let place = match self.stopped.get() {
                None => places.recv().ok(),
                Some(_) => places.try_recv().ok(),
            };
            let Some(Ok(row)) = place.flatten().map(|place| place.recv()) else { return Ok(()) };
            self.progress.around(|| rows.write(&row))?;
            self.progress.count(&row);
            self.release(&row.record);
            match row.reply {
                Reply { error: Some(failure), .. } if failure.code() == exit::LATER => {
                    postponed += 1;
                    if postponed == OUTAGE {
                        self.stop(failure);
                    }
                }
                _ => postponed = 0,
            }
        }
    }

    /// Starts no more records. Those in flight are paid for, so they are left to finish.
    fn stop(&self, cause: Failure) {
        self.stopped.get_or_init(|| cause);
    }

    fn await_signal(&self, mut signals: Signals, order: &Sender<Order>) {
        let Some(signal) = signals.forever().next() else { return };
        self.stop(Failure::signal(signal));
        // The writer may be waiting for input.
        let _ = order.send(None);
        // Again and again until we exit, as a turn may have been just about to start.
        loop {
            self.cancellers.iter().for_each(|cancel| cancel());
            thread::sleep(Duration::from_millis(200));
        }
    }
}

/// Whether every other record would fail in the same way.
fn is_fatal(failure: &Failure) -> bool {
    use Class::{Auth, Billing, Budget, Config, Storage, Usage};
    matches!(failure.class, Auth | Billing | Budget | Config | Storage | Usage)
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
