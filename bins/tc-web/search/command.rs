//! A search provider that is a program of the user's.

use serde_json::{Deserializer, json};
use tc_config::Settings;
use tc_events::{Class, OrFail, Result};
use tc_extend::{
    child::{self, Job},
    executable::Launcher,
};

use super::Hit;
use crate::{exchange, page::one_line};

pub fn search(query: &str, count: u8, settings: &Settings) -> Result<Vec<Hit>> {
    let (web, launcher) = (&settings.web, Launcher::apart(settings));
    let words = web.search.command.split_first();
    let (program, args) =
        words.ok_or("it is empty").or_fail(Class::Config, "web.search.command")?;
    let mut command = launcher.command(program.as_ref(), args);
    if let Some(key) = &web.search.api_key {
        command.env("SEARCH_API_KEY", key.reveal()?);
    }
    let request = format!("{}\n", json!({ "query": query, "count": count }));
    let job = Job {
        stdin: request.as_bytes(),
        timeout: Some(exchange::timeout(web)),
        cap: exchange::max_bytes(web) as usize,
        ..Job::default()
    };
    let ran = child::run(command, job).map_err(|error| launcher.explain(program.as_ref(), &error));
    let ran = ran.or_fail(Class::Config, program)?;
    if !ran.ok() {
        return Err(one_line(&launcher.complaint(&ran))).or_fail(Class::Unknown, program);
    }
    let lines = ran.stdout.text();
    let hits = Deserializer::from_str(lines.trim_start_matches('\u{feff}')).into_iter();
    let what = format_args!("{program} must print a {{title, url, snippet}} line for each hit");
    hits.collect::<Result<_, _>>().or_fail(Class::Format, what)
}
