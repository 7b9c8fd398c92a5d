//! A server at a URL: streamable HTTP.

use std::{
    io::{self, Read},
    time::{Duration, Instant},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;
use tc_config::{input, settings::plugins::McpServer};
use tc_http::sse::Events;
use ureq::{Agent, Body, BodyReader, RequestBuilder, http::Response};
use url::Url;

use super::{Envelope, FAREWELL, Fault, MAX_MESSAGE_BYTES, Transport, time_left};
use crate::protocol::STATELESS;

const SESSION_HEADER: &str = "Mcp-Session-Id";
const CONNECT: Duration = Duration::from_secs(10);

pub struct Endpoint {
    url: Url,
    agent: Agent,
    headers: Vec<(String, String)>,
    /// The session of a server that has a handshake.
    session: Option<String>,
    version: Option<&'static str>,
    /// What is left of the response to the last request.
    reply: Reply,
}

enum Reply {
    Whole(Option<Value>),
    Stream(Box<Events<BodyReader<'static>>>),
}

impl Endpoint {
    pub fn new(url: &str, server: &McpServer) -> Result<Self, Fault> {
        let url = tc_http::parse_url(&tc_config::secrets::expand(url)?, "its url")?;
        let agent = tc_http::Client::new(CONNECT, server.timeout()).agent(&url)?;
        let headers =
            server.headers.iter().map(|(name, value)| Ok((name.clone(), value.reveal()?)));
        let headers = headers.collect::<tc_events::Result<_>>()?;
        Ok(Self { url, agent, headers, session: None, version: None, reply: Reply::Whole(None) })
    }

    fn prepare<B>(&self, request: RequestBuilder<B>, limit: Duration) -> RequestBuilder<B> {
        let own = self.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let session = self.session.as_deref().map(|id| (SESSION_HEADER, id));
        let version = self.version.map(|version| ("MCP-Protocol-Version", version));
        let request = request.config().timeout_global(Some(limit)).build();
        let headers = own.chain(session).chain(version);
        headers.fold(request, |request, (name, value)| request.header(name, value))
    }

    fn fault(&self, error: impl Into<ureq::Error>) -> Fault {
        match error.into() {
            ureq::Error::Timeout(cause) if cause != ureq::Timeout::Connect => Fault::Silent,
            error => tc_http::failure(&self.url, error).into(),
        }
    }

    fn read(&self, response: Response<Body>) -> Result<Reply, Fault> {
        let (status, body) = (response.status(), response.into_body());
        if status.is_success() && body.mime_type() == Some("text/event-stream") {
            return Ok(Reply::Stream(Box::new(Events::new(body.into_reader()))));
        }
        let mut bytes = Vec::new();
        let read = body.into_reader().take(MAX_MESSAGE_BYTES).read_to_end(&mut bytes);
        read.map_err(|error| self.fault(error))?;
        let mut message: Value = serde_json::from_str(&input::decode(bytes)).unwrap_or_default();
        let place = tc_http::public(&self.url);
        let problem = match status.as_u16() {
            401 | 403 => format!("{place}: {status}; check the server's `headers`"),
            _ if message["error"].is_object() => {
                // It is for our one request, whichever id a server's HTTP layer made up.
                message["id"] = Value::Null;
                return Ok(Reply::Whole(Some(message)));
            }
            200..=299 if message.is_object() => return Ok(Reply::Whole(Some(message))),
            200..=299 => format!("{place} does not answer as an MCP server does"),
            300..=399 => format!("{place}: {status}; give the address that it redirects to"),
            _ => format!("{place}: {status}"),
        };
        Err(Fault::Broken(problem))
    }
}

impl Transport for Endpoint {
    fn send(&mut self, message: &Value, envelope: Envelope<'_>) -> Result<(), Fault> {
        let is_request = message.get("id").is_some() && message.get("method").is_some();
        let is_stateless = envelope.version == Some(STATELESS);
        if is_stateless && !is_request {
            // It can only be a cancellation, which closing the stream stands for.
            self.reply = Reply::Whole(None);
            return Ok(());
        }
        self.version = envelope.version;
        let mut request = self
            .prepare(self.agent.post(self.url.as_str()), time_left(envelope.deadline))
            .header("Accept", "application/json, text/event-stream")
            .content_type("application/json");
        if is_stateless {
            for (name, value) in mirrored(message, envelope.schema) {
                request = request.header(name, encode(&value));
            }
        }
        let response = request.send(message.to_string()).map_err(|error| self.fault(error))?;
        if response.status() == 404 && is_request && self.session.take().is_some() {
            return Err(Fault::Forgotten);
        }
        if message["method"] == "initialize" {
            let id = response.headers().get(SESSION_HEADER);
            self.session = id.and_then(|id| id.to_str().ok()).map(Into::into);
        }
        if is_request {
            self.reply = self.read(response)?;
        }
        Ok(())
    }

    fn receive(&mut self, _deadline: Instant) -> Result<Value, Fault> {
        let message = match &mut self.reply {
            Reply::Whole(message) => message.take(),
            Reply::Stream(events) => next_message(events).map_err(|error| self.fault(error))?,
        };
        message.ok_or_else(|| Fault::Broken("its response ended without a result".into()))
    }

    fn is_alive(&mut self) -> bool {
        true
    }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        if self.session.is_some() {
            // A session that is not ended expires.
            let _ = self.prepare(self.agent.delete(self.url.as_str()), FAREWELL).call();
        }
    }
}

/// A stream may begin with an event that has no data.
fn next_message(events: &mut Events<impl Read>) -> io::Result<Option<Value>> {
    while let Some(event) = events.read()? {
        if let Ok(message @ Value::Object(_)) = serde_json::from_str(&event.data) {
            return Ok(Some(message));
        }
    }
    Ok(None)
}

/// The parts of a stateless request that are repeated as headers, for proxies to route by.
fn mirrored(request: &Value, schema: &Value) -> Vec<(String, String)> {
    let parts = [("Mcp-Method", &request["method"]), ("Mcp-Name", &request["params"]["name"])];
    let header = |(name, value): (&str, &Value)| Some((name.into(), value.as_str()?.into()));
    let mut headers = parts.into_iter().filter_map(header).collect();
    mirror_arguments(schema, &request["params"]["arguments"], &mut headers);
    headers
}

fn mirror_arguments(schema: &Value, arguments: &Value, headers: &mut Vec<(String, String)>) {
    for (key, property) in schema["properties"].as_object().into_iter().flatten() {
        let name = property["x-mcp-header"].as_str().map(|name| format!("Mcp-Param-{name}"));
        match &arguments[key] {
            Value::Null | Value::Array(_) => {}
            inner @ Value::Object(_) => mirror_arguments(property, inner, headers),
            Value::String(text) => headers.extend(name.map(|name| (name, text.clone()))),
            scalar => headers.extend(name.map(|name| (name, scalar.to_string()))),
        }
    }
}

/// Whatever would not survive as a header's value, or could end the header, goes as base64.
fn encode(value: &str) -> String {
    let is_plain = value.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    let looks_encoded = value.starts_with("=?base64?") && value.ends_with("?=");
    match is_plain && value.trim() == value && !looks_encoded {
        true => value.into(),
        false => format!("=?base64?{}?=", BASE64_STANDARD.encode(value)),
    }
}
