//! Piped input: the data that goes with a prompt.

use std::{
    fs::File,
    io::{self, IsTerminal, Read, Seek},
    os::{fd::AsFd, unix::fs::FileTypeExt},
    time::{Duration, Instant},
};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use tc_events::{Class, Failure, OrFail, Result, text};

/// The most piped input that a run takes.
pub const MAX_INPUT_BYTES: u64 = 100 << 20;

/// How long a pipe may be silent before the user is told what is being waited for.
const PATIENCE: Duration = Duration::from_secs(3);

/// All of stdin as text, unless it is a terminal or `/dev/null`.
pub fn piped(deadline: Option<Instant>) -> Result<Option<String>> {
    let stdin = io::stdin().as_fd().try_clone_to_owned().map(File::from);
    let Ok((meta, mut stdin)) = stdin.and_then(|file| Ok((file.metadata()?, file))) else {
        return Ok(None);
    };
    if meta.file_type().is_char_device() || stdin.is_terminal() {
        return Ok(None);
    }
    if meta.is_file() && stdin.stream_position().is_ok_and(|at| at > 0) {
        let message = "stdin is a file that something else is reading, as in `while read ...; done < list`; \
                       pass -n to leave it alone";
        return Err(Failure::new(Class::Usage, message));
    }
    if meta.len() > MAX_INPUT_BYTES {
        return Err(too_large());
    }
    if !is_ready(
        &stdin,
        Some(deadline.unwrap_or(Instant::now() + PATIENCE).min(Instant::now() + PATIENCE)),
    ) {
        text::complain("waiting for piped input; pass -n to run without it");
    }
    let (mut bytes, mut piece) = (Vec::new(), vec![0; 64 << 10]);
    loop {
        if !is_ready(&stdin, deadline) {
            return Err(Failure::new(
                Class::Limit,
                "--timeout ran out while waiting for piped input",
            ));
        }
        match stdin.read(&mut piece).or_fail(Class::Input, "cannot read stdin")? {
            0 => return Ok(Some(decode(bytes))),
            count if (bytes.len() + count) as u64 > MAX_INPUT_BYTES => return Err(too_large()),
            count => bytes.extend_from_slice(&piece[..count]),
        }
    }
}

/// A text file's bytes as text: a BOM names the encoding and is dropped; bad bytes become U+FFFD.
pub fn decode(bytes: Vec<u8>) -> String {
    let convert = |bytes: &[u8]| encoding_rs::UTF_8.decode(bytes).0.into_owned();
    match String::from_utf8(bytes) {
        Ok(text) if text.starts_with('\u{feff}') => convert(text.as_bytes()),
        // Clean text is the usual case, and may be large: it is not copied.
        Ok(text) => text,
        Err(error) => convert(error.as_bytes()),
    }
}

fn is_ready(file: &File, deadline: Option<Instant>) -> bool {
    let left = deadline.map(|at| at.saturating_duration_since(Instant::now()));
    let timeout =
        left.map_or(PollTimeout::NONE, |left| left.try_into().unwrap_or(PollTimeout::MAX));
    left != Some(Duration::ZERO)
        && poll(&mut [PollFd::new(file.as_fd(), PollFlags::POLLIN)], timeout) != Ok(0)
}

fn too_large() -> Failure {
    let limit = MAX_INPUT_BYTES >> 20;
    let message = format!(
        "piped input is over the limit of {limit} MiB; `tinyclaw batch --chunk` takes it in parts"
    );
    Failure::new(Class::Input, message)
}
