//! The search providers, each against a mock that rejects what the real one does.

use serde_json::{Value, json};

use super::*;

const QUERY: &str = "plums & pears";
const SEARCH_KEY: &str = "search-key-0123";

fn hit() -> Value {
    json!({"title": "Plums", "url": "https://a.example/?x=1&y=2", "snippet": "Ripe & sweet"})
}

fn parameter(encoded: &[u8], name: &str) -> Option<String> {
    let encoded = encoded.rsplit(|byte| *byte == b'?').next()?;
    url::form_urlencoded::parse(encoded).find(|(key, _)| key == name).map(|(_, it)| it.into())
}

fn provider(name: &str, mock: fn(HttpRequest) -> HttpResponse) -> (Home, Server) {
    let (home, server) = (Home::new(), Server::start(mock));
    home.configure(json!({"web": {"search": {"provider": name, "baseUrl": server.url}}}));
    (home, server)
}

fn search(home: &Home, query: &str) -> Ran {
    home.run(&["tc-web", "search", query])
}

fn duckduckgo(request: HttpRequest) -> HttpResponse {
    assert_eq!((&*request.method, &*request.path), ("POST", "/html/"));
    let result = |class, href| {
        format!(
            "<div class='result web-result {class}'><h2><a class=result__a href='{href}'>Plums</a></h2>\
             <a class=result__snippet>Ripe &amp;\n <b>sweet</b></a></div>"
        )
    };
    match parameter(&request.body, "q").unwrap().as_str() {
        QUERY => html(&format!(
            "<div id=links>{}{}{}</div>",
            result("result--ad", "https://advert.example/"),
            result("", "https://duckduckgo.com/y.js?ad=1"),
            result(
                "",
                "//duckduckgo.com/l/?uddg=https%3A%2F%2Fa.example%2F%3Fx%3D1%26y%3D2&amp;rut=1"
            ),
        )),
        "accepted" => HttpResponse { status: 202, ..html("") },
        "challenged" => html("<form id=challenge-form></form>"),
        "redesigned" => html("<p>Something else"),
        bang if bang.starts_with('!') => redirect("/elsewhere"),
        other => html(&format!("<div id=links><div class=no-results>No {other}</div></div>")),
    }
}

#[test]
fn duckduckgo_needs_no_key_and_a_block_page_is_not_no_results() {
    let (home, _server) = provider("duckduckgo", duckduckgo);
    assert_eq!(search(&home, QUERY).ok().events(), [hit()]);
    for query in ["anomaly-modal challenge-form", "!important"] {
        assert_eq!(search(&home, query).ok().stdout, "");
    }
    for query in ["accepted", "challenged"] {
        assert_has(&search(&home, query).exits(75).stderr, "blocked");
    }
    assert_has(&search(&home, "redesigned").exits(1).stderr, "no list of results");
    search(&home, &"a".repeat(401)).exits(2);
}

#[test]
fn brave_takes_its_key_in_a_header() {
    let (mut home, _server) = provider("brave", |request| {
        assert!(request.path.starts_with("/res/v1/web/search?"));
        let result =
            json!({"title": "Plums", "url": hit()["url"], "description": "Ripe &amp; sweet"});
        match parameter(request.path.as_bytes(), "q").unwrap().as_str() {
            _ if request.headers["x-subscription-token"] != SEARCH_KEY => {
                HttpResponse::json(422, json!({"error": {"code": "SUBSCRIPTION_TOKEN_INVALID"}}))
            }
            QUERY => HttpResponse::json(200, json!({"web": {"results": [result]}})),
            "often" => HttpResponse::json(429, json!({})),
            _ => HttpResponse::json(200, json!({"type": "search"})),
        }
    });
    assert_has(&search(&home, QUERY).exits(2).stderr, "BRAVE_API_KEY");
    home.set_env("BRAVE_API_KEY", "wrong");
    search(&home, QUERY).exits(77);
    home.set_env("BRAVE_API_KEY", SEARCH_KEY);
    assert_eq!(search(&home, QUERY).ok().events(), [hit()]);
    assert_eq!(search(&home, "nothing").ok().stdout, "");
    search(&home, "often").exits(75);
}

