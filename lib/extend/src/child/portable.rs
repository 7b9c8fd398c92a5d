//! Other systems stop a child's process group, and only while we live to do it.

use std::{
    io,
    os::fd::{OwnedFd, RawFd},
};

use nix::{sys::signal::Signal, unistd::Pid};

pub fn lifeline(_signal: Signal) -> io::Result<Vec<OwnedFd>> {
    Ok(Vec::new())
}

pub fn tie(_ends: &[RawFd], _group: Pid) -> io::Result<()> {
    Ok(())
}

pub fn exit_notice(_pid: Pid) -> Option<OwnedFd> {
    None
}

pub fn lend_nothing() {}

pub fn family(_session: Pid) -> Vec<Pid> {
    Vec::new()
}

pub fn with_variable(_start: &str) -> Vec<Pid> {
    Vec::new()
}
