//! Takes a client's call through the stages that a model's would take, as a turn of its own.

use std::{
    io::{Read, Write},
    process::{self, Stdio},
    thread,
};

use jiff::Timestamp;
use nix::unistd::Pid;
use tc_config::{
    Settings, program,
    rule::{Rule, wildcard},
};
use tc_events::{
    Block, Class, Done, Effect, Event, Failure, OnConfirm, OrFail, Reader, Result, Stop, ToolCall,
    ToolResult, ToolSpec, Tools, Turn, Usage, User, stage, text,
};
use tc_extend::tools::{Catalog, Tool};

use super::{
    Arguments,
    queue::{Job, Queue},
};

/// One needs a model, and the other a process that outlives the call.
const WITHHELD: [&str; 2] = ["task", "browser"];

pub struct Pipeline {
    pub tools: Vec<ToolSpec>,
    settings: Settings,
    session: String,
    turn: Turn,
}

impl Pipeline {
    pub fn new(arguments: &Arguments, settings: Settings) -> Result<Self> {
        let mut catalog = Catalog::load(&settings)?;
        catalog.warnings.iter().for_each(text::complain);
        catalog.check_rules("--allow", &arguments.allow)?;
        catalog.check_rules("--deny", &arguments.deny)?;
        catalog.tools.retain(|Tool { spec, .. }| {
            !WITHHELD.contains(&spec.name.as_str()) && !spec.effects.contains(&Effect::Ask)
        });
        let tools = choose(catalog, arguments.tools.as_deref())?;
        let session =
            format!("mcp-{}-{}", Timestamp::now().strftime("%Y%m%d-%H%M%S"), process::id());
        let words = |rules: &[Rule]| rules.iter().map(Rule::to_string).collect();
        let turn = Turn {
            workspace: settings.workspace.clone(),
            tools: tools.iter().map(|tool| tool.name.clone()).collect(),
            run: session.clone(),
            allow: words(&arguments.allow),
            deny: words(&arguments.deny),
            on_confirm: OnConfirm::Deny,
            ..Turn::default()
        };
        Ok(Self { tools, settings, session, turn })
    }

    pub fn call(&self, job: &Job, queue: &Queue) -> ToolResult {
        let outcome = self.judge_and_run(job, queue);
        let closing = match &outcome {
            // The client stands in the model's place, and a turn ends well only with an answer.
            Ok(_) => vec![
                Event::Text(Block {
                    text: "The client has the result.".into(),
                    ..Block::default()
                }),
                Event::Usage(Usage { cost: Some(0.0), ..Usage::default() }),
                Event::Done(Done::new(0)),
            ],
            Err(failure) => {
                vec![Event::Error(failure.clone()), Event::Done(Done::new(failure.code()))]
            }
        };
        if let Err(failure) =
            self.append(&closing.iter().flat_map(Event::to_line).collect::<Vec<_>>())
        {
            text::complain(failure);
        }
        outcome.unwrap_or_else(|it| ToolResult { output: it.message, ..ToolResult::default() })
    }

    fn judge_and_run(&self, job: &Job, queue: &Queue) -> Result<ToolResult> {
        let id = format!("call_{:016x}", fastrand::u64(..));
        let call =
            ToolCall { id, name: job.name.clone(), args: job.args.clone(), ..ToolCall::default() };
        let opening = [
            Event::Turn(Box::new(self.turn.clone())),
            Event::Tools(Tools { tools: self.tools.clone() }),
            // Not the arguments: policy trusts what it finds in a person's own words.
            Event::User(User { text: "A call from an MCP client.".into(), ..User::default() }),
            Event::ToolCall(Box::new(call)),
            Event::Usage(Usage { stop: Stop::Calls, cost: Some(0.0), ..Usage::default() }),
        ];
        self.append(&opening.map(|event| event.to_line()).concat())?;
        let watch = |pid| queue.assign(&job.id, pid);
        let pending = self.stage("session", &["pending", &self.session], &[], watch)?;
        let judged = self.append(&self.stage("policy", &["--as-recorded"], &pending, watch)?)?;
        let stored = self.append(&self.stage("tool", &[], &judged, watch)?)?;
        let mut result = Err(Failure::new(Class::Stage, "the tool stage gave no result"));
        for event in events(&stored) {
            match event {
                Event::ToolResult(given) => result = Ok(given),
                Event::Log(log) if log.level >= tc_events::Level::Warn => {
                    text::complain(log.message)
                }
                _ => {}
            }
        }
        result
    }

    fn append(&self, lines: &[u8]) -> Result<Vec<u8>> {
        self.stage("session", &["append", &self.session], lines, |_| true)
    }

    /// What a stage makes of `input`. `watch` learns its process id, and says whether to go on.
    fn stage(
        &self,
        name: &str,
        args: &[&str],
        input: &[u8],
        watch: impl Fn(Option<Pid>) -> bool,
    ) -> Result<Vec<u8>> {
        let mut command = program::stage_command(&self.settings, name);
        command.args(args).current_dir(&self.settings.workspace);
        command.env(program::DRIVER_VAR, process::id().to_string()).env(stage::SUPERVISED, "1");
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().map_err(|error| program::cannot_start(&command, &error))?;
        let input = if watch(Some(Pid::from_raw(child.id().cast_signed()))) { input } else { &[] };
        let (stdin, stdout, mut output) = (child.stdin.take(), child.stdout.take(), Vec::new());
        thread::scope(|scope| {
            scope.spawn(|| stdin.map(|mut stdin| stdin.write_all(input)));
            stdout.map(|mut stdout| stdout.read_to_end(&mut output))
        });
        // Before the wait, after which its process id may be another's.
        let is_wanted = watch(None);
        let status = child.wait().or_fail(Class::Stage, name)?;
        if !is_wanted {
            return Err(Failure::signal(nix::libc::SIGINT));
        }
        if status.success() {
            return Ok(output);
        }
        let said = events(&output).find_map(|event| match event {
            Event::Error(failure) => Some(failure),
            _ => None,
        });
        Err(said
            .unwrap_or_else(|| Failure::new(Class::Stage, format!("the {name} stage: {status}"))))
    }
}

fn events(lines: &[u8]) -> impl Iterator<Item = Event> {
    let mut reader = Reader::new(lines);
    std::iter::from_fn(move || Some(reader.read().ok()??.parse().map(|line| line.event))).flatten()
}

fn choose(catalog: Catalog, names: Option<&[String]>) -> Result<Vec<ToolSpec>> {
    let fits = |name: &String, tool: &Tool| wildcard(name.trim(), &tool.spec.name);
    let is_known = |name: &&String| catalog.tools.iter().any(|tool| fits(name, tool));
    if let Some(name) = names.into_iter().flatten().find(|name| !is_known(name)) {
        return Err(Failure::new(
            Class::Usage,
            format!("--tools: there is no tool {name} to serve"),
        ));
    }
    let is_chosen = |tool: &Tool| {
        names.map_or(tool.by_default, |names| names.iter().any(|name| fits(name, tool)))
    };
    Ok(catalog.tools.into_iter().filter(is_chosen).map(|tool| tool.spec).collect())
}
