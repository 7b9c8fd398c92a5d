//! From a finished reply to the events that are stored for it.

use std::collections::HashSet;

use tc_config::{Settings, models::Target, settings::models::Api};
use tc_events::{
    Block, Class, Event, Failure, Note, Opaque, Output, Result, Stop, ToolCall, Usage,
};

use crate::{
    conversation::Conversation,
    reply::{Draft, Reply, Sort},
    schema, wire,
};

/// How often an answer that misses its schema is asked for again.
const SCHEMA_RETRIES: u32 = 2;

/// Gives the response, then a `note` if the model is to be corrected. It fails if the turn must end.
pub fn give(
    mut reply: Reply,
    target: &Target,
    conversation: &Conversation,
    settings: &Settings,
    out: &mut Output,
) -> Result<()> {
    let mut stop = reply.stop.unwrap_or_default();
    if !reply.refusal.is_empty() {
        stop = Stop::Refusal;
    }
    if target.provider.api == Api::OpenaiCompletions {
        reply.split_thinking();
    }
    match stop {
        Stop::Refusal => reply.blocks.clear(),
        // There is no telling whether a call's arguments were all there.
        Stop::Length => reply.blocks.retain(|block| block.sort != Sort::Call),
        _ => {}
    }
    let correction = match stop {
        Stop::Refusal if !reply.refusal.is_empty() => {
            Err(Failure::new(Class::Refusal, format!("the model declined: {:.400}", reply.refusal)))
        }
        _ if reply.has_calls() => check_loop(&mut reply, conversation, settings.models.loop_limit),
        Stop::Length if reply.is_rationed => Err(Failure::new(
            Class::Budget,
            "the answer was cut off to keep within --max-cost or the budget; raise that, or set --max-tokens",
        )),
        Stop::End if conversation.schema().is_none() => check_words(&reply, target, conversation),
        Stop::End => check_schema(&mut reply, conversation),
        _ => Ok(None),
    };
    if reply.has_calls() {
        stop = Stop::Calls;
    }
    let mut ids = HashSet::new();
    for block in reply.blocks {
        let is_free = |id: &str| !conversation.ids.contains(id) && ids.insert(id.to_owned());
        event(block, target, is_free).iter().for_each(|event| out.emit(event));
    }
    out.emit(&Event::Usage(Usage { stop, ..reply.usage.unwrap_or_default() }));
    correction?.into_iter().for_each(|text| out.emit(&Event::Note(Note { text })));
    Ok(())
}

fn event(block: Draft, target: &Target, is_free: impl FnOnce(&str) -> bool) -> Option<Event> {
    let (api, args) = (target.provider.api, (block.sort == Sort::Call).then(|| block.args()));
    // Some servers want even plain thinking back, so its origin is kept.
    let has_origin =
        !block.opaque.is_empty() || block.sort == Sort::Thinking && api == Api::OpenaiCompletions;
    let opaque = has_origin.then(|| Opaque {
        api: wire::api_name(api),
        model: target.name.clone(),
        data: block.opaque.into(),
    });
    Some(match (block.sort, args) {
        (_, Some(args)) => {
            let id = match wire::is_legal_id(&block.id) && is_free(&block.id) {
                true => block.id,
                false => format!("call_{:016x}", fastrand::u64(..)),
            };
            Event::ToolCall(Box::new(ToolCall {
                id,
                name: block.name,
                args,
                opaque,
                verdict: None,
            }))
        }
        (Sort::Thinking, _) => Event::Thinking(Block { text: block.text, opaque }),
        _ if block.text.is_empty() => return None,
        _ => Event::Text(Block { text: block.text, opaque }),
    })
}

fn check_loop(
    reply: &mut Reply,
    conversation: &Conversation,
    limit: usize,
) -> Result<Option<String>> {
    let (before, mut after) = (conversation.repeats.count, conversation.repeats.clone());
    let calls = reply.blocks.iter().filter(|block| block.sort == Sort::Call);
    after.see(calls.map(|call| (call.name.clone(), call.args())));
    let (tool, count) = (after.tool(), after.count);
    if limit == 0 || count < limit.max(2) {
        return Ok(None);
    }
    if before < limit.max(2) || count <= before {
        return Ok(Some(format!(
            "You have called {tool} {count} times in a row with the same arguments. \
             Do not call it so again: use what you have, try another way, or say what is in the way."
        )));
    }
    reply.blocks.retain(|block| block.sort != Sort::Call);
    let message = format!(
        "the model is in a loop: it called {tool} {count} times with the same arguments (models.loopLimit)"
    );
    Err(Failure::new(Class::Limit, message))
}

/// After tool results a model may have nothing to add. To a question, silence is no answer: most
/// often its server has lost a call that it could not parse.
fn check_words(
    reply: &Reply,
    target: &Target,
    conversation: &Conversation,
) -> Result<Option<String>> {
    let is_asked = conversation.asked().last().is_some_and(|last| !last.parts().is_empty());
    match conversation.answers {
        _ if !is_asked || !reply.text().trim().is_empty() => Ok(None),
        0 => Ok(Some("Your answer was empty. Answer again.".into())),
        _ => {
            Err(Failure::new(Class::Refusal, format!("{} gave an empty answer twice", target.name)))
        }
    }
}

/// A valid answer is left with its JSON alone.
fn check_schema(reply: &mut Reply, conversation: &Conversation) -> Result<Option<String>> {
    let Some(schema) = conversation.schema() else { return Ok(None) };
    let text = reply.text();
    if conversation.turn.quiet_ok && text.trim() == tc_events::answer::NOTHING_TO_REPORT {
        return Ok(None);
    }
    match schema::check(schema, &text)? {
        Ok(json) if json == text => Ok(None),
        Ok(json) => {
            reply.blocks.retain(|block| block.sort != Sort::Text);
            reply.open(Sort::Text, None).text = json.into();
            Ok(None)
        }
        Err(errors) if conversation.answers < SCHEMA_RETRIES => Ok(Some(format!(
            "That answer does not meet the schema:\n{errors}\nAnswer again, with the JSON alone."
        ))),
        Err(errors) => Err(Failure::new(
            Class::Schema,
            format!("the answer does not meet the schema:\n{errors}"),
        )),
    }
}
