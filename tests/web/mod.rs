//! `tc-web`. Every server here is on loopback; other addresses are judged and never dialled.

mod addresses;
mod browser;
mod fetch;
mod search;

use serde_json::{Value, json};

use crate::support::*;

fn html(body: &str) -> HttpResponse {
    HttpResponse::new(200, "text/html; charset=utf-8", body)
}

fn redirect(to: &str) -> HttpResponse {
    HttpResponse::new(302, "text/plain", "").header("location", to)
}

/// A server that the settings admit, and a home with those settings.
fn site(handler: impl Fn(HttpRequest) -> HttpResponse + Send + Sync + 'static) -> (Home, Server) {
    let (home, server) = (Home::new(), Server::start(handler));
    home.configure(json!({"web": {"privateHosts": [format!("127.0.0.1:{}", server.port)]}}));
    (home, server)
}

/// The results that `tc-web tool` gives for allowed calls to one tool.
fn results<const N: usize>(home: &Home, name: &str, calls: [Value; N]) -> [String; N] {
    let calls = calls.map(|args| {
        json!({"type": "tool_call", "id": "c", "name": name, "args": args, "verdict": {"decision": "allow"}})
    });
    let results = home.pipe(ndjson(&calls), &["tc-web", "tool"]).ok().of_type("tool_result");
    let shown = results.iter().map(|result| {
        let output = result["output"].as_str().unwrap();
        if result["ok"] == true { output.into() } else { format!("failed: {output}") }
    });
    shown.collect::<Vec<_>>().try_into().unwrap()
}
