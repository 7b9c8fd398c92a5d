//! What the calls of one turn share, and the way from a call to its result.

use std::{sync::OnceLock, time::Duration};

use serde_json::{Value, json};
use tc_config::{Settings, rule::Leave};
use tc_events::{
    Approval, Decision, Effect, Event, Level, Log, Note, Result, Session, Stamp, ToolCall,
    ToolResult, Turn, Verdict,
};
use tc_extend::{
    child::Job,
    executable::Launcher,
    hooks::{self, Moment},
    tools::{Catalog, Runner},
};

use crate::{
    args::{Answer, Args},
    files::{self, Fence},
    programs::Programs,
    redact::Redactor,
    shell::Shell,
};

/// A call with its verdict, and the arguments that were judged.
pub struct Call {
    pub id: String,
    pub name: String,
    pub args: Value,
    pub verdict: Verdict,
    pub stamp: Stamp,
    pub approval: Option<Approval>,
    /// How many calls run side by side, itself included.
    pub group_size: usize,
}

impl Call {
    pub fn new(call: ToolCall, stamp: Stamp, approval: Option<Approval>) -> Self {
        let mut verdict = call.verdict.unwrap_or_default();
        let args = verdict.args.take().unwrap_or(call.args);
        Self { id: call.id, name: call.name, args, verdict, stamp, approval, group_size: 1 }
    }

    pub fn result(&self, answer: Answer) -> ToolResult {
        let (ok, output) = (answer.is_ok(), answer.unwrap_or_else(|why| why));
        let (id, name) = (self.id.clone(), self.name.clone());
        ToolResult { id, name, ok, output, ..ToolResult::default() }
    }

    fn runs(&self) -> bool {
        self.verdict.decision == Decision::Allow && self.verdict.answer.is_none()
    }
}

/// Which calls a call may run beside.
#[derive(Clone, Copy, PartialEq)]
pub enum Company {
    Readers,
    Tasks,
    Alone,
}

pub struct Workshop {
    pub session: Session,
    pub turn: Turn,
    pub settings: Settings,
    /// Its calls were judged without believing the input's `session` and `turn`.
    pub is_detached: bool,
    redactor: Redactor,
    // A turn pays only for those of these that its calls use.
    catalog: OnceLock<Result<Catalog>>,
    fence: OnceLock<Result<Fence>>,
    shell: OnceLock<Shell>,
    programs: Programs,
}

impl Workshop {
    pub fn new(session: &Session, turn: &Turn) -> Result<Self> {
        let settings = Settings::load(&turn.workspace)?;
        let turn = Turn { workspace: settings.workspace.clone(), ..turn.clone() };
        Ok(Self {
            is_detached: false,
            redactor: Redactor::new(&settings),
            catalog: OnceLock::new(),
            fence: OnceLock::new(),
            shell: OnceLock::new(),
            programs: Programs::new(session, &turn),
            session: session.clone(),
            turn,
            settings,
        })
    }

    pub fn detached() -> Result<Self> {
        Ok(Self { is_detached: true, ..Self::new(&Session::default(), &Turn::default())? })
    }

    pub fn company(&self, call: &Call) -> Company {
        match call.name.as_str() {
            "task" => Company::Tasks,
            "web_search" => Company::Readers,
            // Even commands that only look share `$TMPDIR`, so their order matters.
            "bash" => Company::Alone,
            name if files::reader(name).is_some() || !call.runs() => Company::Readers,
            name if files::writer(name).is_some() => Company::Alone,
            name => {
                let looks = |effect: &Effect| matches!(effect, Effect::Read | Effect::Fetch);
                match self.catalog().ok().and_then(|catalog| catalog.find(name)) {
                    Some(tool) if tool.spec.effects.iter().all(looks) => Company::Readers,
                    _ => Company::Alone,
                }
            }
        }
    }

    /// Starts the programs that `calls` need, from the thread whose end they must share.
    pub fn prepare(&self, calls: &[Call]) {
        // Only a call to another program's tool loads the catalog.
        let Some(Ok(catalog)) = self.catalog.get() else { return };
        let tools = calls.iter().filter(|call| call.runs()).filter_map(|it| catalog.find(&it.name));
        self.programs.start(tools.filter_map(|tool| match tool.runner {
            Runner::Program(program) => Some(program),
            _ => None,
        }));
    }

