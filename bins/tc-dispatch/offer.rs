//! Which tools a turn offers, and whether its rules name real ones.

use tc_config::{
    Options,
    rule::{Rule, wildcard},
};
use tc_events::{Effect, Failure, OnConfirm, Result, ToolSpec, Turn, Via};
use tc_extend::tools::{Catalog, Tool};

use crate::{agents::Responder, skills};

/// The tools that a turn offers, in the catalog's order.
pub fn tools(
    catalog: &Catalog,
    Responder { settings, agent }: Responder<'_>,
    turn: &Turn,
    has_skills: bool,
) -> Result<Vec<ToolSpec>> {
    let typed = turn.recipe.as_ref().and_then(|recipe| recipe.tools.as_deref()).map(|list| {
        list.split([',', ' '])
            .filter(|name| !["", "none"].contains(name))
            .map(String::from)
            .collect::<Vec<_>>()
    });
    let of_agent = agent.and_then(|agent| agent.tools.as_ref());
    for (source, names) in [("--tools", typed.as_ref()), ("the agent's `tools`", of_agent)] {
        if let Some(name) =
            names.into_iter().flatten().find(|name| !any(catalog, |tool| wildcard(name, tool)))
        {
            return Err(Failure::usage(format!(
                "{source}: there is no tool {name}; the tools are {}",
                all_names(catalog)
            )));
        }
    }
    // A tool must be in each list that there is. With no list, the usual ones are offered.
    let of_guest = turn.origin.guest.then_some(&settings.security.guest_tools);
    let lists: Vec<_> = [typed.as_ref(), of_agent, of_guest].into_iter().flatten().collect();
    let is_wanted = |tool: &Tool| match lists.is_empty() {
        true => is_usual(tool, turn) || has_skills && tool.spec.name == skills::TOOL,
        false => lists.iter().all(|list| list.iter().any(|name| wildcard(name, &tool.spec.name))),
    };
    let is_possible =
        |tool: &Tool| (typed.is_some() || !turn.bare) && (!asks(tool) || can_be_answered(turn));
    let offered = catalog.tools.iter().filter(|tool| is_wanted(tool) && is_possible(tool));
    Ok(offered.map(|tool| tool.spec.clone()).collect())
}

/// Refuses a rule among the options that names no tool.
pub fn check_rules(catalog: &Catalog, options: &Options) -> Result<()> {
    catalog.check_rules("--allow", &Rule::parse_all(&options.allow)?)?;
    catalog.check_rules("--deny", &Rule::parse_all(&options.deny)?)
}

pub fn names(tools: &[ToolSpec]) -> Vec<String> {
    tools.iter().map(|tool| tool.name.clone()).collect()
}

fn is_usual(tool: &Tool, turn: &Turn) -> bool {
    let person_is_there = turn.on_confirm == OnConfirm::Ask || turn.origin.via == Via::Chat;
    tool.is_usual(&turn.origin) || asks(tool) && person_is_there
}

fn asks(tool: &Tool) -> bool {
    tool.spec.effects.contains(&Effect::Ask)
}

fn can_be_answered(turn: &Turn) -> bool {
    turn.on_confirm != OnConfirm::Deny && !matches!(turn.origin.via, Via::Batch | Via::Cron)
}

fn any(catalog: &Catalog, fits: impl Fn(&str) -> bool) -> bool {
    catalog.tools.iter().any(|tool| fits(&tool.spec.name))
}

fn all_names(catalog: &Catalog) -> String {
    catalog.tools.iter().map(|tool| tool.spec.name.as_str()).collect::<Vec<_>>().join(", ")
}
