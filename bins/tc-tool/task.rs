//! `task`: a sub-agent is the driver again, on a session of its own, with no more than its parent has.

use tc_config::{
    driver::{self, Driver},
    program,
};
use tc_events::{
    Approval, Decision, Event, Inbound, OnConfirm, Origin, Stamp, ToolResult, Turn, Verdict, Via,
    answer, exit, progress::DEFAULT_MAX_ROUNDS, task_session, transcript,
};
use tc_extend::args::Args;

use crate::{
    call::{Answer, Call},
    sessions,
    workshop::Workshop,
};

/// A sub-agent may have sub-agents, but those may not.
const MAX_DEPTH: u32 = 2;

/// The most of a sub-agent's answer that its parent reads.
const ANSWER_BYTES: usize = 30_000;

/// The sub-agent's result; or none, and a `confirm` verdict among `events`, if it parked.
pub fn run(shop: &Workshop, call: &Call, events: &mut Vec<Event>) -> Answer<Option<ToolResult>> {
    // A call that was never stored has no place of its own to be named by.
    let seq = call.stamp.seq.or_else(|| Some(fastrand::u32(..).into()));
    let name = task_session(&shop.session.id, Stamp { seq, ..call.stamp });
    let earlier = sessions::last_turn(&name).map_err(|failure| failure.message)?;
    let mut inbound = Inbound {
        session: Some(name.clone()).filter(|_| !shop.session.unsaved),
        origin: Origin {
            via: Via::Task,
            parent: Some(shop.session.id.clone()).filter(|id| !id.is_empty()),
            depth: shop.turn.origin.depth + 1,
            ..shop.turn.origin.clone()
        },
        args: inherited(&shop.turn, shop.session.unsaved),
        ..Inbound::default()
    };
    if earlier.is_empty() {
        inbound.text = Args(&call.args).text("prompt")?.into();
        inbound.args.extend(opening(shop, call)?);
    } else {
        inbound.args.push("--resume".into());
        inbound.approval = call.approval.clone().map(|it| Approval { id: String::new(), ..it });
    }

    let mut command = driver::command();
    program::tie_to_this_thread(command.current_dir(&shop.turn.workspace));
    let mut report = Report::default();
    earlier.into_iter().for_each(|(event, _)| report.see(event));
    let done = Driver::new(command).turn(inbound, |line| report.see(line.event));
    if done.exit == exit::PARKED && !shop.session.unsaved {
        events.push(Event::Verdict(Verdict {
            id: call.id.clone(),
            decision: Decision::Confirm,
            layer: "task".into(),
            reason: format!("in its sub-agent, {}", done.waiting.unwrap_or_default()),
            ..Verdict::default()
        }));
        return Ok(None);
    }
    let answer = match report.answer.text(&done) {
        Some(text) => Ok(shortened(text)),
        None if done.exit == 0 => Ok("[the sub-agent gave no answer]".into()),
        None => Err(format!("the sub-agent stopped: {}", report.failure)),
    };
    Ok(Some(ToolResult {
        session: Some(name).filter(|_| !shop.session.unsaved),
        untrusted: report.is_untrusted,
        rounds: report.rounds,
        cost: report.cost,
        ..call.result(answer)
    }))
}

/// The options that hold for a sub-agent as they do for its parent now, also when it is resumed.
fn inherited(turn: &Turn, is_unsaved: bool) -> Vec<String> {
    // With no transcript, it could not be resumed.
    let on_confirm = match turn.on_confirm {
        OnConfirm::Ask if !is_unsaved => "ask",
        OnConfirm::Park if !is_unsaved => "park",
        _ => "deny",
    };
    let mut args = vec![
        format!("--project-dir={}", turn.workspace.display()),
        format!("--on-confirm={on_confirm}"),
    ];
    args.extend(turn.allow.iter().map(|rule| format!("--allow={rule}")));
    args.extend(turn.deny.iter().map(|rule| format!("--deny={rule}")));
    args.extend(turn.max_cost.map(|cost| format!("--max-cost={cost}")));
    args.extend(turn.max_tokens.map(|tokens| format!("--max-tokens={tokens}")));
    args.extend(turn.think.iter().map(|level| format!("--think={level}")));
    args.extend((!turn.model.is_empty()).then(|| format!("--model={}", turn.model)));
    args.extend((!turn.run.is_empty()).then(|| format!("--run-id={}", turn.run)));
    let flags =
        [("--safe-mode", turn.safe_mode), ("--bare", turn.bare), ("--no-session", is_unsaved)];
    args.extend(flags.iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| flag.to_string()));
    args
}

/// The tools and the rounds of a new sub-agent.
fn opening(shop: &Workshop, call: &Call) -> Answer<[String; 2]> {
    let Turn { origin, tools, max_rounds, .. } = &shop.turn;
    if origin.depth >= MAX_DEPTH {
        return Err(format!("sub-agents go no deeper than {MAX_DEPTH}; do the job yourself"));
    }
    let mut offered = match Args(&call.args).names("tools")? {
        Some(names) if !names.is_empty() => names,
        _ => tools.iter().map(String::as_str).collect(),
    };
    offered.retain(|name| *name != "none" && (*name != "task" || origin.depth + 1 < MAX_DEPTH));
    if let Some(name) = offered.iter().find(|name| !tools.iter().any(|tool| tool == *name)) {
        return Err(format!(
            "`tools`: {name} is not among your own, which are {}",
            tools.join(", ")
        ));
    }
    let stored =
        sessions::open(&shop.session.id).and_then(|file| transcript::last_turn(&file).ok());
    let used = stored.map_or(0, |(progress, _)| progress.rounds()).max(call.rounds_used);
    // One round is kept back, for the parent to read the answers.
    let left = max_rounds.unwrap_or(DEFAULT_MAX_ROUNDS).saturating_sub(used + 1);
    match left as usize / call.group_size {
        0 => Err(format!("{left} rounds are left for {} sub-agents", call.group_size)),
        share => {
            Ok([format!("--tools=none,{}", offered.join(",")), format!("--max-rounds={share}")])
        }
    }
}

fn shortened(answer: &str) -> String {
    match answer.split_at(answer.floor_char_boundary(ANSWER_BYTES)) {
        (whole, "") => whole.into(),
        (start, rest) => {
            format!("{start}\n[{} more bytes were left out; ask for less]", rest.len())
        }
    }
}

/// What the parent needs of a sub-agent's events.
#[derive(Default)]
struct Report {
    answer: answer::Answer,
    failure: String,
    rounds: u32,
    cost: f64,
    is_untrusted: bool,
}

impl Report {
    fn see(&mut self, event: Event) {
        self.answer.see(&event);
        match event {
            Event::Usage(usage) => {
                self.rounds += u32::from(usage.purpose.is_none());
                self.cost += usage.cost.unwrap_or_default();
            }
            Event::ToolResult(result) => {
                self.rounds += result.rounds;
                self.cost += result.cost;
                self.is_untrusted |= result.untrusted;
            }
            Event::Error(failure) => self.failure = failure.message,
            _ => {}
        }
    }
}
