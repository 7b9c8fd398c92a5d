//! `invoke_skill`, which `tc-dispatch tool` answers.

use serde::Deserialize;
use tc_config::Settings;
use tc_events::{Class, Failure, OrFail, Result};
use tc_extend::calls::Call;

use super::Skills;

#[derive(Deserialize)]
struct Arguments {
    skill: String,
    args: Option<String>,
    file: Option<String>,
}

pub fn answer(call: Call<'_>) -> Result<String> {
    let Arguments { skill: name, args, file } = call.arguments()?;
    let skills = Skills::load(&Settings::load(&call.turn.workspace)?)?;
    let Some(skill) = skills.find(name.trim_start_matches('/'))? else {
        let known: Vec<_> =
            skills.all().into_iter().filter(|it| it.for_model).map(|it| it.name).collect();
        return Err(Failure::usage(format!(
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
            Err(Failure::usage(format!("only the user can start this skill, with /{}", skill.name)))
        }
    }
}
