//! Carries on a turn that was parked, interrupted or ended by a limit.

use tc_config::{Settings, models};
use tc_events::{
    Approval, Class, Event, Failure, Note, OrFail, Origin, Result, System, Tools, Turn,
    progress::Progress, transcript,
};
use tc_extend::tools::Catalog;

use crate::{
    agents::Responder,
    attach, directives, offer,
    prompt::{self, Text},
    request::Request,
    sessions,
};

const CARRY_ON: &str =
    "Your answer was cut off at the limit on output. Carry on from where it stopped.";

pub fn events(request: Request) -> Result<Vec<Event>> {
    let name = sessions::named(&request)?;
    let name =
        name.ok_or_else(|| Failure::usage("say which session to resume, with -s NAME or -c"))?;
    let (recorded, progress) = unfinished(&name)?;
    check_guest(&request, &recorded)?;
    let approval = approval(&request, &progress)?;
    let settings = Settings::load(&recorded.workspace)?;
    let mut turn = again(recorded, &request, &settings)?;
    // Answering a question does not buy a new budget; resuming past a limit does.
    if progress.parked().is_none() {
        turn.run = request.options.run_id.clone().unwrap_or_else(sessions::fresh_name);
    }
    let replaced = replace_standing(&mut turn, &request, &settings)?;
    let session = sessions::header(name, &turn.workspace, false);
    let mut events = vec![Event::Session(session), Event::Turn(turn.into())];
    events.extend(replaced);
    events.extend(approval.map(Event::Approval));
    events.extend(progress.was_cut_off().then(|| Event::Note(Note { text: CARRY_ON.into() })));
    Ok(events)
}

fn unfinished(name: &str) -> Result<(Turn, Progress)> {
    let missing =
        || Failure::usage(format!("there is no session {name}; `tinyclaw sessions` lists them"));
    let file = sessions::open(name)?.ok_or_else(missing)?;
    let (progress, _) = transcript::last_turn(&file)
        .or_fail(Class::Storage, format_args!("cannot read session {name}"))?;
    match progress.turn.clone().filter(|_| progress.is_resumable()) {
        Some(turn) => Ok((*turn, progress)),
        None => Err(Failure::usage(format!(
            "session {name} has nothing to resume: its last turn is complete"
        ))),
    }
}

fn check_guest(request: &Request, recorded: &Turn) -> Result<()> {
    let (now, then) = (&request.inbound.origin, &recorded.origin);
    let is_their_own = then.guest && (&then.channel, &then.sender) == (&now.channel, &now.sender);
    let Request { inbound, options, settings, .. } = request;
    let answers = inbound.approval.is_some() || options.approve || options.deny_pending;
    match !now.guest || is_their_own && (!answers || settings.guests.approvals) {
        true => Ok(()),
        false => Err(Failure::usage("only an owner can approve a call or resume a turn")),
    }
}

/// The recorded turn, with the options that are given now laid over it.
fn again(mut turn: Turn, request: &Request, settings: &Settings) -> Result<Turn> {
    let options = request.options.clone();
    options.think.as_deref().map(directives::check_think).transpose()?;
    turn.directives = request.inherit(turn.directives);
    if options.model.is_some() && turn.directives.model.is_none() {
        turn.model = models::choose(settings, options.model.as_deref())?;
    }
    turn.resumed = true;
    turn.recipe = None;
    // Whoever carries it on, it stays the turn of the same agent, guest or sub-agent.
    let Origin { agent, guest, parent, depth, .. } = turn.origin.clone();
    if !guest {
        turn.origin = Origin { agent, parent, depth, ..request.inbound.origin.clone() };
    }
    turn.on_confirm = request.on_confirm();
    turn.think = options.think.or(turn.think);
    turn.max_rounds = options.max_rounds.or(turn.max_rounds);
    turn.max_cost = options.max_cost.or(turn.max_cost);
    turn.max_tokens = options.max_tokens.or(turn.max_tokens);
    turn.schema = options.schema.as_deref().map(attach::schema).transpose()?.or(turn.schema);
    turn.safe_mode |= options.safe_mode;
    turn.quiet_ok |= options.quiet_ok;
    add_new(&mut turn.allow, options.allow);
    add_new(&mut turn.deny, options.deny);
    directives::obey(&mut turn);
    Ok(turn)
}

/// A front end gives its own rules again with every approval.
fn add_new(rules: &mut Vec<String>, more: Vec<String>) {
    for rule in more {
        if !rules.contains(&rule) {
            rules.push(rule);
        }
    }
}

/// The `tools` and the `system` that `--tools` and `--system` put in the place of the stored ones.
fn replace_standing(turn: &mut Turn, request: &Request, settings: &Settings) -> Result<Vec<Event>> {
    let options = &request.options;
    let catalog = Catalog::load(settings)?;
    offer::check_rules(&catalog, options)?;
    let mut events = Vec::new();
    if let Some(given) = &options.system {
        let texts = vec![Text::replacement(attach::system(given)?)];
        let text = prompt::build(Responder { settings, agent: None }, turn, texts).text;
        events.push(Event::System(System { text }));
    }
    if options.tools.is_some() {
        turn.recipe.get_or_insert_default().tools.clone_from(&options.tools);
        let agent = request.settings.agent_named(turn.origin.agent.as_deref())?;
        let tools = offer::tools(&catalog, Responder { settings, agent }, turn, false)?;
        turn.tools = offer::names(&tools);
        events.push(Event::Tools(Tools { tools }));
    }
    Ok(events)
}

/// The person's answer, tied to the call that waits for it.
fn approval(request: &Request, progress: &Progress) -> Result<Option<Approval>> {
    let Request { inbound, options, .. } = request;
    let by_flag = (options.approve || options.deny_pending).then(|| Approval {
        granted: options.approve,
        by: inbound.origin.sender.clone().unwrap_or_else(|| "resume".into()),
        ..Approval::default()
    });
    let Some(answer) = inbound.approval.clone().or(by_flag) else { return Ok(None) };
    let parked = progress.parked().map(|open| open.call.id.clone());
    if !answer.id.is_empty() && parked.as_ref() != Some(&answer.id) {
        return Err(Failure::usage(format!("call {} is not waiting for an answer", answer.id)));
    }
    Ok(parked.map(|id| Approval { id, ..answer }))
}
