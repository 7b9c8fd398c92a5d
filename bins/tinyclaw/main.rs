//! `tinyclaw` composes the stages, and hands subcommands to the programs that own them.

#![cfg_attr(all(target_env = "gnu", not(test)), no_main)]

mod cli;
mod driver;
mod one_shot;
mod process;
mod relay;
mod resident;
mod screen;
mod signals;
mod stages;
#[cfg(target_os = "linux")]
mod vfork;

use std::{
    io::{self, IsTerminal},
    os::unix::process::CommandExt,
    process::Command,
};

use tc_config::program;
use tc_events::Result;

use crate::cli::Request;

tc_config::quick_start!();

fn main() -> ! {
    program::main(|| match cli::parse() {
        Request::HandOver(mut command) => exec(&mut command),
        Request::Run(run) if run.events => resident::run(&run),
        Request::Run(run)
            if run.prompt.is_empty() && !run.options.resume && io::stdin().is_terminal() =>
        {
            exec(program::command("tc-chat").args(run.args))
        }
        Request::Run(run) => one_shot::run(&run),
    })
}

fn exec(command: &mut Command) -> Result<u8> {
    let error = command.exec();
    Err(program::cannot_start(command, &error))
}
