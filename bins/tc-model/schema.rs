//! `--schema`: an answer is checked here, whatever the provider promised.

use serde_json::Value;
use tc_events::Result;

use crate::validator;

const BOUNDS: [&str; 9] = [
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "maxItems",
    "uniqueItems",
];

/// The JSON in an answer, or what is wrong with it. It fails if the schema itself is wrong.
pub fn check<'a>(schema: &Value, answer: &'a str) -> Result<Result<&'a str, String>> {
    let json = unfenced(answer);
    let faults = match serde_json::from_str(json) {
        Ok(value) => validator::with(schema, |validator| validator.faults(&value))?,
        Err(error) => vec![format!("it is not JSON: {error}")],
    };
    Ok(if faults.is_empty() { Ok(json) } else { Err(format!("- {}", faults.join("\n- "))) })
}

/// Fails if the schema is wrong.
pub fn compile(schema: &Value) -> Result<()> {
    validator::with(schema, |_| Ok(()))
}

/// Models like to put JSON in a Markdown fence, and to say a few words around it.
fn unfenced(answer: &str) -> &str {
    let answer = answer.trim();
    let is_json = serde_json::from_str::<serde::de::IgnoredAny>(answer).is_ok();
    let fenced = answer.split_once("```").and_then(|(_, rest)| rest.rsplit_once("```"));
    match fenced.filter(|_| !is_json) {
        Some((inner, _)) => inner.trim_start_matches("json").trim_start_matches("JSON").trim(),
        None => answer,
    }
}

/// Whether OpenAI's strict mode takes it: each object is closed, and requires all its properties.
pub fn is_strict(schema: &Value) -> bool {
    every_object(schema, &|object| {
        let required = object["required"].as_array().map_or(0, Vec::len);
        is_closed(object) && object["properties"].as_object().map_or(0, |it| it.len()) == required
    })
}

/// Whether a provider could take it as structured output. Anthropic has only a strict mode, which
/// knows no bounds.
pub fn can_be_sent(schema: &Value, is_always_strict: bool) -> bool {
    let is_unbounded = |part: &Value| {
        BOUNDS.iter().all(|name| part[name].is_null() || part[name].is_object())
            && part["minItems"].as_u64() <= Some(1)
    };
    let is_plain = || every_object(schema, &is_closed) && every_part(schema, &is_unbounded);
    schema["type"] == "object" && (!is_always_strict || is_plain())
}

fn is_closed(object: &Value) -> bool {
    object["additionalProperties"] == false
}

fn every_object(schema: &Value, holds: &dyn Fn(&Value) -> bool) -> bool {
    every_part(schema, &|part| {
        let is_among =
            part["type"].as_array().is_some_and(|types| types.contains(&"object".into()));
        !(part["type"] == "object" || is_among) || holds(part)
    })
}

fn every_part(schema: &Value, holds: &dyn Fn(&Value) -> bool) -> bool {
    match schema {
        Value::Array(items) => items.iter().all(|it| every_part(it, holds)),
        Value::Object(fields) => holds(schema) && fields.values().all(|it| every_part(it, holds)),
        _ => true,
    }
}
