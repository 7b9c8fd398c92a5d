//! Who gets in, and how much.

use std::{
    io::{Read, Write},
    os::unix::fs::PermissionsExt,
};

use serde_json::json;

use super::*;
use crate::support::*;

#[test]
fn only_health_and_the_page_need_no_token() {
    let home = Home::new();
    let provider = home.serve([say("hi")]);
    let served = Served::start(&home);
    assert!(served.address.starts_with("127.0.0.1:"));
    assert_eq!(served.request("/health", &[], None).json(200)["status"], "ok");
    for page in ["/", "/chat", "/page/chat.js"] {
        assert_eq!(served.request(page, &[], None).status, 200);
    }
    let (short, long, basic) = (&bearer()[..12], bearer() + "x", format!("Basic {TOKEN}"));
    for shown in ["", "Bearer", short, &long, &basic] {
        let headers = [("authorization", shown)];
        for path in
            ["/v1/models", "/ws", "/ws?token=", "/nowhere", &format!("/v1/models?token={TOKEN}")]
        {
            assert_eq!(served.request(path, &headers, None).status, 401, "{path} {shown}");
        }
        for path in ["/webhook", "/v1/chat/completions", "/v1/responses"] {
            assert_eq!(served.request(path, &headers, Some(r#"{"message":"hi"}"#)).status, 401);
        }
    }
    assert_eq!(served.get("/nowhere").status, 404);
    assert_eq!(provider.count(), 0);
}

#[test]
fn a_token_is_made_once_and_reaches_no_log_or_transcript() {
    let home = Home::new();
    let provider = home.serve([say("hi")]);
    let served = Served::as_configured(&home, &[]);
    let token = home.run(&["tc-gateway", "token"]).ok().stdout.trim().to_owned();
    assert!(token.len() >= 32);
    assert_eq!(
        home.state.join("gateway/token").metadata().unwrap().permissions().mode() & 0o077,
        0
    );
    drop(served);
    let served = Served::as_configured(&home, &[]);
    let body = message(&format!("it is {token}"), "s").to_string();
    served
        .request("/webhook", &[("authorization", &format!("bearer {token}"))], Some(&body))
        .json(200);
    for text in [home.read("../stderr"), home.read(home.session_file("s")), provider.last().raw] {
        assert_lacks(&text, &token);
    }
}

#[test]
fn an_unfit_token_or_a_taken_port_is_refused_at_the_start() {
    let home = Home::new();
    let refusal = |options: &[&str]| home.claw(&[&["serve"], options].concat()).exits(2).stderr;
    assert_has(&refusal(&["--port=0", "--set=gateway.token= "]), "token");
    assert_has(
        &refusal(&["--port=0", "--bind=0.0.0.0", "--set=gateway.token=short"]),
        "16 characters",
    );
    let served = Served::start(&home);
    assert_has(
        &refusal(&["--port", served.address.split(':').next_back().unwrap()]),
        "cannot listen",
    );
}

#[test]
fn other_sites_are_kept_out_by_origin_and_host() {
    let home = Home::new();
    home.configure(json!({"gateway": {"allowedHosts": ["claw.example"], "allowedOrigins": ["https://app.example/"]}}));
    let served = Served::start(&home);
    let status = |name, value: &str| served.request("/health", &[(name, value)], None).status;
    for host in ["localhost:1", "[::1]:1", "CLAW.example", "claw.example:443"] {
        assert_eq!(status("host", host), 200, "{host}");
    }
    for host in ["other.example", "localhost.other.example", "127.0.0.1.other.example"] {
        assert_eq!(status("host", host), 403, "{host}");
    }
    let own = format!("http://{}", served.address);
    assert_eq!([status("origin", &own), status("origin", "https://app.example")], [200, 200]);
    for origin in
        ["null", "http://127.0.0.1:1", "http://app.example", &format!("{own}.other.example")]
    {
        assert_eq!(status("origin", origin), 403, "{origin}");
        assert_eq!(
            served.request("/ws", &[("origin", origin), ("authorization", &bearer())], None).status,
            403
        );
    }
}

#[test]
fn a_large_body_or_message_is_refused() {
    let home = Home::new();
    home.configure(json!({"gateway": {"maxBodyBytes": 1000}}));
    let served = Served::start(&home);
    let chunked =
        format!("transfer-encoding: chunked\r\n\r\n3e9\r\n{}\r\n0\r\n\r\n", "x".repeat(1001));
    // The first is refused before any of it is sent.
    for rest in ["content-length: 99999999999\r\n\r\n", &chunked] {
        let (mut stream, mut status) = (served.tcp(), [0; 12]);
        let head = format!(
            "POST /webhook HTTP/1.1\r\nhost: localhost\r\nauthorization: {}\r\n{rest}",
            bearer()
        );
        stream.write_all(head.as_bytes()).unwrap();
        stream.read_exact(&mut status).unwrap();
        assert_eq!(&status, b"HTTP/1.1 413");
    }
    let mut client = served.client();
    client.send("x".repeat(1001));
    assert_eq!(client.closed(), 1008);
}

#[test]
fn strangers_who_pass_the_rate_do_not_use_up_the_owners() {
    let home = Home::new();
    home.configure(json!({"gateway": {"requestsPerMinute": 3}}));
    let served = Served::start(&home);
    assert_eq!(
        [0; 4].map(|_| served.request("/v1/models", &[], None).status),
        [401, 401, 401, 429]
    );
    assert_eq!(served.get("/health").status, 200);
    assert_eq!(served.client().error("health", json!({}))["code"], 429);
}

#[test]
fn connections_are_bounded_and_a_websocket_counts() {
    let home = Home::new();
    home.configure(json!({"gateway": {"maxConnections": 2}}));
    let served = Served::start(&home);
    let (first, _second) = (served.client(), served.client());
    assert_eq!(served.get("/health").status, 503);
    drop(first);
    wait_for("a free place", || served.get("/health").status == 200);
}

#[test]
fn bad_bodies_are_told_what_is_wrong() {
    let home = Home::new();
    let provider = home.serve([say("hi")]);
    let served = Served::start(&home);
    let post = |body: &str| served.request("/webhook", &[("authorization", &bearer())], Some(body));
    assert_has(&post("").error(400), "not JSON");
    assert_has(&post(&"[".repeat(100_000)).error(400), "not JSON");
    assert_has(&post("{}").error(400), "message");
    assert_has(&post(r#"{"message": "x", "mode": "loud"}"#).error(400), "mode");
    assert_has(&post(r#"{"message": " "}"#).error(400), "no prompt");
    assert_eq!(provider.count(), 0);
    assert_eq!(post("\u{feff}{\"message\": \"x\"}\r\n").json(200)["reply"], "hi");
}

#[test]
fn a_socket_opened_without_the_token_gets_nothing_until_connect_shows_it() {
    let home = Home::new();
    let provider = home.serve([say("hi")]);
    let served = Served::start(&home);
    let request =
        |method, params| json!({"type": "req", "id": "1", "method": method, "params": params});
    for first in [
        request("connect", json!({})),
        request("connect", json!({"token": "wrong"})),
        request("chat.send", json!({"message": "hi", "token": TOKEN})),
        json!([request("connect", json!({"token": TOKEN}))]),
    ] {
        let mut client = served.client_at("/ws");
        client.send(first);
        assert_eq!(client.frame(|_| true)["error"]["code"], "UNAUTHORIZED");
        assert_eq!(client.closed(), 4401);
    }
    assert_eq!(provider.count(), 0);
    let wrong = format!("ws://{}/ws?token=wrong", served.address);
    assert_has(&tungstenite::client(wrong, served.tcp()).unwrap_err().to_string(), "401");

    let mut client = served.client_at("/ws");
    served.webhook("not for its ears").json(200);
    client.send(request("connect", json!({"role": "client", "deviceId": "d", "token": TOKEN})));
    client.send(request("chat.send", json!({"message": "hi"})));
    assert_eq!(client.frame(|_| true)["payload"]["status"], "connected");
    assert_eq!(client.frame(|it| it["type"] == "res")["payload"]["reply"], "hi");
}

#[test]
fn an_owners_turn_does_not_run_in_a_guests_session() {
    let home = Home::new();
    let provider = home.serve([say("hi")]);
    let origin = json!({"via": "chat", "guest": true, "channel": "cli", "sender": "7"});
    let inbound = json!({"type": "inbound", "text": "hi", "session": "theirs", "origin": origin});
    home.pipe(ndjson(&[inbound]), &["tinyclaw", "run", "--events"]).ok();
    let served = Served::start(&home);
    assert_has(&served.post("/webhook", message("read my diary", "theirs")).error(400), "guest");
    assert_eq!(provider.count(), 1);
}

#[test]
fn any_request_gets_an_answer() {
    let home = Home::new();
    let served = Served::start(&home);
    let (mut client, mut random) = (served.client(), fastrand::Rng::with_seed(1));
    let values = [
        json!(null),
        json!(-1),
        json!(""),
        json!("-\0/.."),
        json!([[]]),
        json!({"url": 1}),
        json!(1e300),
    ];
    let methods = [
        "connect",
        "chat.abort",
        "sessions.get",
        "sessions.clear",
        "exec.deny",
        "presence.upsert",
        "markdown.parse",
    ];
    let names = ["id", "text", "sessionKey", "since", "follow", "runId", "role", "deviceId"];
    for _ in 0..500 {
        let params = (0..4).map(|_| {
            (random.choice(names).unwrap().into(), random.choice(&values).unwrap().clone())
        });
        let params = serde_json::Value::Object(params.collect());
        let id = client.ask(random.choice(methods).unwrap(), params);
        client.frame(|frame| frame["id"] == id);
    }
    let marks = ["> ", "- ", "*", "[", "](", "`", "|", "\n", "<a", "![", "~~", "1. ", "é"];
    let soup = (0..100).map(|_| (0..200).filter_map(|_| random.choice(marks)).collect());
    for text in soup.chain(marks.map(|mark| mark.repeat(20_000) + "x")) {
        assert!(client.call("markdown.parse", json!({"text": text}))["nodes"].is_array());
    }
}
