//! `--schema`: an answer is checked here, whatever the provider promised.

use serde_json::Value;
use tc_events::{Class, Result};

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
    let find_errors = compile(schema)?;
    let json = unfenced(answer);
    let errors = match serde_json::from_str(json) {
        Ok(value) => find_errors(&value),
        Err(error) => vec![format!("- it is not JSON: {error}")],
    };
    Ok(if errors.is_empty() { Ok(json) } else { Err(errors.join("\n")) })
}

/// A function that lists the first few ways in which a value misses `schema`.
#[cfg(feature = "schema")]
pub fn compile(schema: &Value) -> Result<impl Fn(&Value) -> Vec<String> + use<>> {
    use tc_events::OrFail;
    let validator = jsonschema::options().should_validate_formats(true).build(schema);
    let validator = validator.or_fail(Class::Usage, "--schema is not a JSON Schema")?;
    Ok(move |value: &Value| {
        let errors = validator.iter_errors(value).take(10);
        errors.map(|it| format!("- at ${}: {:.300}", it.instance_path(), it.to_string())).collect()
    })
}

#[cfg(not(feature = "schema"))]
pub fn compile(_: &Value) -> Result<fn(&Value) -> Vec<String>> {
    Err(tc_events::Failure::new(Class::Usage, "--schema needs a build with the `schema` feature"))
}

/// Models like to put JSON in a Markdown fence, and to say a few words around it.
fn unfenced(answer: &str) -> &str {
    let answer = answer.trim();
    let is_json = serde_json::from_str::<serde::de::IgnoredAny>(answer).is_ok();
    let fenced = answer.split_once("```").and_then(|(_, rest)| rest.rsplit_once("```"));
    match fenced.filter(|_| !is_json) {
        Some((inner, _)) => inner.strip_prefix("json").unwrap_or(inner).trim(),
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
