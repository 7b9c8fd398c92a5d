//! What `tc-channel` and `tc-inbox` share: a chat's message, and the store in which they meet.

#![warn(missing_docs)]

mod message;
mod store;

use tc_config::{Settings, settings::channels::Rules};
use tc_events::{Class, Failure, Result};

pub use message::{File, Message};
pub use store::{Store, now, to_json};

/// The channel on the terminal, which needs no settings.
pub const CLI: &str = "cli";

/// The settings that the channel of this name has in common with all others.
pub fn rules<'a>(settings: &'a Settings, channel: &str) -> Result<Rules<'a>> {
    let enabled = || settings.channels.enabled().chain([(CLI, Rules::default())]);
    enabled().find(|(name, _)| *name == channel).map(|(_, rules)| rules).ok_or_else(|| {
        let names: Vec<_> = enabled().map(|(name, _)| name).collect();
        let message = format!(
            "no channel {channel:?} is enabled in the `channels` setting; there is: {}",
            names.join(", ")
        );
        Failure::new(Class::Config, message)
    })
}
