//! The tools that there are, and which of them a run offers.

use std::{
    path::{self, PathBuf},
    process::Stdio,
};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tc_config::{
    Settings, paths, program,
    rule::{Rule, Subject},
    trust::Trust,
};
use tc_events::{
    Class, Effect, Failure, Kind, OrFail, Origin, Reader, Result, Schema, ToolSpec, Via,
};

use crate::{drop_in, mcp};

/// The longest name that every provider takes.
pub const MAX_NAME_BYTES: usize = 64;

/// Words that mean something else in a rule or in `--tools`.
const RESERVED: [&str; 5] = ["read", "write", "net", "host", "none"];

/// The program that runs every call, itself or through another.
const STAGE: &str = "tc-tool";

macro_rules! programs {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../tools/", $name, ".json")))),*] };
}

/// Our programs that have tools, each with the specs in `tools/PROGRAM.json`.
const PROGRAMS: &[(&str, &str)] = &programs![
    "tc-tool",
    "tc-web",
    "tc-memory",
    "tc-dispatch",
    "tc-speech",
    "tc-cron",
    "tc-channel",
    "tc-gateway"
];

/// Every tool that a run could offer.
#[derive(Debug, Default, Serialize)]
#[serde(tag = "type", rename = "tools")]
pub struct Catalog {
    /// In the order that the model sees them.
    pub tools: Vec<Tool>,
    /// Tools that were skipped, and why.
    #[serde(skip)]
    pub warnings: Vec<String>,
}

/// A tool in the catalog.
#[derive(Debug, Serialize)]
pub struct Tool {
    /// What the model and policy see.
    #[serde(flatten)]
    pub spec: ToolSpec,
    /// Whether it is offered without being named.
    #[serde(rename = "default")]
    pub by_default: bool,
    /// The front ends in which an owner is offered it without naming it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub via: Vec<Via>,
    /// What runs its calls.
    #[serde(skip)]
    pub runner: Runner,
}

impl Tool {
    /// An extension's tool. To install it is to want it offered.
    pub fn extension(spec: ToolSpec, runner: Runner) -> Self {
        Self { spec, by_default: true, via: Vec::new(), runner }
    }

    /// Whether a turn from `origin` offers it when no list names it.
    pub fn is_usual(&self, origin: &Origin) -> bool {
        self.by_default || !origin.guest && self.via.contains(&origin.via)
    }
}

/// What runs a tool's calls.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Runner {
    /// The tool stage itself.
    #[default]
    Stage,
    /// `PROGRAM tool`, which takes `session`, `turn` and the judged call, and gives the result.
    Program(&'static str),
    /// A file that takes the arguments on stdin, and answers on stdout.
    Executable(PathBuf),
}

/// A tool in a list: its spec, and when it is offered. With no condition, one of ours must be named.
#[derive(Deserialize)]
struct Listed {
    // serde cannot flatten a spec, as it holds raw text.
    name: String,
    #[serde(default)]
    description: String,
    #[serde(default)]
    parameters: Schema,
    #[serde(default = "ToolSpec::undeclared")]
    effects: Vec<Effect>,
    /// It is always offered.
    default: Option<bool>,
    /// It is offered when one of these settings, such as `browser.enabled`, is given. The first that
    /// is given decides, so `false` keeps it off.
    #[serde(default)]
    when: Vec<String>,
    /// It is offered to owners in these front ends.
    #[serde(default)]
    via: Vec<Via>,
}

impl Catalog {
    /// The tools of the tool stage, which the settings may have replaced.
    pub fn load(settings: &Settings) -> Result<Self> {
        let listed = match settings.stages.tool.is_empty() {
            true => None,
            false => Self::listed_by_stage(settings)?,
        };
        listed.map_or_else(|| Self::ours(settings), Ok)
    }

    /// The tools that `tc-tool` runs: the built-in ones, then those of extensions.
    pub fn ours(settings: &Settings) -> Result<Self> {
        let mut catalog = Self::default();
        for (program, specs) in PROGRAMS {
            catalog.add_program(settings, program, specs)?;
        }
        drop_in::add_folder(&mut catalog, settings, &paths::config_dir()?.join("tools"));
        for folder in &settings.tools.folders {
            let folder = paths::expand_home(folder);
            match path::absolute(&folder) {
                Ok(folder) if folder.exists() => {
                    drop_in::add_folder(&mut catalog, settings, &folder)
                }
                _ => catalog
                    .warnings
                    .push(format!("tools.folders: there is no {}", folder.display())),
            }
        }
        if settings.trust == Trust::Trusted {
            let folder = settings.workspace.join(paths::WORKSPACE_DIR).join("tools");
            drop_in::add_folder(&mut catalog, settings, &folder);
        }
        mcp::add_servers(&mut catalog, settings);
        catalog.enable(&settings.tools.enable);
        Ok(catalog)
    }

