//! The command line: a batch's own options, and those that it hands to each turn.

use std::{ffi::OsString, fs, path::PathBuf};

use clap::{
    ArgMatches, Args, CommandFactory, FromArgMatches, Parser, ValueEnum, parser::ValueSource,
};
use tc_config::{Options, input};
use tc_events::{Class, Failure, OrFail, Result};

use crate::records::Format;

/// Options of a run that mean nothing for a batch.
const REFUSED: [&str; 10] = [
    "session",
    "continue_last",
    "no_stdin",
    "if_changed",
    "json",
    "stream",
    "resume",
    "approve",
    "deny_pending",
    "run_id",
];

/// Unless `-j` says more, large chunks are queued only up to about this much.
const QUEUED_BYTES: usize = 64 << 20;

/// Run a turn for each record on stdin, and print the rows in the order of the input
#[derive(Parser)]
#[command(name = "tc-batch", bin_name = "tinyclaw batch", version, args_override_self = true)]
pub struct Cli {
    /// The prompt, with {{FIELD}} for a record's field and {{.}} for all of it; or @FILE
    template: String,
    /// How many records run at once [default: 4], or are on the queue at once [default: 256]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=2048))]
    jobs: Option<u16>,
    /// Name the job, so that running it again does only what is left
    #[arg(long, value_name = "NAME", conflicts_with = "no_session")]
    pub job: Option<String>,
    /// Have the records run by the workers of this NATS server
    #[arg(long, value_name = "URL", requires = "job")]
    #[arg(conflicts_with_all = ["dry_run", "project_dir", "agent", "api_url", "set"])]
    pub queue: Option<String>,
    /// Each line of text is a record; the default is one JSON value a line
    #[arg(long, group = "format")]
    lines: bool,
    /// Each row under a header is a record
    #[arg(long, group = "format")]
    csv: bool,
    /// Whole lines, packed up to SIZE bytes, are a record; 64k and 1m are sizes too
    #[arg(long, group = "format", value_name = "SIZE", value_parser = size)]
    chunk: Option<usize>,
    /// What separates the cells of --csv; the default is what the header has most of
    #[arg(long, value_name = "CHAR", requires = "csv", value_parser = delimiter)]
    delimiter: Option<u8>,
    /// The format of the rows
    #[arg(long, value_name = "FORMAT", default_value = "ndjson")]
    pub output: OutputFormat,
    /// Print the first request and an estimate of the total, and send nothing
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten, next_help_heading = "Options of each record's turn")]
    pub options: Options,
    /// The command line of each record's turn.
    #[arg(skip)]
    pub turn_args: Vec<OsString>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum OutputFormat {
    Ndjson,
    Csv,
}

impl Cli {
    pub fn read() -> Result<Self> {
        let hide = |command: clap::Command, id| command.mut_arg(id, |arg| arg.hide(true));
        let matches = REFUSED.into_iter().fold(Self::command(), hide).get_matches();
        let cli = Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        cli.refuse_pipes()?;
        Ok(Self { turn_args: turn_args(&matches)?, ..cli })
    }

    pub fn template(&self) -> Result<String> {
        let Some(path) = self.template.strip_prefix('@') else { return Ok(self.template.clone()) };
        let bytes = fs::read(path)
            .or_fail(Class::Usage, format_args!("cannot read the template {path}"))?;
        Ok(input::decode(bytes).replace("\r\n", "\n").trim_end().into())
    }

    pub fn at_once(&self) -> usize {
        let usual = match self.queue {
            Some(_) => (QUEUED_BYTES / self.chunk.unwrap_or(1)).clamp(4, 256),
            None => 4,
        };
        self.jobs.map_or(usual, usize::from)
    }

    pub fn format(&self) -> Format {
        match self.chunk {
            Some(size) => Format::Chunks(size),
            None if self.csv => Format::Csv(self.delimiter),
            None if self.lines => Format::Lines,
            None => Format::Ndjson,
        }
    }

    fn refuse_pipes(&self) -> Result<()> {
        let Options { schema, attach, system, .. } = &self.options;
        let system = system.as_deref().and_then(|text| text.strip_prefix('@')).map(PathBuf::from);
        let mut files = schema.iter().chain(attach).chain(&system);
        files.find(|path| path.exists() && !path.is_file()).map_or(Ok(()), |path| {
            let message =
                format!("{} must be a regular file, as it is read for each record", path.display());
            Err(Failure::new(Class::Usage, message))
        })
    }
}

/// The run's options that were given, spelt out again, so that a new one needs no code here.
fn turn_args(matches: &ArgMatches) -> Result<Vec<OsString>> {
    let mut words: Vec<OsString> = vec!["--bare".into(), "--no-session".into()];
    for arg in Options::augment_args(clap::Command::default()).get_arguments() {
        let (id, flag) =
            (arg.get_id().as_str(), format!("--{}", arg.get_long().unwrap_or_default()));
        // The global ones go through the environment.
        if matches.value_source(id) != Some(ValueSource::CommandLine)
            || arg.is_global_set()
            || id == "verbose"
        {
            continue;
        }
        if REFUSED.contains(&id) {
            return Err(Failure::new(Class::Usage, format!("a batch does not take {flag}")));
        }
        match arg.get_action().takes_values() {
            true => words.extend(
                matches
                    .get_raw(id)
                    .into_iter()
                    .flatten()
                    .map(|value| OsString::from_iter([flag.as_ref(), "=".as_ref(), value])),
            ),
            false => words.push(flag.into()),
        }
    }
    Ok(words)
}

fn size(text: &str) -> Result<usize, &'static str> {
    let text = text.to_ascii_lowercase();
    let (digits, unit) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let unit: Option<usize> = match unit {
        "" | "b" => Some(1),
        "k" | "kb" | "kib" => Some(1 << 10),
        "m" | "mb" | "mib" => Some(1 << 20),
        _ => None,
    };
    let bytes = unit.and_then(|unit| unit.checked_mul(digits.parse().ok()?));
    bytes
        .filter(|bytes| (1..=input::MAX_INPUT_BYTES as usize).contains(bytes))
        .ok_or("expected bytes from 1 to 100m, such as 4000 or 64k")
}

fn delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        [byte] if !b"\"\r\n".contains(byte) => Ok(*byte),
        _ => Err("expected one character, or `tab`"),
    }
}
