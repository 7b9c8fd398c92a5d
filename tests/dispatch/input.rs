//! What comes with a message: files, a caller's history, and hooks.

use super::*;

const WAV: &[u8] =
    b"RIFF\x24\0\0\0WAVEfmt \x10\0\0\0\x01\0\x01\0\x80\x3e\0\0\0\x7d\0\0\x02\0\x10\0data\0\0\0\0";

#[test]
fn an_attachment_is_known_by_its_bytes() {
    let home = home();
    home.put("photo.txt", b"\x89PNG\r\n\x1a\n");
    home.put("notes.png", "words");
    let user = typed(&home, &["-a", "photo.txt", "-a", "notes.png", "look"]).one("user");
    assert_eq!(
        field(user["attachments"].as_array().unwrap(), "media_type"),
        ["image/png", "text/plain"]
    );
    home.put("empty", "");
    home.put("program", b"\x7fELF\x02\x01\x01\0\0\0\0\x03");
    for file in ["empty", "program", "missing"] {
        let refused = dispatch(&home, &["-a", file, "look"]).exits(2);
        assert_has(&refused.stderr, &format!("--attach {file}"));
        assert_eq!(field(&refused.events(), "type"), ["error"]);
    }
}

#[test]
fn a_recording_becomes_words_that_are_never_a_command() {
    let home = Home::new();
    let provider = home.serve([say("ok")]);
    home.put("note.wav", WAV);
    let refused = home.claw(&["--json", "-a", "note.wav", "hear this"]).exits(2);
    assert_eq!(refused.of_type("error")[0]["class"], "input");
    let listener = home.script("../listen", "echo ++model mock/small");
    home.configure(json!({"speech": {"transcription": {"command": [listener]}}}));
    home.claw(&["-a", "note.wav", "hear this"]).ok();
    assert_has(&provider.last().raw, "note.wav (transcript)");
    assert_has(&provider.last().raw, "++model mock/small");
    assert_eq!(provider.last().model(), "big");
}

#[test]
fn an_inbound_brings_history_and_options_but_no_endpoint() {
    let home = home();
    let history = json!([{"role": "user", "text": "one"}, {"role": "assistant", "text": "two"}]);
    let lines = [
        json!({"type": "inbound", "text": "x", "args": ["--api-url", "http://127.0.0.1:1/v1"]}),
        json!({"type": "inbound", "text": "three", "history": history, "args": ["--deny", "net"]}),
    ];
    let events = home.pipe(ndjson(&lines), &["tc-dispatch", "--deny", "write"]).exits(2).events();
    let kinds = ["error", "session", "user", "text", "usage", "turn", "system", "tools", "user"];
    assert_eq!(field(&events, "type"), kinds);
    assert_eq!(events[5]["deny"], json!(["write", "net"]));
}

#[test]
fn hooks_rewrite_a_message_add_to_it_or_stop_it() {
    let home = home();
    let inbound = r#"grep -q stop && echo '{"abort": "not today"}' || echo '{"transform": {"text": "/explain tides"}}'"#;
    let pre_run = r#"grep -q 'Explain this: tides' && echo '{"inject": "it is Monday"}'"#;
    let hook = |event, script| json!({"event": event, "run": ["sh", "-c", script]});
    home.configure(json!({"hooks": [hook("message_inbound", inbound), hook("pre_run", pre_run)]}));
    let opening = typed(&home, &["hi"]);
    assert_eq!(opening.one("user")["text"], "hi");
    assert_has(&opening.said(), "Explain this: tides");
    assert_eq!(opening.all("note", "text"), "it is Monday");
    assert_has(&dispatch(&home, &["stop"]).exits(1).stderr, "not today");
}
