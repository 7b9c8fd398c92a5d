//! The loop that every stage runs.

use std::io::{self, Read};

use crate::{Class, Event, Failure, Line, Output, Reader, Result, text};

/// Set for the stages by whatever shows their `error` events, so that they are not said twice.
pub const SUPERVISED: &str = "TINYCLAW_SUPERVISED";

/// A filter over events. A method that fails gives an `error` event, and the stage goes on.
pub trait Stage {
    /// Replaces the line with its results, or copies it. `sync` does not come here.
    fn line(&mut self, line: Line<'_>, out: &mut Output) -> Result<()>;

    /// Finishes all that came before a `sync` or the end of input.
    fn sync(&mut self, _out: &mut Output) -> Result<()> {
        Ok(())
    }

    /// Input has run dry for now, or is about to be given up as malformed.
    fn idle(&mut self, _out: &mut Output) -> Result<()> {
        Ok(())
    }
}

/// Runs `stage` from stdin to stdout, and gives its exit code: that of its last error, or 0.
pub fn run(stage: &mut impl Stage) -> u8 {
    let mut filter = Filter { out: Output::default(), exit: 0 };
    if let Err(failure) = filter.pump(Reader::new(io::stdin().lock()), stage) {
        let finished = stage.idle(&mut filter.out);
        filter.check(finished);
        filter.check(Err(failure));
        // The failure is already counted, and there is nowhere left to report another.
        let _ = filter.out.flush();
    }
    filter.exit
}

/// Gives a failure as a stage must: as an event, and on stderr if nobody else will show it.
pub fn report(failure: Failure, out: &mut Output) {
    if failure.class != Class::Closed && std::env::var_os(SUPERVISED).is_none() {
        text::complain(&failure);
    }
    out.emit(&Event::Error(failure));
}

struct Filter {
    out: Output,
    exit: u8,
}

impl Filter {
    /// Fails only where going on would be wrong: on malformed input, or with nowhere to write.
    fn pump(&mut self, mut input: Reader<impl Read>, stage: &mut impl Stage) -> Result<()> {
        while input.fill()? {
            while let Some(raw) = input.buffered() {
                let line = raw.parse()?;
                let is_sync = matches!(line.event, Event::Sync(_));
                let handled = match is_sync {
                    true => stage.sync(&mut self.out),
                    false => stage.line(line, &mut self.out),
                };
                self.check(handled);
                if is_sync {
                    self.out.copy(raw.bytes);
                    self.out.flush()?;
                }
            }
            let rested = stage.idle(&mut self.out);
            self.check(rested);
            self.out.flush()?;
        }
        let finished = stage.sync(&mut self.out);
        self.check(finished);
        self.out.flush()
    }

    fn check(&mut self, result: Result<()>) {
        if let Err(failure) = result {
            self.exit = failure.code();
            report(failure, &mut self.out);
        }
    }
}
