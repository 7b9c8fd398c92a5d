//! `tc-speech`, with espeak-ng for a voice and a mock of OpenAI's audio endpoints.

use std::{fs, os::unix::fs::PermissionsExt};

use memchr::memmem;
use serde_json::{Value, json};

use crate::support::*;

const ESPEAK: [&str; 2] = ["espeak-ng", "--stdout"];

/// Writes `note.wav`, and gives its bytes.
fn record(home: &Home) -> Vec<u8> {
    home.sh("echo buy plums | espeak-ng --stdout > note.wav").ok();
    fs::read(home.workspace.join("note.wav")).unwrap()
}

/// A form's part, from the end of its name to the next boundary.
fn part<'a>(request: &'a HttpRequest, name: &str) -> Option<(&'a [u8], &'a [u8])> {
    let boundary =
        request.headers["content-type"].strip_prefix("multipart/form-data; boundary=")?;
    let form = request
        .body
        .strip_suffix(format!("--{boundary}--\r\n").as_bytes())
        .map(|_| &request.body)?;
    let name = format!("form-data; name=\"{name}\"");
    let rest = &form[memmem::find(form, name.as_bytes())? + name.len()..];
    let rest = &rest[..memmem::find(rest, format!("\r\n--{boundary}").as_bytes())?];
    let blank_line = memmem::find(rest, b"\r\n\r\n")?;
    Some((&rest[..blank_line], &rest[blank_line + 4..]))
}

/// A provider named `audio`, which speaks and understands only `recording`.
fn endpoint(home: &Home, recording: Vec<u8>) -> Server {
    let server = Server::start(move |request| {
        let refusal = |status, message: &str| {
            HttpResponse::json(status, json!({"error": {"message": message}}))
        };
        let value = |name| part(&request, name).map(|(_, value)| value);
        match request.path.as_str() {
            _ if request.headers["authorization"] != format!("Bearer {KEY}") => {
                refusal(401, &format!("Incorrect key: {}", request.headers["authorization"]))
            }
            "/v1/audio/speech" => match serde_json::from_slice::<Value>(&request.body).unwrap() {
                body if body["input"] == "page" => HttpResponse::new(200, "text/html", "<html>"),
                body if body
                    == json!({"model": "tts-1", "input": "buy plums", "voice": "nova"}) =>
                {
                    HttpResponse::new(200, "audio/wav", recording.clone())
                }
                _ => refusal(400, "Invalid voice"),
            },
            "/v1/audio/transcriptions" => match part(&request, "file") {
                _ if value("model") != Some(b"whisper-1") => refusal(429, "Slow down"),
                Some((head, audio))
                    if audio == recording && memmem::find(head, b".wav\"").is_some() =>
                {
                    let words =
                        if value("language") == Some(b"de") { " Pflaumen" } else { " Buy plums." };
                    HttpResponse::json(200, json!({"text": words}))
                }
                _ => refusal(400, "Invalid file format"),
            },
            _ => refusal(404, "Unknown path"),
        }
    });
    let provider = json!({"api": "openai-completions", "baseUrl": format!("{}/v1/", server.url), "apiKeys": ["${MOCK_KEY}"]});
    home.configure(json!({
        "models": {"providers": {"audio": provider}},
        "speech": {"tts": {"model": "audio/tts-1"}, "transcription": {"model": "audio/whisper-1"}},
    }));
    server
}

#[test]
fn a_command_speaks_the_text_however_it_is_given() {
    let home = Home::new();
    record(&home);
    home.configure(json!({"speech": {"tts": {"command": ESPEAK}}}));
    home.sh("tc-speech say buy plums | cmp - note.wav").ok();
    home.sh(r"printf '\xef\xbb\xbfbuy plums\r\n' | tc-speech say | cmp - note.wav").ok();
    assert_eq!(home.sh("tc-speech say -- '-w made' | head -c 4").ok().stdout, "RIFF");
    assert!(!home.has("made"));
    for text in [" ", &"a".repeat(4097)] {
        assert_has(&home.run(&["tc-speech", "say", text]).exits(2).stderr, "4096");
    }
}

