//! The address guard: only addresses that were judged are dialled.

use std::net::SocketAddr;

use tc_config::{
    rule::Rule,
    settings::web::{Web, address},
};
use tc_events::{Class, Failure, OrFail, Result};
use ureq::{
    Agent,
    config::Config,
    http::Uri,
    unversioned::{
        resolver::{ResolvedSocketAddrs, Resolver},
        transport::{DefaultConnector, NextTimeout},
    },
};
use url::Url;

use crate::exchange;

pub fn check_scheme(url: &Url) -> Result<()> {
    match url.scheme() {
        "http" | "https" => Ok(()),
        _ => Err(Failure::new(Class::Input, "only http and https are fetched")),
    }
}

/// Policy saw only the first URL, so the deny rules about `tools` are asked again of each.
pub fn check_rules(url: &Url, deny: &[Rule], tools: &[&str]) -> Result<()> {
    let is_about_a_site =
        |rule: &&Rule| rule.pattern.is_some() && tools.iter().any(|it| rule.names(it));
    match deny.iter().filter(is_about_a_site).find(|rule| rule.covers_url(url)) {
        Some(rule) => Err(Failure::new(Class::Input, format!("the rule {rule} forbids it"))),
        None => Ok(()),
    }
}

/// The addresses of `url`'s host, provided that all are public or the settings admit it.
pub fn addresses(url: &Url, web: &Web) -> Result<Vec<SocketAddr>> {
    let host = url.host_str().unwrap_or_default();
    let found = url.socket_addrs(|| None);
    let found = found.or_fail(Class::Timeout, format_args!("cannot resolve {host}"))?;
    match found.iter().find_map(|found| address::class(found.ip())) {
        Some(class) if !web.admits(url) => {
            let message = format!("{host} is at a {class} address; web.privateHosts can admit it");
            Err(Failure::new(Class::Input, message))
        }
        _ => Ok(found),
    }
}

/// An agent for one request to `url`, which cannot be led elsewhere by a second DNS answer.
pub fn agent(url: &Url, web: &Web) -> Result<Agent> {
    let config = exchange::config(url, web)?;
    if config.proxy().is_none() {
        let pinned = Pinned(addresses(url, web)?);
        return Ok(Agent::with_parts(config, DefaultConnector::default(), pinned));
    }
    check_for_proxy(url, web).map(|()| config.new_agent())
}

/// A proxy resolves the name itself, so our own answer is all that can be judged.
pub fn check_for_proxy(url: &Url, web: &Web) -> Result<()> {
    if web.admits(url) { Ok(()) } else { addresses(url, web).map(drop) }
}

#[derive(Debug)]
struct Pinned(Vec<SocketAddr>);

impl Resolver for Pinned {
    fn resolve(
        &self,
        _: &Uri,
        _: &Config,
        _: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        const CAPACITY: usize = 16;
        let mut addresses = self.empty();
        self.0.iter().take(CAPACITY).for_each(|address| addresses.push(*address));
        if addresses.is_empty() { Err(ureq::Error::HostNotFound) } else { Ok(addresses) }
    }
}
