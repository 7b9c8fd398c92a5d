//! Carries on a turn that was parked, interrupted or ended by a limit.

use tc_config::{Settings, models};
use tc_events::{
    Approval, Class, Event, Note, OrFail, Result, Turn, progress::Progress, transcript,
};

use crate::{
    request::{Request, misuse},
    sessions,
};

const CARRY_ON: &str =
    "Your answer was cut off at the limit on output. Carry on from where it stopped.";

pub fn events(request: Request) -> Result<Vec<Event>> {
    let name = sessions::named(&request, &request.options.workspace()?)?;
    let name = name.ok_or_else(|| misuse("say which session to resume, with -s NAME or -c"))?;
    let file = sessions::open(&name)?.ok_or_else(|| {
        misuse(format!("there is no session {name}; `tinyclaw sessions` lists them"))
    })?;
    let (progress, _) = transcript::last_turn(&file)
        .or_fail(Class::Storage, format_args!("cannot read session {name}"))?;
    let recorded = progress.turn.clone().filter(|_| progress.is_resumable());
    let recorded = recorded.ok_or_else(|| {
        misuse(format!("session {name} has nothing to resume: its last turn is complete"))
    })?;
    let approval = approval(&request, &progress)?;
    let turn = again(*recorded, &request, progress.parked().is_some())?;
    let mut events = vec![
        Event::Session(sessions::header(name, &turn.workspace, false)),
        Event::Turn(turn.into()),
    ];
    events.extend(approval.map(Event::Approval));
    events.extend(progress.was_cut_off().then(|| Event::Note(Note { text: CARRY_ON.into() })));
    Ok(events)
}

fn again(mut turn: Turn, request: &Request, was_parked: bool) -> Result<Turn> {
    let options = request.options.clone();
    if let Some(model) = &options.model {
        turn.model = models::choose(&Settings::load(&turn.workspace)?, Some(model))?;
    }
    turn.resumed = true;
    turn.origin = request.inbound.origin.clone();
    turn.on_confirm = request.on_confirm();
    turn.run =
        options.run_id.or(was_parked.then_some(turn.run)).unwrap_or_else(sessions::fresh_name);
    turn.think = options.think.or(turn.think);
    turn.max_rounds = options.max_rounds.or(turn.max_rounds);
    turn.max_cost = options.max_cost.or(turn.max_cost);
    turn.max_tokens = options.max_tokens.or(turn.max_tokens);
    turn.safe_mode |= options.safe_mode;
    turn.allow.extend(options.allow);
    turn.deny.extend(options.deny);
    Ok(turn)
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
        return Err(misuse(format!("call {} is not waiting for an answer", answer.id)));
    }
    Ok(parked.map(|id| Approval { id, ..answer }))
}
