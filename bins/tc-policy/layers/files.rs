//! Rules and leave for the path of a file tool.

use std::path::Path;

use tc_config::{
    access::Zone,
    rule::{Rule, Subject},
};
use tc_events::Effect;

use super::Opinion;
use crate::case::{Case, Target};

/// Whether a `read`, `write` or `host` rule that denies applies to the call's target.
pub fn bars(rule: &Rule, case: &Case) -> bool {
    let Some(target) = &case.target else { return false };
    let writes = case.has(Effect::Write);
    match (&rule.subject, &rule.pattern) {
        (Subject::Read, None) => case.has(Effect::Read),
        (Subject::Write, None) => writes,
        (Subject::Host, None) => needs_host(case, target),
        // An edit shows what the file holds, so what may not be read may not be changed.
        (Subject::Read, Some(_)) => case.is_at(rule) || deletes_folder_of(rule, case, target),
        (Subject::Write, Some(_)) if writes => {
            case.is_at(rule) || deletes_folder_of(rule, case, target)
        }
        _ => false,
    }
}

fn deletes_folder_of(rule: &Rule, case: &Case, target: &Target) -> bool {
    let Some(place) = rule.place(case.rules.access.workspace()) else { return false };
    case.name == "delete_file" && place.literal().is_some_and(|it| it.starts_with(&target.path))
}

fn needs_host(case: &Case, target: &Target) -> bool {
    case.has(Effect::Write) && matches!(target.zone, Zone::Protected | Zone::State)
}

pub fn leave(case: &Case, target: &Target) -> Opinion {
    let writes = case.has(Effect::Write);
    let (verb, subject) =
        if writes { ("changes", Subject::Write) } else { ("reads", Subject::Read) };
    let exact = Rule { subject, pattern: Some(target.path.to_string_lossy().into()) };
    let bare = |subject| Rule { subject, pattern: None };
    let (needed, why) = match target.zone {
        Zone::Workspace | Zone::Protected if !writes => {
            return Opinion::allow("it reads inside the workspace");
        }
        Zone::Outside if !writes && target.path.starts_with(case.rules.access.skills()) => {
            return Opinion::allow("it reads one of the user's skills").with_leave(exact);
        }
        Zone::Workspace => (bare(Subject::Write), "in the workspace"),
        Zone::Protected => (bare(Subject::Host), "which decides what runs later"),
        Zone::State if writes => (bare(Subject::Host), "which is TinyClaw's own"),
        Zone::State => (exact.clone(), "which is TinyClaw's own"),
        Zone::Secret => (exact.clone(), "which may hold a secret"),
        Zone::Outside => (exact.clone(), "outside the workspace"),
    };
    if let Some(rule) = case.allowed().find(|rule| covers(rule, case, target)) {
        // The tool may touch what lies beneath its path, but must not go beyond the rule.
        let leave = if rule.pattern.is_some() { exact } else { needed };
        return Opinion::allow(format!("the rule {rule} allows it")).with_leave(leave);
    }
    let shown = shown(&target.path, case.rules.access.workspace());
    let opinion = Opinion::confirm(format!("it {verb} {shown}, {why}")).with_leave(&needed);
    match target.zone {
        Zone::Workspace | Zone::Outside => opinion.unless_always_allowed(needed),
        _ => opinion.unless_allowed(&[needed]),
    }
}

/// Whether a rule that allows is enough for the target.
fn covers(rule: &Rule, case: &Case, target: &Target) -> bool {
    let applies = match &rule.subject {
        Subject::Host => return rule.pattern.is_none(),
        Subject::Read => !case.has(Effect::Write),
        Subject::Write => true,
        Subject::Net => false,
        Subject::Tool(_) => rule.names(case.name),
    };
    let access = &case.rules.access;
    match (rule.place(access.workspace()), target.zone) {
        _ if !applies || needs_host(case, target) => false,
        (None, Zone::Workspace) => true,
        (None, Zone::Outside) => rule.subject == Subject::Read,
        (None, _) => false,
        (Some(place), Zone::Workspace | Zone::Outside) => place.contains(&target.path),
        // Leave for a folder does not open the secrets in it: a rule must name them.
        (Some(place), zone) => {
            let is_named = place.literal().is_some_and(|path| access.zone(path) >= zone);
            place.contains(&target.path) && (is_named || place.literal() == Some(&target.path))
        }
    }
}

fn shown(path: &Path, workspace: &Path) -> String {
    let inside = path.strip_prefix(workspace).ok().filter(|rest| !rest.as_os_str().is_empty());
    inside.unwrap_or(path).display().to_string()
}
