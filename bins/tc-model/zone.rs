//! The time zone of the model's clock and of the ledger's days.

use std::{env, fs, path::Path};

use jiff::{Timestamp, civil::Date, tz::TimeZone};
use serde::{Deserialize, Serialize};
use tc_config::Settings;
use tc_events::{Class, Failure, OrFail, Result};

/// jiff lists this whole folder before it reads one zone, which would be a tenth of a turn's time.
const ZONES: &str = "/usr/share/zoneinfo";

/// `access` records it by name, so that a request can be rebuilt anywhere.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Zone {
    name: String,
    pub rules: TimeZone,
}

impl Zone {
    pub fn of(settings: &Settings) -> Result<Self> {
        if let Some(name) = settings.agent.timezone.clone().or_else(linked_name) {
            return name.try_into();
        }
        let rules = TimeZone::system();
        match rules.iana_name() {
            Some(name) => Ok(Self { name: name.into(), rules }),
            // A zone without a name is recorded as its present offset, in POSIX's words.
            None => {
                let minutes = rules.to_offset(Timestamp::now()).seconds() / 60;
                let (east, west) = if minutes < 0 { ('-', '+') } else { ('+', '-') };
                let (hours, minutes) = (minutes.abs() / 60, minutes.abs() % 60);
                format!("<{east}{hours:02}{minutes:02}>{west}{hours}:{minutes:02}").try_into()
            }
        }
    }

    pub fn today(&self) -> Date {
        self.rules.to_datetime(Timestamp::now()).date()
    }
}

impl Default for Zone {
    fn default() -> Self {
        Self { name: "UTC".into(), rules: TimeZone::UTC }
    }
}

impl TryFrom<String> for Zone {
    type Error = Failure;

    fn try_from(name: String) -> Result<Self> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "/_+-".contains(c);
        let file = name.chars().all(is_plain).then(|| fs::read(format!("{ZONES}/{name}")).ok());
        let rules = match file.flatten() {
            Some(bytes) => TimeZone::tzif(&name, &bytes),
            None if name.starts_with('<') => TimeZone::posix(&name),
            None => TimeZone::get(&name),
        };
        Ok(Self {
            rules: rules.or_fail(Class::Config, format_args!("the time zone {name:?}"))?,
            name,
        })
    }
}

impl From<Zone> for String {
    fn from(zone: Zone) -> Self {
        zone.name
    }
}

/// The system's zone, where it is named in the usual way.
fn linked_name() -> Option<String> {
    let link = fs::read_link("/etc/localtime").ok().filter(|_| env::var_os("TZ").is_none())?;
    let path = Path::new("/").join(link.strip_prefix("..").unwrap_or(&link));
    Some(path.strip_prefix(ZONES).ok().filter(|_| path.exists())?.to_str()?.into())
}
