//! The model's context, as a fold over stored events.
//!
//! Each result lives inside its call, so no damage to a transcript can part the two.

mod shorten;
mod weight;

use std::collections::HashSet;

use jiff::Timestamp;
use tc_events::{
    Access, Attachment, Block, Class, Event, Stamp, Stop, ToolCall, ToolResult, ToolSpec, Turn,
    Usage, User, Via, exit,
};

pub use shorten::clip;
pub use weight::{BYTES_PER_TOKEN, Size};

use crate::loops::Repeats;

const CTRL_C: u8 = exit::SIGNAL + 2;
const INTERRUPTED: &str = "The user stopped you here. Go on with that only if they ask again.";

/// All that a request is made from, and what the next step must know of the last ones.
#[derive(Default)]
pub struct Conversation {
    pub session: tc_events::Session,
    pub turn: Box<Turn>,
    pub system: String,
    pub tools: Vec<ToolSpec>,
    pub messages: Vec<Message>,
    /// The first message that has changed since the last request was encoded.
    pub edited_from: usize,
    /// The `seq` of the last event.
    pub seq: u64,
    /// Every call's id, so that a new one can be told apart.
    pub ids: HashSet<String>,
    /// The fingerprint of the key that was last used.
    pub key: String,
    pub repeats: Repeats,
    /// The responses without calls since the user last spoke or resumed.
    pub answers: u32,
    /// The `seq` of the last response, up to which a provider has accepted everything.
    accepted: u64,
    /// The `seq` at which a later request was rejected as malformed or too large.
    rejected: Option<u64>,
    /// The `seq` at which Ctrl-C stopped a turn that the model had not finished.
    interrupted: Option<u64>,
    /// The user's last message, cut short if it is long, with the `seq` of its part.
    pub last_words: (u64, String),
    /// A response that no `usage` has closed yet.
    draft: Response,
    /// Where a turn began that has had no message yet.
    turn_start: Option<u64>,
}

pub enum Message {
    /// All that is said to the model between two of its responses.
    Prompt(Vec<Part>),
    Response(Response),
}

pub struct Part {
    /// For a user's message, that of its `turn`: a compaction must keep or cover the two together.
    pub seq: u64,
    pub said: Said,
}

pub enum Said {
    User(User, Option<Timestamp>),
    Note(String),
    Summary(String),
}

#[derive(Default)]
pub struct Response {
    /// That of its first piece.
    pub seq: u64,
    pub pieces: Vec<Piece>,
    /// The `prefix` and the model of the request that it answered.
    pub prefix: String,
    pub model: String,
    /// That request's size, as the provider counted it; 0 if it did not.
    pub prompt_tokens: u64,
}

pub enum Piece {
    Thinking(Block),
    Text(Block),
    Call(Call),
}

pub struct Call {
    pub seq: u64,
    pub made: Box<ToolCall>,
    /// With its `seq`.
    pub result: Option<(u64, ToolResult)>,
}

impl Conversation {
    /// Takes in the transcript's next event.
    pub fn see(&mut self, event: Event, stamp: Stamp) {
        if let Event::Session(session) = &event {
            *self = Self { session: session.clone(), ..Self::default() };
        }
        self.seq = stamp.seq.unwrap_or(self.seq.saturating_add(1));
        if matches!(event, Event::Turn(_) | Event::System(_) | Event::Tools(_)) {
            self.mark_edited(0);
        }
        match event {
            Event::Turn(turn) => self.begin(turn),
            Event::System(system) => self.system = system.text,
            Event::Tools(tools) => self.tools = tools.tools,
            Event::User(user) => self.hear(user, stamp.ts),
            Event::Note(note) if !note.text.trim().is_empty() => self.say(Said::Note(note.text)),
            Event::Access(access) => self.open(*access),
            Event::Thinking(block) => self.add(Piece::Thinking(block)),
            Event::Text(block) if !block.text.trim().is_empty() => self.add(Piece::Text(block)),
            Event::ToolCall(made) => {
                self.ids.insert(made.id.clone());
                self.add(Piece::Call(Call { seq: self.seq, made, result: None }));
            }
            Event::Usage(usage) => self.close(usage),
            Event::ToolResult(result) => self.settle(result),
            Event::Compaction(compaction) => self.compact(compaction),
            Event::Prune(prune) => self.prune(&prune),
            Event::Error(failure)
                if matches!(failure.class, Class::Format | Class::Overflow)
                    && failure.exit.is_some() =>
            {
                self.rejected = Some(self.seq);
            }
            Event::Error(failure) if failure.exit == Some(CTRL_C) => {
                let is_answered = self.messages.last().is_some_and(Message::is_answer);
                self.interrupted = (!is_answered).then_some(self.seq);
            }
            _ => {}
        }
    }

    /// The messages of the next request. If the last question is answered, it is asked again.
    pub fn asked(&self) -> &[Message] {
        match self.messages.split_last() {
            Some((last, before)) if last.is_answer() => before,
            _ => &self.messages,
        }
    }

    /// Says something to the model, in one message with whatever else it has not answered.
    pub fn say(&mut self, said: Said) {
        let seq = self.turn_start.take().unwrap_or(self.seq);
        self.add_part(Part { seq, said });
    }

