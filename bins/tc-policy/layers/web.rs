//! The layer for URLs. `tc-web` judges again each address that a name resolves to.

use tc_config::rule::wildcard;
use url::{Position, Url};

use super::{Opinion, leave};
use crate::case::Case;

pub fn address(case: &Case) -> Option<Opinion> {
    let url = case.url.as_ref()?;
    if let Some(reason) = case.rules.settings.web.refusal(url) {
        let remedy = url.scheme().starts_with("http").then(|| "add it to web.privateHosts".into());
        return Some(Opinion { remedy, ..Opinion::deny(reason) });
    }
    if leave::is_allowed_by_name(case) || case.context.sources.gave(url) {
        return None;
    }
    let site = leave::named(case, url.host_str().map(Into::into));
    let reason = "neither the user nor a web result gave this URL, so it could carry data out";
    Some(Opinion::confirm(reason).unless_always_allowed(site))
}

/// Whether a URL is at `host[:port][/path]`. A host covers its subdomains, and a path all below it.
pub fn matches(pattern: &str, url: &Url) -> bool {
    let pattern = pattern.split_once("://").map_or(pattern, |(_, rest)| rest);
    let (site, path) = pattern.split_once('/').unwrap_or((pattern, ""));
    let (site, port) = match site.rsplit_once(':').map(|(site, port)| (site, port.parse())) {
        Some((site, Ok(port))) => (site, Some(port)),
        _ => (site, None),
    };
    let site = url::Host::parse(site).map_or(site.to_lowercase(), |host| host.to_string());
    let host = url.host_str().unwrap_or_default().trim_end_matches('.');
    let is_subdomain = url.domain().is_some() && wildcard(&format!("*.{site}"), host);
    let path = format!("/{path}");
    let is_below = wildcard(&format!("{}/*", path.trim_end_matches('/')), url.path());
    let with_query = &url[Position::BeforePath..Position::AfterQuery];
    (wildcard(&site, host) || is_subdomain)
        && port.is_none_or(|port| Some(port) == url.port_or_known_default())
        && (is_below || wildcard(&path, url.path()) || wildcard(&path, with_query))
}
