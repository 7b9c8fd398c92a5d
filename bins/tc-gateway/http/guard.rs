//! What a request must pass before a handler sees it. Being local grants nothing.

use std::{
    collections::HashMap,
    net::IpAddr,
    sync::Mutex,
    time::{Duration, Instant},
};

use axum::{
    Extension,
    body::{HttpBody, to_bytes},
    extract::{Request, State},
    http::{HeaderName, StatusCode, header, uri::Authority},
    middleware::Next,
    response::Response,
};
use tc_config::settings::gateway::Gateway as Settings;
use tokio::time::timeout;

use super::{Connection, Refusal, Shared};
use crate::{
    gateway::{Gateway, lock},
    token,
};

const WINDOW: Duration = Duration::from_secs(60);
const BODY_TIME: Duration = Duration::from_secs(60);

type Guarded = Result<Response, Refusal>;

/// Counts the requests of this minute, by address and by whether they had the token. So strangers
/// behind the owner's proxy do not use up the owner's share.
#[derive(Default)]
pub struct Rate(Mutex<Window>);

#[derive(Default)]
struct Window {
    start: Option<Instant>,
    counts: HashMap<(IpAddr, bool), u32>,
}

impl Rate {
    pub fn admits(&self, gateway: &Gateway, connection: &Connection, has_token: bool) -> bool {
        let mut window = lock(&self.0);
        if window.start.is_none_or(|start| start.elapsed() >= WINDOW) {
            *window = Window { start: Some(Instant::now()), ..Window::default() };
        }
        let count = window.counts.entry((connection.peer.ip(), has_token)).or_default();
        *count = count.saturating_add(1);
        *count <= gateway.settings().gateway.requests_per_minute
    }
}

pub async fn rate(
    State(server): Shared,
    Extension(connection): Extension<Connection>,
    request: Request,
    next: Next,
) -> Guarded {
    let has_token = is_token_right(&server.gateway, &request) == Some(true);
    if !server.rate.admits(&server.gateway, &connection, has_token) {
        let message = "too many requests in a minute; the limit is gateway.requestsPerMinute";
        return Err(Refusal::new(StatusCode::TOO_MANY_REQUESTS, message));
    }
    let mut response = next.run(request).await;
    let nosniff = header::HeaderValue::from_static("nosniff");
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, nosniff);
    Ok(response)
}

/// Keeps other sites' pages out: by their `Origin`, and by `Host` when their name points here.
pub async fn site(State(server): Shared, request: Request, next: Next) -> Guarded {
    let settings = server.gateway.settings();
    let host = text_of(&request, header::HOST).unwrap_or_default();
    let message = match text_of(&request, header::ORIGIN) {
        _ if !is_our_host(host, &settings.gateway) => "this Host is not in gateway.allowedHosts",
        Some(origin) if !is_our_origin(origin, host, &settings.gateway) => {
            "this Origin is not in gateway.allowedOrigins"
        }
        _ => return Ok(next.run(request).await),
    };
    Err(Refusal::new(StatusCode::FORBIDDEN, message))
}

pub async fn token(State(server): Shared, request: Request, next: Next) -> Guarded {
    match is_token_right(&server.gateway, &request) {
        Some(true) => Ok(next.run(request).await),
        _ => Err(unauthorized()),
    }
}

pub fn unauthorized() -> Refusal {
    let message = "send `Authorization: Bearer TOKEN`; `tc-gateway token` prints the token";
    Refusal::new(StatusCode::UNAUTHORIZED, message)
}

/// Reads the body within limits on size and time.
pub async fn body(State(server): Shared, request: Request, next: Next) -> Guarded {
    let most = server.gateway.settings().gateway.max_body_bytes;
    let too_large = || {
        let message = format!("the body is over {most} bytes, which is gateway.maxBodyBytes");
        Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message)
    };
    let (head, body) = request.into_parts();
    if body.size_hint().lower() > most as u64 {
        return Err(too_large());
    }
    let read = timeout(BODY_TIME, to_bytes(body, most)).await;
    let read =
        read.map_err(|_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "the body came too slowly"))?;
    let bytes = read.map_err(|_| too_large())?;
    Ok(next.run(Request::from_parts(head, bytes.into())).await)
}

/// `None` if the request shows no token.
pub fn is_token_right(gateway: &Gateway, request: &Request) -> Option<bool> {
    let token = gateway.config.token();
    let bearer = text_of(request, header::AUTHORIZATION).and_then(|value| value.split_once(' '));
    if let Some((scheme, shown)) = bearer
        && scheme.eq_ignore_ascii_case("bearer")
    {
        return Some(token::matches(&token, shown.trim()));
    }
    // A browser cannot give a WebSocket a header.
    let query = request.uri().query().filter(|_| request.uri().path() == "/ws").unwrap_or_default();
    let shown = url::form_urlencoded::parse(query.as_bytes()).find(|(name, _)| name == "token");
    shown.map(|(_, shown)| token::matches(&token, &shown))
}

/// A header that is not text counts as empty, which matches nothing.
fn text_of(request: &Request, name: HeaderName) -> Option<&str> {
    request.headers().get(name).map(|value| value.to_str().unwrap_or_default())
}

/// Nobody else can make `localhost` or an address mean this machine.
fn is_our_host(host: &str, settings: &Settings) -> bool {
    let Ok(authority) = host.parse::<Authority>() else { return false };
    let name = authority.host();
    let allowed = settings.allowed_hosts.iter().map(String::as_str).chain(["localhost"]);
    name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        || allowed
            .into_iter()
            .any(|it| it.eq_ignore_ascii_case(name) || it.eq_ignore_ascii_case(host))
}

fn is_our_origin(origin: &str, host: &str, settings: &Settings) -> bool {
    let is_listed = |allowed: &String| allowed.trim_end_matches('/').eq_ignore_ascii_case(origin);
    matches!(origin.split_once("://"), Some(("http" | "https", site)) if site.eq_ignore_ascii_case(host))
        || settings.allowed_origins.iter().any(is_listed)
}
