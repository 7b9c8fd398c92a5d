//! Runs the hooks of a moment.

use serde_json::Value;
use tc_config::Settings;
pub use tc_config::settings::extend::Moment;

/// What the hooks of a moment said, taken together.
#[derive(Debug, Default)]
pub struct Reply {
    /// Why the message or the call must stop.
    pub abort: Option<String>,
    /// The fields that hooks changed: `text`, `args` or `output`.
    pub transform: serde_json::Map<String, Value>,
    /// What they want the model told.
    pub inject: Vec<String>,
    /// Hooks that failed where failing stops nothing.
    pub warnings: Vec<String>,
}

/// Runs the hooks. `fields` makes the object that they get, and is called only if there are any.
pub fn fire(_settings: &Settings, _moment: Moment, _fields: impl FnOnce() -> Value) -> Reply {
    Reply::default()
}
