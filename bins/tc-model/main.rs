//! `tc-model` asks a model: wire formats, retries, keys, fallback, compaction and cost.

mod attempt;
mod chain;
mod content;
mod conversation;
mod cooldowns;
mod fault;
mod loops;
mod outcome;
mod reply;
mod request;
mod schema;
mod stage;
mod summary;
mod think;
mod transport;
mod wire;

use std::process::ExitCode;

use tc_config::program;

fn main() -> ExitCode {
    program::stage_main(|| Ok(tc_events::stage::run(&mut stage::Model::default())))
}
