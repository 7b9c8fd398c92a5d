//! What the calls of one turn share, and the way from a call to its result.

use std::{
    path::Path,
    sync::{Arc, OnceLock},
    time::Duration,
};

use serde_json::{Value, json};
use tc_config::{
    Settings,
    access::Access,
    rule::{Leave, Rule},
};
use tc_events::{
    Decision, Effect, Event, Level, Log, Note, Result, Session, ToolResult, Turn, Verdict,
};
use tc_extend::{
    args::Args,
    child::{Hold, Job},
    executable::Launcher,
    hooks::{self, Moment},
    tools::{Catalog, Runner},
};

use crate::{
    call::{Answer, Call},
    files::{self, Fence, Files},
    programs::Programs,
    redact::Redactor,
    shell::{Shell, may_write},
    small, task,
};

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
    redactor: Redactor,
    // A turn pays only for those of these that its calls use.
    catalog: OnceLock<Result<Catalog>>,
    access: OnceLock<Result<Arc<Access>>>,
    shell: OnceLock<Shell>,
    programs: Programs,
}

impl Workshop {
    pub fn new(session: &Session, turn: &Turn) -> Result<Self> {
        let settings = Settings::load(&turn.workspace)?;
        let turn = Turn { workspace: settings.workspace.clone(), ..turn.clone() };
        let sessions = turn.origin.parent.iter().chain([&session.id]).cloned().collect();
        Ok(Self {
            redactor: Redactor::new(&settings, sessions),
            catalog: OnceLock::new(),
            access: OnceLock::new(),
            shell: OnceLock::new(),
            programs: Programs::new(session, &turn),
            session: session.clone(),
            turn,
            settings,
        })
    }

    pub fn resume(&mut self, turn: Turn) {
        self.programs.resume(&turn);
        self.turn = turn;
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
        result.redacted |= self.redactor.redact(&mut result.output);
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
        if let Some(tool) = files::reader(name).or(files::writer(name)) {
            let fence = self.fence(name, leave).map_err(|failure| failure.message)?;
            let mut files = Files::new(&call.id, fence, &self.redactor);
            let hold = files::writer(name).map(|_| Hold::new()).transpose();
            let hold = hold.map_err(|error| error.to_string())?;
            let answer = tool(&mut files, args);
            // After a signal nobody stores the `diff`, without which `undo` would miss the change.
            if hold.as_ref().and_then(Hold::caught).is_some() {
                files.take_back();
            }
            events.extend(files.diffs.into_iter().map(Event::Diff));
            return Ok(Some(ToolResult { attachments: files.images, ..call.result(answer) }));
        }
        let answer = match name {
            "task" => return task::run(self, call, events),
            "bash" => self.bash(args, &leave),
            "calculator" => small::calculator(args),
            "date_time" => small::date_time(args, &self.settings),
            "echo" => Ok(args.text("text")?.into()),
            // Policy parks it, and the person's answer comes in its verdict.
            "ask_user" => Err("nobody answered".into()),
            _ => match self.catalog()?.find(name).map(|tool| &tool.runner) {
                Some(Runner::Program(name)) => {
                    return self.programs.run(name, call, events).map(Some);
                }
                Some(Runner::Executable(path)) => self.drop_in(path, &call.args),
                _ => Err(format!("there is no tool {name}")),
            },
        };
        Ok(Some(call.result(answer)))
    }

    fn fence(&self, tool: &str, leave: Leave) -> Result<Fence> {
        let access = self.access.get_or_init(|| Access::new(&self.settings).map(Arc::new));
        let mut deny = Rule::parse_all(&self.turn.deny)?;
        deny.extend(self.settings.security.deny.iter().cloned());
        Ok(Fence::new(access.clone()?, &deny, tool, leave))
    }

    fn bash(&self, args: Args, leave: &Leave) -> Answer {
        let command = args.text("command")?;
        if may_write(leave) {
            self.redactor.check_write(b"", command.as_bytes())?;
        }
        let shell = self.shell.get_or_init(|| Shell::new(&self.settings, &self.turn.deny));
        shell.run(&command, args.number("timeout_s")?, leave)
    }

    fn drop_in(&self, path: &Path, args: &Value) -> Answer {
        let stdin = if args.is_null() { "{}\n".into() } else { format!("{args}\n") };
        let timeout = Duration::from_secs(self.settings.sandbox.timeout_sec.get());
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
            result.redacted |= self.redactor.redact(&mut result.output);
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
