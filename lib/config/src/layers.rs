//! Where settings come from: files, the environment and `--set`, each laid over the last.

mod anchor;

mod keys;

use std::{env, fmt, path::Path};

pub(crate) use anchor::anchor;
use serde::Deserialize;
use serde_json::{Map, Value};
use tc_events::{Class, Failure, OrFail, Result};

use self::keys::NoKeyTwice;
use crate::{Settings, input, paths, plugins, state};

/// Carries `--config`.
pub const CONFIG_VAR: &str = "TINYCLAW_CONFIG";
/// Carries `--set`, one `KEY=VALUE` a line.
pub const SET_VAR: &str = "TINYCLAW_SET";
/// Names a folder whose copies are read in place of the user's two files: the last good ones.
pub const PINNED_VAR: &str = "TINYCLAW_PINNED";

/// The variables that stand for a setting.
pub const VARIABLES: [(&str, &str); 9] = [
    ("TINYCLAW_MODEL", "agent.model"),
    ("TINYCLAW_API_URL", "agent.apiUrl"),
    ("TINYCLAW_MAX_TOKENS", "agent.maxTokens"),
    ("TINYCLAW_THINKING_BUDGET", "agent.think"),
    ("TINYCLAW_CONNECT_TIMEOUT", "models.connectTimeoutSec"),
    ("TINYCLAW_REQUEST_TIMEOUT", "models.silenceTimeoutSec"),
    ("TINYCLAW_SAFE_MODE", "security.safeMode"),
    ("TINYCLAW_LOG_LEVEL", "logging.level"),
    ("TINYCLAW_PORT", "gateway.port"),
];

/// Lists that a later layer adds to. If it replaced them, it would drop a guard, or what a
/// plugin brought, unawares.
const ADDED_UP: [&str; 7] =
    ["deny", "deniedTools", "elevatedTools", "hooks", "folders", "dirs", "enable"];

/// Some settings, checked against the schema, and where they came from.
#[derive(Clone, Debug)]
pub struct Layer {
    /// A file's path, a variable's name or an option.
    pub source: String,
    /// An object in the shape of [`Settings`].
    pub value: Value,
}

/// All the layers, weakest first. `trusted` is the workspace, if its own settings count.
pub fn all(trusted: Option<&Path>) -> Result<Vec<Layer>> {
    let own = own(trusted)?;
    let mut layers = plugins::layers(&own, trusted)?;
    layers.extend(own);
    Ok(layers)
}

/// All the layers but those of plugins.
pub fn own(trusted: Option<&Path>) -> Result<Vec<Layer>> {
    let (user_file, pinned) = (paths::config_file()?, env::var_os(PINNED_VAR));
    if env::var_os(CONFIG_VAR).is_some() && pinned.is_none() {
        user_file
            .metadata()
            .or_fail(Class::Config, format_args!("--config {}", user_file.display()))?;
    }
    let mut layers = Vec::new();
    let files =
        [(paths::credentials_file()?, "credentials.json5"), (user_file, paths::CONFIG_FILE)];
    for (path, name) in files {
        let copy = pinned.as_ref().map(|dir| Path::new(dir).join(name));
        let dir = path.parent().unwrap_or(&path);
        layers.extend(Layer::read(copy.as_ref().unwrap_or(&path), dir)?);
    }
    if let Some(workspace) = trusted {
        layers.extend(Layer::of_workspace(workspace)?);
    }
    for (name, key) in VARIABLES {
        if let Some(text) = env::var(name).ok().filter(|text| !text.is_empty()) {
            // Levels and switches are often written in capitals.
            let in_lower_case =
                |failure| Layer::single(name, key, &text.to_lowercase()).or(Err(failure));
            layers.push(Layer::single(name, key, &text).or_else(in_lower_case)?);
        }
    }
    for pair in env::var(SET_VAR).unwrap_or_default().lines().filter(|pair| !pair.is_empty()) {
        let (key, text) = pair
            .split_once('=')
            .ok_or("expected KEY=VALUE")
            .or_fail(Class::Usage, format_args!("--set {pair}"))?;
        layers.push(Layer::single("--set", key, text)?);
    }
    Ok(layers)
}

