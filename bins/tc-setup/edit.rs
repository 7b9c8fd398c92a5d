//! Changes one setting in the user's file, and leaves its comments and layout as they were.

use std::path::PathBuf;

use jsonc_parser::{
    ParseOptions,
    cst::{CstInputValue, CstObject, CstRootNode},
};
use serde_json::Value;
use tc_config::{input, layers::Layer, paths, secrets, state};
use tc_events::{Class, Failure, OrFail, Result};

use crate::config::lookup;

pub fn set(key: &str, text: &str) -> Result<()> {
    let layer = Layer::single("config set", key, text)?;
    if holds_secret(&layer.value, false) {
        let message = format!(
            "a secret on a command line is seen by other users and kept in shell history; \
             give {key} as '${{VARIABLE}}' or '{{file: \"PATH\"}}', or use `tinyclaw models auth add`"
        );
        return Err(Failure::new(Class::Usage, message));
    }
    set_value(key, lookup(&layer.value, key).unwrap_or(&Value::Null))
}

pub fn set_value(key: &str, value: &Value) -> Result<()> {
    change(key, |section, name| {
        match section.get(name) {
            Some(setting) => setting.set_value(input_value(value)),
            None => drop(section.append(name, input_value(value))),
        }
        Ok(())
    })
}

pub fn unset(key: &str) -> Result<()> {
    change(key, |section, name| {
        let absent = || Failure::new(Class::Usage, format!("{key} is not set in the user's file"));
        section.get(name).ok_or_else(absent).map(|setting| setting.remove())
    })
}

/// The user's file itself: replacing a link into a dotfiles folder would break the link.
pub fn file() -> Result<PathBuf> {
    let path = paths::config_file()?;
    Ok(path.canonicalize().unwrap_or(path))
}

fn change(key: &str, apply: impl FnOnce(CstObject, &str) -> Result<()>) -> Result<()> {
    let (path, folder) = (file()?, paths::config_dir()?);
    state::make_dir(&folder)?;
    // Of two changes at once, one would be lost.
    let _lock = state::lock_dir(&folder)?;
    let text = state::read(&path)?.map(input::decode).unwrap_or_default();
    let root = CstRootNode::parse(&text, &ParseOptions::default())
        .or_fail(Class::Config, path.display())?;
    let (sections, name) = key.rsplit_once('.').unwrap_or(("", key));
    let sections = sections.split('.').filter(|name| !name.is_empty());
    apply(
        sections.fold(root.object_value_or_set(), |object, name| object.object_value_or_set(name)),
        name,
    )?;
    let text = root.to_string();
    Layer::parse(path.display(), &text)?;
    state::replace(&path, text.as_bytes())
}

fn holds_secret(value: &Value, is_secret: bool) -> bool {
    match value {
        Value::String(text) => is_secret && !secrets::is_variable(text),
        Value::Array(items) => items.iter().any(|item| holds_secret(item, is_secret)),
        Value::Object(fields) => {
            fields.iter().any(|(name, it)| holds_secret(it, secrets::is_secret_setting(name)))
        }
        _ => false,
    }
}

fn input_value(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(truth) => CstInputValue::Bool(*truth),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input_value).collect()),
        Value::Object(fields) => CstInputValue::Object(
            fields.iter().map(|(name, it)| (name.clone(), input_value(it))).collect(),
        ),
    }
}
