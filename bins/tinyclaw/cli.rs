//! The command line: a run, or a subcommand that another program owns.

use std::{env, ffi::OsString, fmt::Write, iter, process::Command};

use clap::{CommandFactory, FromArgMatches, Parser};
use tc_config::{
    Options, Secrets, Settings, paths,
    program::{self, SUBCOMMANDS},
};

/// Run an LLM agent for one turn; with no prompt at a terminal, open the REPL
#[derive(Parser)]
#[command(name = "tinyclaw", version, args_override_self = true)]
#[command(override_usage = "tinyclaw [OPTIONS] [PROMPT]\n       tinyclaw COMMAND [ARGS]")]
pub struct Run {
    /// What to ask. Piped input is added to it as data, or is the prompt if there is none
    pub prompt: Vec<String>,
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
    /// A subcommand, as its owner takes it.
    HandOver(Command),
}

/// Exits on bad usage, `--help` and `--version`. Options that name settings are exported.
pub fn parse() -> Request {
    let mut args: Vec<OsString> = env::args_os().skip(1).collect();
    if args == ["help"] {
        args[0] = "--help".into();
    }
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
            let mut command = program::command(owner);
            command.args(args);
            return Request::HandOver(command);
        }
        None if let Some(command) = added_subcommand(&args) => return Request::HandOver(command),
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
            at == 0 || Run::from_words(&args[..at]).is_ok_and(|run| run.prompt.is_empty());
        is_first.then_some((at, *name, *owner))
    })
}

/// Broken settings add none, and the run that follows reports them.
fn added_subcommand(args: &[OsString]) -> Option<Command> {
    let (word, rest) = args.split_first()?;
    let word = word.to_str().filter(|it| !it.starts_with('-') && !it.contains(' '))?;
    let settings = Settings::here().ok()?;
    let (program, first_args) = settings.subcommands.get(word)?.run.split_first()?;
    let mut command = Command::new(paths::expand_home(program.as_ref()));
    Secrets::gather(&settings).withhold(command.args(first_args).args(rest));
    Some(command)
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
