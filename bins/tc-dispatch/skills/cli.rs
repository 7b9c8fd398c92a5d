//! `tinyclaw skills list|show|create`.

use std::{fmt::Write as _, fs::File, io::Write as _};

use serde_json::json;
use tc_config::{Settings, state};
use tc_events::{Class, Failure, OrFail, Result, text};

use super::{MAIN_FILE, Skill, Skills, own_dir, skill::is_name};
use crate::{Workspace, commands};

const TEMPLATE: &str = "\
description: Say what this skill does, and when to use it
argument-hint: <subject>
---

Write here the steps to follow for $ARGUMENTS.
";

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    verb: Option<Verb>,
    /// Print a JSON object for each skill
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    workspace: Workspace,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// List the skills, with their descriptions
    List,
    /// Show a skill and where it is
    Show { name: String },
    /// Start a new skill, and print its path
    Create {
        name: String,
        /// Put it in the workspace's .agents/skills, and not in your own folder
        #[arg(long)]
        here: bool,
    },
}

/// What to print.
pub fn run(args: Args) -> Result<String> {
    let settings = args.workspace.settings()?;
    let skills = Skills::load(&settings)?;
    match args.verb.unwrap_or(Verb::List) {
        Verb::List => {
            skills.broken.iter().for_each(text::complain);
            let skills = skills.all();
            Ok(if args.json { skills.iter().map(as_json).collect() } else { table(&skills) })
        }
        Verb::Show { name } => {
            let skill = skills.find(name.trim_start_matches('/'))?;
            let skill = skill.ok_or_else(|| {
                Failure::usage(format!("there is no skill {name}; `tinyclaw skills` lists them"))
            })?;
            Ok(if args.json { as_json(&skill) } else { show(&skill) })
        }
        Verb::Create { name, here } => create(&settings, &name, here),
    }
}

fn table(skills: &[Skill]) -> String {
    let width = skills.iter().map(|skill| skill.name.chars().count()).max().unwrap_or_default();
    skills.iter().fold(String::new(), |mut table, Skill { name, description, .. }| {
        let _ = writeln!(table, "{name:width$}  {description}");
        table
    })
}

fn as_json(skill: &Skill) -> String {
    let Skill { name, description, hint, body, .. } = skill;
    let path = skill.path.as_ref().map(|path| path.to_string_lossy());
    format!(
        "{}\n",
        json!({"name": name, "description": description, "hint": hint, "path": path, "body": body})
    )
}

fn show(skill: &Skill) -> String {
    let usage = format!("/{} {}", skill.name, skill.hint);
    let source = skill.path.as_ref().map_or("built in".into(), |path| path.to_string_lossy());
    let files: String = skill.files().iter().flat_map(|file| ["  ", file, "\n"]).collect();
    format!("{}\n{}\n{source}\n{files}\n{}\n", usage.trim_end(), skill.description, skill.body)
}

fn create(settings: &Settings, name: &str, here: bool) -> Result<String> {
    if !is_name(name) || name.ends_with(".md") {
        return Err(Failure::usage(format!(
            "{name:?} cannot be a skill's name: use letters, digits and dashes"
        )));
    }
    if commands::is_reserved(name) {
        return Err(Failure::usage(format!("/{name} is a command already; choose another name")));
    }
    let dir = if here { settings.workspace.join(".agents/skills") } else { own_dir()? };
    let path = dir.join(name).join(MAIN_FILE);
    if let Some(taken) =
        [&path, &dir.join(format!("{name}.md"))].into_iter().find(|path| path.exists())
    {
        return Err(Failure::usage(format!(
            "{} is there already; edit it, or choose another name",
            taken.display()
        )));
    }
    state::make_dir(&dir.join(name))?;
    let written =
        File::create_new(&path).and_then(|mut file| write!(file, "---\nname: {name}\n{TEMPLATE}"));
    written.or_fail(Class::Storage, format_args!("cannot write {}", path.display()))?;
    Ok(format!("{}\n", path.display()))
}
