//! `tinyclaw config`: the settings in force, each with its source.

use clap::Subcommand;
use serde::Serialize;
use serde_json::Value;
use tc_config::{
    Secrets, Settings,
    layers::{self, Layer},
    paths, secrets,
    trust::Trust,
};
use tc_events::{Class, Failure, OrFail, Output, Result, text};

use crate::{edit, reference};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    verb: Option<Verb>,
    /// Print a JSON line for each setting
    #[arg(long)]
    json: bool,
}

#[derive(Subcommand)]
enum Verb {
    /// List them, each with its source; the default
    List {
        /// Print a JSON line for each setting
        #[arg(long)]
        json: bool,
    },
    /// Print one setting, one section or all of them, as they are in force
    Get {
        #[arg(default_value = "", hide_default_value = true)]
        key: String,
    },
    /// Change one setting in the user's file, and keep the file's comments
    Set {
        key: String,
        /// JSON5, or a plain string
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
    /// Take one setting out of the user's file
    Unset { key: String },
    /// Print the path of the user's file
    Path,
    /// Print the JSON Schema of the settings
    Schema {
        /// As the table in the manual
        #[arg(long)]
        markdown: bool,
    },
}

#[derive(Serialize)]
struct Row {
    key: String,
    value: Value,
    source: String,
}

pub fn run(args: Args, out: &mut Output) -> Result<()> {
    match args.verb {
        None => list(args.json, out)?,
        Some(Verb::List { json }) => list(json, out)?,
        Some(Verb::Get { key }) => match lookup(&in_force(&Settings::here()?)?, &key) {
            Some(Value::String(text)) => out.copy(&*text::printable(text)),
            Some(value) => out.copy(format!("{value:#}")),
            None => {
                return Err(Failure::new(
                    Class::Usage,
                    format!("{key} is not a setting; `tinyclaw config` lists them"),
                ));
            }
        },
        Some(Verb::Set { key, value }) => edit::set(&key, &value)?,
        Some(Verb::Unset { key }) => edit::unset(&key)?,
        Some(Verb::Path) => out.copy(paths::config_file()?.as_os_str().as_encoded_bytes()),
        Some(Verb::Schema { markdown: true }) => out.bytes(reference::table().as_bytes()),
        Some(Verb::Schema { markdown: false }) => out.copy(format!("{:#}", reference::schema())),
    }
    Ok(())
}

/// The value at a dotted key.
pub fn lookup<'a>(settings: &'a Value, key: &str) -> Option<&'a Value> {
    key.split_terminator('.').try_fold(settings, |value, name| value.get(name))
}

fn list(as_json: bool, out: &mut Output) -> Result<()> {
    let settings = Settings::here()?;
    let layers = layers::all((settings.trust == Trust::Trusted).then_some(&settings.workspace))?;
    let mut rows = Vec::new();
    flatten("", in_force(&settings)?, &layers, &mut rows);
    let width = rows.iter().map(|row| row.key.len()).max().unwrap_or(0);
    for row in rows {
        match as_json {
            true => out.copy(serde_json::to_string(&row).or_fail(Class::Unknown, &row.key)?),
            false => out.copy(&*text::printable(&format!(
                "{:width$}  {}  ({})",
                row.key, row.value, row.source
            ))),
        }
    }
    Ok(())
}

/// With the defaults filled in and the secrets masked.
fn in_force(settings: &Settings) -> Result<Value> {
    let mut value = serde_json::to_value(settings).or_fail(Class::Unknown, "the settings")?;
    secrets::mask(&mut value);
    Secrets::gather(settings).redact_value(&mut value);
    Ok(value)
}

fn flatten(key: &str, value: Value, layers: &[Layer], rows: &mut Vec<Row>) {
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            for (name, inner) in fields {
                flatten(format!("{key}.{name}").trim_start_matches('.'), inner, layers, rows);
            }
        }
        value => {
            let source = layers.iter().rev().find(|layer| lookup(&layer.value, key).is_some());
            let source = source.map_or("default", |layer| &layer.source).into();
            rows.push(Row { key: key.into(), value, source });
        }
    }
}
