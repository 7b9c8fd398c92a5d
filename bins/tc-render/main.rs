//! `tc-render`: shows events to a person. No other code draws a conversation at a terminal.

mod calls;
mod diff;
mod line;
mod markdown;
mod meter;
mod preview;
mod reply;
mod screen;
mod theme;
mod view;

use std::{
    fs::File,
    io::{self, IsTerminal},
    os::fd::AsFd,
    time::Duration,
};

use clap::Parser;
use nix::{
    poll::{PollFd, PollFlags, PollTimeout, poll},
    sys::signal::{SigSet, Signal},
};
use tc_config::program;
use tc_events::{Class, OrFail, Reader, Result};

use crate::view::{Mode, View};

/// Show the events on stdin to a person
#[derive(Parser)]
#[command(name = "tc-render", version)]
struct Args {
    /// Draw only tool lines, status and the closing line
    #[arg(long, conflicts_with = "replay")]
    progress: bool,
    /// Also draw the user's messages, verdicts and approvals, and put errors on stdout
    #[arg(long)]
    replay: bool,
}

fn main() -> ! {
    program::main(|| {
        let mode = match Args::parse() {
            Args { progress: true, .. } => Mode::Progress,
            Args { replay: true, .. } => Mode::Replay,
            _ => Mode::Conversation,
        };
        // A file of its own, since what waits in std's buffer would be hidden from `poll`.
        let stdin = io::stdin().as_fd().try_clone_to_owned().map(File::from);
        let stdin = stdin.or_fail(Class::Input, "cannot read stdin")?;
        if mode != Mode::Replay && !stdin.is_terminal() {
            // Ctrl-C stops the writer, which still has the end of its turn to tell.
            let _ = SigSet::from(Signal::SIGINT).thread_block();
        }
        let mut view = View::new(mode);
        let followed = follow(Reader::new(stdin), &mut view);
        let finished = view.finish();
        followed.and(finished).map(|()| 0)
    })
}

fn follow(mut input: Reader<File>, view: &mut View) -> Result<()> {
    loop {
        let has_input = wait(input.source(), view.next_frame());
        if has_input && !input.fill()? {
            return Ok(());
        }
        view.measure();
        while let Some(raw) = input.buffered() {
            let line = raw.parse()?;
            if !line.stamp.recap {
                view.see(line.event, line.stamp)?;
            }
        }
        view.frame()?;
    }
}

/// False if the time ran out before there was anything to read.
fn wait(input: &File, limit: Option<Duration>) -> bool {
    limit.is_none_or(|limit| {
        // `poll` rounds down, and would spin through the last millisecond.
        let timeout = (limit + Duration::from_millis(1)).try_into().unwrap_or(PollTimeout::MAX);
        poll(&mut [PollFd::new(input.as_fd(), PollFlags::POLLIN)], timeout) != Ok(0)
    })
}
