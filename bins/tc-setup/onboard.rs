//! `tinyclaw onboard`: from nothing to a config that is known to work.

use std::{
    env,
    io::{self, IsTerminal, Read},
};

use dialoguer::{Confirm, Password, Select};
use serde_json::{Value, json};
use tc_config::{
    Settings, input,
    models::{self, Known},
    state,
};
use tc_events::{Class, Failure, OrFail, Output, Result, text};
use tc_http::endpoint;

use crate::{edit, probe};

#[derive(clap::Args)]
pub struct Args {
    /// Take this model, in place of one that is found
    #[arg(short, long, value_name = "PROVIDER/MODEL")]
    model: Option<String>,
    /// Read the provider's key from stdin, and store it if it works
    #[arg(long, requires = "model")]
    key_stdin: bool,
    /// Ask nothing: take the first model found, and set it in a config that is there already
    #[arg(short, long)]
    yes: bool,
}

pub fn run(args: &Args, out: &mut Output) -> Result<()> {
    let settings = Settings::here()?;
    let may_ask = !args.yes && io::stdin().is_terminal() && io::stderr().is_terminal();
    let path = edit::file()?;
    let is_new = !path.exists();
    if !is_new && !args.yes {
        let question = format!("Set the model in {}? The rest of it stays", path.display());
        if !(may_ask && answer(Confirm::new().with_prompt(question).interact())?) {
            let remedy = "pass --yes to set its model and keep the rest";
            return Err(Failure::usage(format!("{} is left as it is; {remedy}", path.display())));
        }
    }

    let wanted = match args.model.clone().or_else(|| env::var("TINYCLAW_MODEL").ok()) {
        Some(model) => model,
        // What the providers have says nothing of what a URL serves.
        None if settings.agent.api_url.is_some() => models::resolve(&settings, None)?.name,
        None => pick(&models::providers(&settings)?, may_ask)?,
    };
    let target = models::resolve(&settings, Some(&wanted))?;
    let key = match (args.key_stdin, target.check_key()) {
        (true, _) => {
            let mut bytes = Vec::new();
            answer(io::stdin().read_to_end(&mut bytes))?;
            Some(input::decode(bytes))
        }
        (_, Err(_)) if may_ask => Some(answer(Password::new().with_prompt("Its key").interact())?),
        _ => None,
    };
    let provider = target.name.split_once('/').filter(|_| settings.agent.api_url.is_none());
    if key.is_some() && provider.is_none() {
        let remedy = format!("give it in {}", models::KEY_VAR);
        return Err(Failure::usage(format!(
            "a key is stored for a provider, not for a URL; {remedy}"
        )));
    }
    if key.is_some() && !target.keys.secrets.is_empty() {
        let remedy = "`tinyclaw models auth add` stores another";
        return Err(Failure::usage(format!(
            "{wanted} has a key in {}; {remedy}",
            target.keys.source
        )));
    }

    text::complain(format_args!("asking {} ...", target.name));
    probe::ask(&target.name, key.as_deref().map(str::trim))?;
    if let Some(((provider, _), key)) = provider.zip(key) {
        models::store_key(provider, &key, true)?;
    }
    let (model, url) = (json!(target.name), settings.agent.api_url.map(Value::from));
    if is_new {
        state::replace(&path, first_config(&model, url.as_ref()).as_bytes())?;
    } else {
        edit::set_value("agent.model", &model)?;
        url.iter().try_for_each(|url| edit::set_value("agent.apiUrl", url))?;
    }
    out.copy(&*text::printable(&format!(
        "{} answered, and is now the model in {}\nTry:  git log | tinyclaw \"summarise this\"",
        target.name,
        path.display()
    )));
    Ok(())
}

/// A model that works here as things stand; else, with a person there, a provider to give a key.
fn pick(providers: &[Known], may_ask: bool) -> Result<String> {
    let mut found: Vec<String> = providers.iter().flat_map(usable).collect();
    if may_ask && found.is_empty() {
        let hosted = providers.iter().filter(|known| known.needs_key());
        found.extend(hosted.filter_map(default_of));
    }
    match found.len() {
        0 => Err(Failure::usage(
            "found no key and no local server. Set a provider's key, such as ANTHROPIC_API_KEY; \
             or start Ollama, llama.cpp or LM Studio; or pass --model with --key-stdin",
        )),
        2.. if may_ask => {
            let shown = found.iter().map(|name| text::printable(name));
            let menu = Select::new().with_prompt("Which model").items(shown).default(0);
            Ok(found.swap_remove(answer(menu.interact())?))
        }
        _ => Ok(found.swap_remove(0)),
    }
}

fn usable(known: &Known) -> Vec<String> {
    if !known.provider.local {
        return default_of(known).filter(|_| known.is_ready()).into_iter().collect();
    }
    let ids = endpoint::served_by(known).into_iter().flatten();
    let for_chat = ids.filter(|id| !id.to_lowercase().contains("embed"));
    for_chat.map(|id| format!("{}/{id}", known.name)).collect()
}

fn default_of(known: &Known) -> Option<String> {
    Some(format!("{}/{}", known.name, known.default_model()?))
}

fn first_config(model: &Value, url: Option<&Value>) -> String {
    let url = url.map(|url| format!("    apiUrl: {url},\n")).unwrap_or_default();
    format!(
        r#"// TinyClaw's settings. `tinyclaw config` shows them all, and `man tinyclaw-config` explains them.
{{
  agent: {{
    model: {model},
{url}    // fallbacks: ["ollama/qwen3"],  // tried in turn when it cannot answer
  }},
  // budget: {{ daily: 5 }},  // USD, over all of your runs
  // security: {{ allow: ["write"] }},  // change the workspace without asking
}}
"#
    )
}

fn answer<T, E: std::fmt::Display>(given: Result<T, E>) -> Result<T> {
    given.or_fail(Class::Input, "no answer")
}
