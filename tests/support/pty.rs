//! A pseudo-terminal with a terminal emulator on its other side.

use std::{
    fs::File,
    io::{Read, Write},
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::process::CommandExt,
    },
    process::Stdio,
    sync::{Arc, Mutex, MutexGuard},
    thread::{self, JoinHandle},
};

use nix::{
    fcntl::OFlag,
    libc,
    pty::{grantpt, posix_openpt, ptsname, unlockpt},
    sys::termios::{LocalFlags, tcgetattr},
};
use serde_json::{Value, json};

use super::{Home, Running, ndjson, wait_for};

const SCROLLBACK: usize = 2000;

/// `ptsname` gives its answer in a buffer that all threads share.
static NAMING: Mutex<()> = Mutex::new(());

pub struct Pty {
    pub program: Running,
    master: File,
    emulator: Arc<Mutex<Emulator>>,
    reader: JoinHandle<()>,
}

pub struct Emulator {
    pub parser: vt100::Parser,
    /// All that was written to it.
    pub bytes: Vec<u8>,
}

impl Pty {
    /// Starts `tinyclaw` with no prompt, and waits for the REPL's.
    pub fn chat(home: &Home, args: &[&str]) -> Self {
        let pty = Self::start(home, &[&["tinyclaw"], args].concat(), (80, 24), false);
        pty.wait_for_prompt();
        pty
    }

    /// Starts `tc-render`, with a pipe for its events.
    pub fn render(home: &Home, args: &[&str], size: (u16, u16)) -> Self {
        Self::start(home, &[&["tc-render"], args].concat(), size, true)
    }

    pub fn start(home: &Home, argv: &[&str], size: (u16, u16), pipes_stdin: bool) -> Self {
        let (master, slave) = open_terminal(size);
        let end = || Stdio::from(slave.try_clone().unwrap());
        let mut command = home.command(argv);
        command.stdin(if pipes_stdin { Stdio::piped() } else { end() }).stdout(end()).stderr(end());
        // SAFETY: one system call, which makes stdout the new session's controlling terminal.
        unsafe { command.pre_exec(|| Ok(_ = libc::ioctl(1, libc::TIOCSCTTY as _, 0))) };
        let program = Running::start(&mut command);

        let parser = vt100::Parser::new(size.1, size.0, SCROLLBACK);
        let emulator = Arc::new(Mutex::new(Emulator { parser, bytes: Vec::new() }));
        let (mut output, shared) = (master.try_clone().unwrap(), emulator.clone());
        let reader = thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = output.read(&mut buffer) {
                let mut emulator = shared.lock().unwrap();
                emulator.parser.process(&buffer[..count]);
                emulator.bytes.extend(&buffer[..count]);
            }
        });
        Self { program, master, emulator, reader }
    }

    pub fn emulator(&self) -> MutexGuard<'_, Emulator> {
        self.emulator.lock().unwrap()
    }

    pub fn text(&self) -> String {
        self.emulator().text()
    }

    pub fn press(&self, keys: &str) {
        (&self.master).write_all(keys.as_bytes()).unwrap();
    }

    pub fn send(&mut self, events: &[Value]) {
        self.program.child.stdin.as_mut().unwrap().write_all(ndjson(events).as_bytes()).unwrap();
    }

    pub fn resize(&self, size: (u16, u16)) {
        self.emulator().parser.screen_mut().set_size(size.1, size.0);
        set_size(&self.master, size);
    }

    pub fn echoes(&self) -> bool {
        tcgetattr(&self.master).unwrap().local_flags.contains(LocalFlags::ECHO)
    }

    #[track_caller]
    pub fn wait_until(&self, what: &str, holds: impl Fn(&str) -> bool) {
        let _shown = ShownOnFailure(self);
        wait_for(what, || {
            let has_ended = self.reader.is_finished();
            let holds = holds(&self.text());
            assert!(holds || !has_ended, "the program ended before {what}");
            holds
        });
    }

    #[track_caller]
    pub fn wait_for(&self, part: &str) {
        self.wait_until(part, |text| text.contains(part));
    }

    #[track_caller]
    pub fn wait_for_prompt(&self) {
        self.wait_until("an empty prompt", |text| text.ends_with('❯'));
    }

    /// Types a line at the prompt, and waits for the prompt after its turn.
    #[track_caller]
    pub fn say(&self, keys: &str) {
        let before = self.text().len();
        self.press(&format!("{keys}\r"));
        self.wait_until("the next prompt", |text| text.len() > before && text.ends_with('❯'));
    }

    /// Closes a piped stdin, and gives the screen once the program has exited with `code`.
    #[track_caller]
    pub fn finish(self, code: i32) -> Emulator {
        let ran = self.program.wait();
        self.reader.join().unwrap();
        let mut emulator = Arc::into_inner(self.emulator).unwrap().into_inner().unwrap();
        assert_eq!(ran.code, code, "{}", emulator.text());
        emulator
    }

    #[track_caller]
    pub fn leave(self) -> String {
        self.press("\x04");
        self.finish(0).text()
    }
}

