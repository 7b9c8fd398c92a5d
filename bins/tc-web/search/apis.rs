//! The providers that answer in JSON: Brave, SearXNG and Tavily.

use dom_query::Document;
use serde_json::{Value, json};
use tc_config::settings::web::Web;
use tc_events::{Class, Result};

use super::{Hit, endpoint::Endpoint};

const BAD_KEY: &str = "refused the key; check web.search.apiKey or its variable";

pub fn brave(query: &str, count: u8, web: &Web) -> Result<Vec<Hit>> {
    let api = Endpoint::new("Brave", "https://api.search.brave.com", "/res/v1/web/search", web)?;
    let request = api.agent.get(api.url.as_str()).query("q", query);
    let request = request.query("count", count.to_string()).query("text_decorations", "false");
    let request = request.header("accept", "application/json");
    let sent = request.header("x-subscription-token", api.key("BRAVE_API_KEY")?).call();
    let (status, text) = api.read(sent)?;
    if status == 401 || status == 422 && text.contains("SUBSCRIPTION_TOKEN_INVALID") {
        return Err(api.fails(Class::Auth, BAD_KEY));
    }
    let reply = api.json(status, &text)?;
    // With no hits it leaves `web` out.
    if reply["web"].is_null() && reply["error"].is_null() {
        return Ok(Vec::new());
    }
    let mut hits = hits(&api, &reply["web"], "description")?;
    // Its descriptions are HTML even without decorations.
    hits.iter_mut().for_each(|hit| hit.snippet = Document::fragment(&*hit.snippet).text().into());
    Ok(hits)
}

pub fn searxng(query: &str, _count: u8, web: &Web) -> Result<Vec<Hit>> {
    let api = Endpoint::new("SearXNG", "", "/search", web)?;
    let request = api.agent.get(api.url.as_str()).query("q", query).query("format", "json");
    let (status, text) = api.read(request.call())?;
    if status == 403 {
        return Err(api.fails(Class::Config, "answered 403: add json to its search.formats"));
    }
    let reply = api.json(status, &text)?;
    let hits = hits(&api, &reply, "content")?;
    let silent = reply["unresponsive_engines"].as_array().map_or(0, Vec::len);
    if hits.is_empty() && silent > 0 {
        let cause = format_args!("found nothing, but {silent} of its engines did not answer");
        return Err(api.fails(Class::Overload, cause));
    }
    Ok(hits)
}

pub fn tavily(query: &str, count: u8, web: &Web) -> Result<Vec<Hit>> {
    let api = Endpoint::new("Tavily", "https://api.tavily.com", "/search", web)?;
    let bearer = format!("Bearer {}", api.key("TAVILY_API_KEY")?);
    let request = api.agent.post(api.url.as_str()).header("authorization", bearer);
    let body = json!({ "query": query, "max_results": count, "search_depth": "basic" });
    match api.read(request.content_type("application/json").send(body.to_string()))? {
        (401, _) => Err(api.fails(Class::Auth, BAD_KEY)),
        (432 | 433, _) => Err(api.fails(Class::Billing, "says that the plan's quota is spent")),
        (status, text) => hits(&api, &api.json(status, &text)?, "content"),
    }
}

fn hits(api: &Endpoint, reply: &Value, snippet: &str) -> Result<Vec<Hit>> {
    let Some(results) = reply["results"].as_array() else {
        return Err(api.fails(Class::Format, "answered without a list of results"));
    };
    let hit = |result: &Value| {
        let text = |name: &str| result[name].as_str().unwrap_or_default().into();
        Hit { title: text("title"), url: text("url"), snippet: text(snippet) }
    };
    Ok(results.iter().map(hit).collect())
}
