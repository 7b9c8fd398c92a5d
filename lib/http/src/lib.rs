//! The HTTP client that programs share: ureq with the system's certificates and proxies.

#![warn(missing_docs)]

mod connection;
pub mod endpoint;
mod names;
mod proxy;
pub mod retry;
pub mod sse;

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use tc_events::{Class, Failure, OrFail, Result};
use ureq::{
    Agent, Proxy, ProxyProtocol,
    config::ConfigBuilder,
    tls::{RootCerts, TlsConfig},
    typestate::AgentScope,
    unversioned::transport::{Connector, DefaultConnector},
};
use url::Url;

pub use connection::finish;
pub use tc_config::models::parse_url;

/// Keeps connections open between requests. Making one costs nothing.
pub struct Client {
    connect: Duration,
    silence: Duration,
    /// One for each proxy in use. Set on a request, a proxy would have ureq reload the certificates.
    agents: Mutex<Vec<(Option<String>, Agent)>>,
}

impl Client {
    /// A client that waits this long for a connection, and this long for each read or write.
    pub fn new(connect: Duration, silence: Duration) -> Self {
        Self { connect, silence, agents: Mutex::default() }
    }

    /// The agent to ask `url` with, set up as [`config`] says.
    pub fn agent(&self, url: &Url) -> Result<Agent> {
        let proxy = proxy::for_url(url).map(|(_, value)| value);
        let mut agents = self.agents.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, agent)) = agents.iter().find(|(known, _)| *known == proxy) {
            return Ok(agent.clone());
        }
        let config = config(url, self.connect, self.silence)?.build();
        let wrap = connection::Wrap(Arc::default());
        let names = names::Names::new(&wrap.0);
        let agent = Agent::with_parts(config, DefaultConnector::new().chain(wrap), names);
        agents.push((proxy, agent.clone()));
        Ok(agent)
    }
}

/// The settings for asking `url`, for a caller that adds its own or brings its own resolver.
///
/// An error status is a response like any other, and a redirect is not followed, since it could
/// carry a key to another host. Certificates are loaded at the first HTTPS connection.
pub fn config(
    url: &Url,
    connect: Duration,
    silence: Duration,
) -> Result<ConfigBuilder<AgentScope>> {
    // The value may hold a password, so a failure names only the variable.
    let proxy = proxy::for_url(url).map(|(name, value)| {
        let is_http =
            |it: &Proxy| matches!(it.protocol(), ProxyProtocol::Http | ProxyProtocol::Https);
        let proxy = Proxy::new(&value).ok().filter(is_http).ok_or("expected an HTTP proxy's URL");
        proxy.or_fail(Class::Config, format_args!("${name}"))
    });
    #[allow(deprecated, reason = "the other provider is a C build of several minutes")]
    let crypto = rustls::crypto::ring::default_provider();
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(crypto));
    Ok(Agent::config_builder()
        .proxy(proxy.transpose()?)
        .tls_config(tls.build())
        .user_agent(concat!("tinyclaw/", env!("CARGO_PKG_VERSION")))
        .http_status_as_error(false)
        .max_redirects(0)
        // Every turn pays for each page of these, but a response's head must fit the first.
        .input_buffer_size(64 << 10)
        .output_buffer_size(32 << 10)
        .timeout_connect(Some(connect))
        .timeout_per_read(Some(silence))
        .timeout_per_write(Some(silence)))
}

/// `url` without the parts that may hold credentials, to be shown or stored.
pub fn public(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

/// A failed exchange with `url`. It is a [`Class::Timeout`] if trying again could help.
///
/// A body's reader gives an `io::Error`, which converts into the error that this takes.
pub fn failure(url: &Url, error: impl Into<ureq::Error>) -> Failure {
    use ureq::{Error, Timeout};
    let certificates = "; SSL_CERT_FILE names the certificates to trust";
    let (class, cause) = match error.into() {
        Error::Timeout(Timeout::Connect) => (Class::Timeout, "no connection in time".into()),
        Error::Timeout(_) => (Class::Timeout, "it fell silent".into()),
        Error::Rustls(error) => (Class::Unknown, format!("{error}{certificates}")),
        Error::Io(error) if error.get_ref().is_some_and(|it| it.is::<rustls::Error>()) => {
            (Class::Unknown, format!("{error}{certificates}"))
        }
        Error::Io(error) => (Class::Timeout, error.to_string()),
        Error::BadUri(_) => (Class::Config, "its URL cannot be used".into()),
        error @ (Error::Http(_) | Error::Tls(_)) => (Class::Config, error.to_string()),
        error => (Class::Timeout, error.to_string()),
    };
    let route = proxy::for_url(url).map(|(name, _)| format!(" (through ${name})"));
    let origin = url.origin().ascii_serialization();
    Failure::new(class, format!("{origin}{}: {cause}", route.unwrap_or_default()))
}