#[test]
fn the_tool_is_offered_once_configured_and_gives_a_private_file() {
    let home = Home::new();
    let recording = record(&home);
    let provider = home.serve([say("ok"), call("tts", json!({"text": "buy plums"})), say("ok")]);
    home.claw(&["hi"]).ok();
    assert!(!provider.last().tools().contains(&"tts".into()));
    home.configure(json!({"speech": {"tts": {"command": ESPEAK}}}));
    home.claw(&["say it"]).ok();
    let result = &provider.last().results()[0];
    let path = result.strip_prefix("The audio is in ").expect(result);
    assert!(path.ends_with(".wav") && fs::read(path).unwrap() == recording);
    assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn an_endpoint_speaks_and_transcribes() {
    let home = Home::new();
    let _server = endpoint(&home, record(&home));
    assert_has(&home.run(&["tc-speech", "say", "buy plums"]).exits(1).stderr, "Invalid voice");
    assert_has(&home.run(&["tc-speech", "say", "page"]).exits(1).stderr, "no WAV");
    let both = "tc-speech --set speech.tts.voice=nova say buy plums | tc-speech transcribe";
    assert_eq!(home.sh(both).ok().stdout, "Buy plums.\n");
    let german = "cp note.wav note.bin; tc-speech transcribe note.bin --set speech.transcription.language=de";
    assert_eq!(home.sh(german).ok().stdout, "Pflaumen\n");
}

#[test]
fn an_endpoints_refusal_has_its_exit_code_and_shows_no_key() {
    let home = Home::new();
    let _server = endpoint(&home, record(&home));
    home.sh("tc-speech transcribe note.wav --set speech.transcription.model=audio/busy").exits(75);
    let refused = home.sh("MOCK_KEY=wrong-key-0123 tc-speech transcribe note.wav").exits(77);
    assert_has(&refused.stderr, "Incorrect key: Bearer [REDACTED]");
}

#[test]
fn a_command_transcribes_a_copy_and_gets_no_keys() {
    let home = Home::new();
    record(&home);
    let _provider = home.serve([say("")]);
    let transcribe = |body| {
        let command = [home.script("hear", body)];
        home.configure(json!({"speech": {"transcription": {"command": command}}}));
        home.run(&["tc-speech", "transcribe", "note.wav"])
    };
    let copy =
        transcribe(r#"cmp "$1" "$TINYCLAW_WORKSPACE/note.wav" && echo "$1$MOCK_KEY""#).ok().stdout;
    assert!(copy.ends_with(".wav\n") && !home.has(copy.trim()), "{copy}");
    assert_has(&transcribe("echo no model >&2; exit 2").exits(1).stderr, "exit 2: no model");
    home.configure(json!({"speech": {"timeoutSec": 1}}));
    assert_has(&transcribe("sleep 60").exits(75).stderr, "speech.timeoutSec");
}

#[test]
fn bad_input_and_settings_are_named() {
    let home = Home::new();
    record(&home);
    for (script, cause) in [
        ("tc-speech say hi", "speech.tts.model or speech.tts.command"),
        ("tc-speech say hi --set speech.tts.model=tts-1", "PROVIDER/MODEL"),
        ("tc-speech say hi --set speech.tts.model=nobody/tts-1", "no provider nobody"),
        ("tc-speech transcribe note.wav", "speech.transcription.model"),
        ("tc-speech transcribe gone.wav", "gone.wav"),
        (r"printf '\xff\xfea\0' | tc-speech transcribe", "no WAV"),
        ("tc-speech transcribe /dev/zero", "25 MiB"),
    ] {
        assert_has(&home.sh(script).exits(2).stderr, cause);
    }
}

#[test]
fn an_attached_recording_reaches_the_model_as_its_words() {
    let home = Home::new();
    let (recording, provider) = (record(&home), home.serve([say("ok")]));
    assert_has(&home.claw(&["-a", "note.wav", "what?"]).exits(2).stderr, "speech.transcription");
    let _server = endpoint(&home, recording);
    home.claw(&["-a", "note.wav", "what?"]).ok();
    assert_has(&provider.last().raw, "Buy plums.");
    assert_eq!(provider.count(), 1);
}
