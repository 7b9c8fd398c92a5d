//! The token that every client must show.

use std::{
    env,
    fs::File,
    io::{self, Read, Write},
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use subtle::ConstantTimeEq;
use tc_config::{Settings, paths, state};
use tc_events::{Class, Failure, OrFail, Result};

pub const VAR: &str = "TINYCLAW_GATEWAY_TOKEN";

/// A shorter one could be guessed over a network.
const SHORTEST_BEYOND_LOOPBACK: usize = 16;

/// That of the environment, else of the settings, else the one that was made at the first start.
pub fn find(settings: &Settings) -> Result<String> {
    let given = env::var(VAR).ok().filter(|token| !token.trim().is_empty());
    let token = match (given, &settings.gateway.token) {
        (Some(token), _) => token.trim().into(),
        (None, Some(secret)) => secret.reveal()?,
        (None, None) => stored()?,
    };
    let problem = if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        "must be ASCII letters, digits or signs, with no spaces".into()
    } else if token.len() < SHORTEST_BEYOND_LOOPBACK && !settings.gateway.bind.is_loopback() {
        format!("must have {SHORTEST_BEYOND_LOOPBACK} characters or more beyond loopback")
    } else {
        return Ok(token);
    };
    Err(Failure::new(Class::Config, format!("the gateway's token {problem}")))
}

/// Compares hashes, so that the time taken tells nothing of the token, its length included.
pub fn matches(token: &str, shown: &str) -> bool {
    let [token, shown] = [token, shown].map(|text| blake3::hash(text.as_bytes()));
    token.as_bytes().ct_eq(shown.as_bytes()).into()
}

fn stored() -> Result<String> {
    let path = paths::state_dir()?.join("gateway/token");
    let mut file = state::open(&path)?;
    let mut read_or_make = || -> io::Result<String> {
        // A first start and `tc-gateway token` may come together.
        file.lock()?;
        let mut token = io::read_to_string(&file)?;
        if token.trim().is_empty() {
            let mut random = [0; 24];
            File::open("/dev/urandom")?.read_exact(&mut random)?;
            token = format!("tcg_{}", BASE64_URL_SAFE_NO_PAD.encode(random));
            writeln!(file, "{token}")?;
            file.sync_data()?;
        }
        Ok(token.trim().into())
    };
    read_or_make().or_fail(Class::Storage, path.display())
}
