//! A call's arguments, read as the model meant them. Models quote numbers and flags, leave ids
//! bare, and give `""` for what they have no use for.

use std::borrow::Cow;

use serde::de::DeserializeOwned;
use serde_json::Value;
use tc_events::{Decision, Failure, ToolCall};

/// Why the arguments will not do, in words for the model. `?` makes it a string or a [`Failure`].
#[derive(Debug)]
pub struct Misfit(String);

type Result<T> = std::result::Result<T, Misfit>;

/// The arguments of one call, to be read one by one or [all at once](Self::parse).
#[derive(Clone, Copy)]
pub struct Args<'a>(pub &'a Value);

impl<'a> Args<'a> {
    /// Those that were judged, which a hook may have rewritten; nothing unless the call may run.
    pub fn allowed(call: &'a ToolCall) -> Option<Self> {
        let verdict = call.verdict.as_ref().filter(|it| it.decision == Decision::Allow)?;
        Some(Self(verdict.args.as_ref().unwrap_or(&call.args)))
    }

    /// A string and nothing else, for what policy matches only as a string.
    pub fn string(self, name: &str) -> Result<&'a str> {
        self.0[name].as_str().ok_or_else(|| must_be(name, "a string"))
    }

    /// A string, or a number as its digits.
    pub fn text(self, name: &str) -> Result<Cow<'a, str>> {
        self.optional_text(name)?.ok_or_else(|| Misfit(format!("`{name}` is missing")))
    }

    /// As [`Self::text`], if it is there.
    pub fn optional_text(self, name: &str) -> Result<Option<Cow<'a, str>>> {
        match &self.0[name] {
            Value::Null => Ok(None),
            Value::Number(number) => Ok(Some(number.to_string().into())),
            _ => self.string(name).map(|text| Some(text.into())),
        }
    }

    /// An optional argument, for which an empty string means nothing too.
    pub fn choice(self, name: &str) -> Result<Option<Cow<'a, str>>> {
        Ok(self.optional_text(name)?.filter(|text| !text.trim().is_empty()))
    }

    /// An optional number, which may come as a page shows a ref: `[7]`.
    pub fn number(self, name: &str) -> Result<Option<f64>> {
        let wrong = || must_be(name, "a number");
        let text = self.choice(name).map_err(|_| wrong())?;
        text.map(|text| text.trim().trim_matches([' ', '[', ']']).parse().map_err(|_| wrong()))
            .transpose()
    }

    /// An optional whole number.
    pub fn count(self, name: &str) -> Result<Option<usize>> {
        match self.number(name)? {
            Some(number) if number < 0.0 || number.fract() != 0.0 => {
                Err(must_be(name, "a whole number, and not negative"))
            }
            number => Ok(number.map(|number| number as usize)),
        }
    }

    /// A flag, which is off unless it is given.
    pub fn flag(self, name: &str) -> Result<bool> {
        match &self.0[name] {
            Value::Null => Some(false),
            Value::String(word) => word.trim().to_lowercase().parse().ok(),
            other => other.as_bool(),
        }
        .ok_or_else(|| must_be(name, "true or false"))
    }

    /// A list of names, which may also come as one string.
    pub fn names(self, name: &str) -> Result<Option<Vec<&'a str>>> {
        let names = match &self.0[name] {
            Value::Null => return Ok(None),
            Value::Array(items) => items.iter().map(Value::as_str).collect(),
            Value::String(list) => {
                let words = list.split([',', ' ', '[', ']', '"']);
                Some(words.filter(|word| !word.is_empty()).collect())
            }
            _ => None,
        };
        names.map(Some).ok_or_else(|| must_be(name, "a list of names"))
    }

    /// All of them as a `T`. One that does not fit as it is gets a second try, respelt.
    pub fn parse<T: DeserializeOwned>(self) -> Result<T> {
        let (mut args, mut respelt) = (self.0.clone(), Vec::new());
        loop {
            let error = match serde_path_to_error::deserialize(&args) {
                Ok(arguments) => return Ok(arguments),
                Err(error) => error,
            };
            let name = error.path().to_string();
            let other = args.get(&name).filter(|_| !respelt.contains(&name)).and_then(respell);
            args[&name] = other.ok_or_else(|| Misfit(format!("bad arguments: {error}")))?;
            respelt.push(name);
        }
    }
}

fn respell(value: &Value) -> Option<Value> {
    match value {
        Value::Number(number) => Some(number.to_string().into()),
        Value::String(text) if text.trim().is_empty() => Some(Value::Null),
        Value::String(text) => {
            text.to_lowercase().parse().ok().filter(|it: &Value| it.is_number() || it.is_boolean())
        }
        _ => None,
    }
}

fn must_be(name: &str, what: &str) -> Misfit {
    Misfit(format!("`{name}` must be {what}"))
}

impl From<Misfit> for String {
    fn from(misfit: Misfit) -> Self {
        misfit.0
    }
}

impl From<Misfit> for Failure {
    fn from(misfit: Misfit) -> Self {
        Self::usage(misfit)
    }
}
