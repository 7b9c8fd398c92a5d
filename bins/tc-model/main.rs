//! `tc-model` asks a model: wire formats, retries, keys, fallback, compaction and cost.

#![cfg_attr(all(target_env = "gnu", not(test)), no_main)]

mod attempt;
mod chain;
mod cli;
mod compact;
mod content;
mod conversation;
mod cooldowns;
mod cost;
mod fault;
mod loops;
mod outcome;
mod reply;
mod request;
mod schema;
mod stage;
mod step;
mod surrogates;
mod tags;
mod think;
mod transport;
mod validator;
mod verify;
mod wire;
mod zone;

use std::env;

use tc_config::options::NO_DELTAS;

tc_config::quick_start!();

fn main() -> ! {
    // Every turn starts it in one of these two ways, and need not pay for the parser.
    match env::args_os().len() {
        1 => stage::main(true),
        2 if env::args_os().any(|arg| arg == NO_DELTAS) => stage::main(false),
        _ => cli::main(),
    }
}
