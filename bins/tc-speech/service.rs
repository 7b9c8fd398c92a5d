//! What does the work: a provider's OpenAI-style endpoint, or a command of the user's.

use std::io::Read;

use tc_config::Settings;
use tc_events::{Class, Failure, OrFail, Result};
use tc_extend::{
    child::{End, Job},
    executable::Launcher,
};
use tc_http::endpoint::Endpoint;

use crate::{MAX_OUTPUT_BYTES, timeout};

pub enum Service<'a> {
    Command(&'a [String]),
    Model(Model<'a>),
}

pub struct Model<'a> {
    /// Its name at the provider.
    pub id: &'a str,
    provider: &'a str,
    settings: &'a Settings,
}

impl<'a> Service<'a> {
    /// The one that the settings under `section` name.
    pub fn choose(
        section: &str,
        model: Option<&'a str>,
        command: &'a [String],
        settings: &'a Settings,
    ) -> Result<Self> {
        let message = match (model.map(|name| name.split_once('/')), command) {
            (None, []) => format!("set {section}.model or {section}.command; see tc-speech(1)"),
            (None, _) => return Ok(Self::Command(command)),
            (Some(Some((provider, id))), []) => {
                return Ok(Self::Model(Model { id, provider, settings }));
            }
            (Some(None), []) => format!("write {section}.model as PROVIDER/MODEL"),
            (Some(_), _) => format!("set only one of {section}.model and {section}.command"),
        };
        Err(Failure::new(Class::Config, message))
    }
}

/// What a command prints. `words` is not empty.
pub fn run(words: &[String], stdin: &[u8], settings: &Settings) -> Result<Vec<u8>> {
    let (launcher, program) = (Launcher::apart(settings), &words[0]);
    let job =
        Job { stdin, timeout: Some(timeout(settings)), cap: MAX_OUTPUT_BYTES, ..Job::default() };
    let ran = launcher.run(program.as_ref(), &words[1..], job).or_fail(Class::Config, program)?;
    match ran.end {
        End::TimedOut => {
            Err("it took longer than speech.timeoutSec").or_fail(Class::Timeout, program)
        }
        _ if !ran.ok() => Err(launcher.complaint(&ran)).or_fail(Class::Unknown, program),
        _ if ran.stdout.is_cut() => Err(too_large()),
        _ => Ok(ran.stdout.into_bytes()),
    }
}

impl Model<'_> {
    /// The body of the answer to a request at `path`, below the provider's base.
    pub fn post(&self, path: &str, content_type: &str, body: &[u8]) -> Result<Vec<u8>> {
        let endpoint = Endpoint::new(self.settings, self.provider, self.id, path)?;
        let (url, limit) = (&endpoint.url, timeout(self.settings));
        let agent =
            tc_http::config(url, limit, limit)?.timeout_global(Some(limit)).build().new_agent();
        let response = endpoint.post(&agent, content_type, body)?;
        let (status, mut answer) = (response.status().as_u16(), Vec::new());
        let mut reader = response.into_body().into_reader().take(MAX_OUTPUT_BYTES as u64 + 1);
        reader.read_to_end(&mut answer).map_err(|error| tc_http::failure(url, error))?;
        match status {
            200 if answer.len() > MAX_OUTPUT_BYTES => Err(too_large()),
            200 => Ok(answer),
            _ => Err(endpoint.rejection(status, &answer)),
        }
    }
}

fn too_large() -> Failure {
    Failure::new(
        Class::Limit,
        format!("the answer is over the limit of {} MiB", MAX_OUTPUT_BYTES >> 20),
    )
}
