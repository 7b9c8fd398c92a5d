//! Shell completions for `tinyclaw`, from its options and its table of subcommands.

use clap::{Args, Command};
use clap_complete::Shell;
use tc_config::{Options, program::SUBCOMMANDS};

pub fn script(shell: Shell) -> Vec<u8> {
    let subcommands = SUBCOMMANDS.iter().map(|&(name, owner, job)| match owner {
        "tinyclaw" => Options::augment_args(Command::new(name)).about(job),
        _ => Command::new(name).about(job),
    });
    let mut command = Options::augment_args(Command::new("tinyclaw")).subcommands(subcommands);
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "tinyclaw", &mut script);
    script
}
