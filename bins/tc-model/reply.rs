//! A response while it arrives, in terms that all wire formats share.

use serde_json::{Map, Value};
use tc_events::{Delta, Event, Output, Stop, Usage};

use crate::tags::{self, Tags};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sort {
    Thinking,
    Text,
    Call,
}

/// A block of the response.
#[derive(Debug, PartialEq)]
pub struct Draft {
    pub sort: Sort,
    /// The wire format's number for it, if it has one.
    pub index: Option<u64>,
    /// For a call, its arguments.
    pub text: String,
    pub id: String,
    pub name: String,
    /// The provider's own fields.
    pub opaque: Map<String, Value>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Reply {
    pub blocks: Vec<Draft>,
    /// The counts that the provider gave, and the cost if it gave that too.
    pub usage: Option<Usage>,
    /// Why it ended. A stream that ends without saying so was dropped.
    pub stop: Option<Stop>,
    /// Why the model declined, if it said.
    pub refusal: String,
    /// The stream's last event has come.
    pub is_over: bool,
    /// Deltas that have not been passed on, with neighbours merged.
    unshown: Vec<(Sort, String)>,
    /// Whether any have.
    pub was_shown: bool,
    tags: Tags,
    /// Its server calls a response complete even when the cap on output ended it.
    pub hides_cuts: bool,
    /// Its cap on output was lowered to keep a cap on cost.
    pub is_rationed: bool,
}

impl Reply {
    /// Starts a block.
    pub fn open(&mut self, sort: Sort, index: Option<u64>) -> &mut Draft {
        let (text, id, name, opaque) = Default::default();
        self.blocks.push_mut(Draft { sort, index, text, id, name, opaque })
    }

    /// The latest block of this sort and number, started if there is none.
    pub fn block(&mut self, sort: Sort, index: Option<u64>) -> &mut Draft {
        match self.blocks.iter().rposition(|block| block.sort == sort && block.index == index) {
            Some(at) => &mut self.blocks[at],
            None => self.open(sort, index),
        }
    }

    /// Adds text or thinking to its block, and to what is to be shown.
    pub fn extend(&mut self, sort: Sort, index: Option<u64>, text: &str) {
        if !text.is_empty() {
            self.block(sort, index).text.push_str(text);
            self.announce(sort, text);
        }
    }

    /// Adds text whose start may be thinking in tags, which is then shown as such.
    pub fn extend_tagged(&mut self, text: &str) {
        if text.is_empty() || self.tags.are_past() {
            return self.extend(Sort::Text, None, text);
        }
        self.block(Sort::Text, None).text.push_str(text);
        let (thinking, text) = self.tags.sort(text);
        self.announce(Sort::Thinking, &thinking);
        self.announce(Sort::Text, &text);
    }

    /// Adds to what is to be shown.
    pub fn announce(&mut self, sort: Sort, text: &str) {
        match self.unshown.last_mut() {
            Some((last, unshown)) if *last == sort => unshown.push_str(text),
            _ if text.is_empty() => {}
            _ => self.unshown.push((sort, text.into())),
        }
    }

    /// Passes on the deltas so far, of the sorts that are `wanted`.
    pub fn show(&mut self, wanted: &[Sort], out: &mut Output) {
        for (sort, text) in self.unshown.drain(..).filter(|(sort, _)| wanted.contains(sort)) {
            let event = if sort == Sort::Text { Event::TextDelta } else { Event::ThinkingDelta };
            out.emit(&event(Delta { text }));
            self.was_shown = true;
        }
    }

    pub fn has_calls(&self) -> bool {
        self.blocks.iter().any(|block| block.sort == Sort::Call)
    }

    /// All its text.
    pub fn text(&self) -> String {
        let blocks = self.blocks.iter().filter(|block| block.sort == Sort::Text);
        blocks.map(|block| block.text.as_str()).collect()
    }

    /// The bytes that it holds.
    pub fn length(&self) -> usize {
        self.blocks.iter().map(|block| size_of::<Draft>() + block.text.len()).sum()
    }

    /// Moves thinking that a local server left in `<think>` tags to a block of its own.
    pub fn split_thinking(&mut self) {
        let Some(first) = self.blocks.iter_mut().find(|it| it.sort == Sort::Text) else {
            return;
        };
        let tagged = first.text.trim_start().strip_prefix(tags::OPEN);
        let Some((thinking, text)) = tagged.and_then(|it| it.split_once(tags::CLOSE)) else {
            return;
        };
        let thinking = thinking.trim().to_owned();
        first.text = text.trim_start().into();
        self.open(Sort::Thinking, None).text = thinking;
        self.blocks.rotate_right(1);
    }
}

impl Draft {
    /// A call's arguments: an object, or the text as it came if it is not one.
    pub fn args(&self) -> Value {
        let object = |text: &str| serde_json::from_str(text).ok().filter(Value::is_object);
        match self.text.trim() {
            "" | "null" => Value::Object(Map::new()),
            // Some servers encode the object twice.
            text => object(text)
                .or_else(|| object(&serde_json::from_str::<String>(text).ok()?))
                .unwrap_or_else(|| text.into()),
        }
    }

    /// Adds to a call's arguments, which some servers send as an object.
    pub fn add_args(&mut self, args: &Value) {
        match args {
            Value::String(text) => self.text.push_str(text),
            Value::Object(fields) if !fields.is_empty() => self.text = args.to_string(),
            _ => {}
        }
    }

    /// Keeps these fields of `item`, to be sent back.
    pub fn keep(&mut self, item: &Value, names: &[&str]) {
        let present = names.iter().filter(|name| !item[**name].is_null());
        self.opaque.extend(present.map(|name| (name.to_string(), item[*name].clone())));
    }
}
