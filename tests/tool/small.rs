//! `calculator`, `date_time`, `echo` and `ask_user`.

use super::*;

#[test]
fn the_calculator_is_exact_and_survives_anything() {
    let home = Home::new();
    for (expression, value) in
        [("0.1 + 0.2", "0.3"), ("2^70", "1180591620717411303424"), ("5 km to m", "5000 m")]
    {
        assert_eq!(gives(&home, "calculator", json!({"expression": expression})), value);
    }
    refuses(&home, "calculator", json!({"expression": "1/0"}), "division by zero");
    refuses(&home, "calculator", json!({"expression": "(".repeat(200_000)}), "too much");
}

#[test]
fn date_time_converts_and_formats() {
    let home = Home::new();
    home.configure(json!({"agent": {"timezone": "Asia/Tokyo"}}));
    let noon = "2027-03-28T14:00:00+02:00 (Sunday, Europe/Berlin, Unix 1806235200)";
    for timestamp in
        [json!("2027-03-28T12:00:00Z"), json!(1_806_235_200), json!("2027-03-28 14:00")]
    {
        assert_eq!(
            gives(&home, "date_time", json!({"timestamp": timestamp, "timezone": "Europe/Berlin"})),
            noon
        );
    }
    assert_eq!(
        gives(&home, "date_time", json!({"timestamp": "0", "format": "%F %R"})),
        "1970-01-01 09:00"
    );
    let start = jiff::Timestamp::now().as_second();
    let now: i64 = gives(&home, "date_time", json!({"format": "%s"})).parse().unwrap();
    assert!((start..=jiff::Timestamp::now().as_second()).contains(&now));
    for (argument, value) in
        [("timezone", "Mars/Base"), ("timestamp", "soon"), ("timestamp", "1e99"), ("format", "%")]
    {
        refuses(&home, "date_time", json!({argument: value}), argument);
    }
}

#[test]
fn the_small_tools_are_offered_when_named() {
    let home = Home::new();
    let provider = home.serve([say("ok"), call("echo", json!({"text": "plum"})), say("ok")]);
    home.claw(&["go"]).ok();
    assert!(
        !provider.last().tools().iter().any(|name| ["echo", "ask_user"].contains(&name.as_str()))
    );
    home.claw(&["--tools", "echo", "go"]).ok();
    assert_eq!(provider.last().results(), ["plum"]);
}

#[test]
fn ask_user_parks_and_the_answer_is_its_result() {
    let home = Home::new();
    let provider = home.serve([call("ask_user", json!({"question": "Which fruit?"})), say("ok")]);
    home.claw(&["-s", "s", "--tools", "ask_user", "go"]).exits(4);
    let answer =
        json!({"type": "inbound", "session": "s", "approval": {"granted": true, "text": "plum"}});
    home.pipe(ndjson(&[answer]), &["tinyclaw", "run", "--events"]).ok();
    assert_eq!(provider.last().results(), ["plum"]);
}
