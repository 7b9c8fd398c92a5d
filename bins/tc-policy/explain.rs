//! `tc-policy explain`: every layer's opinion of a call.

use std::io;

use clap::Args;
use serde_json::{Value, json};
use tc_events::{
    Class, Decision, Effect, Event, Failure, OrFail, Output, Reader, Result, ToolCall,
};

use crate::{Flags, case::Case, context::Context, judge, preview::visible, rules::Rules};

#[derive(Args)]
pub struct Arguments {
    /// The tool; with none, each tool_call on stdin is explained
    tool: Option<String>,
    /// Its arguments as a JSON object, or just its command, path or URL
    #[arg(allow_hyphen_values = true)]
    arguments: Option<String>,
    /// Believe what stdin says of leave, approvals, tools and the workspace
    #[arg(long, conflicts_with = "tool")]
    as_recorded: bool,
}

pub fn run(arguments: &Arguments, flags: &Flags) -> Result<u8> {
    let (mut context, mut out) = (Context::new(arguments.as_recorded), Output::default());
    if let Some(tool) = &arguments.tool {
        let rules = Rules::load(&context, flags)?;
        let args = parse_arguments(tool, arguments.arguments.as_deref(), &rules)?;
        let call = ToolCall { name: tool.clone(), args, ..ToolCall::default() };
        explain(&call, &context, &rules, &mut out)?;
        return out.flush().map(|()| 0);
    }
    let mut lines = Reader::new(io::stdin().lock());
    while let Some(raw) = lines.read()? {
        let line = raw.parse()?;
        let Event::ToolCall(call) = &line.event else {
            context.see(line.event, line.stamp);
            continue;
        };
        context.count(&call.id);
        explain(call, &context, &Rules::load(&context, flags)?, &mut out)?;
        out.flush()?;
    }
    Ok(0)
}

fn parse_arguments(tool: &str, text: Option<&str>, rules: &Rules) -> Result<Value> {
    let Some(text) = text else { return Ok(json!({})) };
    if text.starts_with('{') {
        return json5::from_str(text).or_fail(Class::Usage, "the arguments");
    }
    let name = match rules.effects_of(tool)?.unwrap_or_default().first() {
        Some(Effect::Shell) => "command",
        Some(Effect::Read | Effect::Write) => "path",
        Some(Effect::Fetch) => "url",
        _ => return Err(Failure::new(Class::Usage, format!("give {tool}'s arguments as JSON"))),
    };
    Ok(json!({ name: text }))
}

fn explain(call: &ToolCall, context: &Context, rules: &Rules, out: &mut Output) -> Result<()> {
    let case = Case::new(call, &call.args, context, rules)?;
    let mut say = |line: String| out.copy(visible(line.trim_end()).replace('\n', "\\n"));
    say(format!("{} {}", call.name, call.args));
    for (index, (layer, opinion)) in judge::opinions(&case).into_iter().enumerate() {
        let (decision, reason) =
            opinion.map_or(("-", String::new()), |it| (word(it.decision), it.reason));
        say(format!("{:>4} {layer:<9}{decision:<8}{reason}", index + 1));
    }
    let verdict = judge::verdict(&case);
    say(format!("verdict: {} ({}): {}", word(verdict.decision), verdict.layer, verdict.reason));
    if !verdict.leave.is_empty() {
        say(format!("leave: {}", verdict.leave.join(", ")));
    }
    if let Some(remedy) = verdict.remedy {
        say(format!("to change it: {remedy}"));
    }
    Ok(())
}

fn word(decision: Decision) -> &'static str {
    match decision {
        Decision::Allow => "allow",
        Decision::Confirm => "confirm",
        Decision::Deny => "deny",
    }
}