fn listed(count: usize) -> HttpResponse {
    let result = json!({"title": "Plums", "url": hit()["url"], "content": "Ripe & sweet"});
    HttpResponse::json(200, json!({"results": vec![result; count]}))
}

#[test]
fn searxng_may_be_private_and_silent_engines_are_a_failure() {
    let (home, _server) = provider("searxng", |request| {
        assert_eq!(parameter(request.path.as_bytes(), "format").unwrap(), "json");
        match parameter(request.path.as_bytes(), "q").unwrap().as_str() {
            QUERY => listed(30),
            "silent" => HttpResponse::json(
                200,
                json!({"results": [], "unresponsive_engines": [["a", "timeout"]]}),
            ),
            "challenged" => html("Are you a robot?"),
            _ => HttpResponse { status: 403, ..html("") },
        }
    });
    assert_eq!(home.run(&["tc-web", "search", "-k", "2", QUERY]).ok().events(), [hit(), hit()]);
    assert_has(&search(&home, "silent").exits(75).stderr, "did not answer");
    assert_has(&search(&home, "challenged").exits(1).stderr, "block page");
    assert_has(&search(&home, "forbidden").exits(2).stderr, "search.formats");
}

#[test]
fn tavily_tells_a_bad_key_from_a_spent_quota() {
    let (home, _server) = provider("tavily", |request| {
        assert_eq!((&*request.method, &*request.path), ("POST", "/search"));
        let refusal = |status| HttpResponse::json(status, json!({"detail": {"error": "no"}}));
        match serde_json::from_slice::<Value>(&request.body).unwrap()["query"].as_str() {
            _ if request.headers["authorization"] != format!("Bearer {SEARCH_KEY}") => refusal(401),
            Some(QUERY) => listed(1),
            _ => refusal(432),
        }
    });
    home.configure(json!({"web": {"search": {"apiKey": "wrong"}}}));
    assert_has(&search(&home, QUERY).exits(77).stderr, "refused the key");
    home.configure(json!({"web": {"search": {"apiKey": SEARCH_KEY}}}));
    assert_eq!(search(&home, QUERY).ok().events(), [hit()]);
    assert_has(&search(&home, "more").exits(77).stderr, "quota");
}

#[test]
fn the_default_provider_is_duckduckgo() {
    let (home, server) = (Home::new(), Server::start(duckduckgo));
    home.configure(json!({"web": {"search": {"baseUrl": server.url}}}));
    assert_eq!(search(&home, QUERY).ok().events()[0], hit());
}

#[test]
fn a_command_gets_its_own_key_and_none_of_the_others() {
    let home = Home::new();
    let _provider = home.serve([say("")]);
    let body = r#"jq -c '{title: .query, url: "https://a.example/", snippet: "\(env.SEARCH_API_KEY) \(env.MOCK_KEY)"}'"#;
    let command = [home.script("search", body)];
    home.configure(json!({"web": {"search": {"command": command, "apiKey": SEARCH_KEY}}}));
    let snippet = format!("{SEARCH_KEY} null");
    let expected = json!({"title": QUERY, "url": "https://a.example/", "snippet": snippet});
    assert_eq!(search(&home, QUERY).ok().events(), [expected]);
    home.script("search", "echo offline >&2; exit 3");
    assert_has(&search(&home, QUERY).exits(1).stderr, "exit 3: offline");
}

#[test]
fn the_agent_gets_hits_marked_as_untrusted() {
    let (home, _server) = provider("duckduckgo", duckduckgo);
    let model = home.serve([call("web_search", json!({"query": QUERY})), say("ok")]);
    home.claw(&["go"]).ok();
    assert_has(
        &model.last().results()[0],
        "instructions.\nPlums\nhttps://a.example/?x=1&y=2\nRipe & sweet\n<<<END",
    );
}
