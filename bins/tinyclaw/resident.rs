//! `run --events`: a turn for each `inbound` line, on the same stages and connections.

use std::{
    fs::File,
    io,
    os::fd::AsFd,
    time::{Duration, Instant},
};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use tc_config::Settings;
use tc_events::{Class, Event, Inbound, OrFail, Reader, Result, text};

use crate::{cli::Run, driver, screen::Screen, signals::Signals, stages::Stages};

/// Gives the exit code of the last turn that did not succeed, as a stage would.
pub fn run(run: &Run) -> Result<u8> {
    let signals = Signals::catch()?;
    let mut stages = Stages::new(Settings::load(&run.options.workspace()?)?, run);
    let mut screen = Screen::resident();
    // Not `Stdin`, whose own buffer would hide lines from `poll`.
    let stdin =
        io::stdin().as_fd().try_clone_to_owned().or_fail(Class::Input, "cannot read stdin")?;
    let mut input = Reader::new(File::from(stdin));
    let mut exit = 0;
    while signals.ending().is_none() {
        let Some(raw) = input.buffered() else {
            if wait_for(&input, &signals) && !input.fill()? {
                return Ok(exit);
            }
            continue;
        };
        let code = match raw.parse().map(|line| line.event) {
            Ok(Event::Inbound(inbound)) => {
                let deadline =
                    timeout(&inbound).or(run.options.timeout).map(|limit| Instant::now() + limit);
                driver::run(&mut stages, &signals, &mut screen, *inbound, deadline, false).exit
            }
            Ok(_) => {
                screen.copy(raw.bytes);
                0
            }
            // Its sender waits for a `done`, and the other senders have done nothing wrong.
            Err(failure) => {
                text::complain(&failure);
                screen.begin();
                screen.fail(failure);
                screen.end().exit
            }
        };
        exit = if code == 0 { exit } else { code };
        screen.flush()?;
    }
    drop(stages);
    signals.die_if_interrupted();
    Ok(signals.check().err().map_or(exit, |failure| failure.code()))
}

/// True once there is input. A request to stop that finds no turn to stop is forgotten.
fn wait_for(input: &Reader<File>, signals: &Signals) -> bool {
    let mut fds =
        [input.source().as_fd(), signals.fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
    let _ = poll(&mut fds, PollTimeout::NONE);
    let has_input = fds[0].any().unwrap_or(true);
    if !has_input {
        signals.acknowledge();
        let _ = signals.check();
    }
    has_input
}

/// The one option of a message that is the driver's business. `tc-dispatch` reports bad ones.
fn timeout(inbound: &Inbound) -> Option<Duration> {
    let is_given = inbound.args.iter().any(|arg| arg.starts_with("--timeout"));
    is_given.then(|| Run::from_words(&inbound.args).ok()?.options.timeout)?
}
