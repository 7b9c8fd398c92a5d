//! A run from the command line: one turn, and more of it for as long as a person approves calls.

use std::{
    fs::File,
    io::{self, IsTerminal},
    time::Instant,
};

use nix::unistd::{getpgrp, tcgetpgrp};
use tc_config::{Settings, input, program};
use tc_events::{Done, Inbound, OnConfirm, Origin, Result, Via, exit};

use crate::{cli::Run, driver, screen::Screen, signals::Signals, stages::Stages};

pub fn run(run: &Run) -> Result<u8> {
    let deadline = run.options.timeout.map(|limit| Instant::now() + limit);
    let (settings, mut inbound) = match prepare(run, deadline) {
        Ok(prepared) => prepared,
        Err(failure) if run.options.json => {
            let mut screen = Screen::resident();
            screen.fail(failure.clone());
            screen.end();
            return Err(failure);
        }
        Err(failure) => return Err(failure),
    };
    let origin = inbound.origin.clone();
    let asks = run
        .options
        .on_confirm
        .map_or(origin.via == Via::Terminal, |action| action == OnConfirm::Ask);
    let mut screen = Screen::new(&run.options, &settings);
    let signals = Signals::catch()?;
    let mut stages = Stages::new(settings, run);
    stages.wants_deltas = !screen.only_answers();
    let done: Done = loop {
        let done = driver::run(&mut stages, &signals, &mut screen, inbound, deadline, !asks);
        let session = screen.saved_session().filter(|_| asks && done.exit == exit::PARKED);
        let Some(approval) = session.and_then(program::ask_person) else { break done };
        let (session, origin) = (session.map(String::from), origin.clone());
        inbound = Inbound { session, origin, approval: Some(approval), ..Inbound::default() };
    };
    drop(stages);
    screen.explain(&done);
    signals.die_if_interrupted();
    Ok(done.exit)
}

fn prepare(run: &Run, deadline: Option<Instant>) -> Result<(Settings, Inbound)> {
    let settings = Settings::load(&run.options.workspace()?)?;
    let reads_stdin = !run.options.no_stdin && !run.options.resume;
    let inbound = Inbound {
        text: run.prompt.join(" "),
        input: if reads_stdin { input::piped(deadline)? } else { None },
        origin: Origin {
            via: if person_is_there() { Via::Terminal } else { Via::Script },
            ..Origin::default()
        },
        ..Inbound::default()
    };
    Ok((settings, inbound))
}

/// Something is shown on a terminal, and this run is in its foreground.
fn person_is_there() -> bool {
    let is_shown = io::stderr().is_terminal() || io::stdout().is_terminal();
    is_shown && File::open("/dev/tty").is_ok_and(|tty| tcgetpgrp(tty) == Ok(getpgrp()))
}
