//! From a model's name to where and how it is asked.

mod catalog;
mod keys;
mod price;
mod think;

use tc_events::{Class, Failure, OrFail, Result};
use url::Url;

pub use catalog::{Known, aliases, provider, providers};
pub use keys::{KEY_VAR, Keys, store_key};
pub use think::Think;

use crate::{
    Settings, secrets,
    settings::models::{Api, Model, Provider},
};

/// A model, and all that is needed to ask it.
#[derive(Clone, Debug)]
pub struct Target {
    /// `provider/model`, or the model as typed when a URL was given.
    pub name: String,
    /// The model.
    pub model: Model,
    /// Its provider.
    pub provider: Provider,
    /// The endpoint; `None` if the provider is a command.
    pub url: Option<Url>,
    /// The keys to ask with.
    pub keys: Keys,
    needs_key: bool,
}

/// The name that a turn records for `wanted`, or for the default model: aliases are resolved,
/// and a model that cannot be used here is a failure that says what to set.
pub fn choose(settings: &Settings, wanted: Option<&str>) -> Result<String> {
    let target = resolve(settings, wanted)?.or_general_key();
    target.check_key()?;
    // A slip in these would otherwise come to light only in an outage.
    for name in settings.agent.fallbacks.iter().chain(&settings.compaction.model) {
        resolve(settings, Some(name))?;
    }
    Ok(target.name)
}

/// The model `wanted`, or the default one, whether or not there is a key for it.
pub fn resolve(settings: &Settings, wanted: Option<&str>) -> Result<Target> {
    let name = wanted.or(settings.agent.model.as_deref()).map(str::trim);
    let name = name.filter(|name| !name.is_empty());
    if let Some(url) = &settings.agent.api_url {
        let missing = || config("--api-url needs a model's name: pass -m, or set TINYCLAW_MODEL");
        return at_url(settings, url, name.ok_or_else(missing)?);
    }
    let Some(name) = name else { return default(settings) };
    let name = match name.contains('/') {
        true => name,
        false => aliases(settings).get(name).copied().unwrap_or(name),
    };
    let Some((provider_name, id)) = name.split_once('/') else { return bare(settings, name) };
    match provider(settings, provider_name)? {
        Some(known) if !id.is_empty() => known.target(id),
        _ => Err(unknown(name)),
    }
}

/// A name without a `/` is a provider, for its default model, or a model that a provider lists.
fn bare(settings: &Settings, name: &str) -> Result<Target> {
    let mut all = providers(settings)?;
    all.sort_by_key(|known| !known.is_ready());
    let found = all.iter().find_map(|known| match known.name == name {
        true => Some((known, known.default_model()?)),
        false => known.model_ids().contains(&name).then_some((known, name)),
    });
    let (known, id) = found.ok_or_else(|| unknown(name))?;
    known.target(id)
}

fn default(settings: &Settings) -> Result<Target> {
    let all = providers(settings)?;
    let mut ready = all.iter().filter(|known| known.is_ready());
    if let Some((known, id)) = ready.find_map(|known| Some((known, known.default_model()?))) {
        return known.target(id);
    }
    let hosted = all.iter().filter(|known| known.needs_key());
    let variables: Vec<_> =
        hosted.filter_map(|known| Some(known.provider.key_variables.first()?.as_str())).collect();
    Err(config(format!(
        "no model is set up. Set one of {}; or name a local model, as in -m ollama/MODEL; \
         or pass --api-url URL -m MODEL, with any key in {KEY_VAR}; or run `tinyclaw onboard`",
        variables.join(", ")
    )))
}

