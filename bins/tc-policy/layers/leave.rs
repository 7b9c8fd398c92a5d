//! The last layer: what each effect needs, and whether leave for it was given.

use tc_config::rule::{Rule, Subject, wildcard};
use tc_events::{Decision, Effect};

use super::{Opinion, commands, files};
use crate::case::Case;

pub fn defaults(case: &Case) -> Option<Opinion> {
    let mut opinions: Vec<Opinion> =
        case.effects?.iter().filter_map(|effect| of_effect(*effect, case)).collect();
    let leave = opinions.iter_mut().flat_map(|opinion| opinion.leave.drain(..)).collect();
    Some(match opinions.into_iter().max_by_key(|opinion| opinion.decision) {
        Some(strictest) => Opinion { leave, ..strictest },
        // Its sub-agent may have side effects, so it must be on disk before it starts.
        None if case.name == "task" => {
            Opinion::allow("each call of the sub-agent is judged").with_leave(case.name)
        }
        None => Opinion::allow("it has no effects"),
    })
}

fn of_effect(effect: Effect, case: &Case) -> Option<Opinion> {
    let by_name = |opinion: Opinion| match opinion.decision {
        Decision::Confirm if is_allowed_by_name(case) => Opinion::allow("it has leave by name"),
        Decision::Confirm => opinion.unless_always_allowed(named(case, None)),
        _ => opinion,
    };
    let opinion = match effect {
        Effect::Read if case.has(Effect::Write) => return None,
        Effect::Read | Effect::Write => return Some(files::leave(case, case.target.as_ref()?)),
        Effect::Shell => return Some(commands::leave(case)),
        Effect::Ask => {
            return Some(Opinion::confirm(format!("it asks {:?}", case.text("question"))));
        }
        Effect::Fetch => Opinion::allow("it only fetches"),
        Effect::Disclose if case.context.sources.is_tainted() => by_name(Opinion::confirm(
            format!("piped or fetched text in this turn could steer {}", case.name),
        )),
        Effect::Disclose => Opinion::allow("the turn holds no piped or fetched text"),
        Effect::External => by_name(Opinion::confirm(format!("{} needs leave by name", case.name))),
    };
    Some(opinion.with_leave(case.name))
}

pub fn is_allowed_by_name(case: &Case) -> bool {
    case.allowed().any(|rule| names(rule, case))
}

/// A rule that names the call's tool.
pub fn named(case: &Case, pattern: Option<String>) -> Rule {
    Rule { subject: Subject::Tool(case.name.into()), pattern }
}

/// Whether a rule names the call's tool, and its pattern fits. Commands have a layer of their own.
pub fn names(rule: &Rule, case: &Case) -> bool {
    if !rule.names(case.name) {
        return false;
    }
    let Some(pattern) = &rule.pattern else { return true };
    match (&case.url, &case.target) {
        _ if case.has(Effect::Shell) => false,
        (Some(url), _) => rule.covers_url(url),
        (_, Some(_)) => case.is_at(rule),
        // One argument has one meaning. Of several, the model could choose the one that fits.
        _ => match case.args.as_object().map(|args| Vec::from_iter(args.values())).as_deref() {
            Some([only]) => only.as_str().is_some_and(|text| wildcard(pattern, text)),
            _ => wildcard(pattern, &case.args.to_string()),
        },
    }
}
