//! Settings of the web tools.

pub mod address;

use std::num::{NonZeroU32, NonZeroU64};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Secret;

/// Settings of the web tools.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Web {
    /// Hosts that may be fetched although their address is not public: `wiki.lan`,
    /// `*.corp.example` or `10.0.0.5:8080`. With no port, any port.
    pub private_hosts: Vec<String>,
    /// The longest that a fetch or a search may take, redirects included [default: 30].
    pub timeout_sec: Option<NonZeroU32>,
    /// The most bytes of a response, once decompressed [default: 5 MiB].
    pub max_bytes: Option<NonZeroU64>,
    /// Where `web_search` asks.
    pub search: Search,
}

/// Where `web_search` asks.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Search {
    /// The default is `duckduckgo`, which needs no key; or `command`, if that is set.
    pub provider: Option<Engine>,
    /// The provider's key; the default is `BRAVE_API_KEY` or `TAVILY_API_KEY`.
    pub api_key: Option<Secret>,
    /// The provider's address. SearXNG needs it.
    pub base_url: Option<String>,
    /// With provider `command`: a program that reads `{query, count}` and prints a `{title, url, snippet}` line for each hit.
    pub command: Vec<String>,
}

/// A search provider.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum Engine {
    DuckDuckGo,
    Brave,
    Searxng,
    Tavily,
    Command,
}
