//! The stage's input. Most signals come while the model is thinking and this waits.

use std::{
    io::{self, Read},
    os::fd::AsFd,
};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use tc_extend::child::Hold;

use super::scratch;

/// Stdin, but a signal during the wait first ends what commands left behind.
pub struct Input;

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let stdin = io::stdin();
        if scratch::is_in_use() {
            let hold = Hold::new()?;
            let mut fds = [stdin.as_fd(), hold.bell()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
            let waited = poll(&mut fds, PollTimeout::NONE);
            if hold.caught().is_some() {
                scratch::remove_all();
            }
            waited?;
        }
        // Not through `Stdin`, whose own buffer would hide lines from `poll`.
        Ok(nix::unistd::read(stdin, buffer)?)
    }
}
