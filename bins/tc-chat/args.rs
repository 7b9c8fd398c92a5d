//! The command line, and which of it holds for every turn.

use std::ffi::OsString;

use clap::{ArgMatches, Command, CommandFactory, FromArgMatches, Parser, parser::ValueSource};
use tc_config::Options;
use tc_events::{Class, Failure, Result};

/// These hold for the first message only, or reach the driver through the environment.
const NOT_PASSED_ON: [&str; 7] =
    ["attach", "session", "continue_last", "api_url", "config", "set", "log_level"];

/// Talk with the agent at a terminal
#[derive(Parser)]
#[command(name = "tc-chat", version, args_override_self = true)]
struct Cli {
    #[command(flatten)]
    options: Options,
}

pub struct Args {
    pub options: Options,
    /// The options of every turn, as words for the driver.
    pub words: Vec<OsString>,
}

impl Args {
    /// Exits on bad usage. Options that name settings are exported.
    pub fn read() -> Result<Self> {
        let mut command = Cli::command();
        let matches = command.get_matches_mut();
        let Cli { options } = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        let for_one_run = [
            ("--json", options.json),
            ("--if-changed", options.if_changed.is_some()),
            ("--resume", options.resume),
        ];
        if let Some((name, _)) = for_one_run.into_iter().find(|(_, is_given)| *is_given) {
            let message = format!("{name} is for a single run, not the REPL: tinyclaw {name} ...");
            return Err(Failure::new(Class::Usage, message));
        }
        options.sources.export();
        Ok(Self { options, words: words(&command, &matches) })
    }
}

fn words(command: &Command, matches: &ArgMatches) -> Vec<OsString> {
    let mut words = Vec::new();
    for arg in command.get_arguments() {
        let id = arg.get_id().as_str();
        if let Some(long) = arg.get_long()
            && matches.ids().any(|given| given == id)
            && matches.value_source(id) == Some(ValueSource::CommandLine)
            && !NOT_PASSED_ON.contains(&id)
        {
            for value in matches.get_raw(id).into_iter().flatten() {
                let mut word = OsString::from(format!("--{long}"));
                if arg.get_action().takes_values() {
                    word.extend(["=".as_ref(), value]);
                }
                words.push(word);
            }
        }
    }
    words
}
