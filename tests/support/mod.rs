//! What the tests share: a scratch home that runs the built programs, and a scripted provider.

pub mod bench;
mod home;
mod llama;
mod mutate;
mod provider;
mod pty;
mod python;
mod request;
mod server;
mod streams;

pub use home::*;
pub use llama::*;
pub use mutate::*;
pub use provider::*;
pub use pty::*;
pub use python::*;
pub use request::*;
pub use server::*;
