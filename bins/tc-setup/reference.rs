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
        let mut rows = String::new();
        add_inner_rows(name, section, &mut rows);
        let _ = writeln!(page, "### {name}\n\n{}\n", description(section));
        if !rows.is_empty() {
            let _ = writeln!(page, "| Key | Default | Meaning |\n|---|---|---|\n{rows}");
        }
    }
    page
}

fn add_inner_rows(key: &str, schema: &Value, rows: &mut String) {
    for (name, setting) in properties(schema) {
        let key = format!("{key}.{name}");
        let default = match &setting["default"] {
            Value::Null | Value::Object(_) => String::new(),
            Value::Array(items) if items.is_empty() => String::new(),
            value => format!("`{value}`").replace("\",\"", "\", \""),
        };
        let _ = writeln!(
            rows,
            "| `{key}` | {default} | {}{} |",
            description(setting),
            choices(setting)
        );
        add_inner_rows(&key, setting, rows);
    }
    for (inner, step) in [(&schema["items"], "[]"), (&schema["additionalProperties"], ".NAME")] {
        if inner.is_object() {
            add_inner_rows(&format!("{key}{step}"), inner, rows);
        }
    }
}

fn properties(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

fn description(schema: &Value) -> String {
    schema["description"].as_str().unwrap_or_default().replace('\n', " ").replace('|', "\\|")
}

/// The values of an enum, however the generator has nested them.
fn choices(schema: &Value) -> String {
    fn collect(schema: &Value, found: &mut Vec<String>) {
        let listed = schema["enum"].as_array().into_iter().flatten().chain([&schema["const"]]);
        found.extend(listed.filter_map(Value::as_str).map(|word| format!("`{word}`")));
        let branches = ["oneOf", "anyOf"].into_iter().filter_map(|key| schema[key].as_array());
        branches.flatten().for_each(|branch| collect(branch, found));
    }
    let mut found = Vec::new();
    collect(schema, &mut found);
    if found.is_empty() { String::new() } else { format!(" One of {}.", found.join(", ")) }
}
