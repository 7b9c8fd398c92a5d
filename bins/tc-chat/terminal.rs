//! The terminal between prompts: its modes, its signals, and the REPL's own few lines.

use std::{
    env,
    io::{self, IsTerminal, Write},
    thread,
};

use anstyle::Style;
use nix::sys::termios::{LocalFlags, SetArg, Termios, tcgetattr, tcsetattr};
use signal_hook::{consts::SIGINT, iterator::Signals, low_level::emulate_default_handler};
use tc_config::{driver::Stopper, program};
use tc_events::{Class, Failure, OrFail, Output, Result, text::printable};

const BRACKETED_PASTE_OFF: &[u8] = b"\x1b[?2004l";

/// The terminal's modes as they were found.
#[derive(Clone)]
pub struct Terminal(Termios);

impl Terminal {
    pub fn open() -> Result<Self> {
        tcgetattr(io::stdin()).map(Self).map_err(|_| {
            let message = "stdin is not a terminal; for a script, use `tinyclaw PROMPT`";
            Failure::new(Class::Usage, message)
        })
    }

    /// Runs `work` without echo: what is typed ahead would break into the reply, and waits for
    /// the next prompt instead.
    pub fn without_echo<T>(&self, work: impl FnOnce() -> T) -> T {
        let mut silent = self.0.clone();
        silent.local_flags.remove(LocalFlags::ECHO);
        set(&silent);
        let result = work();
        set(&self.0);
        result
    }

    /// Ctrl-C stops the turn. A hang-up or a kill does too, and then ends the REPL.
    pub fn catch_signals(&self, turn: Stopper) -> Result<()> {
        let mut signals = Signals::new(program::ending_signals())
            .or_fail(Class::Unknown, "cannot catch signals")?;
        let found = self.0.clone();
        thread::spawn(move || {
            for signal in &mut signals {
                turn.stop();
                if signal != SIGINT {
                    set(&found);
                    if !is_dumb() {
                        let _ = io::stderr().write_all(BRACKETED_PASTE_OFF);
                    }
                    let _ = emulate_default_handler(signal);
                }
            }
        });
        Ok(())
    }
}

/// If this fails the terminal is gone, and the next read will say so.
fn set(modes: &Termios) {
    let _ = tcsetattr(io::stdin(), SetArg::TCSANOW, modes);
}

fn is_dumb() -> bool {
    !io::stdout().is_terminal() || env::var_os("TERM").is_some_and(|name| name == "dumb")
}

/// `text` in a style, where styles are wanted.
pub fn paint(text: &str, style: Style) -> String {
    let is_plain = is_dumb() || env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    let style = if is_plain { Style::new() } else { style };
    format!("{style}{}{style:#}", printable(text))
}

pub fn print(line: &str) -> Result<()> {
    let mut out = Output::default();
    out.copy(line);
    out.flush()
}

pub fn remark(text: &str) -> Result<()> {
    print(&paint(text, Style::new().dimmed()))
}
