//! Our own keys and tokens: how settings give them, and how they are kept from everything else.

mod mask;
mod shapes;

use std::{
    borrow::Cow,
    env, fmt, fs,
    path::PathBuf,
    process::{Command, Stdio},
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tc_events::{Class, OrFail, Result};
use url::Url;

pub use self::{
    mask::{is_variable, mask},
    shapes::redact_shapes,
};
use crate::{Settings, input, paths};

/// What stands in the place of a secret.
pub const MARK: &str = "[REDACTED]";

/// A shorter value is a placeholder for a server that wants no key, and would match ordinary words.
const SHORTEST: usize = 8;

/// How providers name the variables that hold their keys.
const KEY_SUFFIXES: [&str; 5] =
    ["_API_KEY", "_API_KEYS", "_API_TOKEN", "_AUTH_TOKEN", "_GATEWAY_TOKEN"];

/// A key or a token: text in which `${NAME}` is a variable, a file that holds it, or a command that prints it.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "expected \"${VARIABLE}\", {file: PATH} or {command: [...]}"
)]
#[allow(missing_docs)]
pub enum Secret {
    Text(String),
    File { file: PathBuf },
    Command { command: Vec<String> },
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(MARK)
    }
}

impl Secret {
    /// The value, without white space around it.
    pub fn reveal(&self) -> Result<String> {
        let value = match self {
            Self::Text(text) => expand(text)?,
            Self::File { file } => {
                let read = fs::read(paths::expand_home(file));
                input::decode(read.or_fail(
                    Class::Config,
                    format_args!("cannot read the secret in {}", file.display()),
                )?)
            }
            Self::Command { command } => {
                let (program, args) = command
                    .split_first()
                    .ok_or("it is empty")
                    .or_fail(Class::Config, "a secret's command")?;
                let what = format_args!("cannot get a secret from {program}");
                let output = Command::new(program)
                    .args(args)
                    // `python3 -m` and its like would take code from the workspace.
                    .current_dir("/")
                    .stdin(Stdio::null())
                    .stderr(Stdio::inherit())
                    .output();
                let output = output.or_fail(Class::Config, what)?;
                output
                    .status
                    .success()
                    .then_some(())
                    .ok_or(output.status)
                    .or_fail(Class::Config, what)?;
                input::decode(output.stdout)
            }
        };
        Ok(value.trim().into())
    }
}

/// `text` with each `${NAME}` replaced by that variable.
pub fn expand(text: &str) -> Result<String> {
    variables_in(text).try_fold(text.to_owned(), |text, name| {
        let value =
            env::var(name).or_fail(Class::Config, format_args!("the settings need ${{{name}}}"))?;
        Ok(text.replace(&format!("${{{name}}}"), &value))
    })
}

fn variables_in(text: &str) -> impl Iterator<Item = &str> {
    text.split("${").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0))
}

/// Whether a setting of this name holds a [`Secret`], or a list of them.
pub fn is_secret_setting(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let is_header = ["-key", "-auth", "cookie"].iter().any(|end| name.ends_with(end));
    let name = name.replace(['_', '-'], "");
    let ends = ["apikey", "apikeys", "token", "secret", "password", "authorization"];
    is_header || ends.iter().any(|end| name.ends_with(end))
}

/// All the secrets that this process can know without running a command.
#[derive(Clone, Default)]
pub struct Secrets {
    /// Longest first, so that a key that holds another is redacted whole.
    values: Vec<String>,
    variables: Vec<String>,
    files: Vec<PathBuf>,
}

impl Secrets {
    /// Those of the settings and of the environment.
    pub fn gather(settings: &Settings) -> Self {
        let mut secrets = Self::default();
        secrets.search(&settings.merged, false);
        for (name, value) in env::vars_os() {
            if let (Some(name), Some(value)) = (name.to_str(), value.to_str())
                && KEY_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
            {
                secrets.variables.push(name.into());
                value.split(',').for_each(|key| secrets.add(key));
            }
        }
        secrets
    }

    /// Adds one that was learnt later.
    pub fn add(&mut self, value: &str) {
        let value = value.trim();
        if value.len() >= SHORTEST && !self.values.iter().any(|known| known == value) {
            let at = self.values.partition_point(|known| known.len() > value.len());
            self.values.insert(at, value.into());
        }
    }

