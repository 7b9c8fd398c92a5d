//! The filter: each call gets a verdict, and those behind a parked one wait.

use serde_json::{Value, json};
use tc_events::{Decision, Event, Line, Note, Output, Result, Stage, ToolCall, Verdict};
use tc_extend::hooks::{self, Moment, Reply};

use crate::{
    Flags,
    case::Case,
    context::Context,
    judge,
    rules::{self, Rules},
};

pub struct Policy {
    flags: Flags,
    context: Context,
    /// Read at a turn's first call, and in a transcript only when the turn's options differ.
    rules: Option<Rules>,
    /// A call of this batch waits for a person.
    is_parked: bool,
    /// The input is a transcript, in which every call is of interest.
    is_history: bool,
}

impl Policy {
    pub fn new(flags: Flags, as_recorded: bool) -> Self {
        let context = Context::new(as_recorded);
        Self { flags, context, rules: None, is_parked: false, is_history: false }
    }

    fn judge(&mut self, call: &ToolCall, out: &mut Output) -> Result<Verdict> {
        self.context.count(&call.id);
        let rules = match &mut self.rules {
            Some(rules) => rules,
            empty => empty.insert(Rules::load(&self.context, &self.flags)?),
        };
        let mut reply = fire_hooks(call, &self.context, rules);
        reply.warnings.drain(..).for_each(|warning| out.warn(warning));
        let args = reply.transform.remove("args");
        let case = Case::new(call, args.as_ref().unwrap_or(&call.args), &self.context, rules)?;
        let mut verdict = judge::verdict(&case);
        let by_hook = |decision, reason| Verdict {
            decision,
            layer: "hook".into(),
            reason,
            ..Verdict::default()
        };
        if let Some(reason) = reply.abort {
            verdict = by_hook(Decision::Deny, format!("a tool_start hook refused it: {reason}"));
        } else if let Some(Value::String(output)) = reply.transform.remove("output")
            && verdict.decision != Decision::Deny
        {
            verdict = by_hook(Decision::Allow, "a tool_start hook answered it".into());
            verdict.answer = Some(output);
        }
        // A parked call comes again, and its hooks then say the same again.
        if verdict.decision != Decision::Confirm {
            reply.inject.into_iter().for_each(|text| out.emit(&Event::Note(Note { text })));
        }
        Ok(Verdict { args, detached: !self.context.as_recorded, ..verdict })
    }
}

fn fire_hooks(call: &ToolCall, context: &Context, rules: &Rules) -> Reply {
    if rules::is_replay() {
        return Reply::default();
    }
    hooks::fire(
        &rules.settings,
        Moment::ToolStart,
        || json!({ "id": call.id, "name": call.name, "args": call.args, "session": context.session }),
    )
}

impl Stage for Policy {
    fn line(&mut self, line: Line<'_>, out: &mut Output) -> Result<()> {
        let Event::ToolCall(mut call) = line.event else {
            if matches!(line.event, Event::Session(_) | Event::Turn(_)) {
                self.is_parked = false;
                self.is_history = line.stamp.seq.is_some() && !line.stamp.recap;
            }
            let is_alike = |turn| self.is_history && rules::are_alike(turn, &self.context.turn);
            match &line.event {
                Event::Turn(turn) if is_alike(turn) => {}
                Event::Session(_) | Event::Turn(_) => self.rules = None,
                _ => {}
            }
            self.context.see(line.event, line.stamp);
            out.copy(line.raw);
            return Ok(());
        };
        // Whatever verdict it came with is not ours.
        call.verdict = None;
        if !self.is_parked {
            let verdict = self.judge(&call, out)?;
            self.is_parked = verdict.decision == Decision::Confirm && !self.is_history;
            call.verdict = Some(verdict);
        }
        out.emit_stamped(&Event::ToolCall(call), line.stamp);
        Ok(())
    }

    fn sync(&mut self, _out: &mut Output) -> Result<()> {
        self.is_parked = false;
        Ok(())
    }
}
