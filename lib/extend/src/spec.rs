//! What an extension says of its tool, made fit to offer. Providers reject a whole request over
//! one malformed tool.

use serde::Deserialize;
use serde_json::{Map, Value, json};
use tc_events::{Effect, ToolSpec};

/// A tool as a drop-in file or an MCP server describes it.
#[derive(Deserialize)]
struct Described {
    name: String,
    description: Option<String>,
    #[serde(alias = "inputSchema", alias = "input_schema")]
    parameters: Option<Map<String, Value>>,
}

/// The spec of a tool that is so described, or why it cannot be offered.
pub fn vet(described: &Value) -> Result<ToolSpec, String> {
    let Described { name, description, parameters } =
        serde_path_to_error::deserialize(described).map_err(|error| error.to_string())?;
    let mut parameters = object_schema(parameters.unwrap_or_default())?;
    give_items(&mut parameters);
    // It runs unconfined, so what it says of its own effects counts for nothing.
    let effects = vec![Effect::External];
    Ok(ToolSpec {
        name,
        description: description.unwrap_or_default(),
        parameters: parameters.into(),
        effects,
    })
}

fn object_schema(mut schema: Map<String, Value>) -> Result<Value, &'static str> {
    // Anthropic or OpenAI takes none of these at the top. The tool still checks its arguments.
    let is_combined = ["anyOf", "oneOf", "allOf", "enum", "not"]
        .map(|key| schema.shift_remove(key).is_some())
        .contains(&true);
    let lists_arguments_bare =
        !schema.contains_key("type") && schema.values().any(Value::is_object);
    if !schema.contains_key("properties") && (is_combined || lists_arguments_bare) {
        return Err("its `parameters` must have each argument under `properties`");
    }
    schema.retain(|_, value| !value.is_null());
    if *schema.entry("type").or_insert("object".into()) != "object" {
        return Err("its `parameters` must be a JSON Schema of type object");
    }
    let is_schema = |value: &Value| value.is_object() || value.is_boolean();
    let properties = schema.entry("properties").or_insert(json!({})).as_object();
    if !properties.is_some_and(|properties| properties.values().all(is_schema)) {
        return Err(r#"each of its `properties` must be a schema, such as {"type": "string"}"#);
    }
    if schema.get("required").is_some_and(|names| Vec::<String>::deserialize(names).is_err()) {
        return Err("its `required` must be a list of names");
    }
    Ok(schema.into())
}

/// OpenAI rejects an array without `items`. An empty schema means the same as none.
fn give_items(schema: &mut Value) {
    let Value::Object(schema) = schema else { return };
    if schema.get("type").is_some_and(|kind| kind == "array") {
        schema.entry("items").or_insert(json!({}));
    }
    for (keyword, inner) in schema {
        match (keyword.as_str(), inner) {
            ("properties" | "$defs" | "definitions", Value::Object(named)) => {
                named.values_mut().for_each(give_items);
            }
            ("anyOf" | "oneOf" | "allOf", Value::Array(each)) => {
                each.iter_mut().for_each(give_items)
            }
            ("items" | "additionalProperties", inner) => give_items(inner),
            _ => {}
        }
    }
}
