//! `tc-schema` checks JSON values against a schema. It is a program of its own, so that a run
//! without `--schema` does not load a validator and two regex engines.

use std::io;

use clap::Parser;
use jsonschema::Validator;
use serde_json::{Value, json};
use tc_config::program;
use tc_events::{Class, Failure, OrFail, Output, Reader, Result, exit};

const MAX_FAULTS: usize = 10;

/// Check JSON lines against the JSON Schema on the first, and print a list of faults for each
#[derive(Parser)]
#[command(version)]
struct Cli {}

fn main() -> ! {
    Cli::parse();
    program::main(|| {
        let (mut lines, mut out) = (Reader::new(io::stdin().lock()), Output::default());
        let first =
            lines.read()?.ok_or_else(|| Failure::new(Class::Input, "there is no schema"))?;
        let validator = compile(first.bytes);
        out.copy(json!(validator.as_ref().err().as_slice()).to_string());
        out.flush()?;
        let Ok(validator) = validator else { return Ok(exit::USAGE) };
        let mut code = 0;
        while let Some(line) = lines.read()? {
            let value = serde_json::from_slice(line.bytes);
            let value = value.or_fail(Class::Input, format_args!("line {}", line.number))?;
            let faults = faults(&validator, &value);
            code = if faults.is_empty() { code } else { exit::FAILED };
            out.copy(json!(faults).to_string());
            out.flush()?;
        }
        Ok(code)
    })
}

fn compile(schema: &[u8]) -> Result<Validator, String> {
    let schema = serde_json::from_slice(schema).map_err(|error| error.to_string())?;
    let options = jsonschema::options().should_validate_formats(true);
    options.build(&schema).map_err(|error| error.to_string())
}

fn faults(validator: &Validator, value: &Value) -> Vec<String> {
    let errors = validator.iter_errors(value).take(MAX_FAULTS);
    errors.map(|it| format!("at ${}: {:.300}", it.instance_path(), it.to_string())).collect()
}
