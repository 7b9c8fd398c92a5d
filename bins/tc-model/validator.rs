//! A running `tc-schema`. It is kept while the schema stays the same, as it does all through a batch.

use std::{
    cell::RefCell,
    io::Write,
    process::{Child, ChildStdout, Stdio},
};

use serde_json::Value;
use tc_config::program;
use tc_events::{Class, Failure, OrFail, Reader, Result};

thread_local! {
    static KEPT: RefCell<Option<Validator>> = const { RefCell::new(None) };
}

pub struct Validator {
    schema: Value,
    child: Child,
    replies: Reader<ChildStdout>,
}

/// Lends `work` the validator of `schema`.
pub fn with<T>(schema: &Value, work: impl FnOnce(&mut Validator) -> Result<T>) -> Result<T> {
    let kept = KEPT.take().filter(|kept| kept.schema == *schema);
    let mut validator = kept.map_or_else(|| Validator::start(schema), Ok)?;
    work(&mut validator).inspect(|_| KEPT.set(Some(validator)))
}

impl Validator {
    fn start(schema: &Value) -> Result<Self> {
        let mut command = program::command("tc-schema");
        let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = spawned.map_err(|error| program::cannot_start(&command, &error))?;
        let replies = Reader::new(child.stdout.take().expect("it is piped"));
        let mut validator = Self { schema: schema.clone(), child, replies };
        match validator.faults(schema)?.first() {
            None => Ok(validator),
            Some(fault) => Err(fault).or_fail(Class::Usage, "--schema is not a JSON Schema"),
        }
    }

    /// The first few ways in which `value` misses the schema.
    pub fn faults(&mut self, value: &Value) -> Result<Vec<String>> {
        if let Some(stdin) = &mut self.child.stdin {
            // If it has died, there will be no reply.
            let _ = stdin.write_all(format!("{value}\n").as_bytes());
        }
        let died = || Failure::new(Class::Stage, "tc-schema ended before its work was done");
        let reply = self.replies.read()?.ok_or_else(died)?;
        serde_json::from_slice(reply.bytes).or_fail(Class::Stage, "the reply of tc-schema")
    }
}

impl Drop for Validator {
    /// Waiting closes its input, which ends it.
    fn drop(&mut self) {
        let _ = self.child.wait();
    }
}
