//! DuckDuckGo, which has no API for results: its plain HTML page is read.

use dom_query::{Document, Selection};
use tc_config::settings::web::Web;
use tc_events::{Class, Result};
use url::Url;

use super::{Hit, endpoint::Endpoint};

const BLOCKED: &str = "has blocked this address, which can last an hour; \
                       set web.search.provider to another rather than trying again";

pub fn search(query: &str, _count: u8, web: &Web) -> Result<Vec<Hit>> {
    let site = Endpoint::new("DuckDuckGo", "https://html.duckduckgo.com", "/html/", web)?;
    // A word such as `!important` would be taken for a redirect to another site.
    let quoted =
        |word: &str| if word.starts_with('!') { format!("\"{word}\"") } else { word.into() };
    let query = query.split(' ').map(quoted).collect::<Vec<_>>().join(" ");
    let form = [("q", query.as_str()), ("b", ""), ("kl", "wt-wt")];
    let (status, text) = site.read(site.agent.post(site.url.as_str()).send_form(form))?;

    let page = Document::from(text);
    let results = page.select("#links > div.web-result:not(.result--ad)");
    let hits: Vec<Hit> = results.iter().filter_map(|result| hit(&result, &site.url)).collect();
    if !hits.is_empty() {
        return Ok(hits);
    }
    // The page repeats the query, so its words prove nothing; only its elements do.
    let is_challenge = page.select("form#challenge-form, [class*=anomaly-modal]").exists();
    if is_challenge || matches!(status, 202 | 403) {
        return Err(site.fails(Class::RateLimit, BLOCKED));
    }
    site.check(status)?;
    match page.select("#links, .no-results").exists() {
        true => Ok(hits),
        false => Err(site.fails(Class::Format, "answered with a page that is no list of results")),
    }
}

fn hit(result: &Selection, base: &Url) -> Option<Hit> {
    let link = result.select_single("h2 a");
    let mut url = base.join(&link.attr("href")?).ok()?;
    let is_own = |url: &Url| url.domain() == Some("duckduckgo.com") || url.host() == base.host();
    if is_own(&url) && url.path() == "/l/" {
        url = url.query_pairs().find(|(name, _)| name == "uddg")?.1.parse().ok()?;
    }
    let is_advert = is_own(&url) && url.path() == "/y.js";
    let snippet = result.select(".result__snippet").text().into();
    (!is_advert).then(|| Hit { title: link.text().into(), url: url.into(), snippet })
}
