//! A connection to one server, of either era, over either transport.

mod http;
mod stdio;

use std::{
    fmt,
    time::{Duration, Instant},
};

use serde::Deserialize;
use serde_json::{Value, json};
use tc_config::{Settings, settings::plugins::McpServer};
use tc_events::Failure;

use crate::protocol::{self, RpcError, STATELESS, WITH_HANDSHAKE};

/// How long a server may ignore `server/discover` before it is taken for an old one.
const PROBE: Duration = Duration::from_secs(3);
/// How long a message may take that is only a courtesy.
const FAREWELL: Duration = Duration::from_secs(1);
const MAX_MESSAGE_BYTES: u64 = 64 << 20;
const MAX_TOOLS: usize = 2000;

/// Why a request has no result.
#[derive(Debug)]
pub enum Fault {
    /// The server said no.
    Refused(RpcError),
    /// It said nothing in time.
    Silent,
    /// It has forgotten our session, and so did not act on the request.
    Forgotten,
    /// It died, cannot be reached, or makes no sense.
    Broken(String),
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(error) => write!(f, "{:.1000} (error {})", error.message, error.code),
            Self::Silent => f.write_str("it did not answer in time; see its timeoutSec"),
            Self::Forgotten => f.write_str("it keeps forgetting the session"),
            Self::Broken(cause) => f.write_str(cause),
        }
    }
}

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Self {
        Self::Broken(failure.message)
    }
}

/// What goes beside a message, where the transport has headers.
#[derive(Clone, Copy)]
struct Envelope<'a> {
    /// Nothing, until one is agreed.
    version: Option<&'static str>,
    /// The schema of the tool that is called.
    schema: &'a Value,
    deadline: Instant,
}

trait Transport {
    /// Sends a message. For a request, the server's messages then come from `receive`.
    fn send(&mut self, message: &Value, envelope: Envelope<'_>) -> Result<(), Fault>;
    fn receive(&mut self, deadline: Instant) -> Result<Value, Fault>;
    fn is_alive(&mut self) -> bool;
}

pub struct Client {
    transport: Box<dyn Transport>,
    version: Option<&'static str>,
    last_id: u64,
}

impl Client {
    /// Starts or reaches a server. One that is known to have a handshake is not probed.
    pub fn connect(
        settings: &Settings,
        server: &McpServer,
        has_handshake: bool,
        deadline: Instant,
    ) -> Result<Self, Fault> {
        let mut client = Self::open(settings, server)?;
        if !has_handshake && client.discover(deadline.min(Instant::now() + PROBE)).is_ok() {
            return Ok(client);
        }
        let mut greeted = client.initialize(deadline);
        // Some old servers exit on a request that they do not know.
        if !has_handshake && matches!(greeted, Err(Fault::Broken(_))) && !client.is_alive() {
            client = Self::open(settings, server)?;
            greeted = client.initialize(deadline);
        }
        match greeted {
            // It is stateless after all, and was slow to start or has been upgraded.
            Err(fault @ Fault::Refused(_)) => client.discover(deadline).or(Err(fault)),
            greeted => greeted,
        }?;
        Ok(client)
    }

    pub fn has_handshake(&self) -> bool {
        self.version != Some(STATELESS)
    }

    pub fn is_alive(&mut self) -> bool {
        self.transport.is_alive()
    }

    /// All its tools, as it describes them.
    pub fn tools(&mut self, deadline: Instant) -> Result<Vec<Value>, Fault> {
        let (mut tools, mut params) = (Vec::new(), json!({}));
        for _ in 0..MAX_TOOLS {
            let page = self.request("tools/list", params, &Value::Null, deadline)?;
            tools.extend(page["tools"].as_array().into_iter().flatten().cloned());
            params = match page["nextCursor"].as_str() {
                _ if tools.len() > MAX_TOOLS => break,
                None | Some("") => return Ok(tools),
                Some(cursor) => json!({"cursor": cursor}),
            };
        }
        Err(Fault::Broken(format!("it lists more than the limit of {MAX_TOOLS} tools")))
    }

