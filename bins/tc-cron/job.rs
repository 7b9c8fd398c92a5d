//! A job: what to run, when, with what leave, and for whom.

use std::path::PathBuf;

use jiff::{Timestamp, tz::TimeZone};
use serde::{Deserialize, Serialize};
use tc_config::{Secrets, Settings, paths, rule::Rule};
use tc_events::{Failure, Origin, Result, is_default};

use crate::schedule::{Kind, Schedule};

const MAX_PROMPT_BYTES: usize = 64 << 10;
const MAX_ID_BYTES: usize = 64;
const MAX_NAME_CHARS: usize = 60;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Job {
    pub id: String,
    pub name: String,
    #[serde(rename = "type")]
    pub kind: Kind,
    pub schedule: String,
    pub prompt: String,
    pub enabled: bool,
    pub created_at: Timestamp,
    pub workspace: PathBuf,
    #[serde(default, skip_serializing_if = "is_default")]
    pub session_name: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub options: RunOptions,
    /// Who made it. Its chat gets the answers, and the limits on that chat hold for its runs.
    pub origin: Origin,
    /// Its times up to here have been run, skipped or missed.
    pub settled: Timestamp,
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_run: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_exit: Option<u8>,
    /// Stored before a run starts, so that one cut short by a crash is reported and not repeated.
    #[serde(default, skip_serializing_if = "is_default")]
    pub running: Option<Attempt>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub due: Timestamp,
    pub started: Timestamp,
    pub session: String,
}

/// The options of tinyclaw(1) that a job can have.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, clap::Args)]
#[serde(default, rename_all = "camelCase")]
#[command(about = None, long_about = None, next_help_heading = "Options of each run, as in tinyclaw(1)")]
pub struct RunOptions {
    #[arg(short, long, value_name = "PROVIDER/MODEL")]
    pub model: Option<String>,
    #[arg(long, value_name = "LEVEL")]
    pub think: Option<String>,
    #[arg(long, value_name = "LIST")]
    pub tools: Option<String>,
    #[arg(long, value_name = "RULE")]
    pub allow: Vec<String>,
    #[arg(long, value_name = "RULE")]
    pub deny: Vec<String>,
    #[arg(long, value_name = "ACTION", value_parser = ["park", "deny"])]
    pub on_confirm: Option<String>,
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub max_rounds: Option<u32>,
    #[arg(long, value_name = "USD", value_parser = tc_config::options::positive)]
    pub max_cost: Option<f64>,
    #[arg(long, value_name = "SECONDS", value_parser = tc_config::options::positive)]
    pub timeout: Option<f64>,
    #[arg(long)]
    pub safe_mode: bool,
    #[arg(long)]
    pub bare: bool,
    #[arg(long)]
    pub quiet_ok: bool,
}

/// What a maker says of a new job.
#[derive(Deserialize, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Draft {
    /// "0 9 * * 1-5", "every 2h", "in 20m", "17:30" or "2031-04-09 17:30"
    pub schedule: String,
    /// What to ask
    pub prompt: String,
    /// The kind of schedule; the default is what it looks like
    #[arg(long = "type", value_name = "TYPE")]
    #[serde(rename = "type")]
    pub kind: Option<Kind>,
    /// Its id; a job that has it already is replaced
    #[arg(long)]
    pub id: Option<String>,
    /// A name for people; the default is the start of the prompt
    #[arg(long)]
    pub name: Option<String>,
}

impl Job {
    /// A job in the workspace of `settings`. It is refused unless it will ever be due.
    pub fn new(
        draft: Draft,
        options: RunOptions,
        origin: Origin,
        settings: &Settings,
        now: Timestamp,
    ) -> Result<Self> {
        let given = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
        if draft.prompt.trim().is_empty() || draft.prompt.len() > MAX_PROMPT_BYTES {
            let limit = MAX_PROMPT_BYTES >> 10;
            return Err(Failure::usage(format!("a job needs a prompt, of at most {limit} KiB")));
        }
        let id = given(draft.id).unwrap_or_else(random_id);
        if paths::file_name(&id)?.len() > MAX_ID_BYTES {
            return Err(Failure::usage(format!("a job's id has at most {MAX_ID_BYTES} bytes")));
        }
        Rule::parse_all(&options.allow)?;
        Rule::parse_all(&options.deny)?;

        let kind = draft.kind.unwrap_or_else(|| Kind::of(&draft.schedule));
        let parsed = Schedule::parse(kind, &draft.schedule, now, &settings.agent.zone()?)?;
        let never =
            || Failure::usage(format!("{:?} is in the past, or never comes", draft.schedule));
        let first = parsed.next(now).ok_or_else(never)?;
        let secrets = Secrets::gather(settings);
        let name = given(draft.name).unwrap_or_else(|| draft.prompt.clone());
        let name = secrets.redact(&name).split_whitespace().collect::<Vec<_>>().join(" ");
        Ok(Self {
            id,
            name: name.chars().take(MAX_NAME_CHARS).collect(),
            kind,
            // One time is fixed now, whatever becomes of the time zone.
            schedule: if kind == Kind::At {
                first.to_string()
            } else {
                draft.schedule.trim().into()
            },
            prompt: secrets.redact(&draft.prompt).into(),
            enabled: true,
            created_at: now,
            workspace: settings.workspace.clone(),
            session_name: None,
            options,
            origin,
            settled: now,
            last_run: None,
            last_exit: None,
            running: None,
        })
    }

