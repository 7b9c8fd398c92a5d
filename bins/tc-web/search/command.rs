//! A search provider that is a program of the user's.

use std::process::Command;

use serde_json::{Deserializer, json};
use tc_config::{Secrets, paths, settings::web::Web};
use tc_events::{Class, Failure, OrFail, Result};
use tc_extend::child::{self, Job};

use super::Hit;
use crate::{exchange, page::one_line};

pub fn search(query: &str, count: u8, web: &Web, secrets: &Secrets) -> Result<Vec<Hit>> {
    let words = web.search.command.split_first();
    let (program, args) =
        words.ok_or("it is empty").or_fail(Class::Config, "web.search.command")?;
    let mut command = Command::new(paths::expand_home(program.as_ref()));
    secrets.withhold(command.args(args));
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
    let ran =
        child::run(command, job).or_fail(Class::Config, format_args!("cannot run {program}"))?;
    if !ran.ok() {
        let said = one_line(&secrets.redact(&ran.stderr.text()));
        return Err(Failure::new(Class::Unknown, format!("{program}: {}: {said:.500}", ran.end)));
    }
    let lines = ran.stdout.text();
    let hits = Deserializer::from_str(lines.trim_start_matches('\u{feff}')).into_iter();
    let what = format_args!("{program} must print a {{title, url, snippet}} line for each hit");
    hits.collect::<Result<_, _>>().or_fail(Class::Format, what)
}
