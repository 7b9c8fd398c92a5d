//! What a reply's counts show, and its server did not say.

use tc_config::{models::Target, settings::models::Model};
use tc_events::{Class, Stop, Usage};

use crate::{conversation::Size, fault::Fault, reply::Reply, request::Body};

/// No model is served with a smaller window.
const LEAST_WINDOW: u64 = 256;
/// Nor, unless its owner asks for that, with one smaller than this.
const USUAL_LEAST_WINDOW: u64 = 4096;

/// Completes a reply's `usage`: the provider's counts or else an estimate, and the cost.
pub fn count(reply: &mut Reply, target: &Target, prompt: Size, cap: Option<u64>) {
    let mut usage = reply.usage.take().unwrap_or_default();
    if reply.hides_cuts && cap.is_some_and(|cap| usage.output >= cap) {
        reply.stop = Some(Stop::Length);
    }
    if usage.prompt() == 0 {
        let output = reply.blocks.iter().map(|block| Size::of(&block.text).likely).sum();
        (usage.input, usage.output, usage.estimated) =
            (prompt.likely, usage.output.max(output), true);
    }
    let cost = usage
        .cost
        .filter(|cost| *cost >= 0.0)
        .or(target.model.price.map(|price| price.cost(&usage)));
    reply.usage = Some(Usage { model: target.name.clone(), cost, purpose: None, ..usage });
}

/// Some servers give no error for a prompt that does not fit.
pub fn check_window(reply: &Reply, model: &Model, body: &Body) -> Result<(), Fault> {
    let Some(usage) = reply.usage.as_ref().filter(|usage| !usage.estimated) else { return Ok(()) };
    let (counted, known) = (usage.prompt(), model.context_window.map(u64::from));
    // MiMo stops at once.
    let had_no_room = reply.stop == Some(Stop::Length)
        && usage.output == 0
        && known.is_some_and(|window| counted >= window - window / 100);
    // Ollama cuts one long message to the window, and drops the oldest of many.
    let fills_window =
        counted >= LEAST_WINDOW && (counted.is_power_of_two() || known == Some(counted));
    // Short prompts often come to such a count by chance, and the estimate may be a little high.
    let doubt = if counted < USUAL_LEAST_WINDOW && known != Some(counted) { counted } else { 0 };
    let window = match body.last_count() {
        _ if had_no_room => counted,
        _ if !model.quirks.cuts_silently => return Ok(()),
        _ if fills_window && body.size().likely > counted + doubt => counted,
        Some(before) if counted < before => before.checked_next_power_of_two().unwrap_or(before),
        _ => return Ok(()),
    };
    let message = format!("the server cut the prompt to {counted} tokens");
    Err(Fault { window: Some(window), ..Fault::lasting(Class::Overflow, message) })
}