    /// A call's events, which end in its result, unless it is a sub-agent that parked.
    pub fn run(&self, call: &Call) -> Vec<Event> {
        let Verdict { decision, reason, remedy, answer, .. } = &call.verdict;
        let mut events = Vec::new();
        let mut result = match (decision, answer) {
            (Decision::Allow, Some(answer)) => call.result(Ok(answer.clone())),
            (Decision::Allow, None) => match self.perform(call, &mut events) {
                Ok(Some(result)) => result,
                Ok(None) => return events,
                Err(why) => call.result(Err(why)),
            },
            _ => {
                let remedy = remedy.as_ref().map(|it| format!(" ({it})")).unwrap_or_default();
                call.result(Err(format!("Denied: {reason}{remedy}")))
            }
        };
        for event in &mut events {
            if let Event::Diff(diff) = event {
                self.redactor.redact(&mut diff.patch);
            }
        }
        self.redactor.redact(&mut result.output);
        let notes = self.fire_hooks(call, &mut result);
        events.push(Event::ToolResult(result));
        events.extend(notes);
        events
    }

    fn perform(&self, call: &Call, events: &mut Vec<Event>) -> Answer<Option<ToolResult>> {
        if !call.args.is_object() && !call.args.is_null() {
            return Err("the arguments are not a JSON object".into());
        }
        let (name, args) = (call.name.as_str(), Args(&call.args));
        let leave = Leave::parse(&call.verdict.leave).map_err(|failure| failure.message)?;
        let answer = if let Some(tool) = files::reader(name).or(files::writer(name)) {
            let fence = self.fence.get_or_init(|| Fence::new(&self.settings, &self.turn.deny));
            let fence = fence.as_ref().map_err(ToString::to_string)?;
            let mut files = files::Files::new(fence, call, &leave, &self.redactor);
            let answer = tool(&mut files, args);
            events.extend(files.diffs.into_iter().map(Event::Diff));
            return Ok(Some(ToolResult { attachments: files.images, ..call.result(answer) }));
        } else if name == "bash" {
            self.bash(args, &leave)
        } else {
            match self.catalog()?.find(name).map(|tool| &tool.runner) {
                Some(Runner::Program(name)) => {
                    return self.programs.run(name, call, events).map(Some);
                }
                Some(Runner::Executable(path)) => self.drop_in(path, &call.args),
                _ => Err(format!("there is no tool {name}")),
            }
        };
        Ok(Some(call.result(answer)))
    }

    fn bash(&self, args: Args, leave: &Leave) -> Answer {
        let command = args.text("command")?;
        if leave.write || leave.host || !leave.write_paths.is_empty() {
            self.redactor.check_write(b"", command.as_bytes())?;
        }
        let shell = self.shell.get_or_init(|| Shell::new(&self.settings, &self.turn.deny));
        shell.run(&command, args.number("timeout_s")?, leave)
    }

    fn drop_in(&self, path: &std::path::Path, args: &Value) -> Answer {
        let stdin = if args.is_null() { "{}\n".into() } else { format!("{args}\n") };
        let timeout = Duration::from_secs(self.settings.sandbox.timeout_seconds.get());
        let job = Job { stdin: stdin.as_bytes(), timeout: Some(timeout), ..Job::default() };
        let launcher = Launcher::new(&self.settings);
        let finished = launcher.run(path, &[], job)?;
        let output = finished.stdout.text();
        match finished.ok() {
            true if output.is_empty() => Ok("[no output]".into()),
            true => Ok(output),
            false => {
                let complaint = launcher.complaint(&finished);
                Err(format!("{}\n[{complaint}]", output.trim_end()).trim_start().into())
            }
        }
    }

    /// Lets `tool_end` hooks change the result, and gives what else they had to say.
    fn fire_hooks(&self, call: &Call, result: &mut ToolResult) -> Vec<Event> {
        let mut reply = hooks::fire(&self.settings, Moment::ToolEnd, || {
            json!({
                "id": call.id, "name": call.name, "args": call.args, "session": self.session.id,
                "ok": result.ok, "output": result.output,
            })
        });
        if let Some(Value::String(output)) = reply.transform.remove("output") {
            result.output = output;
            self.redactor.redact(&mut result.output);
        }
        let notes = reply.inject.into_iter().map(|text| Event::Note(Note { text }));
        let warn = |message| Event::Log(Log { level: Level::Warn, message });
        notes.chain(reply.warnings.into_iter().map(warn)).collect()
    }

    fn catalog(&self) -> Answer<&Catalog> {
        let catalog = self.catalog.get_or_init(|| Catalog::ours(&self.settings));
        catalog.as_ref().map_err(ToString::to_string)
    }
}
