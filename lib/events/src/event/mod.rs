//! Every event, as one enum tagged by `type`. `man/tinyclaw-events.5.md` describes the format.

mod call;
mod flow;
mod outbound;
mod response;
mod turn;
mod verdict;

use serde::{Deserialize, Deserializer, Serialize, de::IgnoredAny};

pub use call::*;
pub use flow::*;
pub use outbound::*;
pub use response::*;
pub use turn::*;
pub use verdict::*;

use crate::Failure;

/// Declares [`Event`] and [`Kind`] from one table, so that the two cannot drift apart.
macro_rules! events {
    ($($life:ident $name:literal $variant:ident($body:ty),)*) => {
        /// An event with its fields.
        #[derive(Clone, Debug, PartialEq, Serialize)]
        #[serde(tag = "type")]
        pub enum Event {
            $(#[doc = $name] #[serde(rename = $name)] $variant($body),)*
            /// A type that this version does not know. Stages copy its line.
            #[serde(skip)]
            Unknown,
        }

        /// The `type` of an event, which can be read without parsing the rest of its line.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Kind {
            $(#[doc = $name] $variant,)*
            /// A type that this version does not know.
            Unknown,
        }

        impl Kind {
            pub(crate) fn named(name: &str) -> Self {
                match name {
                    $($name => Self::$variant,)*
                    _ => Self::Unknown,
                }
            }

            /// Whether a transcript keeps events of this kind.
            pub fn is_stored(self) -> bool {
                match self {
                    $(Self::$variant => stringify!($life) == "stored",)*
                    Self::Unknown => false,
                }
            }

            /// Parses the body directly: serde's own tagged enums would buffer all of it first.
            pub(crate) fn parse<'de, D: Deserializer<'de>>(self, body: D) -> Result<Event, D::Error> {
                match self {
                    $(Self::$variant => Deserialize::deserialize(body).map(Event::$variant),)*
                    Self::Unknown => IgnoredAny::deserialize(body).map(|_| Event::Unknown),
                }
            }
        }
    };
}

events! {
    stored "session" Session(Session),
    stored "turn" Turn(Box<Turn>),
    stored "system" System(System),
    stored "tools" Tools(Tools),
    stored "user" User(User),
    stored "note" Note(Note),
    stored "thinking" Thinking(Block),
    stored "text" Text(Block),
    stored "tool_call" ToolCall(Box<ToolCall>),
    stored "usage" Usage(Usage),
    stored "verdict" Verdict(Verdict),
    stored "approval" Approval(Approval),
    stored "tool_result" ToolResult(ToolResult),
    stored "diff" Diff(Diff),
    stored "compaction" Compaction(Compaction),
    stored "prune" Prune(Prune),
    stored "access" Access(Box<Access>),
    stored "error" Error(Failure),
    stored "done" Done(Done),
    live "inbound" Inbound(Box<Inbound>),
    live "outbound" Outbound(Outbound),
    live "stream_text_delta" TextDelta(Delta),
    live "stream_thinking_delta" ThinkingDelta(Delta),
    live "stream_reset" StreamReset(Empty),
    live "status" Status(Status),
    live "log" Log(Log),
    live "sync" Sync(Empty),
    live "ask" Ask(Ask),
    live "step" Step(Step),
}

/// For `skip_serializing_if`: a field at its default is left out of the line.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
