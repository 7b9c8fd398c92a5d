//! How much a model is asked to think.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use tc_events::{Class, Failure};

use crate::settings::models::Effort;

/// The value of `--think`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Think {
    /// As little as the model allows.
    Off,
    /// A level.
    Level(Effort),
    /// A budget in tokens.
    Budget(u64),
}

impl FromStr for Think {
    type Err = Failure;

    fn from_str(text: &str) -> Result<Self, Failure> {
        let word = text.trim().to_ascii_lowercase();
        match (word.as_str(), word.parse()) {
            ("off", _) | (_, Ok(0)) => Ok(Self::Off),
            (_, Ok(tokens)) => Ok(Self::Budget(tokens)),
            _ => serde_json::from_value(word.into()).map(Self::Level).map_err(|_| {
                let levels = "off, low, medium, high, xhigh, max, or a budget in tokens";
                Failure::new(Class::Usage, format!("{text:?} is no way to think: use {levels}"))
            }),
        }
    }
}
