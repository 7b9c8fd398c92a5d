//! Sizes in tokens, told without a tokeniser.

use std::{
    iter::Sum,
    ops::{Add, Sub},
};

use tc_config::blobs;
use tc_events::Attachment;

use super::{Conversation, Message, Piece, Said};
use crate::content::Media;

pub const BYTES_PER_TOKEN: u64 = 4;

/// What wraps a message or a tool, with the time that a message may carry.
const FRAME: Size = Size { likely: 8, most: 160 };
/// Providers add instructions of their own when there are tools.
const TOOL_PREAMBLE: Size = Size { likely: 0, most: 600 };
/// Providers scale a large image down.
const IMAGE: Size = Size { likely: 1600, most: 6500 };

/// A size in tokens.
#[derive(Clone, Copy, Debug, Default)]
pub struct Size {
    /// The best guess, by which the context is managed.
    pub likely: u64,
    /// A bound, by which money is reserved: no token is shorter than a byte.
    pub most: u64,
}

impl Size {
    pub fn of(text: &str) -> Self {
        let bytes = text.len() as u64;
        // A character of three bytes, as in Chinese, is about a token.
        let wide = if text.is_ascii() { 0 } else { text.bytes().filter(|it| *it >= 0xe0).count() };
        Self { likely: (bytes + wide as u64).div_ceil(BYTES_PER_TOKEN), most: bytes }
    }

    fn of_file(file: &Attachment) -> Self {
        let bytes = blobs::path(&file.blob).ok().and_then(|path| path.metadata().ok());
        let bytes = bytes.map_or(0, |meta| meta.len());
        match Media::of(file) {
            Media::Image => IMAGE,
            // A page is read as an image and as text, and may be stored in a few hundred bytes.
            Media::Pdf => IMAGE + Self { likely: bytes / 100, most: bytes * 20 },
            Media::Text => Self { likely: bytes / BYTES_PER_TOKEN, most: bytes * 2 },
        }
    }
}

impl Conversation {
    /// What every request holds: the system prompt, the tools and the schema.
    pub fn fixed_size(&self) -> Size {
        let tools = self.tools.iter().map(|tool| {
            let schema = tool.parameters.text();
            [tool.name.as_str(), &tool.description, schema].into_iter().map(Size::of).sum::<Size>()
        });
        let preamble = if self.tools.is_empty() { Size::default() } else { TOOL_PREAMBLE };
        // It may be sent twice: in words, and as structured output.
        let schema = self.schema().map(|schema| Size::of(&schema.to_string().repeat(2)) + FRAME);
        FRAME + Size::of(&self.system) + tools.sum() + preamble + schema.unwrap_or_default()
    }

    /// The size that no summary or prune can bring a request under.
    pub fn least_size(&self) -> u64 {
        let unanswered = self.asked().last().filter(|last| matches!(last, Message::Prompt(_)));
        (self.fixed_size() + unanswered.map(Message::size).unwrap_or_default()).likely
    }

    /// The JSON Schema that this turn's answer must meet.
    pub fn schema(&self) -> Option<&serde_json::Value> {
        self.turn.schema.as_ref()
    }
}

impl Message {
    pub fn size(&self) -> Size {
        let words: Size = match self {
            Self::Prompt(parts) => parts.iter().map(|part| FRAME + part.said.size()).sum(),
            Self::Response(response) => response.pieces.iter().map(|it| FRAME + it.size()).sum(),
        };
        let results = self.results().map(|(_, result)| Size::of(&result.output));
        words + results.sum() + self.attachments().map(|(_, it)| FRAME + Size::of_file(it)).sum()
    }
}

impl Said {
    fn size(&self) -> Size {
        match self {
            Self::User(user, _) => {
                let input = user.input.as_deref().unwrap_or_default();
                Size::of(user.expansion.as_ref().unwrap_or(&user.text)) + Size::of(input)
            }
            Self::Note(text) | Self::Summary(text) => Size::of(text),
        }
    }
}

impl Piece {
    fn size(&self) -> Size {
        match self {
            Self::Text(block) => Size::of(&block.text),
            Self::Thinking(block) => {
                // What is sealed in the opaque part is billed as the tokens that it stands for.
                let sealed = block.opaque.as_ref().map_or(0, |it| it.data.to_string().len() as u64);
                Size::of(&block.text) + Size { likely: 0, most: sealed }
            }
            Self::Call(call) => Size::of(&call.made.name) + Size::of(&call.made.args.to_string()),
        }
    }
}

impl Add for Size {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let likely = self.likely.saturating_add(other.likely);
        Self { likely, most: self.most.saturating_add(other.most) }
    }
}

impl Sub for Size {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { likely: self.likely - other.likely, most: self.most - other.most }
    }
}

impl Sum for Size {
    fn sum<I: Iterator<Item = Self>>(sizes: I) -> Self {
        sizes.fold(Self::default(), Add::add)
    }
}
