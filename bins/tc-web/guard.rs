//! The address guard: only addresses that were judged are dialled.

use std::net::SocketAddr;

use tc_config::settings::web::{Web, address};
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
    // A proxy resolves the name itself, so our own answer is all that can be judged.
    if !web.admits(url) {
        addresses(url, web)?;
    }
    Ok(config.new_agent())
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
