//! Keeps the configured chat channels running, and hosts their webhooks.

mod channel;

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use axum::{
    Router,
    extract::{Path, Query, State},
    http::{HeaderMap, Method, StatusCode},
    routing::get,
};
use futures_util::future::join_all;
use serde_json::{Value, json};
use tc_config::Settings;

use crate::gateway::{Gateway, Phase, lock};
use channel::Channel;

#[derive(Clone, Default)]
pub struct Chats(Arc<Mutex<BTreeMap<String, Entry>>>);

/// A channel, with the settings that it was started on.
type Entry = (Arc<Channel>, Value);

impl Chats {
    pub fn start(gateway: &Arc<Gateway>) -> Self {
        let (chats, mut reloads) = (Self::default(), gateway.config.watch());
        chats.adjust(gateway);
        let (follower, gateway) = (chats.clone(), gateway.clone());
        tokio::spawn(async move {
            while reloads.changed().await.is_ok() && gateway.phase() == Phase::Serving {
                follower.adjust(&gateway);
            }
        });
        chats
    }

    pub fn router(&self) -> Router {
        Router::new()
            .route("/webhook/{channel}", get(webhook).post(webhook))
            .with_state(self.clone())
    }

    pub fn has(&self, name: &str) -> bool {
        lock(&self.0).contains_key(name)
    }

    pub fn status(&self) -> Vec<Value> {
        let describe = |(name, (channel, _)): (&String, &Entry)| {
            json!({
                "id": name, "name": name, "accountId": "default",
                "capabilities": ["receive", "send"], "connected": channel.is_connected(),
            })
        };
        lock(&self.0).iter().map(describe).collect()
    }

    /// Lets the running turns end and their replies go. What is left waits on disk.
    pub async fn drain(&self) {
        let channels = std::mem::take(&mut *lock(&self.0));
        join_all(channels.values().map(|(channel, _)| channel.close())).await;
    }

    /// Closes the channels whose settings have changed, and opens those that are missing.
    fn adjust(&self, gateway: &Arc<Gateway>) {
        let (settings, mut channels) = (gateway.settings(), lock(&self.0));
        let wanted: BTreeMap<&str, Value> = settings
            .channels
            .enabled()
            .map(|(name, _)| (name, concerning(&settings, name)))
            .collect();
        let is_outdated =
            |name: &String, (_, used): &mut Entry| wanted.get(name.as_str()) != Some(used);
        for (_, (channel, _)) in channels.extract_if(.., is_outdated) {
            // Its successor's programs wait for the locks that these hold.
            tokio::spawn(async move { channel.close().await });
        }
        for (name, used) in wanted {
            channels
                .entry(name.into())
                .or_insert_with(|| (Channel::open(gateway, name).into(), used));
        }
    }
}

/// The settings that a channel's programs read when they start.
fn concerning(settings: &Settings, name: &str) -> Value {
    let channels = &settings.merged["channels"];
    json!([
        channels[name],
        channels["custom"][name],
        settings.pipeline,
        settings.agent.timezone,
        settings.hooks
    ])
}

async fn webhook(
    State(chats): State<Chats>,
    Path(name): Path<String>,
    Query(query): Query<BTreeMap<String, String>>,
    method: Method,
    headers: HeaderMap,
    body: String,
) -> (StatusCode, String) {
    let Some((channel, _)) = lock(&chats.0).get(&name).cloned() else {
        return (StatusCode::NOT_FOUND, "there is no such channel".into());
    };
    let headers =
        headers.iter().filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
    let headers: BTreeMap<_, _> = headers.collect();
    let request =
        json!({"method": method.as_str(), "query": query, "headers": headers, "body": body});
    channel
        .webhook(&request)
        .await
        .unwrap_or((StatusCode::SERVICE_UNAVAILABLE, "try again later".into()))
}
