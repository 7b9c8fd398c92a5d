//! The options of a run, as typed. `tc-dispatch` resolves them into a `turn`.

use std::{env, path::PathBuf, time::Duration};

use clap::{
    Args,
    builder::{PossibleValuesParser, TypedValueParser},
};
use serde::{Deserialize, Serialize};
use tc_events::{Class, OnConfirm, OrFail, Result};

use crate::layers::{CONFIG_VAR, SET_VAR};

/// From the driver to our own `tc-dispatch`, in place of `--events`: [`Options`] follow as JSON,
/// which spares it a second parser.
pub const PARSED: &str = "--parsed-by-driver";
/// From the driver to our own `tc-model`: nobody would see the deltas.
pub const NO_DELTAS: &str = "--no-deltas";

/// The options that the driver, `tc-dispatch`, the REPL and a batch have in common.
#[derive(Args, Clone, Debug, Default, Serialize, Deserialize)]
#[command(args_override_self = true, about = None, long_about = None)]
pub struct Options {
    /// The model, or an alias such as `sonnet`
    #[arg(short, long, value_name = "PROVIDER/MODEL")]
    pub model: Option<String>,
    /// Think before answering: off, low, medium, high, xhigh, max, or a budget in tokens
    #[arg(long, value_name = "LEVEL")]
    pub think: Option<String>,
    /// Answer as this one of the configured agents
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,

    /// Carry on this session, or start it; the default is a new one
    #[arg(short, long, value_name = "NAME", overrides_with_all = ["no_session", "continue_last"])]
    pub session: Option<String>,
    /// Keep no transcript
    #[arg(long, overrides_with = "continue_last")]
    pub no_session: bool,
    /// Carry on this workspace's last session that was started at a terminal
    #[arg(short = 'c', long = "continue")]
    pub continue_last: bool,
    /// The workspace; the default is the current directory
    #[arg(short = 'C', long, value_name = "DIR")]
    pub project_dir: Option<PathBuf>,

    /// Replace the system prompt
    #[arg(long, value_name = "TEXT|@FILE")]
    pub system: Option<String>,
    /// Load no workspace files or skills, and offer only the tools that --tools names
    #[arg(long)]
    pub bare: bool,
    /// Send an image, a PDF or a text file with the prompt
    #[arg(short, long, value_name = "FILE")]
    pub attach: Vec<PathBuf>,
    /// Do not read stdin
    #[arg(short, long)]
    pub no_stdin: bool,
    /// Answer only with JSON that meets this JSON Schema
    #[arg(long, value_name = "FILE")]
    pub schema: Option<PathBuf>,

    /// Offer only these tools, or `none`
    #[arg(long, value_name = "LIST")]
    pub tools: Option<String>,
    /// Give leave: read, write, net, host or a tool's name, with an optional (pattern)
    #[arg(long, value_name = "RULE")]
    pub allow: Vec<String>,
    /// Refuse what matches, whatever leave is given
    #[arg(long, value_name = "RULE")]
    pub deny: Vec<String>,
    /// Confirm every change and every command
    #[arg(long)]
    pub safe_mode: bool,
    /// What happens to a call that needs a person; the default asks at a terminal and parks elsewhere
    #[arg(long, value_name = "ACTION", value_parser = on_confirm())]
    pub on_confirm: Option<OnConfirm>,

    /// The most responses in a run [default: 20]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub max_rounds: Option<u32>,
    /// The most that the run may cost, sub-agents included
    #[arg(long, value_name = "USD", value_parser = positive)]
    pub max_cost: Option<f64>,
    /// The most tokens in one response
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub max_tokens: Option<u64>,
    /// The longest that the run may take, the wait for input included
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// Do nothing when the piped input is empty, or the same as at NAME's last success
    #[arg(long, value_name = "NAME")]
    pub if_changed: Option<String>,
    /// Let the model answer NOTHING_TO_REPORT, which gives no output
    #[arg(long)]
    pub quiet_ok: bool,

    /// Print every event in place of the answer
    #[arg(long, conflicts_with = "stream")]
    pub json: bool,
    /// Print text as it arrives
    #[arg(long)]
    pub stream: bool,
    /// Show progress on stderr, even if that is no terminal
    #[arg(short, long)]
    pub verbose: bool,

