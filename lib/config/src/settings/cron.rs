//! Settings of the scheduler.

use std::num::{NonZeroU32, NonZeroUsize};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Settings of the scheduler.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Cron {
    /// Whether jobs run when they are due.
    pub enabled: bool,
    /// The most jobs that run at once. The others wait.
    pub max_concurrent_runs: NonZeroUsize,
    /// How late a job with a time of day may still start. After that it is recorded as missed.
    pub grace_sec: NonZeroU32,
    /// The longest that a run may take, unless its job has a `--timeout`.
    pub timeout_sec: NonZeroU32,
    /// The chat, as `CHANNEL:PEER`, that hears of the trouble of a job with no chat of its own.
    pub notify: Option<String>,
}

impl Default for Cron {
    fn default() -> Self {
        const HOUR: NonZeroU32 = NonZeroU32::new(3600).unwrap();
        Self {
            enabled: true,
            max_concurrent_runs: const { NonZeroUsize::new(3).unwrap() },
            grace_sec: HOUR,
            timeout_sec: HOUR,
            notify: None,
        }
    }
}
