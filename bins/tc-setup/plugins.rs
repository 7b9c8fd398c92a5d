//! `tinyclaw plugins`: what is installed, what each registers, and a new one to start from.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use clap::Subcommand;
use serde::Serialize;
use tc_config::{
    layers,
    options::Place,
    paths,
    plugins::{self, Plugin, manifest},
    secrets, state,
    trust::{self, Trust},
};
use tc_events::{Class, Failure, OrFail, Output, Result, text};
use tc_extend::tools::{MAX_NAME_BYTES, fits_a_name};

const TOOL: &str = include_str!("../../plugins/greet/tools/greet");
const MANIFEST: &str = include_str!("../../plugins/greet/plugin.json5");

#[derive(clap::Args)]
pub struct Plugins {
    #[command(subcommand)]
    verb: Option<Verb>,
    /// Print a JSON line for each plugin
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    place: Place,
}

#[derive(Subcommand)]
enum Verb {
    /// List the plugins, and say why any is not loaded
    List,
    /// Print a plugin's folder and the settings that it gives
    Show { name: String },
    /// Make a plugin with one working tool, in the user's plugins/
    Create { name: String },
}

#[derive(Default, Serialize)]
struct Row {
    id: String,
    origin: &'static str,
    /// `loaded`, `off` or `broken`.
    status: &'static str,
    reason: Option<String>,
    description: String,
    version: String,
    author: String,
    path: PathBuf,
    registers: Vec<&'static str>,
    settings: serde_json::Value,
}

pub fn run(args: Plugins) -> Result<u8> {
    let mut out = Output::default();
    let workspace = args.place.workspace()?;
    match args.verb.unwrap_or(Verb::List) {
        Verb::List => list(&rows(&workspace)?, args.json, &mut out)?,
        Verb::Show { name } => show(&name, &rows(&workspace)?, args.json, &mut out)?,
        Verb::Create { name } => out.copy(create(&name)?.as_os_str().as_encoded_bytes()),
    }
    out.flush().map(|()| 0)
}

/// The settings are not loaded whole, as a broken plugin would then hide the list.
fn rows(workspace: &Path) -> Result<Vec<Row>> {
    let trust = trust::check(workspace)?;
    let is_trusted = trust == Trust::Trusted;
    let own = layers::own(is_trusted.then_some(workspace))?;
    let found = plugins::find(&own, (trust != Trust::Unneeded).then_some(workspace), is_trusted)?;
    found.iter().map(row).collect()
}

fn row(plugin: &Plugin) -> Result<Row> {
    let row = Row {
        id: plugin.id.clone(),
        origin: plugin.origin,
        status: if plugin.off.is_some() { "off" } else { "loaded" },
        reason: plugin.off.map(Into::into),
        path: plugin.dir()?,
        ..Row::default()
    };
    Ok(match plugin.manifest() {
        Ok(mut manifest) => {
            secrets::mask(&mut manifest.layer.value);
            Row {
                registers: manifest.registers().collect(),
                description: manifest.description,
                version: manifest.version,
                author: manifest.author,
                settings: manifest.layer.value,
                ..row
            }
        }
        Err(_) if plugin.off.is_some() => row,
        Err(failure) => Row { status: "broken", reason: Some(failure.message), ..row },
    })
}

impl Row {
    fn json(&self) -> Result<String> {
        serde_json::to_string(self).or_fail(Class::Unknown, &self.id)
    }

    fn remark(&self) -> String {
        self.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default()
    }
}

fn list(rows: &[Row], as_json: bool, out: &mut Output) -> Result<()> {
    let width = rows.iter().map(|row| row.id.len()).max().unwrap_or(0);
    for row @ Row { id, origin, status, description, .. } in rows {
        let line = format!("{id:width$}  {origin:9}  {status:6}  {description}{}", row.remark());
        out.copy(if as_json { row.json()? } else { text::printable(&line).replace('\n', " ") });
    }
    Ok(())
}

fn show(name: &str, rows: &[Row], as_json: bool, out: &mut Output) -> Result<()> {
    let named = rows.iter().filter(|row| row.id == name);
    let row = named.min_by_key(|row| row.status == "off").ok_or_else(|| {
        Failure::new(
            Class::Usage,
            format!("there is no plugin {name}; `tinyclaw plugins` lists them"),
        )
    })?;
    if as_json {
        out.copy(row.json()?);
        return Ok(());
    }
    let fields = [
        ("name", row.id.clone()),
        ("description", row.description.clone()),
        ("version", row.version.clone()),
        ("author", row.author.clone()),
        ("origin", row.origin.into()),
        ("status", format!("{}{}", row.status, row.remark())),
        ("folder", row.path.display().to_string()),
        ("registers", row.registers.join(", ")),
        ("settings", format!("{:#}", row.settings)),
    ];
    for (label, value) in fields.iter().filter(|(_, value)| !value.is_empty()) {
        out.copy(&*text::printable(&format!("{label:12} {value}")));
    }
    Ok(())
}

fn create(name: &str) -> Result<PathBuf> {
    if !(1..=MAX_NAME_BYTES).contains(&name.len()) || !name.chars().all(fits_a_name) {
        let message = format!("a plugin's name is 1 to {MAX_NAME_BYTES} of A-Z a-z 0-9 _ -");
        return Err(Failure::new(Class::Usage, message));
    }
    let plugins = paths::config_dir()?.join("plugins");
    let dir = plugins.join(name);
    state::make_dir(&plugins)?;
    fs::create_dir(&dir).or_fail(Class::Usage, format_args!("cannot make {}", dir.display()))?;
    let tool = dir.join("tools").join(name);
    state::replace(&tool, TOOL.replace("\"greet\"", &format!("\"{name}\"")).as_bytes())?;
    fs::set_permissions(&tool, fs::Permissions::from_mode(0o700))
        .or_fail(Class::Storage, tool.display())?;
    // Last, since it is what makes the folder a plugin.
    state::replace(&dir.join(manifest::FILE), MANIFEST.as_bytes())?;
    Ok(dir)
}
