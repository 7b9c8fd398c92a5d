//! The proxy variables, read as curl reads them.
//!
//! ureq's own reading sends every scheme to the first proxy that it finds, loopback included.

use std::{env, net::IpAddr};

use url::{Host, Url};

/// The variable that names the proxy for `url`, and its value; `None` for a direct connection.
pub fn for_url(url: &Url) -> Option<(String, String)> {
    choose(url, |name| env::var(name).ok())
}

/// Whether `url` names this machine, which no proxy could reach.
fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        _ => address(url).is_some_and(|ip| ip.is_loopback() || ip.is_unspecified()),
    }
}

fn choose(url: &Url, lookup: impl Fn(&str) -> Option<String>) -> Option<(String, String)> {
    if is_loopback(url) {
        return None;
    }
    let variable = |name: &str| {
        [name.to_owned(), name.to_uppercase()].into_iter().find_map(|name| {
            let value = lookup(&name).filter(|value| !value.trim().is_empty())?;
            Some((name, value.trim().to_owned()))
        })
    };
    let own = if matches!(url.scheme(), "https" | "wss") { "https_proxy" } else { "http_proxy" };
    let proxy = variable(own).or_else(|| variable("all_proxy"))?;
    let (_, exempt) = variable("no_proxy").unwrap_or_default();
    let is_exempt = exempt.split([',', ' ']).any(|entry| covers(entry, url));
    (!is_exempt).then_some(proxy)
}

/// An entry is `*`, an address, a CIDR block, or a domain with its subdomains; any with a port.
fn covers(entry: &str, url: &Url) -> bool {
    let port = format!(":{}", url.port_or_known_default().unwrap_or_default());
    let entry = entry.strip_suffix(&port).unwrap_or(entry).to_lowercase();
    if entry == "*" {
        return true;
    }
    if let Some(ip) = address(url) {
        return in_block(ip, &entry).unwrap_or(false);
    }
    let domain = entry.trim_start_matches(['*', '.']).trim_end_matches('.');
    let host = url.host_str().unwrap_or_default().trim_end_matches('.');
    let rest = host.strip_suffix(domain).filter(|_| !domain.is_empty());
    rest.is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

fn in_block(ip: IpAddr, block: &str) -> Option<bool> {
    let (base, prefix) = block.split_once('/').unwrap_or((block, "128"));
    let (difference, width) = match (ip, base.trim_matches(['[', ']']).parse().ok()?) {
        (IpAddr::V4(a), IpAddr::V4(b)) => ((a.to_bits() ^ b.to_bits()).into(), 32_u32),
        (IpAddr::V6(a), IpAddr::V6(b)) => (a.to_bits() ^ b.to_bits(), 128),
        _ => return None,
    };
    let free_bits = width.saturating_sub(prefix.parse().ok()?);
    Some(difference.checked_shr(free_bits).unwrap_or(0) == 0)
}

fn address(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Ipv4(ip) => Some(ip.into()),
        Host::Ipv6(ip) => Some(ip.to_canonical()),
        Host::Domain(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_scheme_has_its_proxy_and_no_proxy_is_obeyed() {
        let variables = |name: &str| match name {
            "HTTPS_PROXY" => Some("secure".into()),
            "all_proxy" => Some("any".into()),
            "NO_PROXY" => Some("corp.example, .lan,10.0.0.0/8,fd00::/8,one.example:8443".into()),
            _ => None,
        };
        for (url, expected) in [
            ("https://api.example/", Some("secure")),
            ("http://api.example/", Some("any")),
            ("https://localhost:1/", None),
            ("http://[::1]/", None),
            ("https://corp.example/", None),
            ("https://a.b.corp.example/", None),
            ("https://notcorp.example/", Some("secure")),
            ("http://box.lan/", None),
            ("http://10.2.3.4/", None),
            ("http://11.2.3.4/", Some("any")),
            ("http://[fd12::1]/", None),
            ("https://one.example:8443/", None),
            ("https://one.example/", Some("secure")),
        ] {
            let proxy = choose(&url.parse().unwrap(), variables);
            assert_eq!(proxy.as_ref().map(|(_, value)| value.as_str()), expected, "{url}");
        }
    }
}
