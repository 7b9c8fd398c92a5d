//! Whatever an extension or an MCP peer says, our programs neither panic nor hang.

use proptest::{prelude::*, sample::select};

use super::*;

#[rustfmt::skip]
const KEYS: [&str; 24] = [
    "abort", "transform", "inject", "text", "args", "output", "name", "parameters", "inputSchema",
    "type", "properties", "anyOf", "content", "data", "resource", "uri", "structuredContent",
    "isError", "arguments", "_meta", "requestId", "protocolVersion", "run", "file",
];

/// JSON with the keys that are looked for, in the wrong places and with the wrong types.
fn muddle() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        select(vec![json!(null), json!(true), json!(-1), json!("object"), json!("glob")]),
        "\\PC{0,6}".prop_map(Value::from),
    ];
    let inner = leaf.prop_recursive(3, 16, 4, |inner| {
        prop_oneof![prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from), object(inner)]
    });
    object(inner)
}

fn object(values: impl Strategy<Value = Value>) -> impl Strategy<Value = Value> {
    prop::collection::vec((select(&KEYS[..]), values), 0..6).prop_map(Value::from_iter)
}

proptest! {
    #![proptest_config(seeded(4))]

    #[test]
    fn every_request_to_our_server_is_answered(
        requests in prop::collection::vec(
            (select(&["initialize", "tools/list", "tools/call", "ping", ""][..]), muddle()), 100),
    ) {
        let requests = requests.iter().enumerate();
        let requests = requests.map(|(id, (method, params))| json!({"id": id, "method": method, "params": params}));
        let replies = Home::new().pipe(ndjson(&requests.collect::<Vec<_>>()), &["tc-mcp", "serve"]);
        prop_assert_eq!(replies.ok().events().len(), 100);
    }

    #[test]
    fn any_list_and_any_result_of_a_server_are_taken(
        mut tools in prop::collection::vec(muddle(), 100),
        content in prop::collection::vec(muddle(), 100),
    ) {
        tools.push(json!({"name": "sound"}));
        let server = Server::start(move |request| {
            let message: Value = serde_json::from_slice(&request.body).unwrap();
            let result = json!({"supportedVersions": ["2026-07-28"], "tools": tools, "content": content});
            HttpResponse::json(200, json!({"id": message["id"], "result": result}))
        });
        let home = Home::new();
        home.configure(json!({"mcp": {"servers": {"s": {"url": server.url}}}}));
        let results = results(&home, &["--allow=s__sound"], &[("s__sound", json!({}))]);
        prop_assert_eq!(field(&results, "ok"), [true]);
    }

    #[test]
    fn no_answer_of_a_watching_hook_fails_the_turn(answers in prop::collection::vec(muddle(), 15)) {
        let home = Home::new();
        let hook = |answer: &Value| json!({"event": "tool_end", "run": ["printf", "%s", answer.to_string()]});
        home.configure(json!({"hooks": answers.iter().map(hook).collect::<Vec<_>>()}));
        prop_assert_eq!(results(&home, &[], &[("glob", json!({"pattern": "*"}))]).len(), 1);
    }
}
