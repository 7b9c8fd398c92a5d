//! Settings of the gateway.

use std::{
    collections::BTreeMap,
    net::{IpAddr, Ipv4Addr},
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::extend::Executable;
use crate::secrets::Secret;

/// Settings of the gateway.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Gateway {
    /// The port. A change needs a restart.
    pub port: u16,
    /// The IP address to listen on; `0.0.0.0` is all of them. A change needs a restart.
    pub bind: IpAddr,
    /// What clients must show. The default is made at the first start: `tc-gateway token` prints it.
    pub token: Option<Secret>,
    /// The names that it may be reached by, beside `localhost` and IP addresses.
    pub allowed_hosts: Vec<String>,
    /// The origins of other pages that may open its WebSocket, such as `https://app.example`.
    pub allowed_origins: Vec<String>,
    /// The most turns that run or wait. One more gets status 429.
    pub max_turns: usize,
    /// The most open connections.
    pub max_connections: usize,
    /// The most bytes in a request's body or a WebSocket message.
    pub max_body_bytes: usize,
    /// The most requests and WebSocket messages from one address in a minute.
    pub requests_per_minute: u32,
    /// How long a driver with no turn is kept, with its connection to the provider.
    pub idle_sec: u64,
    /// The time between `health.heartbeat` events.
    pub heartbeat_sec: u64,
    /// How long turns get to end after SIGTERM, before they are stopped.
    pub drain_sec: u64,
    /// HTTP routes of your own, each named like `POST /path`.
    pub routes: BTreeMap<String, Executable>,
    /// RPC methods of your own.
    pub methods: BTreeMap<String, Executable>,
    /// Programs that run as long as the gateway does, and are started again if they end.
    pub services: BTreeMap<String, Executable>,
}

impl Default for Gateway {
    fn default() -> Self {
        Self {
            port: 18789,
            bind: Ipv4Addr::LOCALHOST.into(),
            token: None,
            allowed_hosts: Vec::new(),
            allowed_origins: Vec::new(),
            max_turns: 512,
            max_connections: 2048,
            max_body_bytes: 8 << 20,
            requests_per_minute: 60_000,
            idle_sec: 10,
            heartbeat_sec: 60,
            drain_sec: 30,
            routes: BTreeMap::new(),
            methods: BTreeMap::new(),
            services: BTreeMap::new(),
        }
    }
}
