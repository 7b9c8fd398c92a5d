//! `tinyclaw doctor`: one line for each thing that a run depends on.

use std::{os::unix::fs::MetadataExt, process::Stdio};

use serde::Serialize;
use tc_config::{Settings, confine, models, paths, program, state, trust::Trust};
use tc_events::{Class, Failure, OrFail, Output, Result, exit, text};
use tc_extend::tools::Catalog;

use crate::probe;

const STAGES: [&str; 7] =
    ["tinyclaw", "tc-dispatch", "tc-session", "tc-model", "tc-policy", "tc-tool", "tc-render"];

#[derive(clap::Args)]
pub struct Args {
    /// Print a JSON line for each check
    #[arg(long)]
    json: bool,
    /// Send the model no request
    #[arg(long)]
    offline: bool,
}

#[derive(Serialize)]
struct Finding {
    status: Status,
    detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    remedy: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Ok,
    /// Runs work, but not as well as they could.
    Warn,
    Fail,
}

struct Report<'a> {
    out: &'a mut Output,
    as_json: bool,
    exit: u8,
}

pub fn run(args: &Args, out: &mut Output) -> Result<u8> {
    let mut report = Report { out, as_json: args.json, exit: 0 };
    report.add("stages", stages())?;
    report.add("state", state_folder())?;
    let settings = match Settings::here() {
        Ok(settings) => settings,
        Err(failure) => {
            report.add("config", fail(failure, "correct that; nothing else can be checked"))?;
            return Ok(report.exit);
        }
    };
    report.add("config", config(&settings)?)?;
    report.add("sandbox", sandbox(&settings))?;
    report.add("tools", tools(&settings))?;
    match keys(&settings) {
        Ok((model, finding)) => {
            report.add("keys", finding)?;
            if !args.offline {
                report.add("provider", provider(&model))?;
            }
        }
        Err(failure) => report.add("keys", fail(failure, "`tinyclaw onboard` sets a model up"))?,
    }
    Ok(report.exit)
}

fn stages() -> Finding {
    let ours = env!("CARGO_PKG_VERSION");
    let fault = |name: &&str| {
        let mut command = program::command(name);
        let printed = match command.arg("--version").stdin(Stdio::null()).output() {
            Ok(output) => String::from_utf8_lossy(&output.stdout).into_owned(),
            Err(error) => return Some(format!("{name}: {error}")),
        };
        let theirs = printed.split_whitespace().last().unwrap_or("of no version");
        (theirs != ours).then(|| format!("{name} is {theirs}"))
    };
    match STAGES.iter().filter_map(fault).collect::<Vec<_>>().join("; ") {
        faults if faults.is_empty() => ok(format!("all are version {ours}")),
        faults => fail(faults, format!("install all of version {ours} into one folder")),
    }
}

fn state_folder() -> Finding {
    let check = || -> Result<Finding> {
        let dir = paths::sessions_dir()?;
        state::make_dir(&dir)?;
        let shown = dir.display();
        let meta = tempfile::tempfile_in(&dir).and_then(|_| dir.metadata());
        Ok(match meta.or_fail(Class::Storage, &shown)?.mode() & 0o077 {
            0 => ok(format!("transcripts are kept in {shown}")),
            _ => warn(format!("others can list {shown}"), format!("chmod 700 {shown}")),
        })
    };
    check().unwrap_or_else(|it| fail(it, "make it writable, or set TINYCLAW_HOME to another"))
}

fn config(settings: &Settings) -> Result<Finding> {
    let path = paths::config_file()?;
    let own = settings.workspace.join(paths::WORKSPACE_DIR);
    Ok(match path.exists() {
        _ if matches!(settings.trust, Trust::Untrusted | Trust::Lapsed) => {
            warn(format!("{} is ignored", own.display()), "read it, then run `tinyclaw trust`")
        }
        true => ok(format!("{} is valid", path.display())),
        false => ok(format!("the defaults hold, as there is no {}", path.display())),
    })
}

fn sandbox(settings: &Settings) -> Finding {
    let detail = confine::describe(settings);
    match confine::check(settings) {
        Ok(_) => ok(detail),
        Err(_) => warn(detail, "use Linux 6.2 or later with Landlock on, or a container engine"),
    }
}

fn tools(settings: &Settings) -> Finding {
    match Catalog::load(settings) {
        Ok(all) if all.warnings.is_empty() => ok(format!("{} can be offered", all.tools.len())),
        Ok(all) => warn(all.warnings.join("; "), "mend or remove what is named"),
        Err(failure) => fail(failure, "correct `stages.tool`"),
    }
}

/// The default model, and where its keys come from.
fn keys(settings: &Settings) -> Result<(String, Finding)> {
    let model = models::choose(settings, None)?;
    let keys = models::resolve(settings, Some(&model))?.or_general_key().keys;
    keys.secrets.iter().try_for_each(|secret| secret.reveal().map(drop))?;
    let finding = ok(match keys.secrets.len() {
        0 => format!("{model} needs none"),
        count => format!("{model} has {count}, from {}", keys.source),
    });
    Ok((model, finding))
}

fn provider(model: &str) -> Finding {
    let Err(failure) = probe::ask(model, None) else { return ok(format!("{model} answered")) };
    let Failure { class, message, .. } = failure;
    let remedy = match class {
        Class::Auth => "correct the key; `tinyclaw models auth add` stores one",
        Class::Billing => "add credit to the account",
        Class::RateLimit | Class::Overload => "try again later, or set agent.fallbacks",
        Class::Timeout => "start the server, or check its address and any proxy",
        _ => "check the model's name against `tinyclaw models`",
    };
    fail(message, remedy)
}

fn ok(detail: String) -> Finding {
    Finding { status: Status::Ok, detail, remedy: None }
}

fn warn(detail: impl ToString, remedy: impl Into<String>) -> Finding {
    Finding { status: Status::Warn, detail: detail.to_string(), remedy: Some(remedy.into()) }
}

fn fail(detail: impl ToString, remedy: impl Into<String>) -> Finding {
    Finding { status: Status::Fail, ..warn(detail, remedy) }
}

impl Report<'_> {
    fn add(&mut self, check: &str, finding: Finding) -> Result<()> {
        #[derive(Serialize)]
        struct Row<'a> {
            check: &'a str,
            #[serde(flatten)]
            finding: Finding,
        }
        if finding.status == Status::Fail {
            self.exit = exit::FAILED;
        }
        let line = if self.as_json {
            serde_json::to_string(&Row { check, finding }).or_fail(Class::Unknown, check)?
        } else {
            let status = format!("{:?}", finding.status).to_lowercase();
            let remedy = finding.remedy.map(|remedy| format!("\n{:14} -> {remedy}", ""));
            let line = format!("{status:4}  {check:8} {}", finding.detail);
            text::printable(&(line + &remedy.unwrap_or_default())).into_owned()
        };
        self.out.copy(line);
        self.out.flush()
    }
}
