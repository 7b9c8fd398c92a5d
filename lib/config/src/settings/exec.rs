//! Settings of the shell's sandbox.

use std::{
    num::{NonZeroU32, NonZeroU64},
    path::PathBuf,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Settings of the shell's sandbox.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Sandbox {
    /// What confines a command.
    pub backend: Backend,
    /// How long a command may run when the call does not say.
    pub timeout_sec: NonZeroU64,
    /// More patterns for secret files, as in tinyclaw-security(7). One that starts with `!` exempts.
    pub secrets: Vec<String>,
    /// More files and folders that every command may read, such as a toolchain in an unusual place.
    pub readable: Vec<PathBuf>,
    /// Variables that a sandboxed command gets although they look like credentials.
    pub pass_env: Vec<String>,
    /// The container, when the back end is `docker` or `podman`.
    pub container: Container,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self {
            backend: Backend::Kernel,
            timeout_sec: const { NonZeroU64::new(120).unwrap() },
            secrets: Vec::new(),
            readable: Vec::new(),
            pass_env: Vec::new(),
            container: Container::default(),
        }
    }
}

/// What confines a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    /// Landlock and seccomp.
    Kernel,
    /// A Docker container for each command.
    Docker,
    /// A Podman container for each command.
    Podman,
}

impl Backend {
    /// The program that runs its containers.
    pub fn engine(self) -> Option<&'static str> {
        match self {
            Self::Kernel => None,
            Self::Docker => Some("docker"),
            Self::Podman => Some("podman"),
        }
    }
}

/// The container that a command runs in.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Container {
    /// Its image, which must have `bash`.
    pub image: String,
    /// Its memory, in MiB.
    pub memory_mib: NonZeroU32,
    /// How many processors it may keep busy.
    pub cpus: f64,
    /// The network that it joins when the command has leave for `net`. Otherwise it has none.
    pub network: String,
}

impl Default for Container {
    fn default() -> Self {
        Self {
            image: "debian:stable-slim".into(),
            memory_mib: const { NonZeroU32::new(512).unwrap() },
            cpus: 1.0,
            network: "bridge".into(),
        }
    }
}
