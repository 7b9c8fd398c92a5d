//! A reader that finds a damaged line while another process is writing to the transcript.
#![cfg(target_os = "linux")]

use std::{
    fs::File,
    io::{self, Read},
    os::unix::fs::FileExt,
    process::ChildStdout,
    thread,
};

use nix::{
    fcntl::{FcntlArg, fcntl},
    libc,
};
use serde_json::json;

use crate::support::*;

const DAMAGED: &str = "a line that is no event, and has a line end\n";

fn line(seq: usize) -> String {
    format!("{}\n", json!({"type": "user", "text": "x".repeat(1000), "seq": seq}))
}

/// A `tc-session show` that is held up by its output, far from the damage in its last line, while
/// we hold the write lock.
struct Scene {
    home: Home,
    reader: Running,
    shown: Option<ChildStdout>,
    file: File,
    damage_at: usize,
}

impl Scene {
    fn new() -> Self {
        let (home, good) = (Home::new(), (1..=2000).map(line).collect::<String>());
        let path = home.put(home.session_file("s"), format!("{good}{DAMAGED}"));
        let mut reader = Running::interactive(&mut home.command(&["tc-session", "show", "s"]));
        let mut shown = reader.child.stdout.take().unwrap();
        shown.read_exact(&mut [0]).unwrap();
        let file = File::options().write(true).open(path).unwrap();
        set_lock(&file, libc::F_WRLCK);
        Self { home, reader, shown: Some(shown), file, damage_at: good.len() }
    }

    fn read_on_to_the_repair(&mut self) {
        let (mut shown, pid) = (self.shown.take().unwrap(), format!(" {} ", self.reader.pid()));
        thread::spawn(move || io::copy(&mut shown, &mut io::sink()));
        wait_for("the reader to ask for the lock", || {
            assert!(self.reader.child.try_wait().unwrap().is_none(), "it did not wait");
            self.home.read("/proc/locks").lines().any(|it| it.contains("->") && it.contains(&pid))
        });
    }

    fn replace_the_damage(&self, text: &str) {
        self.file.set_len(self.damage_at as u64).unwrap();
        self.file.write_all_at(text.as_bytes(), self.damage_at as u64).unwrap();
    }

    /// What then follows the good lines, and what the reader said.
    fn finish(self) -> (String, String) {
        set_lock(&self.file, libc::F_UNLCK);
        let said = self.reader.wait().ok().stderr;
        (self.home.read(self.home.session_file("s"))[self.damage_at..].into(), said)
    }
}

/// The lock is the open file's, as one of the process would go when we close another copy.
fn set_lock(file: &File, kind: i32) {
    let record = libc::flock { l_type: kind as _, l_whence: 0, l_start: 0, l_len: 1, l_pid: 0 };
    fcntl(file, FcntlArg::F_OFD_SETLKW(&record)).unwrap();
}

#[test]
fn a_repair_waits_for_a_writer_and_keeps_what_it_wrote() {
    let mut scene = Scene::new();
    scene.read_on_to_the_repair();
    scene.replace_the_damage(&format!("{DAMAGED}{}", line(2001)));
    let (rest, said) = scene.finish();
    assert_eq!(rest.trim_start(), line(2001));
    assert_has(&said, "s.damaged");
}

#[test]
fn a_line_that_another_process_has_repaired_is_left_alone() {
    for rest in [line(2001), String::new()] {
        let mut scene = Scene::new();
        scene.read_on_to_the_repair();
        scene.replace_the_damage(&rest);
        assert_eq!(scene.finish(), (rest, String::new()));
    }
}

#[test]
fn a_newer_line_that_goes_past_the_end_that_the_reader_knows_is_not_damaged() {
    let mut scene = Scene::new();
    scene.replace_the_damage(&line(2001));
    scene.read_on_to_the_repair();
    assert_eq!(scene.finish(), (line(2001), String::new()));
}
