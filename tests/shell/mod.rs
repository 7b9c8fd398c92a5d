//! The `bash` tool, its sandbox and its containers, and the zones of paths.

mod commands;
mod container;
mod everyday;
mod files;
mod git;
mod processes;
mod rig;
mod secrets;
mod zones;
