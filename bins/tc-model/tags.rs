//! Thinking that a local server leaves in `<think>` tags at the start of the text.

use std::mem::take;

pub const OPEN: &str = "<think>";
pub const CLOSE: &str = "</think>";

/// Tells thinking from text while it streams.
#[derive(Debug, Default, PartialEq)]
pub struct Tags {
    place: Place,
    /// What may turn out to be the start of a tag.
    held: String,
}

#[derive(Debug, Default, PartialEq)]
enum Place {
    #[default]
    Start,
    Inside,
    /// The blanks after the closing tag.
    Gap,
    Text,
}

impl Tags {
    /// Whether all that follows is text.
    pub fn are_past(&self) -> bool {
        self.place == Place::Text
    }

    /// The thinking and the text that are known with this delta.
    pub fn sort(&mut self, delta: &str) -> (String, String) {
        let (mut thinking, mut rest) = (String::new(), take(&mut self.held) + delta);
        if self.place == Place::Start {
            match rest.trim_start() {
                start if let Some(inner) = start.strip_prefix(OPEN) => {
                    (self.place, rest) = (Place::Inside, inner.into());
                }
                start if OPEN.starts_with(start) => self.held = take(&mut rest),
                _ => self.place = Place::Text,
            }
        }
        if self.place == Place::Inside {
            if let Some((inner, after)) = rest.split_once(CLOSE) {
                (self.place, thinking, rest) = (Place::Gap, inner.into(), after.into());
            } else {
                let tag = rest.rfind('<').filter(|at| CLOSE.starts_with(&rest[*at..]));
                self.held = rest.split_off(tag.unwrap_or(rest.len()));
                thinking = take(&mut rest);
            }
        }
        if self.place == Place::Gap && !rest.trim_start().is_empty() {
            (self.place, rest) = (Place::Text, rest.trim_start().into());
        }
        (thinking, if self.are_past() { rest } else { String::new() })
    }
}
