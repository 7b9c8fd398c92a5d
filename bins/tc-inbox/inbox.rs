//! The loop: take in a line, then start whatever is due.
//!
//! All that matters is in the store, so a start after a crash is like any other pass.

use std::{
    collections::HashMap,
    io,
    os::fd::AsFd,
    sync::mpsc::{self, Sender},
    thread,
    time::{Duration, Instant},
};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use serde::Deserialize;
use tc_chats::{Store, now};
use tc_config::Settings;
use tc_events::{
    Address, Class, Event, Inbound, Kind, OrFail, Outbound, Output, RawLine, Reader, Result, exit,
    text,
};

use crate::{
    files,
    follow::Follow,
    lane::Job,
    recover::{self, Found},
};

/// How often to look around while a turn or a message is under way.
const BEAT: Duration = Duration::from_millis(50);
const PRUNE_EVERY: Duration = Duration::from_secs(3600);

/// The note by which the two ends of a plain pipeline agree on whose turn is running.
const RUNNING: &str = "running";

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// Before `tinyclaw run --events`: gives one turn at a time.
    Turns,
    /// After it.
    Replies,
    /// Both, for this many turns at once.
    Both(usize),
}

pub struct Inbox {
    pub channel: String,
    pub settings: Settings,
    pub store: Store,
    pub out: Output,
    pub mode: Mode,
    /// The jobs that have been started, by session. Any other in the store is to be started.
    pub live: HashMap<String, Live>,
    /// No more messages will come.
    pub is_closing: bool,
    news: Sender<News>,
}

pub struct Live {
    pub job: Job,
    pub follow: Follow,
    /// Its files are still being fetched.
    pub is_fetching: bool,
}

enum News {
    Line(Vec<u8>, u64),
    End(Result<()>),
    /// A job whose files are now in its options.
    Fetched(Box<Job>),
}

impl Inbox {
    pub fn run(channel: String, settings: Settings, mode: Mode) -> Result<u8> {
        tc_chats::rules(&settings, &channel)?;
        settings.agent.zone()?;
        let store = Store::open(&channel)?;
        let _role = store.take_role(if mode == Mode::Replies { "replies" } else { "inbox" })?;
        let (news, heard) = mpsc::channel();
        let (out, live, lines) = (Output::default(), HashMap::new(), news.clone());
        thread::spawn(move || lines.send(News::End(read(&lines))));
        let mut inbox = Self { channel, settings, store, out, mode, live, is_closing: false, news };
        let mut pruned: Option<Instant> = None;
        loop {
            if pruned.is_none_or(|at| at.elapsed() >= PRUNE_EVERY) {
                inbox.store.prune()?;
                pruned = Some(Instant::now());
            }
            let is_busy = inbox.pass()?;
            inbox.out.flush()?;
            if mode == Mode::Turns && is_unread() {
                return Ok(exit::CLOSED);
            }
            if inbox.is_closing && (!is_busy || mode != Mode::Turns) {
                return Ok(0);
            }
            let first = heard.recv_timeout(if is_busy { BEAT } else { PRUNE_EVERY });
            for news in first.into_iter().chain(heard.try_iter().take(1000)) {
                match news {
                    News::Line(bytes, number) => inbox.line(RawLine { bytes: &bytes, number })?,
                    News::End(ended) => inbox.is_closing = ended.map(|()| true)?,
                    News::Fetched(job) => inbox.fetched(*job)?,
                }
            }
        }
    }

    /// Puts a reply in the outbox, and prints it.
    pub fn post(&mut self, outbound: Outbound) -> Result<()> {
        let id = Some(self.store.post(&outbound)?);
        self.out.emit(&Event::Outbound(Outbound { id, ..outbound }));
        Ok(())
    }

    pub fn say(&mut self, to: &Address, text: impl Into<String>) -> Result<()> {
        self.post(Outbound { text: text.into(), to: Some(to.clone()), ..Outbound::default() })
    }

