//! From a host's name to its addresses.

use std::{
    net::{IpAddr, SocketAddr},
    sync::{Arc, LazyLock, Mutex, PoisonError, Weak},
    time::{Duration, Instant},
};

use tc_config::databases;
use ureq::{
    Error,
    config::Config,
    http::Uri,
    unversioned::{
        resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver},
        transport::NextTimeout,
    },
};

const KEPT_FOR: Duration = Duration::from_secs(30);

/// A resolver that keeps its last answer while a connection is open: ureq asks at every request.
#[derive(Debug)]
pub(crate) struct Names {
    last: Mutex<Option<Answer>>,
    /// The connector holds one, and so does each connection.
    holders: Weak<()>,
}

#[derive(Debug)]
struct Answer {
    place: String,
    addresses: ResolvedSocketAddrs,
    at: Instant,
}

impl Resolver for Names {
    fn resolve(
        &self,
        uri: &Uri,
        config: &Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, Error> {
        let place = uri.scheme().zip(uri.authority());
        let place = place.and_then(|(scheme, at)| DefaultResolver::host_and_port(scheme, at));
        let place = place.ok_or_else(|| Error::BadUri(uri.to_string()))?;
        let last = || self.last.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(kept) = last().as_ref().filter(|_| self.holders.strong_count() > 1)
            && kept.place == place
            && kept.at.elapsed() < KEPT_FOR
        {
            return Ok(kept.addresses.clone());
        }
        static HAS_MODULES: LazyLock<bool> = LazyLock::new(|| databases::shun_modules("hosts"));
        let has_modules = place.parse::<SocketAddr>().is_err() && *HAS_MODULES;
        // Only getent asks every source, in the system's order. A local server is spared its cost.
        let listed =
            (has_modules && uri.host() != Some("localhost")).then(|| self.ask_getent(&place));
        let addresses = match listed.flatten() {
            Some(addresses) => addresses,
            None => DefaultResolver::default().resolve(uri, config, timeout)?,
        };
        *last() = Some(Answer { place, addresses: addresses.clone(), at: Instant::now() });
        Ok(addresses)
    }
}

impl Names {
    pub fn new(holders: &Arc<()>) -> Self {
        Self { last: Mutex::default(), holders: Arc::downgrade(holders) }
    }

    fn ask_getent(&self, place: &str) -> Option<ResolvedSocketAddrs> {
        let (host, port) = place.rsplit_once(':')?;
        let listed = databases::getent("ahosts", host)?;
        let streams = listed.lines().filter(|line| line.contains(" STREAM"));
        let mut addresses = self.empty();
        for address in streams.filter_map(|line| line.split(' ').next()?.parse::<IpAddr>().ok()) {
            // Those that do not fit are the least preferred.
            let _ = addresses.try_push(SocketAddr::new(address, port.parse().ok()?));
        }
        (!addresses.is_empty()).then_some(addresses)
    }
}