    pub fn call(
        &mut self,
        name: &str,
        schema: &Value,
        arguments: &Value,
        deadline: Instant,
    ) -> Result<Value, Fault> {
        let mut params = json!({"name": name, "arguments": arguments});
        loop {
            let result = self.request("tools/call", params.clone(), schema, deadline)?;
            if result["resultType"] != "input_required" {
                return Ok(result);
            }
            let asks = result["inputRequests"].as_object().is_some_and(|asked| !asked.is_empty());
            if asks || !result["requestState"].is_string() {
                return Err(Fault::Broken("it wants input that TinyClaw cannot give".into()));
            }
            // It only wants to be called again, with what it knows so far.
            params["requestState"] = result["requestState"].clone();
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    fn open(settings: &Settings, server: &McpServer) -> Result<Self, Fault> {
        let words = server.words(&settings.workspace);
        let transport: Box<dyn Transport> = match (words.split_first(), &server.url) {
            (Some((program, args)), None) => {
                Box::new(stdio::Process::start(settings, server, program.as_ref(), args)?)
            }
            (None, Some(url)) => Box::new(http::Endpoint::new(url, server)?),
            _ => return Err(Fault::Broken("it needs either a `command` or a `url`".into())),
        };
        Ok(Self { transport, version: None, last_id: 0 })
    }

    fn discover(&mut self, deadline: Instant) -> Result<(), Fault> {
        self.version = Some(STATELESS);
        let found = self.request("server/discover", json!({}), &Value::Null, deadline)?;
        match found["supportedVersions"].as_array() {
            Some(versions) if versions.iter().any(|version| version == STATELESS) => Ok(()),
            _ => Err(Fault::Broken(format!("it does not speak {STATELESS}"))),
        }
    }

    fn initialize(&mut self, deadline: Instant) -> Result<(), Fault> {
        self.version = None;
        let params = json!({
            "protocolVersion": WITH_HANDSHAKE[0], "capabilities": {}, "clientInfo": protocol::identity(),
        });
        let result = self.exchange("initialize", params, &Value::Null, deadline)?;
        let theirs = &result["protocolVersion"];
        let unknown = || Fault::Broken(format!("it speaks only revision {theirs} of the protocol"));
        self.version =
            Some(WITH_HANDSHAKE.into_iter().find(|it| theirs == it).ok_or_else(unknown)?);
        self.tell(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}), deadline)
    }

    fn request(
        &mut self,
        method: &str,
        mut params: Value,
        schema: &Value,
        deadline: Instant,
    ) -> Result<Value, Fault> {
        if !self.has_handshake() {
            params["_meta"] = json!({
                protocol::VERSION_KEY: STATELESS,
                protocol::CAPABILITIES_KEY: {},
                protocol::CLIENT_KEY: protocol::identity(),
            });
        }
        match self.exchange(method, params.clone(), schema, deadline) {
            Err(Fault::Forgotten) => {
                self.initialize(deadline)?;
                self.exchange(method, params, schema, deadline)
            }
            Err(Fault::Silent) if method == "tools/call" => {
                let params = json!({"requestId": self.last_id, "reason": "timed out"});
                let cancel =
                    json!({"jsonrpc": "2.0", "method": protocol::CANCELLED, "params": params});
                // The call has failed, whether or not the server hears of it.
                let _ = self.tell(&cancel, Instant::now() + FAREWELL);
                Err(Fault::Silent)
            }
            outcome => outcome,
        }
    }

    fn exchange(
        &mut self,
        method: &str,
        params: Value,
        schema: &Value,
        deadline: Instant,
    ) -> Result<Value, Fault> {
        self.last_id += 1;
        let request =
            json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params});
        self.transport.send(&request, Envelope { version: self.version, schema, deadline })?;
        while Instant::now() < deadline {
            let mut message = self.transport.receive(deadline)?;
            let id = &message["id"];
            match message["method"].as_str() {
                Some(_) if id.is_null() => {}
                Some("ping") => self.tell(&protocol::response(id, Ok(json!({}))), deadline)?,
                Some(other) => {
                    let refusal = Err(RpcError::no_such_method(other));
                    self.tell(&protocol::response(id, refusal), deadline)?;
                }
                // An error has no id if the request could not be read.
                None if message["error"].is_object() && (id.is_null() || *id == self.last_id) => {
                    let error = RpcError::deserialize(&message["error"]).unwrap_or_default();
                    return Err(Fault::Refused(error));
                }
                None if *id == self.last_id => return Ok(message["result"].take()),
                None => {}
            }
        }
        Err(Fault::Silent)
    }

    /// Sends a message that has no response.
    fn tell(&mut self, message: &Value, deadline: Instant) -> Result<(), Fault> {
        let envelope = Envelope { version: self.version, schema: &Value::Null, deadline };
        self.transport.send(message, envelope)
    }
}

fn time_left(deadline: Instant) -> Duration {
    deadline.saturating_duration_since(Instant::now())
}
