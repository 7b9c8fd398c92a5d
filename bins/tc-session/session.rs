//! An open session: it numbers and stores events, and knows where its turn stands.

use std::{
    env,
    io::Write,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use serde_json::Value;
use tc_config::{Secrets, Settings, paths, settings::extend::Moment, state};
use tc_events::{
    self as events, Class, Done, Event, FORMAT_VERSION, Failure, Result, Stamp, Step,
    progress::{Next, Progress},
    transcript,
};

use crate::{
    effects,
    file::{Hold, TranscriptFile},
    lock::LENT_VAR,
    standing::Standing,
};

/// The exit code given to a turn whose process was killed outright.
const KILLED: u8 = events::exit::SIGNAL + 9;

pub struct Session {
    pub name: String,
    pub settings: Settings,
    pub secrets: Secrets,
    pub file: TranscriptFile,
    pub progress: Progress,
    pub opened: Instant,
    /// Where in the file the last turn starts.
    pub turn_start: u64,
    /// How far `context` and `pending` have got.
    pub context_sent: Option<u64>,
    pub recap_sent: Option<u64>,
    /// Lines for stdout. They wait for [`Self::commit`], so that none is seen before it is stored.
    pub output: Vec<u8>,
    pub warnings: Vec<events::Log>,
    /// Entries for the log of provider calls. They wait until no other stage waits for this one.
    pub accesses: Vec<String>,
    /// Hooks that wait for [`Self::commit`], with what they are told.
    pub due: Vec<(Moment, Value)>,
    /// From here on the file holds only what this process has written.
    pub own_start: u64,
    /// The length of the file and its last `seq`, as this process knows them.
    pub end: u64,
    seq: u64,
    standing: Option<Standing>,
    /// What the write lock is held for.
    batch: Option<Batch>,
}

#[derive(Default)]
struct Batch {
    bytes: Vec<u8>,
    durable: bool,
}

impl Session {
    /// The session that a `session` event asks for, held for a turn.
    pub fn requested(wanted: &events::Session) -> Result<Self> {
        let settings = Settings::load(&wanted.cwd)?;
        match wanted.unsaved {
            true => Self::load(&wanted.id, settings, TranscriptFile::unsaved()?),
            false => Self::open(&wanted.id, settings, Hold::Exclusive),
        }
    }

    pub fn named(name: &str, hold: Hold) -> Result<Self> {
        Self::open(name, Settings::here()?, hold)
    }

    pub fn existing(name: &str) -> Result<Self> {
        if !paths::session_file(name)?.exists() {
            let message =
                format!("there is no session named {name}; `tinyclaw sessions` lists them");
            return Err(Failure::new(Class::Usage, message));
        }
        Self::named(name, Hold::None)
    }

    fn open(name: &str, settings: Settings, hold: Hold) -> Result<Self> {
        let hold =
            if env::var(LENT_VAR).is_ok_and(|lent| lent == name) { Hold::None } else { hold };
        let patience = Duration::from_secs(settings.session.lock_wait_sec);
        Self::load(
            name,
            settings,
            TranscriptFile::open(paths::session_file(name)?, hold, patience)?,
        )
    }

    fn load(name: &str, settings: Settings, file: TranscriptFile) -> Result<Self> {
        if let Some(header) = file.lines(0..u64::MAX).read()? {
            state::check_version(format_args!("session {name}"), header.bytes, FORMAT_VERSION)?;
        }
        let mut session = Self {
            name: name.into(),
            secrets: Secrets::gather(&settings),
            settings,
            file,
            progress: Progress::default(),
            opened: Instant::now(),
            turn_start: 0,
            context_sent: None,
            recap_sent: None,
            output: Vec::new(),
            warnings: Vec::new(),
            accesses: Vec::new(),
            due: Vec::new(),
            own_start: 0,
            end: 0,
            seq: 0,
            // That of an empty file; `catch_up` drops it for any other.
            standing: Some(Standing::default()),
            batch: None,
        };
        session.catch_up()?;
        Ok(session)
    }

    /// Takes in what other processes have stored.
    pub fn catch_up(&mut self) -> Result<()> {
        self.begin()?;
        self.commit()
    }

    pub fn is_empty(&self) -> bool {
        self.seq == 0
    }

    /// Whether a turn has begun and not ended.
    pub fn is_running(&self) -> bool {
        !self.is_empty() && self.progress.done.is_none()
    }

    /// The `session` event that resets a stage for this session.
    pub fn header(&self) -> Event {
        let (id, cwd) = (self.name.clone(), self.settings.workspace.clone());
        Event::Session(events::Session {
            v: FORMAT_VERSION,
            id,
            cwd,
            unsaved: !self.file.is_saved(),
        })
    }

    /// Stores an event that came as `json`, with whatever must be stored around it.
    pub fn store_line(&mut self, json: &str, event: Event, stamp: Stamp) -> Result<()> {
        self.begin()?;
        if self.is_empty() && !matches!(event, Event::Session(_)) {
            self.store(self.header())?;
        }
        let mut after = Vec::new();
        match &event {
            Event::System(system) if *system == self.standing()?.system => return Ok(()),
            Event::Tools(tools) if *tools == self.standing()?.tools => return Ok(()),
            Event::System(system) => self.standing()?.system = system.clone(),
            Event::Tools(tools) => self.standing()?.tools = tools.clone(),
            // Stored again, so that nothing before a compaction need ever be read.
            Event::Compaction(_) => {
                let Standing { system, tools, .. } = self.standing()?.clone();
                after = vec![Event::System(system), Event::Tools(tools)];
            }
            Event::Turn(turn) => {
                self.end_dead_turn();
                if !turn.resumed {
                    after = self.progress.abandon();
                    self.turn_start =
                        self.end + self.batch.as_ref().map_or(0, |it| it.bytes.len() as u64);
                }
            }
            _ => {}
        }
        self.push(json, event, stamp);
        after.into_iter().for_each(|event| self.push(&to_json(&event), event, Stamp::default()));
        Ok(())
    }

    pub fn store(&mut self, event: Event) -> Result<()> {
        self.store_line(&self.secrets.redact_json(&to_json(&event)), event, Stamp::default())
    }

    /// Stores what the fold asks for, and gives those events and the next step, if there is one.
    pub fn next(&mut self, mut last_exit: u8) -> Result<(Option<Step>, Vec<Event>)> {
        let mut stored = Vec::new();
        let step = loop {
            match self.progress.next(std::mem::take(&mut last_exit)) {
                Next::Step(step) => break Some(step),
                Next::Over(_) => break None,
                Next::Store(events) => {
                    events.iter().try_for_each(|event| self.store(event.clone()))?;
                    stored.extend(events);
                }
            }
        };
        self.commit()?;
        effects::fire_due(self);
        if let Some(Event::Done(done)) = stored.last() {
            effects::turn_ended(self, done)?;
        }
        Ok((step, stored))
    }

    /// Writes what was stored since the last commit. After a failure the session must be dropped.
    pub fn commit(&mut self) -> Result<()> {
        let Some(batch) = self.batch.take() else { return Ok(()) };
        self.file.append(self.end, &batch.bytes)?;
        self.end += batch.bytes.len() as u64;
        self.file.set_write_lock(false)?;
        if batch.durable {
            self.file.flush_to_disk()?;
        }
        Ok(())
    }

    pub fn standing(&mut self) -> Result<&mut Standing> {
        if self.standing.is_none() {
            self.standing = Some(Standing::read(&self.file)?);
        }
        Ok(self.standing.get_or_insert_default())
    }

    /// Gives a note that needs a person's attention.
    pub fn warn(&mut self, message: String) {
        self.warnings.push(events::Log { level: events::Level::Warn, message });
    }

    /// Prints the notes so far on stderr, for a subcommand that is no stage.
    pub fn complain(&mut self) {
        self.warnings.drain(..).for_each(|log| events::text::complain(log.message));
    }

    /// Takes the write lock, and catches up with what other processes wrote.
    fn begin(&mut self) -> Result<()> {
        if self.batch.is_some() {
            return Ok(());
        }
        self.file.set_write_lock(true)?;
        self.batch = Some(Batch::default());
        if self.file.len()? == self.end {
            return Ok(());
        }
        self.file.mend_tail()?.into_iter().for_each(|note| self.warn(note));
        self.end = self.file.len()?;
        (self.own_start, self.standing) = (self.end, None);
        (self.progress, self.turn_start) =
            self.file.checked("read", transcript::last_turn(&self.file.file))?;
        let mut lines = self.file.backward()?;
        while let Some((_, raw)) = self.file.checked("read", lines.previous())? {
            if let Some(seq) = raw.parse().ok().and_then(|line| line.stamp.seq) {
                self.seq = seq;
                break;
            }
        }
        Ok(())
    }

    /// Every turn ends in `done`. This one is not printed: it would pass for the new turn's.
    fn end_dead_turn(&mut self) {
        if self.progress.turn.is_some() && self.is_running() {
            let (printed, done) = (self.output.len(), Event::Done(Done::new(KILLED)));
            self.push(&to_json(&done), done, Stamp::default());
            self.output.truncate(printed);
        }
    }

    /// Numbers a line and adds it to the batch. The line's own bytes are kept.
    fn push(&mut self, json: &str, event: Event, given: Stamp) {
        self.seq = self.seq.saturating_add(1);
        let now =
            Timestamp::from_millisecond(Timestamp::now().as_millisecond()).unwrap_or_default();
        let batch = self.batch.get_or_insert_default();
        let start = batch.bytes.len();
        batch.bytes.extend_from_slice(json.strip_suffix('}').unwrap_or(json).as_bytes());
        let _ = match given.ts {
            Some(_) => writeln!(batch.bytes, r#","seq":{}}}"#, self.seq),
            None => writeln!(batch.bytes, r#","seq":{},"ts":"{now:.3}"}}"#, self.seq),
        };
        batch.durable |= match &event {
            Event::Verdict(verdict) => verdict.allows_effects(),
            event => matches!(event, Event::Done(_)),
        };
        self.output.extend_from_slice(&batch.bytes[start..]);
        effects::stored(self, &event);
        self.progress
            .see(event, Stamp { seq: Some(self.seq), ts: given.ts.or(Some(now)), recap: false });
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        effects::log_accesses(self);
    }
}

fn to_json(event: &Event) -> String {
    let mut line = event.to_line();
    line.pop();
    String::from_utf8(line).expect("JSON is UTF-8")
}
