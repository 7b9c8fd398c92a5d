//! The settings' schema, and the manual's table of them, both from the types.

use std::fmt::Write;

use schemars::generate::SchemaSettings;
use serde_json::Value;
use tc_config::Settings;

pub fn schema() -> Value {
    let generator =
        SchemaSettings::default().with(|it| it.inline_subschemas = true).into_generator();
    generator.into_root_schema_for::<Settings>().into()
}

/// A heading and a table for each section.
pub fn table() -> String {
    let mut page = String::new();
    for (name, section) in properties(&schema()) {
        let mut table = Table::default();
        table.add(name, section);
        let rows = table.rows;
        let _ = writeln!(page, "### {name}\n\n{}\n", description(section));
        if !rows.is_empty() {
            let _ = writeln!(page, "| Key | Default | Meaning |\n|---|---|---|\n{rows}");
        }
    }
    page
}

#[derive(Default)]
struct Table<'a> {
    rows: String,
    /// The groups of settings that have rows, each with its key.
    groups: Vec<(String, &'a Value)>,
}

impl<'a> Table<'a> {
    /// Adds the settings under `key`. Those that an earlier group has too share one row.
    fn add(&mut self, key: &str, schema: &'a Value) {
        let like = self.groups.iter().find_map(|(other, theirs)| {
            let shared = properties(schema).filter(|(name, it)| theirs["properties"][name] == **it);
            let shared: Vec<_> = shared.map(|(name, _)| name.as_str()).collect();
            (shared.len() > 1).then(|| (other.clone(), shared))
        });
        let (other, shared) = like.unwrap_or_default();
        self.groups.push((key.into(), schema));
        for (name, setting) in properties(schema).filter(|it| !shared.contains(&it.0.as_str())) {
            let key = format!("{key}.{name}");
            let (default, meaning) = (default(setting), description(setting) + &choices(setting));
            let _ = writeln!(self.rows, "| `{key}` | {default} | {meaning} |");
            self.add(&key, setting);
        }
        if !shared.is_empty() {
            let names = shared.join("`, `");
            let _ = writeln!(self.rows, "| `{key}.*` | | `{names}`: as in `{other}`. |");
        }
        let inner = [(&schema["items"], "[]"), (&schema["additionalProperties"], ".NAME")];
        for (inner, step) in inner.into_iter().filter(|(inner, _)| inner.is_object()) {
            self.add(&format!("{key}{step}"), inner);
        }
    }
}

fn default(setting: &Value) -> String {
    match &setting["default"] {
        Value::Null | Value::Object(_) => String::new(),
        Value::Array(items) if items.is_empty() => String::new(),
        value => format!("`{value}`").replace("\",\"", "\", \""),
    }
}

fn properties(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

fn description(schema: &Value) -> String {
    schema["description"].as_str().unwrap_or_default().replace('\n', " ").replace('|', "\\|")
}

/// The values of an enum, however the generator has nested them, unless its description has them.
fn choices(schema: &Value) -> String {
    fn collect(schema: &Value, found: &mut Vec<String>) {
        let listed = schema["enum"].as_array().into_iter().flatten().chain([&schema["const"]]);
        found.extend(listed.filter_map(Value::as_str).map(|word| format!("`{word}`")));
        let branches = ["oneOf", "anyOf"].into_iter().filter_map(|key| schema[key].as_array());
        branches.flatten().for_each(|branch| collect(branch, found));
    }
    let mut found = Vec::new();
    collect(schema, &mut found);
    let is_told = found.iter().all(|word| description(schema).contains(word));
    if is_told { String::new() } else { format!(" One of {}.", found.join(", ")) }
}
