//! `tc-dispatch tool`: the stage that runs `invoke_skill`.

use std::path::PathBuf;

use serde::Deserialize;
use tc_config::Settings;
use tc_events::{
    Class, Decision, Event, Line, OrFail, Output, Result, Stage, ToolCall, ToolResult,
};

use super::{Skills, TOOL};
use crate::request::misuse;

#[derive(Default)]
pub struct Invoke {
    workspace: PathBuf,
}

#[derive(Deserialize)]
struct Arguments {
    skill: String,
    args: Option<String>,
    file: Option<String>,
}

impl Stage for Invoke {
    fn line(&mut self, line: Line<'_>, out: &mut Output) -> Result<()> {
        match line.event {
            Event::ToolCall(call) if call.name == TOOL && is_allowed(&call) => {
                let loaded = self.load(&call);
                let ToolCall { id, name, .. } = *call;
                let (ok, output) =
                    (loaded.is_ok(), loaded.unwrap_or_else(|failure| failure.message));
                out.emit(&Event::ToolResult(ToolResult {
                    id,
                    name,
                    ok,
                    output,
                    ..ToolResult::default()
                }));
                return Ok(());
            }
            Event::Turn(turn) => self.workspace = turn.workspace,
            _ => {}
        }
        out.copy(line.raw);
        Ok(())
    }
}

impl Invoke {
    fn load(&self, call: &ToolCall) -> Result<String> {
        let rewritten = call.verdict.as_ref().and_then(|verdict| verdict.args.as_ref());
        let Arguments { skill: name, args, file } =
            Arguments::deserialize(rewritten.unwrap_or(&call.args))
                .or_fail(Class::Usage, "the arguments")?;
        let skills = Skills::load(&Settings::load(&self.workspace)?)?;
        let Some(skill) = skills.find(name.trim_start_matches('/'))? else {
            let known: Vec<_> =
                skills.all().into_iter().filter(|it| it.for_model).map(|it| it.name).collect();
            return Err(misuse(format!(
                "there is no skill {name}; the skills are {}",
                known.join(", ")
            )));
        };
        match file.filter(|file| !file.is_empty()) {
            Some(file) => skill
                .read_file(&file)
                .or_fail(Class::Input, format_args!("cannot read {file} of {name}")),
            None if skill.for_model => Ok(skill.instructions(args.as_deref().unwrap_or_default())),
            None => {
                Err(misuse(format!("only the user can start this skill, with /{}", skill.name)))
            }
        }
    }
}

fn is_allowed(call: &ToolCall) -> bool {
    call.verdict.as_ref().is_some_and(|verdict| verdict.decision == Decision::Allow)
}
