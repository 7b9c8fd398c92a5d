//! A provider's OpenAI-style endpoints beside that of the conversation: embeddings and speech.

use std::collections::BTreeMap;

use serde_json::Value;
use tc_config::{Secret, Secrets, Settings, models, secrets};
use tc_events::{Class, Failure, OrFail, Result};
use ureq::{Agent, Body, http::Response};
use url::Url;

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

        let mut headers = BTreeMap::new();
        if !key.is_empty() {
            let name = target.provider.key_header.as_deref().unwrap_or("authorization");
            let scheme = if name.eq_ignore_ascii_case("authorization") { "Bearer " } else { "" };
            headers.insert(name.to_lowercase(), format!("{scheme}{key}"));
        }
        for (name, value) in &target.provider.headers {
            headers.insert(name.to_lowercase(), secrets::expand(value)?);
        }
        Ok(Self { url: known.url(path)?, secrets, headers })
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
