//! The layer for URLs. `tc-web` judges again each address that a name resolves to.

use super::{Opinion, leave};
use crate::{case::Case, sources};

pub fn address(case: &Case) -> Option<Opinion> {
    let url = case.url.as_ref()?;
    if let Some(reason) = case.rules.settings.web.refusal(url) {
        let remedy = url.scheme().starts_with("http").then(|| "add it to web.privateHosts".into());
        return Some(Opinion { remedy, ..Opinion::deny(reason) });
    }
    // No server is sent the fragment, but a page's scripts can read it.
    let told = if case.name == "web_fetch" { &sources::without_fragment(url) } else { url };
    if leave::is_allowed_by_name(case) || case.context.sources.gave(told) {
        return None;
    }
    let site = leave::named(case, url.host_str().map(Into::into));
    let reason = "neither the user nor a web result gave this URL, so it could carry data out";
    Some(Opinion::confirm(reason).unless_always_allowed(site))
}
