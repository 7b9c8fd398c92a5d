//! Which addresses the web tools may dial. Nothing here touches the network.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use url::{Host, Url};

use super::Web;
use crate::rule::wildcard;

impl Web {
    /// Whether `privateHosts` names this URL's host.
    pub fn admits(&self, url: &Url) -> bool {
        let host = url.host_str().unwrap_or_default().trim_end_matches('.');
        let with_port = format!("{host}:{}", url.port_or_known_default().unwrap_or_default());
        let mut named = self.private_hosts.iter().map(|name| name.to_ascii_lowercase());
        named.any(|name| wildcard(&name, host) || wildcard(&name, &with_port))
    }

    /// Why `url` may not be fetched, as far as can be told without resolving its host.
    pub fn refusal(&self, url: &Url) -> Option<String> {
        if !matches!(url.scheme(), "http" | "https") {
            return Some(format!("only http and https are fetched, not {}", url.scheme()));
        }
        let host = url.host()?;
        let class = match host {
            Host::Ipv4(ip) => class(ip.into()),
            Host::Ipv6(ip) => class(ip.into()),
            Host::Domain(name) => {
                let last = name.trim_end_matches('.').rsplit('.').next();
                (last == Some("localhost")).then_some("loopback")
            }
        };
        class.filter(|_| !self.admits(url)).map(|class| format!("{host} is a {class} address"))
    }
}

/// What kind of address this is, unless it is public.
pub fn class(ip: IpAddr) -> Option<&'static str> {
    match ip {
        IpAddr::V4(ip) => class_v4(ip),
        IpAddr::V6(ip) => class_v6(ip),
    }
}

fn class_v4(ip: Ipv4Addr) -> Option<&'static str> {
    Some(match ip.octets() {
        [127, ..] => "loopback",
        [10, ..] | [172, 16..=31, ..] | [192, 168, ..] | [100, 64..=127, ..] => "private",
        [169, 254, ..] => "link-local",
        // Azure's platform services, at an address that looks public.
        [168, 63, 129, 16] => "private",
        [224..=239, ..] => "multicast",
        [0, ..] | [240..=255, ..] | [198, 18..=19, ..] | [192, 88, 99, _] => "reserved",
        [192, 0, 0 | 2, _] | [198, 51, 100, _] | [203, 0, 113, _] => "reserved",
        _ => return None,
    })
}

fn class_v6(ip: Ipv6Addr) -> Option<&'static str> {
    let inner = |high: u16, low: u16| class_v4((u32::from(high) << 16 | u32::from(low)).into());
    Some(match ip.segments() {
        [0, 0, 0, 0, 0, 0, 0, 1] => "loopback",
        // Mapped, NAT64 and 6to4 addresses lead to the IPv4 address that they hold.
        [0, 0, 0, 0, 0, 0xffff, high, low]
        | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
        | [0x2002, high, low, ..] => return inner(high, low),
        [0xfc00..=0xfdff, ..] => "private",
        [0xfe80..=0xfebf, ..] => "link-local",
        [0xff00..=0xffff, ..] => "multicast",
        [0x2001, 0..=0x1ff | 0xdb8, ..] | [0x3fff, 0..=0xfff, ..] => "reserved",
        [0x2000..=0x3fff, ..] => return None,
        _ => "reserved",
    })
}
