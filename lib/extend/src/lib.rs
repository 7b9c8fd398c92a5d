//! What a run can be extended with: tools, hooks and MCP servers.

#![warn(missing_docs)]

pub mod args;
pub mod calls;
pub mod child;
mod drop_in;
pub mod executable;
pub mod hooks;
pub mod mcp;
pub mod spec;
pub mod tools;
pub mod untrusted;
