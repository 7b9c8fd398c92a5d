//! Stdout as lines that are printed once and for good, above a few rows that are still changing.

use std::{
    env,
    io::{self, IsTerminal},
    os::fd::AsRawFd,
};

use nix::libc;
use tc_events::{Output, Result, text::printable};

use crate::{line::Line, theme::Look};

/// Erases row by row, since tmux copies a screen that is erased whole to its scrollback.
const ERASE_ROW: &str = "\r\x1b[2K";
const ERASE_ROW_ABOVE: &str = "\x1b[A\x1b[2K";

/// What stdout is.
#[derive(Clone, Copy, PartialEq)]
pub enum Device {
    Terminal,
    /// A terminal whose cursor cannot be moved.
    Dumb,
    /// A file or a pipe.
    File,
}

/// Between two calls of [`Screen::paint`], the cursor rests at the start of an empty row.
pub struct Screen {
    pub device: Device,
    pub look: Look,
    height: usize,
    out: Output,
    /// Printed, but not yet painted.
    fresh: Vec<Line>,
    /// The rows that the next painting may change, and the width that they were fitted to.
    live: Vec<Line>,
    live_width: usize,
    /// Rows printed since [`Screen::mark`], while that count can be trusted.
    marked: Option<usize>,
    after: After,
}

/// What the next line comes after.
#[derive(Clone, Copy, PartialEq)]
enum After {
    Nothing,
    Line,
    /// A line from which it is to be set apart.
    Gap,
    /// Plain text that has not ended its line.
    Words,
}

impl Screen {
    pub fn open() -> Self {
        let device = match io::stdout().is_terminal() {
            true if env::var_os("TERM").is_some_and(|name| name == "dumb") => Device::Dumb,
            true => Device::Terminal,
            false => Device::File,
        };
        let styled =
            device == Device::Terminal && env::var_os("NO_COLOR").is_none_or(|it| it.is_empty());
        Self {
            device,
            look: Look { width: if device == Device::File { 200 } else { 80 }, styled },
            height: 24,
            out: Output::default(),
            fresh: Vec::new(),
            live: Vec::new(),
            live_width: 0,
            marked: None,
            after: After::Nothing,
        }
    }

    /// Follows the size of the window. One that does not know its size keeps the usual one.
    pub fn measure(&mut self) {
        let mut size = libc::winsize { ws_row: 0, ws_col: 0, ws_xpixel: 0, ws_ypixel: 0 };
        // SAFETY: this request writes one `winsize`, and `size` is one.
        unsafe { libc::ioctl(io::stdout().as_raw_fd(), libc::TIOCGWINSZ, &raw mut size) };
        let size = (usize::from(size.ws_col), usize::from(size.ws_row));
        if size.0 > 0 && size.1 > 0 && size != (self.look.width, self.height) {
            (self.look.width, self.height) = size;
            self.marked = None;
        }
    }

    pub fn print(&mut self, line: Line) {
        self.begin_line();
        self.push(line);
        self.after = After::Line;
    }

    /// Prints text as it is, with no layout. Not for a [`Device::Terminal`].
    pub fn print_plain(&mut self, text: &str) {
        let text = printable(text);
        if text.is_empty() {
            return;
        }
        if self.after == After::Gap {
            self.begin_line();
        }
        self.out.bytes(text.as_bytes());
        self.after = if text.ends_with('\n') { After::Line } else { After::Words };
    }

    /// Puts one blank line between what is above and whatever comes next.
    pub fn gap(&mut self) {
        if self.after == After::Words {
            self.out.bytes(b"\n");
        }
        if self.after != After::Nothing {
            self.after = After::Gap;
        }
    }

    /// Remembers this place for [`Screen::erase_to_mark`].
    pub fn mark(&mut self) {
        self.marked = (self.device == Device::Terminal).then_some(0);
    }

    /// Takes back all that was printed since the mark, unless some is out of the cursor's reach.
    pub fn erase_to_mark(&mut self) -> Result<bool> {
        self.paint(&[])?;
        let Some(rows) = self.marked.take().filter(|&rows| rows < self.height) else {
            return Ok(false);
        };
        self.out.bytes(ERASE_ROW_ABOVE.repeat(rows).as_bytes());
        Ok(true)
    }

    /// Leaves the cursor at the start of a row, for another writer.
    pub fn step_aside(&mut self) -> Result<()> {
        if self.device == Device::Dumb {
            self.gap();
        }
        self.marked = None;
        self.paint(&[])
    }

    pub fn has_fresh_lines(&self) -> bool {
        !self.fresh.is_empty()
    }

    /// Writes the fresh lines, and below them the end of `live` in place of the last call's.
    pub fn paint(&mut self, live: &[Line]) -> Result<()> {
        let live = self.fit(live);
        let encode = |line: &Line| line.encode(self.look.styled);
        let wanted: Vec<String> = self.fresh.iter().chain(&live).map(encode).collect();
        let is_resized = self.live_width != self.look.width;
        let same = |(row, wanted): &(&Line, &String)| !is_resized && encode(row) == **wanted;
        let kept = self.live.iter().zip(&wanted).take_while(same).count();
        // A window that shrinks wraps its rows anew, so one may have become several.
        let stale: usize = self.live[kept..].iter().map(|row| self.height_of(row)).sum();
        if !self.live.is_empty() {
            self.out.bytes(ERASE_ROW.as_bytes());
            self.out.bytes(ERASE_ROW_ABOVE.repeat(stale).as_bytes());
        }
        wanted[kept..].iter().for_each(|line| self.out.copy(line));
        self.fresh.clear();
        (self.live, self.live_width) = (live, self.look.width);
        self.out.flush()
    }

    /// The last rows of `lines`: the cursor cannot go back to a row that has left the window.
    fn fit(&self, lines: &[Line]) -> Vec<Line> {
        let gap = (self.after == After::Gap && !lines.is_empty()).then(Line::default);
        let rows = lines.iter().rev().flat_map(|line| line.rows(self.look.width).into_iter().rev());
        let mut rows: Vec<Line> = rows.chain(gap).take(self.height - 1).collect();
        rows.reverse();
        rows
    }

    fn begin_line(&mut self) {
        if matches!(self.after, After::Gap | After::Words) {
            self.push(Line::default());
        }
    }

    fn push(&mut self, line: Line) {
        if self.device != Device::Terminal {
            return self.out.copy(line.encode(false));
        }
        let reachable = self.marked.filter(|&rows| rows < self.height);
        self.marked = reachable.map(|rows| rows + self.height_of(&line));
        self.fresh.push(line);
    }

    fn height_of(&self, line: &Line) -> usize {
        line.rows(self.look.width).len()
    }
}
