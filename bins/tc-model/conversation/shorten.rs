//! What `compaction` and `prune` do to the context.
//!
//! Each is applied twice, when it is made and when it comes back stored, so a second time changes nothing.

use std::{borrow::Cow, ops::RangeInclusive};

use tc_events::{Attachment, Compaction, Prune, Pruned, ToolResult, User};

use super::{BYTES_PER_TOKEN, Conversation, Message, Part, Piece, Response, Said};

/// Text is clipped only if that saves more than this, which is more than the mark that it leaves.
const SLACK: usize = 200;

const TAKEN_OUT: &str = "[This was taken out, as the model could not be given it.]";

impl Conversation {
    pub fn compact(&mut self, Compaction { summary, through }: Compaction) {
        self.messages.retain_mut(|message| match message {
            Message::Prompt(parts) => {
                parts.retain(|part| part.seq > through && !matches!(part.said, Said::Summary(_)));
                !parts.is_empty()
            }
            Message::Response(response) => response.seq > through,
        });
        self.interrupted.take_if(|seq| *seq <= through);
        let part = Part { seq: through, said: Said::Summary(summary) };
        match self.messages.first_mut() {
            Some(Message::Prompt(parts)) => parts.insert(0, part),
            _ => self.messages.insert(0, Message::Prompt(vec![part])),
        }
        self.mark_edited(0);
    }

    /// About how many tokens a prune of results would save.
    pub fn savings(&self, prune: &Prune) -> u64 {
        let results = self.messages.iter().flat_map(Message::results);
        let covered = results.filter(|(seq, _)| (prune.from..=prune.through).contains(seq));
        let excess =
            covered.map(|(_, it)| it.output.len().saturating_sub(prune.keep.saturating_add(SLACK)));
        (excess.sum::<usize>() as u64).div_ceil(BYTES_PER_TOKEN)
    }

    /// The events that an earlier turn failed on, once the user has gone on to a new one.
    pub fn left_behind(&self) -> Option<RangeInclusive<u64>> {
        let rejected = self.rejected.filter(|seq| *seq < self.last_words.0)?;
        Some(self.accepted.saturating_add(1)..=rejected)
    }

    /// Whether any message holds a provider's own fields.
    pub fn has_opaque(&self) -> bool {
        self.messages.iter().any(|message| match message {
            Message::Response(response) => response.pieces.iter().any(|piece| match piece {
                Piece::Thinking(block) | Piece::Text(block) => block.opaque.is_some(),
                Piece::Call(call) => call.made.opaque.is_some(),
            }),
            Message::Prompt(_) => false,
        })
    }

    pub fn prune(&mut self, prune: &Prune) {
        let covered = prune.from..=prune.through;
        for message in &mut self.messages {
            match message {
                Message::Response(response) => prune_response(response, prune, &covered),
                Message::Prompt(parts) => {
                    let parts = parts.iter_mut().filter(|part| covered.contains(&part.seq));
                    parts.for_each(|part| prune_part(&mut part.said, prune.what));
                }
            }
        }
        if prune.what == Pruned::Messages {
            self.rejected = None;
        }
        self.mark_edited(0);
    }
}

fn prune_part(said: &mut Said, what: Pruned) {
    match (said, what) {
        (Said::User(user, _), Pruned::Attachments) => {
            let text = user.expansion.as_mut().unwrap_or(&mut user.text);
            detach(&mut user.attachments, text);
        }
        (Said::User(user, _), Pruned::Messages) => {
            *user = User { text: TAKEN_OUT.into(), ..User::default() };
        }
        (Said::Note(text), Pruned::Messages) => *text = TAKEN_OUT.into(),
        _ => {}
    }
}

fn prune_response(response: &mut Response, prune: &Prune, covered: &RangeInclusive<u64>) {
    if prune.what == Pruned::Opaque && covered.contains(&response.seq) {
        response.pieces.retain(|piece| !matches!(piece, Piece::Thinking(_)));
        for piece in &mut response.pieces {
            match piece {
                Piece::Thinking(block) | Piece::Text(block) => block.opaque = None,
                Piece::Call(call) => call.made.opaque = None,
            }
        }
    }
    let results = response.calls_mut().filter_map(|call| call.result.as_mut());
    for (_, result) in results.filter(|(seq, _)| covered.contains(seq)) {
        prune_result(result, prune);
    }
}

fn prune_result(result: &mut ToolResult, prune: &Prune) {
    match prune.what {
        Pruned::Results => {
            if let Cow::Owned(clipped) = clip(&result.output, prune.keep) {
                result.output = clipped;
            }
        }
        Pruned::Attachments => detach(&mut result.attachments, &mut result.output),
        Pruned::Messages => (result.output, result.attachments) = (TAKEN_OUT.into(), Vec::new()),
        Pruned::Opaque => {}
    }
}

fn detach(attachments: &mut Vec<Attachment>, text: &mut String) {
    for file in attachments.drain(..) {
        *text += &format!("\n[{:?} was attached, but the model could not be given it.]", file.name);
    }
}

/// `text` with only about `keep` bytes left, half from either end.
pub fn clip(text: &str, keep: usize) -> Cow<'_, str> {
    if text.len() <= keep.saturating_add(SLACK) {
        return text.into();
    }
    let head = text.floor_char_boundary(keep / 2);
    let tail = text.ceil_char_boundary(text.len() - keep / 2);
    let mark = "[The middle is cut to save room. To see it, ask again for a smaller part.]";
    format!("{}\n{mark}\n{}", &text[..head], &text[tail..]).into()
}
