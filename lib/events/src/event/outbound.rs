//! Text for a person that no model wrote.

use serde::{Deserialize, Serialize};

/// A reply from the machinery, such as a slash command's. It stands as the turn's answer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outbound {
    /// Markdown.
    pub text: String,
}
