//! Asks another of our programs.

use std::{
    io::Write,
    process::{Command, Stdio},
};

use tc_config::{input, program};
use tc_events::{Class, Failure, OrFail, Result};

/// What a program prints for an input, all of which it reads first. A failure has the program's
/// own words and exit code.
pub fn output(mut command: Command, stdin: &[u8]) -> Result<String> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().map_err(|error| program::cannot_start(&command, &error))?;
    if let Some(mut pipe) = child.stdin.take() {
        // If it stops reading, its own words say more than this error would.
        let _ = pipe.write_all(stdin);
    }
    let output = child.wait_with_output().or_fail(Class::Stage, command.get_program().display())?;
    if output.status.success() {
        return Ok(input::decode(output.stdout));
    }
    let failure = Failure::new(Class::Unknown, input::decode(output.stderr).trim());
    let exit = output.status.code().and_then(|code| u8::try_from(code).ok());
    Err(Failure { exit: exit.or(failure.exit), ..failure })
}
