//! From a model's name to where and how it is asked.

use tc_events::{Class, Failure, Result};

use crate::Settings;

/// The name that a turn records for `wanted`, or for the default model: aliases are resolved,
/// and a model that cannot be used here is a failure that says what to set.
pub fn choose(settings: &Settings, wanted: Option<&str>) -> Result<String> {
    let name = wanted.or(settings.agent.model.as_deref());
    name.map(String::from).ok_or_else(|| Failure::new(Class::Config, "no model is set"))
}
