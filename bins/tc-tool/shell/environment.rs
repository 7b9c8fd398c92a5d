//! The variables that a command does not get.

use std::{env, ffi::OsString, process::Command};

use tc_config::{Secrets, Settings};

/// A variable with one of these among the words of its name is taken to hold a credential.
const CREDENTIAL_WORDS: [&str; 12] = [
    "APIKEY",
    "AUTHTOKEN",
    "CREDENTIALS",
    "DSN",
    "KEY",
    "PASS",
    "PASSPHRASE",
    "PASSWD",
    "PASSWORD",
    "PGPASSWORD",
    "SECRET",
    "TOKEN",
];

pub struct Environment {
    ours: Secrets,
    credentials: Vec<OsString>,
}

impl Environment {
    pub fn new(settings: &Settings) -> Self {
        let credentials = env::vars_os().filter(|(name, value)| {
            let name = name.to_string_lossy();
            is_credential(&name.to_ascii_uppercase(), &value.to_string_lossy())
                && !settings.sandbox.pass_env.iter().any(|passed| *passed == name)
        });
        let credentials = credentials.map(|(name, _)| name).collect();
        Self { ours: Secrets::gather(settings), credentials }
    }

    /// Takes out our own keys, which no command gets.
    pub fn withhold_ours(&self, command: &mut Command) {
        self.ours.withhold(command);
    }

    /// Takes out the user's other credentials, which only an unconfined command gets.
    pub fn withhold_credentials(&self, command: &mut Command) {
        for name in &self.credentials {
            command.env_remove(name);
        }
    }
}

fn is_credential(name: &str, value: &str) -> bool {
    let authority = value.split_once("://").and_then(|(_, rest)| rest.split('/').next());
    let has_password =
        authority.and_then(|it| it.split_once('@')).is_some_and(|it| it.0.contains(':'));
    // Without its proxy a command has no network; git refuses to run with part of its settings.
    let is_plumbing = name.ends_with("_PROXY") || name.starts_with("GIT_CONFIG_");
    !is_plumbing && (has_password || name.split('_').any(|word| CREDENTIAL_WORDS.contains(&word)))
}