    /// Carry on the session's last turn: what `tinyclaw resume` passes.
    #[arg(long, hide = true)]
    pub resume: bool,
    /// With `resume`: run the parked call
    #[arg(long, requires = "resume", conflicts_with = "deny_pending")]
    pub approve: bool,
    /// With `resume`: tell the model that the parked call was refused
    #[arg(long, requires = "resume")]
    pub deny_pending: bool,
    /// Share --max-cost with the other turns of this run: what a batch or a parent passes.
    #[arg(long, hide = true, value_name = "ID")]
    pub run_id: Option<String>,

    /// The options that say where settings come from.
    #[command(flatten)]
    #[serde(skip)]
    pub sources: Sources,
}

/// Options that reach other programs through the environment, and never through an event.
#[derive(Args, Clone, Debug, Default, PartialEq)]
#[command(about = None, long_about = None)]
pub struct Sources {
    /// Ask this endpoint; its path tells the protocol, and the model is sent as typed
    #[arg(long, value_name = "URL", global = true)]
    pub api_url: Option<String>,
    /// Read this settings file in place of the user's
    #[arg(long, value_name = "FILE", global = true)]
    pub config: Option<PathBuf>,
    /// Change any one setting
    #[arg(long, value_name = "KEY=VALUE", global = true)]
    pub set: Vec<String>,
    /// The least that is logged: trace, debug, info, warn, error or fatal
    #[arg(long, value_name = "LEVEL", global = true)]
    pub log_level: Option<String>,
}

impl Sources {
    /// Puts the options in this process's environment. Call it before any thread is started.
    pub fn export(&self) {
        let set = |name: &str, value: &std::ffi::OsStr| {
            // SAFETY: there is one thread, as this function's callers are told.
            unsafe { env::set_var(name, value) }
        };
        if let Some(url) = &self.api_url {
            set("TINYCLAW_API_URL", url.as_ref());
        }
        if let Some(level) = &self.log_level {
            set("TINYCLAW_LOG_LEVEL", level.as_ref());
        }
        if let Some(path) = &self.config {
            set(CONFIG_VAR, std::path::absolute(path).as_ref().unwrap_or(path).as_ref());
        }
        if !self.set.is_empty() {
            let earlier = env::var(SET_VAR).unwrap_or_default();
            // A line end would split the pair; in a JSON5 string the escape means the same.
            let pairs = self.set.iter().map(|pair| format!("\n{}", pair.replace('\n', "\\n")));
            set(SET_VAR, (earlier + &pairs.collect::<String>()).as_ref());
        }
    }
}

impl Options {
    /// The workspace, as an absolute path without links.
    pub fn workspace(&self) -> Result<PathBuf> {
        Place { project_dir: self.project_dir.clone() }.workspace()
    }
}

/// `-C`, for a program that takes none of the other [`Options`].
#[derive(Args, Clone, Debug, Default)]
#[command(about = None, long_about = None)]
pub struct Place {
    /// The workspace; the default is the current directory
    #[arg(short = 'C', long, value_name = "DIR", global = true)]
    pub project_dir: Option<PathBuf>,
}

impl Place {
    /// The workspace, as an absolute path without links.
    pub fn workspace(&self) -> Result<PathBuf> {
        let path = match &self.project_dir {
            // The trailing dot makes anything but a folder fail.
            Some(dir) => dir
                .join(".")
                .canonicalize()
                .or_fail(Class::Usage, format_args!("-C {}", dir.display())),
            None => env::current_dir().or_fail(Class::Usage, "the current directory"),
        }?;
        path.to_str().ok_or("its path is not UTF-8").or_fail(Class::Usage, "the workspace")?;
        Ok(path)
    }
}

fn on_confirm() -> impl TypedValueParser<Value = OnConfirm> {
    PossibleValuesParser::new(["ask", "park", "deny"]).map(|word| match word.as_str() {
        "ask" => OnConfirm::Ask,
        "park" => OnConfirm::Park,
        _ => OnConfirm::Deny,
    })
}

/// Parses a number above 0 for clap.
pub fn positive(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|n: &f64| n.is_finite() && *n > 0.0).ok_or("expected a number above 0")
}

/// Parses a time limit for clap.
pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    Ok(Duration::from_secs_f64(positive(text)?.min(f64::from(u32::MAX))))
}
