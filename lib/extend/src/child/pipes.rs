//! A child's three streams, which never block us.

use std::{
    io::{self, PipeReader, PipeWriter, Read, Write},
    os::fd::AsFd,
    process::{Command, Stdio},
};

use nix::{
    fcntl::{FcntlArg, OFlag, fcntl},
    poll::{PollFd, PollFlags},
};

use super::{Captured, Job};

/// As much as a pipe can hold. Reading stops there, so that a flood cannot hide a deadline.
const BURST: usize = 1 << 20;

pub struct Pipes<'a> {
    unsent: &'a [u8],
    stdin: Option<PipeWriter>,
    pub stdout: Stream,
    pub stderr: Stream,
}

pub struct Stream {
    /// `None` once every writer has closed it.
    pub pipe: Option<PipeReader>,
    pub captured: Captured,
}

impl<'a> Pipes<'a> {
    pub fn attach(command: &mut Command, job: &Job<'a>) -> io::Result<Self> {
        let stream = |pipe| Stream { pipe, captured: Captured::new(job.cap) };
        let (mut stdin, mut stderr) = (None, None);
        command.stdin(Stdio::null());
        if !job.stdin.is_empty() {
            let (theirs, ours) = io::pipe()?;
            command.stdin(theirs);
            stdin = Some(unblocked(ours)?);
        }
        let (stdout, theirs) = io::pipe()?;
        if job.merge {
            command.stderr(theirs.try_clone()?);
        } else {
            let (ours, theirs) = io::pipe()?;
            command.stderr(theirs);
            stderr = Some(unblocked(ours)?);
        }
        command.stdout(theirs);
        let stdout = stream(Some(unblocked(stdout)?));
        Ok(Self { unsent: job.stdin, stdin, stdout, stderr: stream(stderr) })
    }

    /// What to wait on before the next [`Self::pump`].
    pub fn interests(&self) -> impl Iterator<Item = PollFd<'_>> {
        let readers = [&self.stdout.pipe, &self.stderr.pipe].into_iter().flatten();
        let writer = self.stdin.iter().map(|pipe| PollFd::new(pipe.as_fd(), PollFlags::POLLOUT));
        readers.map(|pipe| PollFd::new(pipe.as_fd(), PollFlags::POLLIN)).chain(writer)
    }

    /// Moves the bytes that can move now.
    pub fn pump(&mut self) {
        if let Some(stdin) = &mut self.stdin {
            match stdin.write(self.unsent) {
                Ok(count) if count < self.unsent.len() => self.unsent = &self.unsent[count..],
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                // All is sent, or the child wants no more.
                _ => self.stdin = None,
            }
        }
        self.stdout.read();
        self.stderr.read();
    }
}

impl Stream {
    fn read(&mut self) {
        let Some(pipe) = &mut self.pipe else { return };
        let (mut piece, mut taken) = ([0; 16 << 10], 0);
        while taken < BURST {
            match pipe.read(&mut piece) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return,
                Ok(0) | Err(_) => return self.pipe = None,
                Ok(count) => {
                    self.captured.push(&piece[..count]);
                    taken += count;
                }
            }
        }
    }

    /// What was captured. Whatever still writes is read and ignored, or it would die of SIGPIPE.
    pub fn finish(self) -> Captured {
        if let Some(mut pipe) = self.pipe
            && fcntl(&pipe, FcntlArg::F_SETFL(OFlag::empty())).is_ok()
        {
            let _ = std::thread::Builder::new().spawn(move || io::copy(&mut pipe, &mut io::sink()));
        }
        self.captured
    }
}

fn unblocked<T: AsFd>(end: T) -> io::Result<T> {
    fcntl(&end, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    Ok(end)
}