    fn line(&mut self, raw: RawLine<'_>) -> Result<()> {
        #[derive(Deserialize)]
        struct Head {
            of: Option<String>,
            to: Option<serde::de::IgnoredAny>,
        }
        let kind = raw.kind()?;
        if kind == Kind::Inbound && self.mode != Mode::Replies {
            return match serde_json::from_slice(raw.bytes) {
                Ok(message) => self.store.receive(&message).map(drop),
                Err(error) => {
                    text::complain(format_args!("line {}: not a message: {error}", raw.number));
                    Ok(())
                }
            };
        }
        let head: Head = serde_json::from_slice(raw.bytes)
            .or_fail(Class::Input, format_args!("line {}", raw.number))?;
        let session = match self.mode {
            Mode::Replies if head.to.is_none() && !matches!(kind, Kind::Sync | Kind::Unknown) => {
                self.running()?
            }
            Mode::Both(_) => head.of,
            _ => None,
        };
        let Some(session) = session else {
            self.out.copy(raw.bytes);
            return Ok(());
        };
        let event = raw.parse()?.event;
        let done = self.live.get_mut(&session).and_then(|live| live.follow.see(event));
        match done.and_then(|done| Some((self.live.remove(&session)?, done))) {
            Some((live, done)) => self.ended(live, &done),
            None => Ok(()),
        }
    }

    /// The session of the turn that the other end of the pipeline has started.
    fn running(&mut self) -> Result<Option<String>> {
        if self.live.is_empty()
            && let Some(lane) = self.store.note(RUNNING)?
            && let Some(job) = Job::of(&self.store, &lane)?
        {
            self.watch(job, false);
        }
        Ok(self.live.keys().next().cloned())
    }

    /// Does what is due, and says whether anything is still under way.
    fn pass(&mut self) -> Result<bool> {
        if self.mode != Mode::Turns {
            let hints = self.live.values_mut().filter_map(|live| live.follow.hint(&live.job));
            hints.for_each(|hint| self.out.emit(&Event::Outbound(hint)));
        }
        let most = match self.mode {
            Mode::Replies => return Ok(!self.live.is_empty()),
            Mode::Turns => 1,
            Mode::Both(jobs) => jobs,
        };
        self.admit()?;
        let jobs = Job::all(&self.store)?;
        let is_same =
            |job: &Job, live: &Live| (&job.id, job.losses) == (&live.job.id, live.job.losses);
        self.live.retain(|_, live| jobs.iter().any(|job| is_same(job, live)));
        let is_owed = !jobs.is_empty();
        for job in jobs {
            if self.live.len() < most && job.due <= now() && !self.live.contains_key(job.session())
            {
                self.start(job)?;
            }
        }
        let (collected, is_waiting) = self.collect(most - self.live.len())?;
        collected.into_iter().try_for_each(|job| self.start(job))?;
        Ok(is_owed || is_waiting)
    }

    /// Starts a job, or takes it up where its transcript ends.
    fn start(&mut self, job: Job) -> Result<()> {
        match recover::look(&job)? {
            Found::Running => Ok(()),
            Found::Finished(follow, done) => self.settle(&job, *follow, &done),
            _ if job.is_stopped => self.settle_stopped(&job),
            Found::Unfinished => {
                let Inbound { session, origin, .. } = job.inbound.clone();
                let resume = Inbound {
                    session,
                    origin,
                    args: vec!["--resume".into()],
                    ..Inbound::default()
                };
                self.ask(job, resume)
            }
            Found::Nothing if job.files.is_empty() => self.ask(job.clone(), job.inbound),
            Found::Nothing => {
                self.watch(job.clone(), true);
                let (channel, news) = (self.channel.clone(), self.news.clone());
                thread::spawn(move || {
                    drop(news.send(News::Fetched(files::fetch(&channel, job).into())))
                });
                Ok(())
            }
        }
    }

    fn fetched(&mut self, job: Job) -> Result<()> {
        match self.live.get(job.session()).is_some_and(|live| live.job.id == job.id) {
            true => self.ask(job.clone(), job.inbound),
            false => files::remove(&job),
        }
    }

    fn ask(&mut self, job: Job, inbound: Inbound) -> Result<()> {
        if self.mode == Mode::Turns {
            self.store.set_note(RUNNING, &job.lane)?;
        }
        self.watch(job, false);
        self.out.emit(&Event::Inbound(inbound.into()));
        Ok(())
    }

    fn watch(&mut self, job: Job, is_fetching: bool) {
        self.live
            .insert(job.session().into(), Live { job, follow: Follow::default(), is_fetching });
    }
}

/// Whether the next stage has gone, so that its turn will never end.
fn is_unread() -> bool {
    let stdout = io::stdout();
    poll(&mut [PollFd::new(stdout.as_fd(), PollFlags::empty())], PollTimeout::ZERO) == Ok(1)
}

fn read(news: &Sender<News>) -> Result<()> {
    let mut lines = Reader::new(io::stdin().lock());
    while let Some(raw) = lines.read()? {
        let _ = news.send(News::Line(raw.bytes.into(), raw.number));
    }
    Ok(())
}
