//! Gets a page, and follows redirects by hand so that each is judged.

use tc_config::{rule::Rule, settings::web::Web};
use tc_events::{Class, Failure, OrFail, Result};
use ureq::{Body, http::Response};
use url::Url;

use crate::{exchange, guard, page};

const MAX_REDIRECTS: usize = 10;
const ACCEPT: &str = "text/markdown, text/html;q=0.9, */*;q=0.8";

pub struct Page {
    /// Where it was found, if a redirect led there.
    pub moved_to: Option<Url>,
    pub text: String,
}

pub fn parse_url(text: &str) -> Result<Url> {
    Url::parse(text).or_fail(Class::Usage, "expected an http:// or https:// URL")
}

pub fn fetch(mut url: Url, web: &Web, deny: Vec<Rule>) -> Result<Page> {
    exchange::in_time(web, move |web| {
        for hop in 0..=MAX_REDIRECTS {
            url.set_fragment(None);
            let response = get(&url, web, &deny).map_err(|failure| match hop {
                0 => failure,
                _ => Failure { message: format!("after a redirect: {failure}"), ..failure },
            })?;
            let location = exchange::header(&response, "location");
            if !response.status().is_redirection() || location.is_empty() {
                let text = read(response, &url, web)?;
                return Ok(Page { moved_to: (hop > 0).then_some(url), text });
            }
            url = url.join(location).or_fail(Class::Unknown, "a redirect leads nowhere")?;
        }
        Err(Failure::new(Class::Unknown, format!("more than {MAX_REDIRECTS} redirects")))
    })
}

fn get(url: &Url, web: &Web, deny: &[Rule]) -> Result<Response<Body>> {
    guard::check_scheme(url)?;
    guard::check_rules(url, deny, &["web_fetch"])?;
    let request = guard::agent(url, web)?.get(url.as_str()).header("accept", ACCEPT);
    request.call().map_err(|error| tc_http::failure(url, error))
}

fn read(response: Response<Body>, url: &Url, web: &Web) -> Result<String> {
    let status = response.status();
    if !status.is_success() {
        let message = format!("{} answered {status}", url.origin().ascii_serialization());
        return Err(Failure::new(exchange::class_of(status.as_u16()), message));
    }
    let content_type = exchange::header(&response, "content-type").to_ascii_lowercase();
    page::check_type(&content_type)?;
    page::to_text(&exchange::body(response, url, web)?, &content_type, url)
}
