//! Where settings come from: files, the environment and `--set`, each laid over the last.

use std::{env, fmt, path::Path};

use serde_json::{Map, Value};
use tc_events::{Class, Failure, OrFail, Result};

use crate::{Settings, input, paths, state};

/// Carries `--config`.
pub const CONFIG_VAR: &str = "TINYCLAW_CONFIG";
/// Carries `--set`, one `KEY=VALUE` a line.
pub const SET_VAR: &str = "TINYCLAW_SET";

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

/// Lists that a later layer adds to. If it replaced them, it would drop a guard unawares.
const GUARDS: [&str; 4] = ["deny", "deniedTools", "elevatedTools", "hooks"];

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
    let user_file = paths::config_file()?;
    if env::var_os(CONFIG_VAR).is_some() {
        user_file
            .metadata()
            .or_fail(Class::Config, format_args!("--config {}", user_file.display()))?;
    }
    let workspace_file = trusted.map(|dir| dir.join(paths::WORKSPACE_DIR).join(paths::CONFIG_FILE));
    let mut layers = Vec::new();
    for path in [paths::credentials_file()?, user_file].into_iter().chain(workspace_file) {
        let bytes =
            state::read(&path).map_err(|failure| Failure::new(Class::Config, failure.message))?;
        if let Some(bytes) = bytes {
            layers.push(Layer::parse(path.display(), &input::decode(bytes))?);
        }
    }
    for (name, key) in VARIABLES {
        if let Some(text) = env::var(name).ok().filter(|text| !text.is_empty()) {
            layers.push(Layer::single(name, key, &text)?);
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
    let mut merged = Value::Object(Map::new());
    layers.into_iter().for_each(|layer| overlay(&mut merged, layer.value, false));
    merged
}

fn overlay(under: &mut Value, over: Value, is_guard: bool) {
    match (under, over) {
        (Value::Object(under), Value::Object(over)) => {
            for (key, value) in over {
                let is_guard = GUARDS.contains(&key.as_str());
                overlay(under.entry(key).or_insert(Value::Null), value, is_guard);
            }
        }
        (Value::Array(under), Value::Array(over)) if is_guard => under.extend(over),
        (under, over) => *under = over,
    }
}

impl Layer {
    /// The layer of a JSON5 file. A failure names the source, the key's path and the line.
    pub fn parse(source: impl fmt::Display, text: &str) -> Result<Self> {
        let is_blank =
            text.lines().map(str::trim).all(|line| line.is_empty() || line.starts_with("//"));
        let text = if is_blank { "{}" } else { text };
        let value = json5::from_str(text).or_fail(Class::Config, &source)?;
        serde_path_to_error::deserialize::<_, Settings>(&mut json5::Deserializer::from_str(text))
            .or_fail(Class::Config, &source)?;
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