    /// The files that the settings take secrets from.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// `text` with [`MARK`] for each secret.
    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.values.iter().fold(text.into(), |text, value| replace(text, value))
    }

    /// As [`Self::redact`], for a line of JSON: only strings are changed, however they were escaped.
    pub fn redact_json<'a>(&self, json: &'a str) -> Cow<'a, str> {
        let may_hold = |value: &String| {
            let plain = value
                .split(|c: char| !c.is_ascii_graphic() || "\"\\/".contains(c))
                .max_by_key(|part| part.len());
            contains(json, plain.unwrap_or_default())
        };
        let suspect = self.values.iter().any(may_hold).then(|| serde_json::from_str::<Value>(json));
        match suspect {
            Some(Ok(mut value)) => match self.redact_value(&mut value) {
                true => value.to_string().into(),
                false => json.into(),
            },
            _ => json.into(),
        }
    }

    /// Redacts every string within `value`, and says whether any changed.
    pub fn redact_value(&self, value: &mut Value) -> bool {
        let any = |changed: bool, inner: &mut Value| self.redact_value(inner) | changed;
        match value {
            Value::Array(items) => items.iter_mut().fold(false, any),
            Value::Object(fields) => fields.values_mut().fold(false, any),
            Value::String(text) => match self.redact(text) {
                Cow::Owned(redacted) => {
                    *text = redacted;
                    true
                }
                Cow::Borrowed(_) => false,
            },
            _ => false,
        }
    }

    /// Takes every secret, and what only our own programs should see, out of a command's environment.
    pub fn withhold(&self, command: &mut Command) {
        for (name, value) in env::vars_os() {
            let (text, value) = (name.to_string_lossy(), value.to_string_lossy());
            let is_ours = text.starts_with("TINYCLAW_") && text != "TINYCLAW_HOME";
            let holds_one = self.values.iter().any(|secret| value.contains(secret));
            if is_ours || holds_one || self.variables.iter().any(|known| *known == text) {
                command.env_remove(&name);
            }
        }
    }

    fn search(&mut self, value: &Value, is_secret: bool) {
        match value {
            Value::Array(items) => items.iter().for_each(|item| self.search(item, is_secret)),
            Value::Object(fields) if !is_secret => {
                fields.iter().for_each(|(name, inner)| self.search(inner, is_secret_setting(name)));
            }
            _ if is_secret => self.learn(value),
            Value::String(text) if text.contains("://") && text.contains(['@', '?']) => {
                Url::parse(text).iter().for_each(|url| self.learn_from_url(url));
            }
            _ => {}
        }
    }

    fn learn_from_url(&mut self, url: &Url) {
        // With its name, as a password such as `postgres` is also a word.
        url.password().inspect(|password| self.add(&format!("{}:{password}@", url.username())));
        let pairs = url.query().unwrap_or_default().split('&').filter_map(|it| it.split_once('='));
        let keys = pairs.filter(|(name, _)| *name == "key" || is_secret_setting(name));
        keys.for_each(|(_, value)| self.add(value));
    }

    fn learn(&mut self, value: &Value) {
        let secret = match Secret::deserialize(value) {
            Ok(Secret::Command { .. }) | Err(_) => return,
            Ok(secret) => secret,
        };
        match &secret {
            Secret::Text(text) => {
                for name in variables_in(text) {
                    self.variables.push(name.into());
                    self.add(&env::var(name).unwrap_or_default());
                }
            }
            Secret::File { file } => self.files.push(paths::expand_home(file)),
            Secret::Command { .. } => {}
        }
        // One that cannot be read cannot leak, and whoever needs it will say so.
        self.add(&secret.reveal().unwrap_or_default());
    }
}

fn contains(text: &str, part: &str) -> bool {
    // The standard library's search is far quicker for up to 32 bytes.
    text.contains(&part[..part.floor_char_boundary(32)]) && text.contains(part)
}

fn replace<'a>(text: Cow<'a, str>, secret: &str) -> Cow<'a, str> {
    if contains(&text, secret) { text.replace(secret, MARK).into() } else { text }
}
