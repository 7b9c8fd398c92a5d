//! The layers that look at a tool's name, the turn and the settings.

use tc_config::{rule::wildcard, settings::security::ToolPolicy};
use tc_events::Effect;

use super::{Opinion, files, leave};
use crate::case::Case;

const NEVER_TOOLS: [&str; 3] = ["eval", "exec_raw", "system"];
const DEFAULT_MAX_CALLS: usize = 50;

pub fn fixed(case: &Case) -> Option<Opinion> {
    if NEVER_TOOLS.contains(&case.name) {
        return Some(Opinion::deny(format!("a tool named {} never runs", case.name)));
    }
    case.fault.as_ref().map(Opinion::deny)
}

pub fn denied(case: &Case) -> Option<Opinion> {
    if is_listed(case, &case.rules.security().denied_tools) {
        let opinion = Opinion::deny(format!("{} is a denied tool", case.name));
        return Some(opinion.unless("take it out of security.deniedTools"));
    }
    let mut rules = case.rules.deny.iter();
    rules
        .find(|rule| leave::names(rule, case) || files::bars(rule, case))
        .map(Opinion::forbidden_by)
}

pub fn elevated(case: &Case) -> Option<Opinion> {
    is_listed(case, &case.rules.security().elevated_tools).then(|| {
        Opinion::confirm(format!("{} always needs a person", case.name))
            .unless("take it out of security.elevatedTools")
    })
}

pub fn offered(case: &Case) -> Option<Opinion> {
    let offered = &case.context.turn.tools;
    if case.context.has_turn && !offered.iter().any(|name| name == case.name) {
        let tools = if offered.is_empty() { "none".into() } else { offered.join(", ") };
        let reason = format!("{} is not among this turn's tools: {tools}", case.name);
        return Some(Opinion::deny(reason).unless("--tools"));
    }
    case.effects.is_none().then(|| Opinion::deny(format!("there is no tool named {}", case.name)))
}

pub fn channel(case: &Case) -> Option<Opinion> {
    let (origin, security) = (&case.context.turn.origin, case.rules.security());
    if origin.guest && !is_listed(case, &security.guest_tools) {
        let opinion = Opinion::deny(format!("a guest may not use {}", case.name));
        return Some(opinion.unless("add it to security.guestTools"));
    }
    let (channel, limits) = security.channels.get_key_value(origin.channel.as_ref()?)?;
    let is_left_out = limits.tools.as_ref().is_some_and(|tools| !is_listed(case, tools));
    let opinion = match is_left_out || is_listed(case, &limits.denied_tools) {
        true => Opinion::deny(format!("{} may not be used from {channel}", case.name)),
        false => over_limit(case, limits.max_tool_calls_per_turn?)?,
    };
    Some(opinion.unless(format!("change security.channels.{channel}")))
}

pub fn calls(case: &Case) -> Option<Opinion> {
    // Whoever raises --max-rounds means the turn to go on.
    let for_rounds = case.context.turn.max_rounds.unwrap_or_default() as usize * 5 / 2;
    let limit = case.rules.security().max_tool_calls_per_turn;
    let opinion = over_limit(case, limit.unwrap_or(DEFAULT_MAX_CALLS.max(for_rounds)))?;
    Some(opinion.unless("raise security.maxToolCallsPerTurn"))
}

pub fn mode(case: &Case) -> Option<Opinion> {
    let touches = [Effect::Write, Effect::Shell, Effect::External].into_iter().any(|e| case.has(e));
    let keeps = case.has(Effect::Disclose) && case.name != "web_search";
    let (reason, remedy) = match case.rules.security().tool_policy {
        ToolPolicy::Interactive => ("every call needs a person", "set security.toolPolicy to auto"),
        _ if !touches && !keeps => return None,
        ToolPolicy::Strict => {
            ("every change and command needs a person", "set security.toolPolicy to auto")
        }
        ToolPolicy::Auto if case.rules.safe_mode => {
            ("safe mode confirms every change and command", "drop --safe-mode or security.safeMode")
        }
        ToolPolicy::Auto => return None,
    };
    Some(Opinion::confirm(reason).unless(remedy))
}

fn over_limit(case: &Case, limit: usize) -> Option<Opinion> {
    (case.context.place_of(case.id) > limit).then(|| {
        Opinion::deny(format!("the turn has made its {limit} calls; answer with what you have"))
    })
}

fn is_listed(case: &Case, tools: &[String]) -> bool {
    tools.iter().any(|pattern| wildcard(pattern, case.name))
}
