//! `tc-speech`: turns text into audio and audio into text, for scripts and for the agent.

mod service;
mod speak;
mod tool;
mod transcribe;

use std::{
    fs::File,
    io::{self, IsTerminal, Read},
    path::{Path, PathBuf},
    time::Duration,
};

use clap::{Parser, Subcommand};
use tc_config::{Settings, input, options::Sources, program};
use tc_events::{Class, Failure, OrFail, Output, Result, text};
use tc_extend::calls;

/// The most that OpenAI takes.
const MAX_INPUT_BYTES: u64 = 25 << 20;

/// The most that a service or a command may give.
const MAX_OUTPUT_BYTES: usize = 64 << 20;

const DEFAULT_SECONDS: u32 = 120;

/// Turn text into audio, and audio into text
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    sources: Sources,
}

#[derive(Subcommand)]
enum Command {
    /// Print the audio of a text
    Say {
        /// The words; with none, stdin is read
        text: Vec<String>,
    },
    /// Print the words of a recording
    Transcribe {
        /// A WAV, MP3, Ogg, FLAC, M4A or WebM file; - is stdin
        #[arg(default_value = "-")]
        file: PathBuf,
    },
    /// Replace each allowed tts call on stdin with its result
    Tool,
}

fn main() -> ! {
    let cli = Cli::parse();
    cli.sources.export();
    match cli.command {
        Command::Tool => program::stage_main(|| Ok(calls::serve(&["tts"], tool::tts))),
        Command::Say { text } => program::main(|| {
            if io::stdout().is_terminal() {
                return Err(Failure::new(Class::Usage, "send the audio to a file or a player"));
            }
            let text =
                if text.is_empty() { input::decode(read("-".as_ref())?) } else { text.join(" ") };
            print(&speak::speak(&text, &Settings::here()?)?.bytes)
        }),
        Command::Transcribe { file } => program::main(|| {
            let words = transcribe::transcribe(&read(&file)?, &Settings::here()?)?;
            print(format!("{}\n", text::printable(&words)).as_bytes())
        }),
    }
}

fn timeout(settings: &Settings) -> Duration {
    Duration::from_secs(settings.speech.timeout_sec.map_or(DEFAULT_SECONDS, Into::into).into())
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let source: Box<dyn Read> = match path == "-" {
        true => Box::new(io::stdin()),
        false => Box::new(File::open(path).or_fail(Class::Input, path.display())?),
    };
    let mut bytes = Vec::new();
    source
        .take(MAX_INPUT_BYTES + 1)
        .read_to_end(&mut bytes)
        .or_fail(Class::Input, path.display())?;
    if bytes.len() as u64 > MAX_INPUT_BYTES {
        let message = format!("the input is over the limit of {} MiB", MAX_INPUT_BYTES >> 20);
        return Err(Failure::new(Class::Input, message));
    }
    Ok(bytes)
}

fn print(bytes: &[u8]) -> Result<u8> {
    let mut out = Output::default();
    out.bytes(bytes);
    out.flush().map(|()| 0)
}
