//! Which agent answers a message, where it works, and whose memories it has.

use tc_config::{
    Options, Settings,
    options::Place,
    paths,
    settings::prompt::{Chats, DEFAULT_AGENT, Profile},
};
use tc_events::{Class, Failure, Origin, Result, Via};

/// Who answers: the settings of a workspace, and an agent if one is configured.
#[derive(Clone, Copy)]
pub struct Responder<'a> {
    pub settings: &'a Settings,
    pub agent: Option<&'a Profile>,
}

/// The agent for a message, and the settings of the workspace that it answers in.
pub fn route(options: &Options, origin: &Origin) -> Result<(Settings, Option<Profile>)> {
    let settings = Settings::load(&options.workspace()?)?;
    let bound = settings.bindings.iter().find(|binding| matches(&binding.chats, origin));
    let id = origin.agent.as_ref().or(options.agent.as_ref()).or(bound.map(|it| &it.agent_id));
    let agent = settings.agent_named(id.map(String::as_str))?.cloned();
    let own_workspace =
        agent.as_ref().and_then(|agent| Some((&agent.id, agent.workspace.as_ref()?)));
    let Some((id, dir)) = own_workspace.filter(|_| options.project_dir.is_none()) else {
        return Ok((settings, agent));
    };
    let dir = paths::expand_home(dir);
    if !dir.is_absolute() || !dir.is_dir() {
        let message = format!(
            "agent {id}: its workspace {} is not the absolute path of a folder",
            dir.display()
        );
        return Err(Failure::new(Class::Config, message));
    }
    let workspace = Place { project_dir: Some(dir) }.workspace()?;
    Ok((Settings::load(&workspace)?, agent))
}

/// The memories of a turn. `None` is the owner's own.
pub fn memory_scope(agent: Option<&Profile>, origin: &Origin) -> Option<String> {
    if origin.guest {
        let who = if origin.sender.is_some() { &origin.sender } else { &origin.peer };
        let parts = [&origin.agent, &origin.channel, &origin.account, who];
        // Escaped, so that no sender's name can spell another's scope.
        let parts = parts.map(|part| {
            part.as_deref().unwrap_or_default().replace('%', "%25").replace(':', "%3A")
        });
        return Some(format!("guest:{}", parts.join(":")));
    }
    let agent = agent?;
    agent
        .memory_scope
        .clone()
        .or_else(|| (agent.id != DEFAULT_AGENT).then(|| format!("agent:{}", agent.id)))
}

/// Bindings route chats: even one that asks for nothing leaves the command line alone.
/// A job has the agent that it was made with.
fn matches(chats: &Chats, origin: &Origin) -> bool {
    let fits = |wanted: &Option<String>, given| wanted.is_none() || wanted == given;
    origin.channel.is_some()
        && origin.via != Via::Cron
        && fits(&chats.channel, &origin.channel)
        && fits(&chats.account_id, &origin.account)
        && fits(&chats.peer, &origin.peer)
}
