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

tc_config::quick_start!();

fn main() -> ! {
    // Every turn starts it without arguments, and need not pay for their parser.
    if env::args_os().len() == 1 { stage::main() } else { cli::main() }
}
