//! The command line: a run, or a subcommand that another program owns.

use std::{env, ffi::OsString, fmt::Write, iter};

use clap::{CommandFactory, FromArgMatches, Parser};
use tc_config::Options;

/// Run an LLM agent for one turn; with no prompt at a terminal, open the REPL
#[derive(Parser)]
#[command(name = "tinyclaw", version, args_override_self = true)]
#[command(override_usage = "tinyclaw [OPTIONS] [PROMPT]\n       tinyclaw COMMAND [ARGS]")]
pub struct Run {
    /// What to ask. Piped input is added to it as data, or is the prompt if there is none
    pub prompt: Option<String>,
    #[command(flatten)]
    pub options: Options,
    /// Stay resident: run a turn for each `inbound` line on stdin, and print its events
    #[arg(long, conflicts_with = "prompt")]
    pub events: bool,
    /// All of the above, as typed.
    #[arg(skip)]
    pub args: Vec<OsString>,
}

pub enum Request {
    Run(Box<Run>),
    HandOver { owner: &'static str, args: Vec<OsString> },
}

/// Each subcommand, its owner and its job. An owner gets the subcommand's name as its first
/// argument, unless the owner is named after it.
const SUBCOMMANDS: &[(&str, &str, &str)] = &[
    ("run", "tinyclaw", "Run a turn, with a prompt that may look like a command"),
    ("resume", "tinyclaw", "Carry on a turn that was parked, interrupted or ended by a limit"),
    (
        "replay",
        "tc-replay",
        "Show a transcript, check it against today's rules, or print a request",
    ),
    ("undo", "tc-tool", "Put back the files that the last turn's file tools changed"),
    ("batch", "tc-batch", "Run a turn for each record on stdin"),
    ("sessions", "tc-replay", "List, show, search, fork, export or remove sessions"),
    ("usage", "tc-model", "Sum tokens and cost by day, model or session"),
    ("models", "tc-model", "List the models that are usable here, or store a key"),
    ("providers", "tc-model", "List the providers"),
    ("skills", "tc-dispatch", "List, show or create skills"),
    ("memory", "tc-memory", "Add, search, list or forget memories"),
    ("trust", "tc-policy", "Trust this workspace's own config, tools, hooks and plugins"),
    ("approvals", "tc-policy", "List or revoke what was answered with \"always\""),
    ("plugins", "tc-setup", "List, show or create plugins"),
    ("serve", "tc-gateway", "Run the gateway, the chat channels and the scheduler"),
    ("cron", "tc-cron", "Add, list, run or remove scheduled jobs"),
    ("pair", "tc-inbox", "Approve, list or revoke the senders who may chat"),
    ("send", "tc-channel", "Deliver stdin to a chat"),
    ("worker", "tc-queue", "Run the records of batches from a queue"),
    ("onboard", "tc-setup", "Find a model, prove it and write a config"),
    ("doctor", "tc-setup", "Check the set-up, with a remedy for each fault"),
    ("config", "tc-setup", "Show or change the settings"),
    ("logs", "tc-setup", "Show or follow the logs"),
];

/// Exits on bad usage, `--help` and `--version`. Options that name settings are exported.
pub fn parse() -> Request {
    let mut args: Vec<OsString> = env::args_os().skip(1).collect();
    match find_subcommand(&args) {
        Some((at, "run", _)) => drop(args.remove(at)),
        Some((at, "resume", _)) => args[at] = "--resume".into(),
        Some((at, name, owner)) => {
            // Options that came before the subcommand go after it, where its owner expects them.
            let word = args.remove(at);
            args.rotate_left(at);
            if owner.strip_prefix("tc-") != Some(name) {
                args.insert(0, word);
            }
            return Request::HandOver { owner, args };
        }
        None => {}
    }
    let run = Run::from_words(&args).unwrap_or_else(|error| match error.use_stderr() {
        true => error.exit(),
        // Only help needs the list of subcommands, so only help pays for it.
        false => Run::command()
            .after_help(list())
            .try_get_matches_from(argv(&args))
            .err()
            .unwrap_or(error)
            .exit(),
    });
    run.options.sources.export();
    Request::Run(Box::new(Run { args, ..run }))
}

impl Run {
    pub fn from_words<T: Into<OsString> + Clone>(args: &[T]) -> Result<Self, clap::Error> {
        Self::from_arg_matches_mut(&mut Self::command().try_get_matches_from(argv(args))?)
    }
}

/// The first word that names a subcommand and is neither an option's value nor after `--`.
fn find_subcommand(args: &[OsString]) -> Option<(usize, &'static str, &'static str)> {
    args.iter().take_while(|arg| *arg != "--").enumerate().find_map(|(at, arg)| {
        let (name, owner, _) = SUBCOMMANDS.iter().find(|(name, ..)| arg == name)?;
        let is_first =
            at == 0 || Run::from_words(&args[..at]).is_ok_and(|run| run.prompt.is_none());
        is_first.then_some((at, *name, *owner))
    })
}

fn argv<T: Into<OsString> + Clone>(args: &[T]) -> impl Iterator<Item = OsString> {
    iter::once("tinyclaw".into()).chain(args.iter().cloned().map(Into::into))
}

fn list() -> String {
    SUBCOMMANDS.iter().fold("Commands:".into(), |mut text, (name, _, job)| {
        let _ = write!(text, "\n  {name:<10} {job}");
        text
    })
}
