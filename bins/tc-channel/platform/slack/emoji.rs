//! Slack takes a reaction only by its name.

use tc_events::Class;

use crate::platform::{Fault, Outcome};

#[rustfmt::skip]
const NAMES: [(&str, &str); 24] = [
    ("👍", "+1"), ("👎", "-1"), ("👀", "eyes"), ("✅", "white_check_mark"), ("❌", "x"),
    ("❤", "heart"), ("🎉", "tada"), ("🔥", "fire"), ("🙏", "pray"), ("👏", "clap"),
    ("👌", "ok_hand"), ("👋", "wave"), ("🙌", "raised_hands"), ("🤔", "thinking_face"),
    ("😀", "grinning"), ("😄", "smile"), ("😊", "blush"), ("😂", "joy"), ("😢", "cry"),
    ("🚀", "rocket"), ("💯", "100"), ("⚠", "warning"), ("❓", "question"), ("⭐", "star"),
];

/// The name of a common emoji. A name, with its colons or without, stands for itself.
pub fn name(emoji: &str) -> Outcome<&str> {
    let known = NAMES.iter().find(|(sign, _)| emoji.starts_with(sign)).map(|(_, name)| *name);
    known.or(emoji.is_ascii().then(|| emoji.trim_matches(':'))).ok_or_else(|| {
        Fault::new(Class::Input, format!("give {emoji} by its name in Slack, such as :tada:"))
    })
}
