//! Rules and leave for a shell command.

use tc_config::{
    access::Zone,
    rule::{Rule, Subject},
    settings::security::ExecApproval,
};
use tc_events::Effect;

use super::Opinion;
use crate::{
    always::{Commands, Grant},
    case::Case,
    shell::{Command, Match},
};

/// What a command can ask for in `needs`, and what it then does.
const NEEDS: [(Subject, &str); 3] = [
    (Subject::Host, "run outside the sandbox"),
    (Subject::Write, "change the workspace"),
    (Subject::Net, "use the network"),
];

pub fn exec(case: &Case) -> Option<Opinion> {
    if !case.has(Effect::Shell) {
        return None;
    }
    let approval = case.rules.security().exec_approval;
    if approval == ExecApproval::Deny {
        return Some(
            Opinion::deny("commands are turned off").unless("change security.execApproval"),
        );
    }
    let refusals = case.rules.deny.iter().filter(|rule| rule.names(case.name));
    if let Some(opinion) = strongest(refusals.map(|rule| (matches(rule, case), rule))) {
        return Some(opinion);
    }
    let tool = Subject::Tool(case.name.into());
    if approval == ExecApproval::Auto || is_given(&tool, case) {
        return None;
    }
    let script = case.script();
    let opinion = match script.doubt {
        Some(doubt) => Opinion::confirm(format!("no rule can vouch for a command with {doubt}"))
            .unless_allowed(&[Rule { subject: tool.clone(), pattern: None }]),
        None => {
            let unruled = script.commands.iter().filter(|it| !is_given_to(it, &tool, case));
            let rule = |pattern| Rule { subject: tool.clone(), pattern: Some(pattern) };
            let rules: Vec<Rule> = unruled.map(|it| rule(it.pattern())).collect();
            Opinion::confirm("no rule allows this command").unless_allowed(&rules)
        }
    };
    Some(Opinion { always: Grant::for_command(&tool, case), ..opinion })
}

/// All the leave that holds for the command, with what it asks for on top.
pub fn leave(case: &Case) -> Opinion {
    let no_sandbox = case.rules.no_sandbox();
    // Models send a list, a word, or a list in a string.
    let needs = case.args["needs"].to_string().to_lowercase();
    let (mut leave, mut missing, mut objections) = (Vec::new(), Vec::new(), Vec::new());
    for (subject, deed) in NEEDS {
        let rule = Rule { subject, pattern: None };
        let is_host = rule.subject == Subject::Host;
        let is_needed = needs.contains(&rule.to_string()) || is_host && no_sandbox.is_some();
        let is_given = is_given(&rule.subject, case);
        let objection = (is_needed || is_given).then(|| objection(&rule.subject, case)).flatten();
        if is_needed || is_given && objection.is_none() {
            leave.push(rule.to_string());
        }
        if is_needed {
            objections.extend(objection);
            missing.extend((!is_given).then_some((rule, deed)));
        }
        if is_host && !leave.is_empty() {
            break;
        }
    }
    let blind = Rule { subject: Subject::Read, pattern: None };
    objections.extend(case.rules.deny.contains(&blind).then(|| Opinion::forbidden_by(&blind)));
    if leave.first().is_none_or(|first| first != "host") {
        leave.extend(paths_given(case));
    }
    let opinion = match objections.into_iter().max_by_key(|it| it.decision) {
        Some(objection) => objection,
        None if !missing.is_empty() => ask_for(missing, no_sandbox, case),
        None if leave.is_empty() => Opinion::allow("in the sandbox it can only look"),
        None => Opinion::allow(format!("it has leave: {}", leave.join(", "))),
    };
    Opinion { leave, ..opinion }
}

fn ask_for(missing: Vec<(Rule, &str)>, no_sandbox: Option<&str>, case: &Case) -> Opinion {
    let (rules, deeds): (Vec<Rule>, Vec<&str>) = missing.into_iter().unzip();
    let reason = match no_sandbox {
        Some(why) => format!("the command cannot be confined: {why}"),
        None => format!("the command asks to {}", deeds.join(" and ")),
    };
    let always = rules.iter().flat_map(|rule| Grant::for_command(&rule.subject, case)).collect();
    Opinion { always, ..Opinion::confirm(reason).unless_allowed(&rules) }
}

