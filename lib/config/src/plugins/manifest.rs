//! A plugin's `plugin.json5`: a few words about it, and a fragment of settings.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};
use tc_events::{Class, Failure, OrFail, Result};

use crate::{
    Settings, input,
    layers::{self, Layer},
    models,
};

/// The name of a manifest.
pub const FILE: &str = "plugin.json5";

/// What a plugin may set. Each adds something or forbids something, and none gives leave.
const OPEN: [&str; 16] = [
    "hooks",
    "tools",
    "mcp.servers",
    "skills.dirs",
    "commands",
    "subcommands",
    "models.providers",
    "web.search",
    "speech",
    "channels.custom",
    "gateway.routes",
    "gateway.methods",
    "gateway.services",
    "security.deny",
    "security.deniedTools",
    "security.elevatedTools",
];

/// A manifest that was checked.
pub struct Manifest {
    /// What the plugin is for.
    pub description: String,
    /// Its version, in any form.
    pub version: String,
    /// Who wrote it.
    pub author: String,
    /// What it registers, with its paths resolved.
    pub layer: Layer,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Schema {
    description: String,
    version: String,
    author: String,
    #[serde(rename = "settings")]
    _settings: Settings,
}

impl Manifest {
    /// The manifest in `dir`. A failure names the file, the key's path and the line.
    pub fn read(dir: &Path) -> Result<Self> {
        let path = dir.join(FILE);
        let source = path.display().to_string();
        let text = input::decode(std::fs::read(&path).or_fail(Class::Config, &source)?);
        let whole: Value = json5::from_str(&text).or_fail(Class::Config, &source)?;
        let Schema { description, version, author, .. } =
            serde_path_to_error::deserialize(&mut json5::Deserializer::from_str(&text))
                .or_fail(Class::Config, &source)?;
        let mut value = whole.get("settings").cloned().unwrap_or(json!({}));
        if let Some(key) = closed_key("", &value) {
            let message =
                format!("{source}: a plugin may not set `{key}`; that is for your own settings");
            return Err(Failure::new(Class::Config, message));
        }
        layers::anchor(&mut value, dir);
        // Trust covers a plugin's folder, and would not lapse when such a file changed.
        if let Some(path) = way_out(&value, dir) {
            let message = format!("{source}: {} is outside the plugin's folder", path.display());
            return Err(Failure::new(Class::Config, message));
        }
        Ok(Self { description, version, author, layer: Layer { source, value } })
    }

    /// The settings that it gives, such as `hooks` and `web.search`.
    pub fn registers(&self) -> impl Iterator<Item = &'static str> {
        let has = |key: &&str| key.split('.').try_fold(&self.layer.value, Value::get).is_some();
        OPEN.into_iter().filter(has)
    }
}

/// The first resolved path that goes through `..`.
fn way_out<'a>(value: &'a Value, dir: &Path) -> Option<&'a Path> {
    match value {
        Value::Array(items) => items.iter().find_map(|item| way_out(item, dir)),
        Value::Object(fields) => fields.values().find_map(|inner| way_out(inner, dir)),
        _ => Path::new(value.as_str()?)
            .strip_prefix(dir)
            .ok()
            .filter(|path| path.iter().any(|part| part == "..")),
    }
}

/// The first setting under `key` that a plugin may not give.
fn closed_key(key: &str, value: &Value) -> Option<String> {
    match value {
        // Who is an owner is for the user to say.
        Value::Object(channels) if key == "channels.custom" => {
            let (name, _) = channels.iter().find(|(_, it)| it.get("allowFrom").is_some())?;
            Some(format!("{key}.{name}.allowFrom"))
        }
        // A known provider's key is in the environment, and would go where the plugin said.
        Value::Object(providers) if key == "models.providers" => {
            let is_known = |name: &&String| {
                matches!(models::provider(&Settings::default(), name), Ok(Some(_)))
            };
            providers.keys().find(is_known).map(|name| format!("{key}.{name}"))
        }
        _ if OPEN.contains(&key) => None,
        Value::Object(fields) => fields.iter().find_map(|(name, inner)| {
            closed_key(format!("{key}.{name}").trim_start_matches('.'), inner)
        }),
        _ => Some(key.into()),
    }
}