impl Emulator {
    /// The scrollback and the screen, a row to a line.
    pub fn text(&mut self) -> String {
        self.rows(|cell| match cell.contents() {
            "" if !cell.is_wide_continuation() => " ".into(),
            contents => contents.into(),
        })
    }

    /// As [`Self::text`], with each character's style after it.
    pub fn styled_text(&mut self) -> String {
        self.rows(|cell| {
            let style = (cell.fgcolor(), cell.bold(), cell.dim(), cell.italic(), cell.underline());
            match cell.contents() {
                "" => " ".into(),
                contents => format!("{contents}{style:?}"),
            }
        })
    }

    fn rows(&mut self, show: impl Fn(&vt100::Cell) -> String) -> String {
        let screen = self.parser.screen_mut();
        let ((height, width), mut rows) = (screen.size(), Vec::new());
        screen.set_scrollback(SCROLLBACK);
        let above = (1..=screen.scrollback()).rev().map(|offset| (offset, 0));
        for (offset, row) in above.chain((0..height).map(|row| (0, row))) {
            screen.set_scrollback(offset);
            let cells = (0..width).filter_map(|column| screen.cell(row, column));
            rows.push(cells.map(&show).collect::<String>().trim_end().to_owned());
        }
        rows.join("\n").trim_end().into()
    }

    /// What was written, with `␛` for each escape.
    pub fn raw(&self) -> String {
        String::from_utf8_lossy(&self.bytes).replace('\x1b', "␛").replace("\r\n", "\n")
    }

    /// The first cell of `word` on the screen, whose row must be narrow characters up to there.
    pub fn cell_of(&self, word: &str) -> vt100::Cell {
        let screen = self.parser.screen();
        let mut rows = screen.rows(0, screen.size().1).enumerate();
        let place = rows.find_map(|(at, row)| Some((at, row[..row.find(word)?].chars().count())));
        let (row, column) =
            place.unwrap_or_else(|| panic!("{word:?} is not in {}", screen.contents()));
        screen.cell(row as u16, column as u16).unwrap().clone()
    }
}

/// The screen that `events` end in.
pub fn draw(home: &Home, size: (u16, u16), events: &[Value]) -> Emulator {
    let mut pty = Pty::render(home, &[], size);
    // With `usage` in the same write, a short reply is closed before any preview of it is drawn.
    pty.send(&[events, &[json!({"type": "usage"})]].concat());
    pty.finish(0)
}

/// A master and its slave. Those of `openpty` would be inherited by the programs of other tests.
pub fn open_terminal(size: (u16, u16)) -> (File, OwnedFd) {
    let master = posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC).unwrap();
    grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
    // SAFETY: the lock keeps other threads from calling it meanwhile.
    let name = NAMING.lock().map(|_lock| unsafe { ptsname(&master) }).unwrap().unwrap();
    let slave = nix::fcntl::open(
        &*name,
        OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC,
        nix::sys::stat::Mode::empty(),
    )
    .unwrap();
    let master = File::from(OwnedFd::from(master));
    set_size(&master, size);
    (master, slave)
}

fn set_size(master: &File, (columns, rows): (u16, u16)) {
    let size = libc::winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: this request reads one `winsize`, and `size` is one.
    assert_eq!(unsafe { libc::ioctl(master.as_raw_fd(), libc::TIOCSWINSZ, &raw const size) }, 0);
}

struct ShownOnFailure<'a>(&'a Pty);

impl Drop for ShownOnFailure<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("the screen:\n{}", self.0.text());
        }
    }
}