/// What deny rules say against giving this leave to the command.
fn objection(wanted: &Subject, case: &Case) -> Option<Opinion> {
    strongest(case.rules.deny.iter().map(|rule| {
        let fit = match (&rule.subject, &rule.pattern) {
            (Subject::Tool(_), _) => Match::No,
            (subject, _) if subject != wanted && *wanted != Subject::Host => Match::No,
            // Only the sandbox can keep a command from a path.
            (Subject::Read | Subject::Write, Some(_)) if *wanted == Subject::Host => Match::Maybe,
            (Subject::Read | Subject::Write, Some(_)) => Match::No,
            _ => matches(rule, case),
        };
        (fit, rule)
    }))
}

fn matches(rule: &Rule, case: &Case) -> Match {
    rule.pattern.as_ref().map_or(Match::Yes, |pattern| case.script().may_run(pattern))
}

fn strongest<'a>(fits: impl Iterator<Item = (Match, &'a Rule)>) -> Option<Opinion> {
    match fits.max_by_key(|(fit, _)| *fit)? {
        (Match::No, _) => None,
        (Match::Maybe, rule) => {
            let reason = format!("the command might get round the deny rule {rule}");
            Some(Opinion::confirm(reason).unless_dropped(rule))
        }
        (Match::Yes, rule) => Some(Opinion::forbidden_by(rule)),
    }
}

/// Whether a rule gives `wanted`. `host` includes the other kinds of leave.
fn gives(rule: &Rule, wanted: &Subject) -> bool {
    match wanted {
        Subject::Tool(name) => rule.names(name),
        _ => rule.subject == *wanted || rule.subject == Subject::Host,
    }
}

/// Whether `wanted` was given to all commands, to this very one, or to each of its parts.
fn is_given(wanted: &Subject, case: &Case) -> bool {
    let is_this = |commands: &Commands| *commands == Commands::Exactly(case.text("command").into());
    let mut always = case.rules.always.iter().filter(|grant| gives(&grant.rule, wanted));
    if case.rules.allow.iter().any(|rule| gives(rule, wanted) && rule.pattern.is_none())
        || always.any(|grant| grant.commands.as_ref().is_some_and(is_this))
    {
        return true;
    }
    patterns(wanted, case).next().is_some()
        && case.script().doubt.is_none()
        && case.script().commands.iter().all(|command| is_given_to(command, wanted, case))
}

fn is_given_to(command: &Command, wanted: &Subject, case: &Case) -> bool {
    patterns(wanted, case).any(|pattern| command.is(pattern))
}

/// The patterns of the commands that `wanted` was given to.
fn patterns<'a>(wanted: &'a Subject, case: &'a Case) -> impl Iterator<Item = &'a str> {
    // The pattern of a `write` rule is a path.
    let rules = case.rules.allow.iter().filter(|rule| rule.subject != Subject::Write);
    let ruled = rules.filter(|rule| gives(rule, wanted)).filter_map(|rule| rule.pattern.as_deref());
    let always = case.rules.always.iter().filter(|grant| gives(&grant.rule, wanted));
    ruled.chain(always.filter_map(|grant| match &grant.commands {
        Some(Commands::Matching(pattern)) => Some(pattern.as_str()),
        _ => None,
    }))
}

/// The paths that rules open. The kernel knows no wildcards, so those open nothing to a command.
fn paths_given(case: &Case) -> Vec<String> {
    let (access, deny) = (&case.rules.access, &case.rules.deny);
    let may_write = !deny.contains(&Rule { subject: Subject::Write, pattern: None });
    let opened = case.rules.allow.iter().filter_map(|rule| {
        let place = match (&rule.subject, &rule.pattern) {
            (Subject::Read, None) => return Some("read(/)".into()),
            (Subject::Read | Subject::Write, _) => rule.place(access.workspace())?,
            _ => return None,
        };
        let path = place.literal()?;
        let is_for_host = matches!(access.zone(path), Zone::Protected | Zone::State);
        let writes = rule.subject == Subject::Write && may_write && !is_for_host;
        Some(format!("{}({})", if writes { "write" } else { "read" }, path.display()))
    });
    opened.collect()
}