    /// Adds an extension's tool, or says why it cannot be one. The first of a name wins.
    pub fn add(&mut self, tool: Tool) -> Result<(), String> {
        let name = tool.spec.name.as_str();
        if !(1..=MAX_NAME_BYTES).contains(&name.len()) || !name.chars().all(fits_a_name) {
            return Err(format!(
                "its name, {name:?}, must be 1 to {MAX_NAME_BYTES} of A-Z a-z 0-9 _ -"
            ));
        }
        if RESERVED.contains(&name) || self.find(name).is_some() {
            return Err(format!("the name {name} is taken"));
        }
        self.tools.push(tool);
        Ok(())
    }

    /// The tool of this name.
    pub fn find(&self, name: &str) -> Option<&Tool> {
        self.tools.iter().find(|tool| tool.spec.name == name)
    }

    /// Refuses a rule that names no tool: a misspelt `--deny` would guard nothing, in silence.
    pub fn check_rules(&self, option: &str, rules: &[Rule]) -> Result<()> {
        let names = || self.tools.iter().map(|tool| tool.spec.name.as_str());
        let names_nothing = |rule: &&Rule| {
            matches!(rule.subject, Subject::Tool(_)) && !names().any(|name| rule.names(name))
        };
        let Some(rule) = rules.iter().find(names_nothing) else { return Ok(()) };
        let tools = names().collect::<Vec<_>>().join(", ");
        let message = format!(
            "{option} {rule}: a rule is read, write, net, host or one of the tools: {tools}"
        );
        Err(Failure::new(Class::Usage, message))
    }

    fn enable(&mut self, names: &[String]) {
        for name in names {
            match self.tools.iter_mut().find(|tool| tool.spec.name == *name) {
                Some(tool) => tool.by_default = true,
                None => self.warnings.push(format!(
                    "tools.enable: there is no tool {name}; `tc-tool list` shows them all"
                )),
            }
        }
    }

    fn add_program(
        &mut self,
        settings: &Settings,
        program: &'static str,
        specs: &str,
    ) -> Result<()> {
        let runner = match program {
            STAGE => Runner::Stage,
            _ if is_installed(program) => Runner::Program(program),
            _ => return Ok(()),
        };
        self.add_list(settings, specs, &runner, false)
            .or_fail(Class::Unknown, format_args!("the tools of {program}"))
    }

    fn add_list(
        &mut self,
        settings: &Settings,
        list: &str,
        runner: &Runner,
        unless_told: bool,
    ) -> serde_json::Result<()> {
        for listed in serde_json::from_str::<Vec<Listed>>(list)? {
            let Listed { name, description, parameters, effects, default, when, via } = listed;
            let spec = ToolSpec { name, description, parameters, effects };
            let by_default = default.unwrap_or(unless_told)
                || when.iter().find_map(|key| switch(settings, key)) == Some(true);
            self.tools.push(Tool { spec, by_default, via, runner: runner.clone() });
        }
        Ok(())
    }

    /// A stage that only filters events knows no `list`, and gives nothing.
    fn listed_by_stage(settings: &Settings) -> Result<Option<Self>> {
        let mut command = program::stage_command(settings, "tool");
        command.arg("list").stdin(Stdio::null());
        let output = command.output().map_err(|error| program::cannot_start(&command, &error))?;
        let mut lines = Reader::new(output.stdout.as_slice());
        while let Some(line) = lines.read()? {
            if line.kind() == Ok(Kind::Tools) {
                let mut catalog = Self::default();
                let added = serde_json::from_slice(line.bytes).and_then(|event: Value| {
                    catalog.add_list(settings, &event["tools"].to_string(), &Runner::Stage, true)
                });
                added.or_fail(Class::Config, "the tools that `stages.tool` lists")?;
                return Ok(Some(catalog));
            }
        }
        Ok(None)
    }
}

/// Whether every provider takes this character in a tool's name.
pub fn fits_a_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_-".contains(c)
}

fn is_installed(program: &str) -> bool {
    program::path(program).is_absolute() || program::is_on_path(program)
}

/// Whether the setting `key` turns a tool on or off; nothing, if it is missing or empty.
fn switch(settings: &Settings, key: &str) -> Option<bool> {
    match key.split('.').fold(&settings.merged, |value, name| &value[name]) {
        Value::Null => None,
        Value::Bool(is_on) => Some(*is_on),
        Value::Array(items) if items.is_empty() => None,
        Value::Object(fields) if fields.is_empty() => None,
        _ => Some(true),
    }
}
