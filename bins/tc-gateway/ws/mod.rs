//! `/ws`: one client's socket.

mod chat;
mod frames;
mod methods;
mod presence;
mod sign_in;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use axum::extract::ws::{CloseFrame, Message, WebSocket, close_code};
use futures_util::{
    SinkExt, StreamExt,
    stream::{SplitSink, SplitStream},
};
use tokio::{
    sync::{Semaphore, mpsc},
    time::timeout,
};

pub use frames::Replies;
pub use presence::Presence;

use crate::{
    gateway::Phase,
    http::Connection,
    hub::{Notice, Outbox},
    serve::Server,
};

/// With more requests unanswered, a client's socket is not read until one is.
const MOST_IN_FLIGHT: u32 = 1024;
const CLOSING_TIME: Duration = Duration::from_secs(2);

/// What a method knows of its caller.
pub struct Client {
    server: Arc<Server>,
    connection: Connection,
    outbox: Arc<Outbox>,
    /// It sends `req` frames, and so gets `event` frames in place of JSON-RPC notifications.
    sends_req: AtomicBool,
    has_connected: AtomicBool,
}

type Sink = SplitSink<WebSocket, Message>;

pub async fn serve(
    mut socket: WebSocket,
    connection: Connection,
    server: Arc<Server>,
    has_token: bool,
) {
    let gateway = server.gateway.clone();
    let (token, mut settings) = (gateway.config.token(), gateway.config.watch());
    let connect = if has_token { None } else { sign_in::by_connect(&mut socket, &token).await };
    if !has_token && connect.is_none() {
        return;
    }
    let (outbox, mut notices) = gateway.hub.join();
    let (sends_req, has_connected) = Default::default();
    let client = Arc::new(Client { server, connection, outbox, sends_req, has_connected });
    if let Some(request) = connect {
        client.answer(&request).await;
    }
    let ((mut sink, mut stream), in_flight) =
        (socket.split(), Arc::new(Semaphore::new(MOST_IN_FLIGHT as usize)));
    let closing = async {
        gateway.reached(Phase::Closing).await;
        let _ = timeout(CLOSING_TIME, in_flight.acquire_many(MOST_IN_FLIGHT)).await;
    };
    let revoked =
        async { while settings.changed().await.is_ok() && gateway.config.token() == token {} };
    let (code, reason) = tokio::select! {
        code = client.read(&mut stream, &in_flight) => (code, ""),
        _ = client.write(&mut sink, &mut notices) => (close_code::NORMAL, ""),
        () = client.outbox.overflowed.notified() => (close_code::AGAIN, "too far behind; reconnect"),
        () = revoked => (close_code::POLICY, "the token has changed"),
        () = closing => (close_code::AWAY, "the gateway is shutting down"),
    };
    gateway.hub.leave(client.outbox.client);
    notices.close();
    let farewell = async {
        if code == close_code::AWAY {
            client.write(&mut sink, &mut notices).await?;
        }
        // It fails if the client closed first, and then `close` sends the answer to that.
        let _ = sink.send(Message::Close(Some(CloseFrame { code, reason: reason.into() }))).await;
        sink.close().await
    };
    let _ = timeout(CLOSING_TIME, farewell).await;
}

impl Client {
    /// Gives the code to close with. Requests start in their order, and go on if the client leaves.
    async fn read(
        self: &Arc<Self>,
        stream: &mut SplitStream<WebSocket>,
        in_flight: &Arc<Semaphore>,
    ) -> u16 {
        while let Some(message) = stream.next().await {
            let bytes = match message {
                Ok(message @ (Message::Text(_) | Message::Binary(_))) => message.into_data(),
                Ok(_) => continue,
                Err(_) => return close_code::POLICY,
            };
            let (client, place) = (self.clone(), in_flight.clone().acquire_owned().await);
            tokio::spawn(async move {
                client.answer(&bytes).await;
                drop(place);
            });
        }
        close_code::NORMAL
    }

    async fn answer(&self, message: &[u8]) {
        if let Some(frame) = frames::answer(self, message).await {
            self.outbox.reply(&frame);
        }
    }

    async fn write(
        &self,
        sink: &mut Sink,
        notices: &mut mpsc::UnboundedReceiver<Notice>,
    ) -> Result<(), axum::Error> {
        while let Some(notice) = notices.recv().await {
            self.outbox.taken(&notice);
            sink.feed(frames::notify(&notice, self.sends_req.load(Relaxed)).into()).await?;
            if notices.is_empty() {
                sink.flush().await?;
            }
        }
        Ok(())
    }
}
