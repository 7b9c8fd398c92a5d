//! The built-in providers, with the user's laid over them. Only the one that is wanted is parsed.

use std::{collections::BTreeMap, env};

use serde::de::DeserializeOwned;
use serde_json::Value;
use tc_events::{Class, Failure, OrFail, Result};

use crate::{
    Settings,
    layers::{self, Layer},
    secrets,
    settings::models::{Api, Model, Provider},
};

macro_rules! providers {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../providers/", $name, ".json")))),*] };
}

/// In order of preference, each with its settings in `providers/NAME.json`.
const PROVIDERS: &[(&str, &str)] = &providers![
    "anthropic",
    "openai",
    "gemini",
    "deepseek",
    "openrouter",
    "groq",
    "mistral",
    "xiaomi",
    "ollama",
    "llamacpp",
    "lmstudio",
    "vllm",
    "litellm"
];

const ALIASES: &[(&str, &str)] = &[
    ("sonnet", "anthropic/claude-sonnet-5-6"),
    ("opus", "anthropic/claude-opus-5-6"),
    ("haiku", "anthropic/claude-haiku-5-5"),
    ("fable", "anthropic/claude-fable-5-2"),
    ("gpt", "openai/gpt-6.2-sol"),
    ("astra", "openai/gpt-6.3-astra"),
    ("terra", "openai/gpt-6.1-terra"),
    ("luna", "openai/gpt-6-luna"),
    ("mimo", "xiaomi/mimo-v2.6-pro"),
];

/// A provider as it stands here, with all its models.
#[derive(Clone, Debug)]
pub struct Known {
    /// What comes before the `/` in a model's name.
    pub name: String,
    /// Its settings, with `base_url` as the environment has it. For its models, use [`Self::model`].
    pub provider: Provider,
    /// The user's settings say where it is.
    pub has_own_url: bool,
    /// The environment does.
    pub(super) has_url_from_env: bool,
    /// The user's entry and the catalog's, as they were written.
    own: Value,
    built_in: Value,
}

/// The provider of this name, if the catalog or the settings have one.
pub fn provider(settings: &Settings, name: &str) -> Result<Option<Known>> {
    let own = settings.merged["models"]["providers"][name].clone();
    let built_in = PROVIDERS.iter().find(|(known, _)| *known == name);
    if own.is_null() && built_in.is_none() {
        return Ok(None);
    }
    let built_in = built_in.map_or(Value::Null, |(_, text)| text.parse().expect("it is JSON"));
    let mut provider: Provider = overlay([&built_in, &own], name)?;
    let has_own_url = own["baseUrl"].is_string();
    let from_env = url_from_env(&provider).filter(|_| !has_own_url || built_in.is_null());
    let has_url_from_env = from_env.is_some();
    provider.base_url = from_env.or(provider.base_url);
    if !provider.command.is_empty() {
        provider.api = Api::Events;
    }
    Ok(Some(Known { name: name.into(), provider, has_own_url, has_url_from_env, own, built_in }))
}

/// Every provider: the user's, then the catalog's in order of preference.
pub fn providers(settings: &Settings) -> Result<Vec<Known>> {
    let own = settings.merged["models"]["providers"].as_object().into_iter().flatten();
    let rest = PROVIDERS.iter().map(|(name, _)| *name);
    let rest = rest.filter(|name| !settings.models.providers.contains_key(*name));
    let names = own.map(|(name, _)| name.as_str()).chain(rest);
    names.filter_map(|name| provider(settings, name).transpose()).collect()
}

/// Every alias, with the model that it stands for.
pub fn aliases(settings: &Settings) -> BTreeMap<&str, &str> {
    let own = settings.models.aliases.iter().map(|(alias, model)| (alias.as_str(), model.as_str()));
    ALIASES.iter().copied().chain(own).collect()
}

impl Known {
    /// The ids of its listed models, the user's first.
    pub fn model_ids(&self) -> Vec<&str> {
        let mut ids = Vec::new();
        for id in listed(&self.own).chain(listed(&self.built_in)).map(id_of) {
            if !ids.contains(&id) {
                ids.push(id);
            }
        }
        ids
    }

    /// The model to use when none is named.
    pub fn default_model(&self) -> Option<&str> {
        self.provider.default_model.as_deref().or(self.model_ids().first().copied())
    }

    /// What is known of the model with this id, which need not be listed.
    pub fn model(&self, id: &str) -> Result<Model> {
        let layers = [&self.built_in, &self.own].into_iter().flat_map(|entry| {
            let own = listed(entry).find(|model| id_of(model) == id);
            [&entry["defaults"]].into_iter().chain(own)
        });
        let model = Model { id: id.into(), ..overlay(layers, &self.name)? };
        if model.price.is_some_and(|price| !price.is_sound()) {
            let message = format!("the price of {}/{id} cannot be below 0", self.name);
            return Err(Failure::new(Class::Config, message));
        }
        Ok(model)
    }

    /// Whether the settings have an entry for it.
    pub fn is_configured(&self) -> bool {
        !self.own.is_null()
    }
}

fn listed(provider: &Value) -> impl Iterator<Item = &Value> {
    provider["models"].as_array().into_iter().flatten()
}

fn id_of(model: &Value) -> &str {
    model["id"].as_str().unwrap_or_default()
}

fn overlay<'a, T: DeserializeOwned>(
    values: impl IntoIterator<Item = &'a Value>,
    name: &str,
) -> Result<T> {
    let values = values.into_iter().filter(|value| value.is_object());
    let layers = values.map(|value| Layer { source: String::new(), value: value.clone() });
    let merged = T::deserialize(&layers::merge(layers.collect()));
    merged.or_fail(Class::Config, format_args!("models.providers.{name}"))
}

/// Such variables are written in many ways: `OLLAMA_HOST` is often a bare host.
fn url_from_env(provider: &Provider) -> Option<String> {
    let template = provider.base_url_from_env.as_deref()?;
    let Some((name, suffix)) = template.strip_prefix("${").and_then(|rest| rest.split_once('}'))
    else {
        return secrets::expand(template).ok();
    };
    let value = env::var(name).ok().filter(|value| !value.trim().is_empty())?;
    let start = value.trim().trim_end_matches('/').trim_end_matches(suffix);
    let usual_port = provider.base_url.as_ref().and_then(|url| url::Url::parse(url).ok()?.port());
    Some(match usual_port {
        _ if start.contains("://") => format!("{start}{suffix}"),
        Some(port) if !start.contains(':') => format!("http://{start}:{port}{suffix}"),
        Some(_) => format!("http://{start}{suffix}"),
        None => format!("https://{start}{suffix}"),
    })
}