    /// The time zone of its workspace. If the settings there are broken, its run will say so.
    pub fn zone(&self, otherwise: &Settings) -> Result<TimeZone> {
        let own = Settings::load(&self.workspace).and_then(|settings| settings.agent.zone());
        own.or_else(|_| otherwise.agent.zone())
    }

    pub fn times(&self, settings: &Settings) -> Result<Schedule> {
        Schedule::parse(self.kind, &self.schedule, self.created_at, &self.zone(settings)?)
    }

    /// When it is next due, which may have passed.
    pub fn next_run(&self, settings: &Settings) -> Option<Timestamp> {
        self.enabled.then(|| self.times(settings).ok()?.next(self.settled))?
    }

    /// Whether its one time is over and done with.
    pub fn is_spent(&self) -> bool {
        let is_past = self.schedule.parse().is_ok_and(|time: Timestamp| time <= self.settled);
        self.kind == Kind::At && is_past && self.running.is_none()
    }

    /// Its chat, as `CHANNEL:PEER`.
    pub fn to(&self) -> Option<String> {
        Some(format!("{}:{}", self.origin.channel.as_ref()?, self.origin.peer.as_ref()?))
    }

    pub fn attempt(&self, due: Timestamp, now: Timestamp) -> Attempt {
        let session = self.session_name.clone().unwrap_or_else(|| self.fresh_session(now));
        Attempt { due, started: now, session }
    }

    pub fn fresh_session(&self, now: Timestamp) -> String {
        format!("cron-{}-{}-{}", self.id, now.strftime("%Y%m%d-%H%M%S"), random_id())
    }

    /// The `args` of its `inbound`. The timeout is the driver's own option.
    pub fn args(&self) -> Vec<String> {
        let options = self.options.clone();
        let values = [
            ("project-dir", Some(self.workspace.display().to_string())),
            ("model", options.model),
            ("think", options.think),
            ("tools", options.tools),
            ("on-confirm", options.on_confirm),
            ("max-rounds", options.max_rounds.map(|rounds| rounds.to_string())),
            ("max-cost", options.max_cost.map(|cost| cost.to_string())),
        ];
        let values = values.into_iter().filter_map(|(name, value)| Some((name, value?)));
        let values = values.chain(options.allow.into_iter().map(|rule| ("allow", rule)));
        let values = values.chain(options.deny.into_iter().map(|rule| ("deny", rule)));
        let switches = [
            options.safe_mode.then_some("--safe-mode"),
            options.bare.then_some("--bare"),
            options.quiet_ok.then_some("--quiet-ok"),
        ];
        let switches = switches.into_iter().flatten().map(String::from);
        values.map(|(name, value)| format!("--{name}={value}")).chain(switches).collect()
    }
}

/// The origin that stands for a chat, given as `CHANNEL:PEER`.
pub fn chat(target: &str) -> Result<Origin> {
    let parts =
        target.split_once(':').filter(|(channel, peer)| !channel.is_empty() && !peer.is_empty());
    let (channel, peer) =
        parts.ok_or_else(|| Failure::usage(format!("{target:?} is not CHANNEL:PEER")))?;
    Ok(Origin { channel: Some(channel.into()), peer: Some(peer.into()), ..Origin::default() })
}

pub fn unknown(id: &str) -> Failure {
    Failure::usage(format!("there is no job {id:?}"))
}

fn random_id() -> String {
    format!("{:08x}", fastrand::u32(..))
}
