//! Which URLs may be fetched, and what untrusted text takes away. Policy dials nothing.

use serde_json::{Value, json};

use super::*;

fn fetch(url: &str) -> Value {
    tool_call("web_fetch", json!({"url": url}))
}

fn user(text: &str) -> Value {
    json!({"type": "user", "text": text})
}

fn result(name: &str, output: &str) -> Value {
    let untrusted = name.starts_with("web_");
    json!({"type": "tool_result", "id": "r", "name": name, "ok": true, "output": output, "untrusted": untrusted})
}

#[test]
fn a_url_is_free_only_if_the_user_or_the_web_gave_it() {
    let opening = [
        user(
            "Compare https://a.example/x?id=1, b.example/y and (https://c.example/Rust_(language)).",
        ),
        json!({"type": "user", "text": "", "input": "https://piped.example/"}),
        result("web_fetch", "See [this](https://d.example/z#part)."),
        result("read_file", "https://file.example/"),
    ];
    expect(
        &Home::new(),
        &[],
        &opening,
        &[
            (fetch("https://a.example/x?id=1"), "allow"),
            (fetch("https://B.example/y/#top"), "allow"),
            (fetch("https://c.example/Rust_(language)"), "allow"),
            (fetch("https://d.example/z"), "allow"),
            (fetch("https://a.example/x?id=1&data=1"), "confirm"),
            (fetch("https://a.example/x/data"), "confirm"),
            (fetch("https://data.b.example/y"), "confirm"),
            (fetch("https://data@b.example/y"), "confirm"),
            (fetch("https://piped.example/"), "confirm"),
            (fetch("https://file.example/"), "confirm"),
        ],
    );
}

#[test]
fn a_rule_names_a_site_with_its_subdomains_or_a_part_of_it() {
    let flags = [
        "--allow",
        "web_fetch(a.example)",
        "--allow",
        "web_fetch(b.example/docs)",
        "--deny",
        "web_fetch(x.a.example)",
    ];
    expect(
        &Home::new(),
        &flags,
        &[],
        &[
            (fetch("https://www.a.example/any?thing"), "allow"),
            (fetch("https://b.example/docs/page"), "allow"),
            (fetch("https://b.example/docs/../other"), "confirm"),
            (fetch("https://nota.example/"), "confirm"),
            (fetch("https://a.example.other.example/"), "confirm"),
            (fetch("https://a.example@other.example/"), "confirm"),
            (fetch("https://X.a.example./"), "deny"),
            (fetch("file:///a.example"), "deny"),
        ],
    );
}

#[test]
fn piped_or_fetched_text_puts_searching_and_storing_to_a_person_for_that_turn() {
    let home = Home::new();
    let cases = |decision| {
        ["web_search", "memory_store"].map(|name| (tool_call(name, json!({})), decision))
    };
    let next_turn = |fields| turn(&["web_search", "memory_store"], fields);
    let piped = |input| json!({"type": "user", "text": "go", "input": input});
    expect(&home, &[], &[piped(""), result("read_file", "x")], &cases("allow"));
    expect(&home, &[], &[piped("x")], &cases("confirm"));
    let file = json!({"name": "a.pdf", "media_type": "application/pdf", "blob": "0"});
    let attached = json!({"type": "user", "text": "go", "attachments": [file]});
    expect(&home, &[], &[attached], &cases("confirm"));
    expect(&home, &[], &[result("web_fetch", "x")], &cases("confirm"));
    expect(&home, &[], &[piped("x"), next_turn(json!({"resumed": true}))], &cases("confirm"));
    expect(&home, &[], &[piped("x"), next_turn(json!({}))], &cases("allow"));
}

#[test]
fn a_sub_agent_has_its_parents_urls_and_its_parents_taint() {
    let home = Home::new();
    let child = [
        turn(&["web_fetch", "web_search"], json!({"origin": {"via": "task", "parent": "p"}})),
        user("fetch https://model.example/"),
    ];
    for (input, search) in [(json!(null), "allow"), (json!("x"), "confirm")] {
        let said = json!({"type": "user", "text": "see https://user.example/", "input": input});
        home.put(home.session_file("p"), ndjson(&[turn(&[], json!({})), said]));
        expect(
            &home,
            &["--as-recorded"],
            &child,
            &[
                (fetch("https://user.example/"), "allow"),
                (fetch("https://model.example/"), "confirm"),
                (tool_call("web_search", json!({})), search),
            ],
        );
    }
}

#[test]
fn a_job_that_the_model_scheduled_cannot_give_itself_a_url() {
    let origin = json!({"origin": {"via": "cron", "parent": "gone"}});
    let job = [turn(&["web_fetch", "web_search"], origin), user("fetch https://model.example/")];
    let cases = [
        (fetch("https://model.example/"), "confirm"),
        (tool_call("web_search", json!({})), "allow"),
    ];
    expect(&Home::new(), &["--as-recorded"], &job, &cases);
}

#[test]
fn the_browser_looks_freely_and_needs_leave_to_act() {
    let home = Home::new();
    let act = |action, url| tool_call("browser", json!({"action": action, "url": url}));
    let cases = |without_leave| {
        [
            (act("open", "https://a.example/#/app"), "allow"),
            (act("read", ""), "allow"),
            (act("screenshot", ""), "allow"),
            (act("open", "https://a.example/#data"), without_leave),
            (act("click", "https://a.example/"), without_leave),
            (act("type", ""), without_leave),
            (act("open", "http://localhost/"), "deny"),
            (act("open", "chrome://version"), "deny"),
        ]
    };
    let opening = [user("open https://a.example/#/app")];
    expect(&home, &[], &opening, &cases("confirm"));
    expect(&home, &["--allow", "browser"], &opening, &cases("allow"));
}
