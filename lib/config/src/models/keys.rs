//! Where a provider's keys come from, and how one is stored.

use std::env;

use serde_json::{Value, json};
use tc_events::{Class, Failure, Result};

use super::Known;
use crate::{Secret, input, layers::Layer, paths, secrets, state};

/// The key for `--api-url`, or for the run's model when its provider has no other.
pub const KEY_VAR: &str = "TINYCLAW_API_KEY";

/// A provider's keys, not yet revealed.
#[derive(Clone, Debug, Default)]
pub struct Keys {
    /// A variable's name, or "the settings".
    pub source: String,
    /// Empty if there are none.
    pub secrets: Vec<Secret>,
}

impl Keys {
    /// Those in this variable, if it is set.
    pub fn in_variable(name: &str) -> Option<Self> {
        let value = env::var(name).ok()?;
        let keys = value.split(',').map(str::trim).filter(|key| !key.is_empty());
        let secrets: Vec<_> = keys.map(|key| Secret::Text(key.into())).collect();
        (!secrets.is_empty()).then(|| Self { source: name.into(), secrets })
    }
}

impl Known {
    /// Its keys. The environment beats the settings, unless they hold the same key among others
    /// or send their own to a URL of their own.
    pub fn keys(&self) -> Keys {
        let own = Keys { source: "the settings".into(), secrets: self.provider.api_keys.clone() };
        let mut names = self.provider.key_variables.iter();
        let from_env = names.find_map(|name| {
            Keys::in_variable(&format!("{name}S")).or_else(|| Keys::in_variable(name))
        });
        let is_among = |keys: &Keys| {
            let texts = own.secrets.iter().filter_map(|secret| match secret {
                Secret::Text(text) => secrets::expand(text).ok(),
                _ => None,
            });
            texts.map(Secret::Text).any(|secret| keys.secrets.contains(&secret))
        };
        match from_env {
            Some(keys) if own.secrets.is_empty() || !(self.has_own_url || is_among(&keys)) => keys,
            _ => own,
        }
    }

    /// Whether it is hosted, and so of no use without a key.
    pub fn needs_key(&self) -> bool {
        let provider = &self.provider;
        let is_elsewhere = self.has_own_url || self.has_url_from_env;
        !(provider.local || is_elsewhere || provider.key_variables.is_empty())
    }

    /// Whether the user has set it up: by a key, or by an entry in the settings.
    pub fn is_ready(&self) -> bool {
        !self.keys().secrets.is_empty() || self.is_configured() && !self.needs_key()
    }
}

/// Adds a key to those stored for a provider, or with `replace` makes it the only one.
pub fn store_key(provider: &str, key: &str, replace: bool) -> Result<()> {
    let key = key.trim();
    if key.is_empty() || !key.bytes().all(|byte| byte.is_ascii_graphic()) || key.contains("${") {
        return Err(Failure::new(Class::Input, "expected a key: one word of ASCII"));
    }
    let path = paths::credentials_file()?;
    let folder = paths::config_dir()?;
    state::make_dir(&folder)?;
    let _lock = state::lock_dir(&folder)?;
    let text = input::decode(state::read(&path)?.unwrap_or_default());
    let mut stored = Layer::parse(path.display(), &text)?.value;
    let slot = &mut stored["models"]["providers"][provider]["apiKeys"];
    let mut keys: Vec<Value> = slot.as_array().filter(|_| !replace).cloned().unwrap_or_default();
    keys.retain(|known| known != key);
    keys.push(key.into());
    *slot = json!(keys);
    state::replace(&path, format!("{stored:#}\n").as_bytes())
}