/// The settings in force, as one object.
pub fn merge(layers: Vec<Layer>) -> Value {
    let mut values = layers.into_iter().map(|layer| layer.value);
    let mut merged = values.next().unwrap_or(Value::Object(Map::new()));
    values.for_each(|value| overlay(&mut merged, value, false));
    merged
}

fn overlay(under: &mut Value, over: Value, adds_up: bool) {
    match (under, over) {
        (Value::Object(under), Value::Object(over)) => {
            for (key, value) in over {
                let adds_up = ADDED_UP.contains(&key.as_str());
                overlay(under.entry(key).or_insert(Value::Null), value, adds_up);
            }
        }
        (Value::Array(under), Value::Array(over)) if adds_up => under.extend(over),
        (under, over) => *under = over,
    }
}

impl Layer {
    /// The layer of a file, if there is one. Its paths are relative to `dir`.
    fn read(path: &Path, dir: &Path) -> Result<Option<Self>> {
        let bytes =
            state::read(path).map_err(|failure| Failure::new(Class::Config, failure.message))?;
        let Some(bytes) = bytes else { return Ok(None) };
        let mut layer = Self::parse(path.display(), &input::decode(bytes))?;
        anchor(&mut layer.value, dir);
        Ok(Some(layer))
    }

    fn of_workspace(workspace: &Path) -> Result<Option<Self>> {
        let path = workspace.join(paths::WORKSPACE_DIR).join(paths::CONFIG_FILE);
        let Some(mut layer) = Self::read(&path, workspace)? else { return Ok(None) };
        // Trust would not lapse when what is in such a folder changed.
        for (section, key) in [("tools", "folders"), ("plugins", "paths")] {
            if layer.value[section].get(key).is_some() {
                let remedy = format!("a workspace keeps its {section} in .tinyclaw/{section}");
                let message = format!("{}: {section}.{key}: {remedy}", path.display());
                return Err(Failure::new(Class::Config, message));
            }
        }
        anchor::start_in_workspace(&mut layer.value);
        Ok(Some(layer))
    }

    /// The layer of a JSON5 file. A failure names the source, the key's path and the line.
    pub fn parse(source: impl fmt::Display, text: &str) -> Result<Self> {
        let is_blank =
            text.lines().map(str::trim).all(|line| line.is_empty() || line.starts_with("//"));
        let text = if is_blank { "{}" } else { text };
        let NoKeyTwice(value) = json5::from_str(text).or_fail(Class::Config, &source)?;
        if let Err(error) = Settings::deserialize(&value) {
            // Only the text knows its lines, but reading it so takes much code that is otherwise not loaded.
            let mut text = json5::Deserializer::from_str(text);
            serde_path_to_error::deserialize::<_, Settings>(&mut text)
                .or_fail(Class::Config, &source)?;
            return Err(error).or_fail(Class::Config, &source);
        }
        Ok(Self { source: source.to_string(), value })
    }

    /// The layer of one setting. `text` is JSON5 if the setting takes it so, and else a string.
    pub fn single(source: &str, key: &str, text: &str) -> Result<Self> {
        let checked = |leaf: Value| {
            let value = key
                .rsplit('.')
                .fold(leaf, |inner, name| Value::Object(Map::from_iter([(name.into(), inner)])));
            serde_path_to_error::deserialize::<_, Settings>(&value)
                .or_fail(Class::Config, source)?;
            Ok(Self { source: source.into(), value })
        };
        match json5::from_str(text) {
            Ok(value) => {
                checked(value).or_else(|failure: Failure| checked(text.into()).or(Err(failure)))
            }
            Err(_) => checked(text.into()),
        }
    }
}
