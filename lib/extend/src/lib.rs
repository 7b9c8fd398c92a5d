//! What a run can be extended with: the list of tools, and hooks.

#![warn(missing_docs)]

pub mod child;
mod drop_in;
pub mod executable;
pub mod hooks;
pub mod tools;
pub mod untrusted;
