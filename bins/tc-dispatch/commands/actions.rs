//! The commands that change something.

use std::{
    fs::{File, OpenOptions},
    io,
    os::unix::fs::OpenOptionsExt,
    process::Stdio,
};

use jiff::Timestamp;
use tc_config::{input, paths, program};
use tc_events::{Class, Failure, OrFail, Result};

use super::{Call, Effect, Outcome};
use crate::sessions;

pub fn new(_: Call<'_>) -> Result<Outcome> {
    let name = sessions::fresh_name();
    Ok(Outcome {
        reply: Some(format!("Started a new session, {name}.")),
        effect: Effect::New(name),
    })
}

pub fn compact(call: Call<'_>) -> Result<Outcome> {
    if call.transcript()?.is_none() {
        return Ok(Outcome::reply("There is nothing to compact yet."));
    }
    call.request.model(&call.message.directives, None)?;
    let reply = Some("Compacting the conversation.".into());
    Ok(Outcome { reply, effect: Effect::Compact(call.argument.into()) })
}

pub fn save(call: Call<'_>) -> Result<Outcome> {
    let mut transcript =
        call.transcript()?.ok_or_else(|| Failure::usage("there is nothing to save yet"))?;
    let name = match call.argument {
        "" => format!("tinyclaw-{}.jsonl", Timestamp::now().strftime("%Y%m%d-%H%M%S")),
        given => given.into(),
    };
    let path = call.request.settings.workspace.join(paths::expand_home(name.as_ref()));
    let copy = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&path);
    let copied = copy.and_then(|mut copy| io::copy(&mut transcript, &mut copy));
    copied.or_fail(Class::Storage, format_args!("cannot save to {}", path.display()))?;
    Ok(Outcome::reply(format!("Saved to `{}`. `tinyclaw replay` shows it.", path.display())))
}

pub fn undo(call: Call<'_>) -> Result<Outcome> {
    if call.transcript()?.is_none() {
        return Ok(Outcome::reply("There is nothing to undo yet."));
    }
    let mut undo = program::command("tc-tool");
    undo.args(["undo", "-s", &call.message.session]);
    undo.current_dir(&call.request.settings.workspace).stdin(Stdio::null());
    let output = undo.output().map_err(|error| program::cannot_start(&undo, &error))?;
    let said = input::decode([output.stdout, output.stderr].concat());
    match output.status.success() {
        true => Ok(Outcome::reply(said.trim())),
        false => Err(Failure::new(Class::Unknown, said.trim())),
    }
}

impl Call<'_> {
    /// The session's transcript, once it has one.
    pub fn transcript(&self) -> Result<Option<File>> {
        if self.request.options.no_session {
            Ok(None)
        } else {
            sessions::open(&self.message.session)
        }
    }
}
