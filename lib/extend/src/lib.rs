//! What a run can be extended with: the list of tools, and hooks.

#![warn(missing_docs)]

pub mod child;
pub mod hooks;
pub mod tools;
pub mod untrusted;
