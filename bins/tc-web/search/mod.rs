//! Web search, through the provider that the settings name.

mod apis;
mod command;
mod duckduckgo;
mod endpoint;

use serde::{Deserialize, Serialize};
use tc_config::{Settings, settings::web::Engine};
use tc_events::{Class, Failure, Result};

use crate::{exchange, page::one_line};

pub const DEFAULT_COUNT: u8 = 8;

/// The tightest of the providers' limits.
const MAX_QUERY_CHARS: usize = 400;
const MAX_SNIPPET_BYTES: usize = 600;

#[derive(Serialize, Deserialize)]
pub struct Hit {
    #[serde(default)]
    pub title: String,
    pub url: String,
    #[serde(default)]
    pub snippet: String,
}

pub fn search(query: &str, count: u8, settings: &Settings) -> Result<Vec<Hit>> {
    let query = one_line(query);
    if !(1..=MAX_QUERY_CHARS).contains(&query.chars().count()) {
        let message = format!("a query has from 1 to {MAX_QUERY_CHARS} characters");
        return Err(Failure::new(Class::Usage, message));
    }
    let search = &settings.web.search;
    let implied = if search.command.is_empty() { Engine::DuckDuckGo } else { Engine::Command };
    let ask = match search.provider.unwrap_or(implied) {
        Engine::Command => {
            return Ok(tidy(command::search(&query, count, settings)?, count));
        }
        Engine::DuckDuckGo => duckduckgo::search,
        Engine::Brave => apis::brave,
        Engine::Searxng => apis::searxng,
        Engine::Tavily => apis::tavily,
    };
    Ok(tidy(exchange::in_time(&settings.web, move |web| ask(&query, count, web))?, count))
}

fn tidy(hits: Vec<Hit>, count: u8) -> Vec<Hit> {
    let short = |text: &str| one_line(&text[..text.floor_char_boundary(MAX_SNIPPET_BYTES)]);
    let tidied = hits.into_iter().filter_map(|hit| {
        let url = tc_http::parse_url(&hit.url, "").ok()?.into();
        Some(Hit { title: short(&hit.title), url, snippet: short(&hit.snippet) })
    });
    tidied.take(count.into()).collect()
}
