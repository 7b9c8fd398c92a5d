//! The HTTP face: connections, and which handler gets which path.

mod completions;
mod guard;
mod openai;
mod page;
mod refusal;
mod responses;
mod stream;
mod webhook;

use std::{collections::BTreeMap, net::SocketAddr, pin::pin, sync::Arc, time::Duration};

use axum::{
    Extension, Json, Router,
    body::Bytes,
    extract::{DefaultBodyLimit, FromRequest, Request, State, WebSocketUpgrade},
    http::{HeaderMap, Method, StatusCode, Uri, header},
    middleware::{Next, from_fn_with_state},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use hyper::{server::conn::http1, service::Service};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tc_events::{Class, Level, OrFail};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::watch,
    time::{sleep, timeout},
};

pub use guard::Rate;
pub use openai::list_models;
use refusal::Refusal;

use crate::{
    extensions,
    gateway::{self, Phase},
    serve::Server,
    ws,
};

/// The time that a connection gets to send a request's head, the first or a later one.
const HEAD_TIME: Duration = Duration::from_secs(30);
const TOO_MANY: &[u8] =
    b"HTTP/1.1 503 Service Unavailable\r\nretry-after: 1\r\ncontent-length: 0\r\nconnection: close\r\n\r\n";

type Shared = State<Arc<Server>>;

/// A connection counts as open for as long as a copy of this lives.
#[derive(Clone)]
pub struct Connection {
    pub peer: SocketAddr,
    _counted: Arc<watch::Receiver<()>>,
}

/// Serves until the gateway drains, and ends when the last connection has closed.
pub async fn accept(listener: TcpListener, server: Arc<Server>) {
    let (router, open, gateway) = (router(&server), watch::Sender::new(()), &server.gateway);
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            () = gateway.reached(Phase::Draining) => break,
        };
        match accepted {
            Ok((socket, _))
                if open.receiver_count() >= gateway.settings().gateway.max_connections =>
            {
                tokio::spawn(timeout(Duration::from_millis(100), turn_away(socket)));
            }
            Ok((socket, peer)) => {
                let connection = Connection { peer, _counted: open.subscribe().into() };
                tokio::spawn(converse(socket, connection, router.clone(), server.clone()));
            }
            // Most likely there are no descriptors left, until a connection closes.
            Err(error) => {
                gateway.log(Level::Error, format_args!("cannot accept a connection: {error}"));
                sleep(Duration::from_secs(1)).await;
            }
        }
    }
    drop(listener);
    open.closed().await;
}

/// To close with the request unread would reset the connection, and lose the answer.
async fn turn_away(mut socket: TcpStream) -> std::io::Result<u64> {
    tokio::io::AsyncWriteExt::write_all(&mut socket, TOO_MANY).await?;
    tokio::io::copy(&mut socket, &mut tokio::io::sink()).await
}

async fn converse(socket: TcpStream, connection: Connection, router: Router, server: Arc<Server>) {
    let _ = socket.set_nodelay(true);
    let router = TowerToHyperService::new(router);
    let service = hyper::service::service_fn(|mut request: hyper::Request<_>| {
        request.extensions_mut().insert(connection.clone());
        router.call(request)
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(HEAD_TIME);
    let mut talk = pin!(builder.serve_connection(TokioIo::new(socket), service).with_upgrades());
    tokio::select! {
        _ = &mut talk => return,
        () = server.gateway.reached(Phase::Draining) => talk.as_mut().graceful_shutdown(),
    }
    let _ = talk.await;
}

fn router(server: &Arc<Server>) -> Router {
    let private = Router::new()
        .route("/v1/models", get(openai::models))
        .route("/v1/models/{*id}", get(openai::model))
        .route("/v1/chat/completions", post(completions::create))
        .route("/v1/responses", post(responses::create))
        .route("/webhook", post(webhook::receive))
        .fallback(extension)
        .layer(from_fn_with_state(server.clone(), guard::body))
        .layer(from_fn_with_state(server.clone(), guard::token));
    let platforms = server.chats.router().layer(from_fn_with_state(server.clone(), guard::body));
    page::router()
        .route("/health", get(health))
        .route("/ws", get(upgrade))
        .merge(private)
        .layer(from_fn_with_state(server.clone(), guard::site))
        .layer(from_fn_with_state((server.clone(), platforms), divert))
        .layer(from_fn_with_state(server.clone(), guard::rate))
        .layer(DefaultBodyLimit::disable())
        .with_state(server.clone())
}

/// A platform signs what it posts, and reaches the gateway by whatever name a tunnel has.
async fn divert(
    State((server, platforms)): State<(Arc<Server>, Router)>,
    request: Request,
    next: Next,
) -> Response {
    if !request.uri().path().strip_prefix("/webhook/").is_some_and(|it| server.chats.has(it)) {
        return next.run(request).await;
    }
    let Ok(response) = TowerToHyperService::new(platforms).call(request).await;
    response
}

async fn health(State(server): Shared) -> Json<Value> {
    Json(json!({"status": "ok", "uptime": server.gateway.started.elapsed().as_secs()}))
}

async fn upgrade(
    State(server): Shared,
    Extension(connection): Extension<Connection>,
    request: Request,
) -> Response {
    // A client that shows no token here must do so in `connect`.
    let is_right = guard::is_token_right(&server.gateway, &request);
    let upgrade = match (WebSocketUpgrade::from_request(request, &()).await, is_right) {
        (Ok(upgrade), Some(true) | None) => upgrade,
        (Err(rejection), Some(true)) => return rejection.into_response(),
        _ => return guard::unauthorized().into_response(),
    };
    let most = server.gateway.settings().gateway.max_body_bytes;
    // The default buffer would cost each idle client 128 KB.
    let upgrade = upgrade.max_message_size(most).max_frame_size(most).read_buffer_size(4096);
    upgrade.on_upgrade(move |socket| ws::serve(socket, connection, server, is_right.is_some()))
}

/// A route from the settings. What it prints is the body: JSON if it parses, and else plain text.
async fn extension(
    State(server): Shared,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Response, Refusal> {
    let name = format!("{method} {}", uri.path());
    let route = server.gateway.settings().gateway.routes.get(&name).cloned();
    let route =
        route.ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, format!("no route {name}")))?;
    let shown = headers.iter().filter(|(name, _)| *name != header::AUTHORIZATION);
    let headers: BTreeMap<_, _> =
        shown.map(|(name, it)| (name.as_str(), String::from_utf8_lossy(it.as_bytes()))).collect();
    let query: BTreeMap<_, _> =
        url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).collect();
    let request = json!({
        "method": method.as_str(),
        "path": uri.path(),
        "query": query,
        "headers": headers,
        "body": String::from_utf8_lossy(&body),
    });
    let printed = extensions::run(&server.gateway, &name, route.run, &request).await?;
    let is_json = serde_json::from_str::<serde::de::IgnoredAny>(&printed).is_ok();
    let media_type = if is_json { "application/json" } else { "text/plain; charset=utf-8" };
    Ok(([(header::CONTENT_TYPE, media_type)], printed).into_response())
}

/// A request's JSON, whatever its `Content-Type` says: `curl -d` names another.
fn read_json<T: DeserializeOwned>(body: &[u8]) -> tc_events::Result<T> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    gateway::parse(serde_json::from_slice(body).or_fail(Class::Usage, "the body is not JSON")?)
}