/// A URL under a known provider's has that provider's quirks, prices and keys.
fn at_url(settings: &Settings, text: &str, id: &str) -> Result<Target> {
    let url = parse_url(text, "--api-url")?;
    let path = url.path().trim_end_matches('/');
    let is_under = |known: &Known| {
        let base = known.provider.base_url.as_ref().and_then(|base| Url::parse(base).ok());
        base.is_some_and(|base| {
            base.origin() == url.origin() && path.starts_with(base.path().trim_end_matches('/'))
        })
    };
    let owner = providers(settings)?.into_iter().find(is_under);
    let known = owner.as_ref().map(|known| known.target(id)).transpose()?;
    let formats = [Api::AnthropicMessages, Api::OpenaiCompletions, Api::OpenaiResponses];
    let (api, last) = match formats.into_iter().find(|api| path.ends_with(api.path())) {
        Some(api) => (api, api.path()),
        // DeepSeek and others give this as their base for Anthropic's clients, which add the `/v1`.
        None if path.ends_with("/anthropic") => (Api::AnthropicMessages, "/v1/messages"),
        None if path.ends_with("/anthropic/v1") => (Api::AnthropicMessages, "/messages"),
        None => {
            let served = known.as_ref().filter(|known| known.url.is_some());
            let api = served.map(|known| known.provider.api).unwrap_or_default();
            (api, api.path())
        }
    };
    let keys = Keys::in_variable(KEY_VAR).or_else(|| Some(owner.as_ref()?.keys()));
    Ok(Target {
        name: id.into(),
        model: known.map_or_else(|| Model { id: id.into(), ..Model::default() }, |it| it.model),
        provider: Provider { api, ..owner.map(|known| known.provider).unwrap_or_default() },
        url: Some(endpoint(url, last)),
        keys: keys.unwrap_or_default(),
        needs_key: false,
    })
}

impl Known {
    /// Its model with this id.
    pub fn target(&self, id: &str) -> Result<Target> {
        let mut provider = self.provider.clone();
        // OPENAI_BASE_URL often names a compatible server, and few of those speak Responses.
        let is_stranger = self.has_url_from_env && !self.model_ids().contains(&id);
        if is_stranger && provider.api == Api::OpenaiResponses && !self.is_configured() {
            provider.api = Api::OpenaiCompletions;
        }
        let url = provider.command.is_empty().then(|| self.url(provider.api.path()));
        Ok(Target {
            name: format!("{}/{id}", self.name),
            model: self.model(id)?,
            url: url.transpose()?,
            provider,
            keys: self.keys(),
            needs_key: self.needs_key(),
        })
    }

    /// Its base URL with `path` appended, such as `/models`.
    pub fn url(&self, path: &str) -> Result<Url> {
        let setting = format!("models.providers.{}", self.name);
        let base = self.provider.base_url.as_ref().filter(|_| self.provider.api != Api::Events);
        let base =
            base.ok_or("it needs a baseUrl or a command").or_fail(Class::Config, &setting)?;
        Ok(endpoint(parse_url(&secrets::expand(base)?, format_args!("{setting}.baseUrl"))?, path))
    }
}

impl Target {
    /// Takes `TINYCLAW_API_KEY` if there is no other key. That is for the run's own model alone:
    /// a fallback must not be sent a key that was meant for another provider.
    pub fn or_general_key(mut self) -> Self {
        if self.keys.secrets.is_empty() {
            self.keys = Keys::in_variable(KEY_VAR).unwrap_or_default();
        }
        self
    }

    /// Fails, saying what to set, if it needs a key and has none.
    pub fn check_key(&self) -> Result<()> {
        if !(self.needs_key && self.keys.secrets.is_empty()) {
            return Ok(());
        }
        let (name, variables) = (&self.name, self.provider.key_variables.join(" or "));
        let provider = name.split('/').next().unwrap_or_default();
        Err(config(format!(
            "{name} needs a key: set {variables}, or run `tinyclaw models auth add {provider}`"
        )))
    }
}

impl Api {
    /// The last part of its endpoint.
    pub fn path(self) -> &'static str {
        match self {
            Self::AnthropicMessages => "/messages",
            Self::OpenaiCompletions => "/chat/completions",
            Self::OpenaiResponses => "/responses",
            Self::Events => "",
        }
    }
}

/// People give the whole endpoint where its base is asked for, and the other way round.
fn endpoint(mut url: Url, last: &str) -> Url {
    let base = url.path().trim_end_matches('/');
    let path = format!("{}{last}", base.strip_suffix(last).unwrap_or(base));
    url.set_path(&path);
    url
}

/// An `http` or `https` URL from the settings. `what` names the setting.
pub fn parse_url(text: &str, what: impl std::fmt::Display) -> Result<Url> {
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("expected a URL that starts with http:// or https://").or_fail(Class::Config, what)
}

fn unknown(name: &str) -> Failure {
    config(format!(
        "there is no model {name:?}: write PROVIDER/MODEL or an alias; \
         `tinyclaw providers` and `tinyclaw models` list them"
    ))
}

fn config(message: impl Into<String>) -> Failure {
    Failure::new(Class::Config, message)
}
