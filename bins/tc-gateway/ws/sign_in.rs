//! A socket that was opened without the token hears nothing until its first message shows that.

use std::time::Duration;

use axum::{
    body::Bytes,
    extract::ws::{CloseFrame, Message, WebSocket, close_code},
};
use serde_json::Value;
use tokio::{sync::Semaphore, time::timeout};

use super::{
    CLOSING_TIME,
    frames::{self, Fault},
};
use crate::token;

const PATIENCE: Duration = Duration::from_secs(5);
const MOST_BYTES: usize = 64 << 10;
const WRONG_TOKEN: u16 = 4401;

/// Each socket that is read may fill a buffer of `gateway.maxBodyBytes`. The others wait.
static READERS: Semaphore = Semaphore::const_new(32);

/// Gives the `connect` request, to be answered as any other. Otherwise it closes the socket.
pub async fn by_connect(socket: &mut WebSocket, token: &str) -> Option<Bytes> {
    let first = timeout(PATIENCE, first_message(socket)).await.ok().flatten();
    let farewell = match first.filter(|bytes| bytes.len() <= MOST_BYTES) {
        None => vec![close(close_code::POLICY)],
        Some(bytes) => {
            let request: Value = serde_json::from_slice(&bytes).unwrap_or_default();
            let shown = request["params"]["token"].as_str();
            if request["method"] == "connect" && shown.is_some_and(|it| token::matches(token, it)) {
                return Some(bytes);
            }
            let is_req = request.get("jsonrpc").is_none();
            let refusal = frames::frame(is_req, &request["id"], Err(Fault::Unauthorized));
            vec![refusal.to_string().into(), close(WRONG_TOKEN)]
        }
    };
    for message in farewell {
        timeout(CLOSING_TIME, socket.send(message)).await.ok()?.ok()?;
    }
    None
}

async fn first_message(socket: &mut WebSocket) -> Option<Bytes> {
    let _place = READERS.acquire().await;
    loop {
        if let message @ (Message::Text(_) | Message::Binary(_)) = socket.recv().await?.ok()? {
            return Some(message.into_data());
        }
    }
}

fn close(code: u16) -> Message {
    Message::Close(Some(CloseFrame { code, reason: "send `connect` with the token".into() }))
}
