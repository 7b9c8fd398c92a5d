//! `tinyclaw` composes the stages, and hands subcommands to the programs that own them.

mod cli;
mod driver;
mod one_shot;
mod resident;
mod screen;
mod signals;
mod stages;

use std::{
    io::{self, IsTerminal},
    os::unix::process::CommandExt,
    process::{Command, ExitCode},
};

use tc_config::program;
use tc_events::Result;

use crate::cli::Request;

fn main() -> ExitCode {
    program::main(|| match cli::parse() {
        Request::HandOver { owner, args } => exec(program::command(owner).args(args)),
        Request::Added(mut command) => exec(&mut command),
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
