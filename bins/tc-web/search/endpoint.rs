//! A provider's address. It comes from the settings, so it may be private and needs no guard.

use serde_json::Value;
use tc_config::{input, settings::web::Web};
use tc_events::{Class, Failure, OrFail, Result};
use ureq::{Agent, Body, http::Response};
use url::Url;

use crate::exchange;

pub struct Endpoint<'a> {
    name: &'static str,
    pub url: Url,
    pub agent: Agent,
    web: &'a Web,
}

impl<'a> Endpoint<'a> {
    pub fn new(name: &'static str, usual_base: &str, path: &str, web: &'a Web) -> Result<Self> {
        let base = web.search.base_url.as_deref().unwrap_or(usual_base);
        let mut url = tc_http::parse_url(base, format_args!("web.search.baseUrl, for {name}"))?;
        // People paste the whole endpoint as often as its base.
        let above = url.path().trim_end_matches('/');
        let above = above.strip_suffix(path.trim_end_matches('/')).unwrap_or(above);
        url.set_path(&format!("{above}{path}"));
        Ok(Self { name, agent: exchange::config(&url, web)?.new_agent(), url, web })
    }

    /// The key of the settings, or else that of the provider's usual variable.
    pub fn key(&self, variable: &str) -> Result<String> {
        let key = match &self.web.search.api_key {
            Some(secret) => secret.reveal()?,
            None => std::env::var(variable).unwrap_or_default().trim().into(),
        };
        let missing = format_args!("needs a key: set {variable} or web.search.apiKey");
        if key.is_empty() { Err(self.fails(Class::Config, missing)) } else { Ok(key) }
    }

    /// A response's status and text.
    pub fn read(&self, sent: Result<Response<Body>, ureq::Error>) -> Result<(u16, String)> {
        let response = sent.map_err(|error| tc_http::failure(&self.url, error))?;
        let status = response.status().as_u16();
        Ok((status, input::decode(exchange::body(response, &self.url, self.web)?)))
    }

    /// The object in a successful response.
    pub fn json(&self, status: u16, text: &str) -> Result<Value> {
        self.check(status)?;
        let object = serde_json::from_str(text).ok().filter(Value::is_object);
        object
            .ok_or("it answered with no JSON, as a block page does")
            .or_fail(Class::Format, self.name)
    }

    pub fn check(&self, status: u16) -> Result<()> {
        match status {
            200 => Ok(()),
            429 => Err(self.fails(Class::RateLimit, "limits the rate of searches; try later")),
            _ => Err(self.fails(exchange::class_of(status), format_args!("answered {status}"))),
        }
    }

    pub fn fails(&self, class: Class, cause: impl std::fmt::Display) -> Failure {
        Failure::new(class, format!("{} {cause}", self.name))
    }
}
