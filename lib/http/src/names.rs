//! From a host's name to its addresses.

use std::{
    fs,
    net::{IpAddr, SocketAddr},
    process::Command,
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use ureq::{
    Error,
    config::Config,
    http::Uri,
    unversioned::{
        resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver},
        transport::NextTimeout,
    },
};

/// ureq asks at every request, even for a connection that is open.
const KEPT_FOR: Duration = Duration::from_secs(30);

/// A resolver that keeps its last answer, and is safe in a statically linked program.
#[derive(Debug, Default)]
pub(crate) struct Names(Mutex<Option<Answer>>);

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
        let last = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(kept) =
            last().as_ref().filter(|it| it.place == place && it.at.elapsed() < KEPT_FOR)
        {
            return Ok(kept.addresses.clone());
        }
        let addresses = match place.parse::<SocketAddr>().is_err() && needs_modules() {
            true => self.ask_getent(&place).ok_or(Error::HostNotFound)?,
            false => DefaultResolver::default().resolve(uri, config, timeout)?,
        };
        *last() = Some(Answer { place, addresses: addresses.clone(), at: Instant::now() });
        Ok(addresses)
    }
}

impl Names {
    fn ask_getent(&self, place: &str) -> Option<ResolvedSocketAddrs> {
        let (host, port) = place.rsplit_once(':')?;
        let mut getent = Command::new("getent");
        let listed = getent.args(["ahosts", "--", host]).current_dir("/").output().ok()?.stdout;
        let streams = str::from_utf8(&listed).ok()?.lines().filter(|it| it.contains(" STREAM"));
        let mut addresses = self.empty();
        for address in streams.filter_map(|line| line.split(' ').next()?.parse::<IpAddr>().ok()) {
            // Those that do not fit are the least preferred.
            let _ = addresses.try_push(SocketAddr::new(address, port.parse().ok()?));
        }
        (!addresses.is_empty()).then_some(addresses)
    }
}

/// Whether names may come from more than `/etc/hosts` and DNS, as with mDNS. The C library loads a
/// module for each other source, which can crash a statically linked program.
fn needs_modules() -> bool {
    let settings = fs::read_to_string("/etc/nsswitch.conf").unwrap_or_default();
    let sources = settings.lines().filter_map(|line| line.trim_start().strip_prefix("hosts"));
    let mut sources = sources.flat_map(|it| it.split([':', ' ', '\t']));
    sources.any(|source| !["", "files", "dns"].contains(&source))
}
