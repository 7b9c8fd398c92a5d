//! What a reader wants of an event, for the page, the Markdown export and the search alike.

use serde_json::Value;
use tc_events::{Decision, Event, User};

/// A titled piece of text.
pub struct Entry {
    pub style: Style,
    pub title: String,
    pub body: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// What the person said.
    User,
    /// What the model said.
    Answer,
    /// Calls, results and other data.
    Detail,
    /// Something that went wrong, or was refused.
    Trouble,
}

/// Nothing, for an event that is only bookkeeping.
pub fn entries(event: Event) -> Vec<Entry> {
    use Style::{Answer, Detail, Trouble};
    let (style, title, body) = match event {
        Event::User(user) => return message(user),
        Event::System(system) if !system.text.is_empty() => {
            (Detail, "System prompt".into(), system.text)
        }
        Event::Note(note) => (Detail, "Note to the model".into(), note.text),
        Event::Thinking(block) if !block.text.is_empty() => (Detail, "Thinking".into(), block.text),
        Event::Text(block) if !block.text.is_empty() => (Answer, "Assistant".into(), block.text),
        Event::ToolCall(call) => (Detail, format!("Call to {}", call.name), arguments(call.args)),
        Event::ToolResult(result) if result.ok => {
            (Detail, format!("Result of {}", result.name), result.output)
        }
        Event::ToolResult(result) => {
            (Trouble, format!("Failure of {}", result.name), result.output)
        }
        Event::Diff(diff) => (Detail, format!("Change to {}", diff.path.display()), diff.patch),
        Event::Verdict(verdict) => match verdict.decision {
            Decision::Allow => return Vec::new(),
            Decision::Confirm => (Trouble, "Waiting for a person".into(), verdict.reason),
            Decision::Deny => (Trouble, "Denied".into(), verdict.reason),
        },
        Event::Approval(approval) => {
            let answer = if approval.granted { "Approved" } else { "Refused" };
            (Detail, format!("{answer} by {}", approval.by), approval.text.unwrap_or_default())
        }
        Event::Compaction(compaction) => {
            (Detail, "Summary of the conversation so far".into(), compaction.summary)
        }
        Event::Error(failure) => (Trouble, "Error".into(), failure.message),
        _ => return Vec::new(),
    };
    vec![Entry { style, title, body }]
}

fn message(user: User) -> Vec<Entry> {
    let names: Vec<String> = user.attachments.into_iter().map(|file| file.name).collect();
    let details = [
        ("As the model read it", user.expansion),
        ("Piped input", user.input),
        ("Attached", Some(names.join("\n"))),
    ];
    let details = details.into_iter().filter_map(|(title, body)| {
        Some(Entry {
            style: Style::Detail,
            title: title.into(),
            body: body.filter(|body| !body.is_empty())?,
        })
    });
    std::iter::once(Entry { style: Style::User, title: "User".into(), body: user.text })
        .chain(details)
        .collect()
}

/// One a line, with strings unescaped, so that a script or a file reads as it was written.
fn arguments(args: Value) -> String {
    let Value::Object(fields) = args else { return args.to_string() };
    let line = |(name, value): (String, Value)| match value {
        Value::String(text) => format!("{name}: {text}"),
        other => format!("{name}: {other}"),
    };
    fields.into_iter().map(line).collect::<Vec<_>>().join("\n")
}
