//! Reads Slack's events.

use serde_json::Value;
use tc_chats::{File, Message};
use tc_events::Address;

use crate::platform::api::{items, string, words};

/// The event's message, if a person wrote one. A mention comes as two events, which read the same.
pub fn message(event: &Value, me: &str) -> Option<Message> {
    let is_written = matches!(event["type"].as_str()?, "message" | "app_mention")
        && matches!(event["subtype"].as_str(), None | Some("file_share" | "thread_broadcast"));
    if !is_written || event["user"] == me || !event["bot_id"].is_null() {
        return None;
    }
    let (channel, ts) = (string(&event["channel"])?, string(&event["ts"])?);
    let group = event["channel_type"].as_str().map_or(!channel.starts_with('D'), |it| it != "im");
    let (written, tag) = (event["text"].as_str().unwrap_or_default(), format!("<@{me}>"));
    let file = |it: &Value| {
        let source = string(&it["url_private_download"]).or_else(|| string(&it["url_private"]))?;
        Some(File { name: string(&it["name"]).unwrap_or_default(), source })
    };
    let shared = items(&event["attachments"]).find(|it| it["is_share"] == true);
    Some(Message {
        id: format!("{me}:{channel}:{ts}"),
        text: plain(&written.replace(&tag, "")).trim().into(),
        chat: Address {
            peer: channel,
            // In a channel, the answer starts a thread.
            thread: string(&event["thread_ts"]).or_else(|| group.then(|| ts.clone())),
            group,
            message: Some(ts),
        },
        sender: string(&event["user"])?,
        alias: None,
        name: words(&event["user_profile"]["real_name"]),
        mentioned: written.contains(&tag) || event["parent_user_id"] == me,
        quote: shared.and_then(|it| words(&it["text"])).map(|text| plain(&text)),
        files: items(&event["files"]).filter_map(file).collect(),
    })
}

/// What the person typed, without the `<target|label>` and the entities that Slack puts in.
fn plain(text: &str) -> String {
    let mut parts = text.split('<');
    let mut out = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (tag, rest) = part.split_once('>').unwrap_or(("", part));
        out += &match tag.split_once('|') {
            Some((target, "")) => target.into(),
            Some((target, label)) if target.starts_with('#') => format!("#{label}"),
            Some((target, label)) if target.starts_with('!') || is_autolink(target, label) => {
                label.into()
            }
            Some((target, label)) => format!("{label} ({target})"),
            None => tag.into(),
        };
        out += rest;
    }
    out.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}

/// Whether Slack itself made this link, of an address that was typed as `label`.
fn is_autolink(target: &str, label: &str) -> bool {
    matches!(target.strip_suffix(label), Some("" | "http://" | "https://" | "mailto:" | "tel:"))
}
