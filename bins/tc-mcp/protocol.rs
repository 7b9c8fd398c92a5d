//! The words of JSON-RPC and of MCP's two eras: with a handshake, and stateless.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The revision in which each request says who is asking.
pub const STATELESS: &str = "2026-07-28";
/// The revisions that begin with `initialize`, newest first.
pub const WITH_HANDSHAKE: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

pub const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
pub const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";
pub const CLIENT_KEY: &str = "io.modelcontextprotocol/clientInfo";
pub const SERVER_KEY: &str = "io.modelcontextprotocol/serverInfo";

pub const CANCELLED: &str = "notifications/cancelled";

pub const PARSE_ERROR: i64 = -32700;
pub const INVALID_REQUEST: i64 = -32600;
pub const NO_SUCH_METHOD: i64 = -32601;
pub const INVALID_PARAMS: i64 = -32602;
pub const UNSUPPORTED_VERSION: i64 = -32022;

/// The `error` of a response.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RpcError {
    pub code: i64,
    pub message: String,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub data: Value,
}

impl RpcError {
    pub fn new(code: i64, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), data: Value::Null }
    }

    pub fn no_such_method(method: &str) -> Self {
        Self::new(NO_SUCH_METHOD, format!("there is no method {method}"))
    }
}

/// Who we are.
pub fn identity() -> Value {
    json!({"name": "tinyclaw", "version": env!("CARGO_PKG_VERSION")})
}

pub fn response(id: &Value, outcome: Result<Value, RpcError>) -> Value {
    match outcome {
        Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
        Err(error) => json!({"jsonrpc": "2.0", "id": id, "error": error}),
    }
}
