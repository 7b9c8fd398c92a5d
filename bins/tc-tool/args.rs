//! A call's arguments. Models often quote numbers and flags, which then mean the same.

use std::borrow::Cow;

use serde_json::Value;

/// What a tool gives the model: its output, or why it failed.
pub type Answer<T = String> = Result<T, String>;

#[derive(Clone, Copy)]
pub struct Args<'a>(pub &'a Value);

impl<'a> Args<'a> {
    pub fn text(self, name: &str) -> Answer<Cow<'a, str>> {
        self.optional_text(name)?.ok_or_else(|| format!("`{name}` is missing"))
    }

    pub fn optional_text(self, name: &str) -> Answer<Option<Cow<'a, str>>> {
        match &self.0[name] {
            Value::Null => Ok(None),
            Value::String(text) => Ok(Some(text.into())),
            Value::Number(number) => Ok(Some(number.to_string().into())),
            _ => Err(format!("`{name}` must be a string")),
        }
    }

    /// An optional argument, for which an empty string means nothing too.
    pub fn choice(self, name: &str) -> Answer<Option<Cow<'a, str>>> {
        Ok(self.optional_text(name)?.filter(|text| !text.trim().is_empty()))
    }

    pub fn number(self, name: &str) -> Answer<Option<f64>> {
        let wrong = || format!("`{name}` must be a number");
        let text = self.choice(name).map_err(|_| wrong())?;
        text.map(|text| text.trim().parse().map_err(|_| wrong())).transpose()
    }

    pub fn count(self, name: &str) -> Answer<Option<usize>> {
        match self.number(name)? {
            Some(number) if number < 0.0 || number.fract() != 0.0 => {
                Err(format!("`{name}` must be a whole number, and not negative"))
            }
            number => Ok(number.map(|number| number as usize)),
        }
    }

    pub fn flag(self, name: &str) -> Answer<bool> {
        let wrong = || format!("`{name}` must be true or false");
        match &self.0[name] {
            Value::Null => Ok(false),
            Value::Bool(flag) => Ok(*flag),
            Value::String(word) => word.trim().to_lowercase().parse().map_err(|_| wrong()),
            _ => Err(wrong()),
        }
    }

    /// A list of names, which may also come as one string.
    pub fn names(self, name: &str) -> Answer<Option<Vec<&'a str>>> {
        let names = match &self.0[name] {
            Value::Null => return Ok(None),
            Value::Array(items) => items.iter().map(Value::as_str).collect(),
            Value::String(list) => {
                let words = list.split([',', ' ', '[', ']', '"']);
                Some(words.filter(|word| !word.is_empty()).collect())
            }
            _ => None,
        };
        names.map(Some).ok_or_else(|| format!("`{name}` must be a list of names"))
    }
}
