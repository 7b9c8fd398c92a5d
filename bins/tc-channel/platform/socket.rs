//! A WebSocket that carries JSON.

use std::{
    fmt::Display,
    sync::Arc,
    time::{Duration, Instant},
};

use serde_json::Value;
use tc_events::{Class, OrFail};
use tungstenite::{Message, WebSocket};
use ureq::unversioned::{
    resolver::{DefaultResolver, Resolver},
    transport::{
        ConnectionDetails, Connector, DefaultConnector, NextTimeout, Transport, TransportAdapter,
        time,
    },
};
use url::Url;

use super::{
    Fault, Outcome,
    api::{CONNECT, SILENCE},
};

/// Dropping it sends no close frame, which leaves a platform's session open to be resumed.
pub struct Socket {
    inner: WebSocket<TransportAdapter>,
    /// When anything last came, a ping or a pong included.
    pub heard: Instant,
}

pub enum Frame {
    Json(Value),
    /// The platform closed it, with this code.
    Closed(u16),
    /// The time ran out.
    Nothing,
}

impl Socket {
    /// A failure names no more than the host, since the rest of `url` may be a ticket.
    pub fn open(url: &Url) -> Outcome<Self> {
        let mut web = url.clone();
        let _ = web.set_scheme(if url.scheme() == "ws" { "http" } else { "https" });
        let config = tc_http::config(&web, CONNECT, SILENCE)?.build();
        let transport = dial(&web, &config).map_err(|error| tc_http::failure(&web, error))?;
        let mut stream = TransportAdapter::new(transport, Arc::new(time::Instant::now));
        stream.set_timeout(patience(CONNECT));
        let (inner, _) = tungstenite::client(url.as_str(), stream).map_err(lost)?;
        Ok(Self { inner, heard: Instant::now() })
    }

    pub fn send(&mut self, value: &Value) -> Outcome<()> {
        self.inner.send(Message::text(value.to_string())).map_err(lost)
    }

    pub fn ping(&mut self) -> Outcome<()> {
        self.inner.send(Message::Ping(Default::default())).map_err(lost)
    }

    /// Waits for a frame, and answers pings meanwhile. What has come is read even after `until`.
    pub fn next(&mut self, until: Instant) -> Outcome<Frame> {
        loop {
            let left = until.saturating_duration_since(Instant::now());
            self.inner.get_mut().set_timeout(patience(left.max(Duration::from_millis(1))));
            let message = match self.inner.read() {
                Err(tungstenite::Error::Io(error)) => match ureq::Error::from(error) {
                    ureq::Error::Timeout(_) => return Ok(Frame::Nothing),
                    error => return Err(lost(error)),
                },
                read => read.map_err(lost)?,
            };
            self.heard = Instant::now();
            match message {
                Message::Text(text) if let Ok(value) = serde_json::from_str(&text) => {
                    return Ok(Frame::Json(value));
                }
                Message::Close(frame) => {
                    return Ok(Frame::Closed(frame.map_or(1005, |frame| frame.code.into())));
                }
                _ => {}
            }
        }
    }
}

/// The address of a socket, as a platform gave it.
pub fn address(url: &Value) -> Outcome<Url> {
    let url = Url::parse(url.as_str().unwrap_or_default());
    Ok(url.or_fail(Class::Format, "the socket's address")?)
}

pub fn lost(cause: impl Display) -> Fault {
    Fault::new(Class::Timeout, format!("the connection is lost: {cause}"))
}

/// Connects as the HTTP client would, so that the same proxies and certificates hold.
fn dial(url: &Url, config: &ureq::config::Config) -> Result<Box<dyn Transport>, ureq::Error> {
    fn connect(details: &ConnectionDetails) -> Result<Box<dyn Transport>, ureq::Error> {
        DefaultConnector::new().connect(details, None)?.ok_or(ureq::Error::ConnectionFailed)
    }
    let uri = &url.as_str().parse().map_err(ureq::http::Error::from)?;
    let timeout = NextTimeout { after: CONNECT.into(), ..NextTimeout::default() };
    let resolver = &DefaultResolver::default();
    connect(&ConnectionDetails {
        addrs: match config.proxy() {
            Some(_) => resolver.empty(),
            None => resolver.resolve(uri, config, timeout)?,
        },
        uri,
        config,
        resolver,
        timeout,
        request_level: false,
        now: time::Instant::now(),
        current_time: Arc::new(time::Instant::now),
        run_connector: Arc::new(connect),
        register_shutdown: Arc::new(|_| Ok(())),
    })
}

fn patience(read: Duration) -> NextTimeout {
    let (per_read, per_write) = (Some(read.into()), Some(SILENCE.into()));
    NextTimeout { per_read, per_write, ..NextTimeout::default() }
}
