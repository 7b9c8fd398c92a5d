//! A provider's headers, and its endpoints beside that of the conversation: embeddings, speech and
//! the list of models.

use std::{collections::BTreeMap, time::Duration};

use serde_json::Value;
use tc_config::{
    Secret, Secrets, Settings,
    models::{self, Known, Target},
    secrets,
    settings::models::Api,
};
use tc_events::{Class, Failure, OrFail, Result};
use ureq::{Agent, Body, http::Response};
use url::Url;

const ANTHROPIC_VERSION: &str = "2026-10-21";

/// A server on this machine answers at once, or is not there.
const LOCAL_PATIENCE: Duration = Duration::from_secs(1);

/// An address, with the key and the headers that it wants.
pub struct Endpoint {
    /// Where it is.
    pub url: Url,
    /// With its own key, which a server may quote when it refuses it.
    pub secrets: Secrets,
    headers: BTreeMap<String, String>,
}

impl Endpoint {
    /// The one at `path` below a provider's base. It never follows `--api-url`.
    pub fn new(settings: &Settings, provider: &str, model: &str, path: &str) -> Result<Self> {
        let known = models::provider(settings, provider)?.ok_or("see `tinyclaw providers`");
        let known = known.or_fail(Class::Config, format_args!("no provider {provider}"))?;
        let target = known.target(model)?;
        target.check_key()?;
        let key = target.keys.secrets.first().map(Secret::reveal).transpose()?.unwrap_or_default();
        let mut secrets = Secrets::gather(settings);
        secrets.add(&key);
        Ok(Self { url: known.url(path)?, secrets, headers: headers(&target, &key)? })
    }

    /// Sends a body. An error status is a response like any other.
    pub fn post(&self, agent: &Agent, content_type: &str, body: &[u8]) -> Result<Response<Body>> {
        let mut request = agent.post(self.url.as_str()).content_type(content_type);
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        request.send(body).map_err(|error| crate::failure(&self.url, error))
    }

    /// The failure that an error status and its body stand for.
    pub fn rejection(&self, status: u16, body: &[u8]) -> Failure {
        let class = match status {
            401 | 403 => Class::Auth,
            402 => Class::Billing,
            429 => Class::RateLimit,
            500.. => Class::Overload,
            _ => Class::Format,
        };
        let body: Value = serde_json::from_slice(body).unwrap_or_default();
        let cause = body["error"]["message"].as_str().or(body["error"].as_str());
        let cause = self.secrets.redact(cause.unwrap_or("no reason was given"));
        Failure::new(class, format!("{} answered {status}: {cause:.300}", crate::public(&self.url)))
    }
}

/// Those that carry `key`, which is empty for none, and the provider's own.
pub fn headers(target: &Target, key: &str) -> Result<BTreeMap<String, String>> {
    if key.chars().any(|c| !c.is_ascii() || c.is_ascii_control()) {
        let cause = "has a line break or a character that is not ASCII; copy it again";
        return Err(Failure::new(
            Class::Config,
            format!("the key in {} {cause}", target.keys.source),
        ));
    }
    let provider = &target.provider;
    let is_anthropic = provider.api == Api::AnthropicMessages;
    let mut headers = BTreeMap::new();
    if is_anthropic {
        headers.insert("anthropic-version".into(), ANTHROPIC_VERSION.into());
    }
    // Servers that speak Anthropic's format know one of these headers or the other.
    let usual = ["authorization", "x-api-key"].map(String::from);
    let usual = &usual[..if is_anthropic { 2 } else { 1 }];
    let key_headers = provider.key_header.as_ref().map_or(usual, std::slice::from_ref);
    for name in key_headers.iter().filter(|_| !key.is_empty()).map(|name| name.to_lowercase()) {
        let value = if name == "authorization" { format!("Bearer {key}") } else { key.into() };
        headers.insert(name, value);
    }
    for (name, value) in &provider.headers {
        headers.insert(name.to_lowercase(), secrets::expand(value)?);
    }
    Ok(headers)
}

/// The ids of the models that a local server has; `None` if it does not say.
pub fn served_by(server: &Known) -> Option<Vec<String>> {
    let (url, target) = (server.url("/models").ok()?, server.target("").ok()?);
    let key = target.keys.secrets.first().map(Secret::reveal).transpose().ok()?;
    let agent = crate::Client::new(LOCAL_PATIENCE, LOCAL_PATIENCE).agent(&url).ok()?;
    let mut request = agent.get(url.as_str());
    for (name, value) in headers(&target, &key.unwrap_or_default()).ok()? {
        request = request.header(name, value);
    }
    let body = request.call().ok()?.into_body().read_to_vec().ok()?;
    let listed: Value = serde_json::from_slice(&body).ok()?;
    let ids = listed["data"].as_array()?.iter().filter_map(|model| model["id"].as_str());
    Some(ids.map(String::from).collect())
}
