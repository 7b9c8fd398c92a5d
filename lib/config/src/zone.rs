//! Time zones, found quickly.

use std::{env, fs, path::Path};

use jiff::tz::TimeZone;
use tc_events::{Class, OrFail, Result};

use crate::settings::agent::Agent;

/// jiff lists this whole folder before it reads one zone, which would be a tenth of a turn's time.
const ZONES: &str = "/usr/share/zoneinfo";

impl Agent {
    /// The time zone of schedules, of daily notes and of the model's clock.
    pub fn zone(&self) -> Result<TimeZone> {
        match self.timezone.clone().or_else(linked_name) {
            Some(name) => named(&name).or_fail(Class::Config, "agent.timezone"),
            None => Ok(TimeZone::system()),
        }
    }
}

/// The zone of a name such as `Europe/Berlin`.
pub fn named(name: &str) -> Result<TimeZone, jiff::Error> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "/_+-".contains(c);
    match name.chars().all(is_plain).then(|| fs::read(format!("{ZONES}/{name}"))) {
        Some(Ok(bytes)) => TimeZone::tzif(name, &bytes),
        _ => TimeZone::get(name),
    }
}

/// The system's zone, where it is named in the usual way.
fn linked_name() -> Option<String> {
    let link = fs::read_link("/etc/localtime").ok().filter(|_| env::var_os("TZ").is_none())?;
    let path = Path::new("/").join(link.strip_prefix("..").unwrap_or(&link));
    Some(path.strip_prefix(ZONES).ok().filter(|_| path.exists())?.to_str()?.into())
}
