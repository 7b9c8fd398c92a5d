//! The time zone of the model's clock and of the ledger's days.

use jiff::{Timestamp, civil::Date, tz::TimeZone};
use serde::{Deserialize, Serialize};
use tc_config::{Settings, zone};
use tc_events::{Class, Failure, OrFail, Result};

/// `access` records it by name, so that a request can be rebuilt anywhere.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Zone {
    name: String,
    pub rules: TimeZone,
}

impl Zone {
    pub fn of(settings: &Settings) -> Result<Self> {
        let rules = settings.agent.zone()?;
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
        let rules = if name.starts_with('<') { TimeZone::posix(&name) } else { zone::named(&name) };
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