    fn add_part(&mut self, part: Part) {
        match self.messages.last_mut() {
            Some(Message::Prompt(parts)) => parts.push(part),
            _ => self.messages.push(Message::Prompt(vec![part])),
        }
        self.mark_edited(self.messages.len() - 1);
    }

    fn begin(&mut self, turn: Box<Turn>) {
        self.turn_start = (!turn.resumed).then_some(self.seq);
        self.turn = turn;
        self.draft = Response::default();
        self.answers = 0;
    }

    fn hear(&mut self, user: User, ts: Option<Timestamp>) {
        // In a chat a message that interrupts may well add to the last one.
        if let Some(seq) = self.interrupted.take()
            && matches!(self.turn.origin.via, Via::Repl | Via::Terminal)
        {
            self.add_part(Part { seq, said: Said::Note(INTERRUPTED.into()) });
        }
        let words = clip(user.expansion.as_ref().unwrap_or(&user.text), 8000).into();
        self.last_words = (self.turn_start.unwrap_or(self.seq), words);
        self.say(Said::User(user, ts.filter(|_| !self.turn.bare)));
        self.draft = Response::default();
        self.repeats = Repeats::default();
    }

    fn open(&mut self, access: Access) {
        self.draft = Response { prefix: access.prefix, ..Response::default() };
        if !access.key.is_empty() && access.params["summary"].is_null() {
            self.key = access.key;
        }
    }

    fn add(&mut self, piece: Piece) {
        if self.draft.pieces.is_empty() {
            self.draft.seq = self.seq;
        }
        self.draft.pieces.push(piece);
    }

    fn close(&mut self, usage: Usage) {
        let mut response = std::mem::take(&mut self.draft);
        if usage.purpose.is_some() {
            return;
        }
        (self.accepted, self.rejected, self.turn_start) = (self.seq, None, None);
        self.interrupted = None;
        self.answers += u32::from(response.calls().next().is_none());
        self.repeats
            .see(response.calls().map(|call| (call.made.name.clone(), call.made.args.clone())));
        // Providers refuse a message that says nothing, and thinking that leads to nothing.
        while let Some(Piece::Thinking(_)) = response.pieces.last() {
            response.pieces.pop();
        }
        if response.pieces.is_empty() {
            return;
        }
        // Two answers to one question: the later stands.
        self.messages.pop_if(|last| last.is_answer());
        if self.messages.is_empty() {
            let said = Said::Note("The start of this conversation is lost.".into());
            self.messages.push(Message::Prompt(vec![Part { seq: 0, said }]));
        }
        response.prompt_tokens =
            if usage.estimated { 0 } else { usage.prompt().min(u32::MAX.into()) };
        response.model = usage.model;
        self.mark_edited(self.messages.len());
        self.messages.push(Message::Response(response));
        if usage.stop == Stop::Pause {
            self.say(Said::Note("Go on.".into()));
        }
    }

    /// Only the last response can be waiting for a result. Any other result is an orphan.
    fn settle(&mut self, result: ToolResult) {
        let last = self.messages.iter_mut().enumerate().rev().find_map(|(at, it)| match it {
            Message::Response(response) => Some((at, response)),
            Message::Prompt(_) => None,
        });
        let Some((at, response)) = last else { return };
        let open = |call: &&mut Call| call.result.is_none() && call.made.id == result.id;
        let Some(call) = response.calls_mut().find(open) else { return };
        call.result = Some((self.seq, result));
        self.mark_edited(at);
    }

    fn mark_edited(&mut self, at: usize) {
        self.edited_from = self.edited_from.min(at);
    }
}

impl Message {
    /// That of its first event.
    pub fn seq(&self) -> u64 {
        match self {
            Self::Prompt(parts) => parts.first().map_or(0, |part| part.seq),
            Self::Response(response) => response.seq,
        }
    }

    /// The results of its calls.
    pub fn results(&self) -> impl Iterator<Item = &(u64, ToolResult)> {
        let response = if let Self::Response(response) = self { Some(response) } else { None };
        response.into_iter().flat_map(Response::calls).filter_map(|call| call.result.as_ref())
    }

    /// Its parts, if it is a prompt.
    pub fn parts(&self) -> &[Part] {
        if let Self::Prompt(parts) = self { parts } else { &[] }
    }

    /// The files that it holds, each with the `seq` that a prune must cover to take it out.
    pub fn attachments(&self) -> impl Iterator<Item = (u64, &Attachment)> {
        let sent = self.parts().iter().filter_map(|part| match &part.said {
            Said::User(user, _) => Some((part.seq, &user.attachments)),
            _ => None,
        });
        let given = self.results().map(|(seq, result)| (*seq, &result.attachments));
        sent.chain(given).flat_map(|(seq, files)| files.iter().map(move |file| (seq, file)))
    }

    /// Whether it is a response without calls.
    pub fn is_answer(&self) -> bool {
        matches!(self, Self::Response(response) if response.calls().next().is_none())
    }
}

impl Response {
    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.pieces
            .iter()
            .filter_map(|it| if let Piece::Call(call) = it { Some(call) } else { None })
    }

    fn calls_mut(&mut self) -> impl Iterator<Item = &mut Call> {
        let pieces = self.pieces.iter_mut();
        pieces.filter_map(|it| if let Piece::Call(call) = it { Some(call) } else { None })
    }
}
