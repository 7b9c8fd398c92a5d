//! `tinyclaw logs`: the end of a log, and what is added to it.

use std::{
    collections::HashMap,
    fs::File,
    io::{Read, Seek, SeekFrom},
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use tc_config::logs::Log;
use tc_events::{Class, OrFail, Output, Result, transcript::Backward};

const FOLLOW_EVERY: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub struct Args {
    /// How many of the last lines to show
    #[arg(short = 'n', long, default_value_t = 50)]
    lines: usize,
    /// Go on printing what is added
    #[arg(short, long)]
    follow: bool,
    /// Show the log of provider calls
    #[arg(long)]
    access: bool,
}

pub fn run(args: &Args, out: &mut Output) -> Result<()> {
    let log = if args.access { Log::Access } else { Log::Main };
    let (mut wanted, mut shown) = (args.lines, HashMap::<PathBuf, u64>::new());
    for path in log.files()?.into_iter().rev() {
        let start = start_of_last(&path, &mut wanted).or_fail(Class::Storage, path.display())?;
        shown.insert(path, start);
    }
    loop {
        for path in log.files()? {
            let offset = shown.entry(path.clone()).or_default();
            let added = read_from(&path, *offset).or_fail(Class::Storage, path.display())?;
            *offset += added.len() as u64;
            out.bytes(&added);
        }
        out.flush()?;
        if !args.follow {
            return Ok(());
        }
        thread::sleep(FOLLOW_EVERY);
    }
}

/// Where the file's last `wanted` lines start. Those that it has are taken off the count.
fn start_of_last(path: &Path, wanted: &mut usize) -> std::io::Result<u64> {
    let file = File::open(path)?;
    let (mut start, mut lines) = (file.metadata()?.len(), Backward::new(&file)?);
    while *wanted > 0
        && let Some((offset, _)) = lines.previous()?
    {
        start = offset;
        *wanted -= 1;
    }
    Ok(start)
}

fn read_from(path: &Path, offset: u64) -> std::io::Result<Vec<u8>> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    file.seek(SeekFrom::Start(offset))?;
    file.read_to_end(&mut bytes).map(|_| bytes)
}
