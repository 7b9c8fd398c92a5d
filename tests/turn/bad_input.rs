//! What every stage does with input that is wrong, untidy or too large.

use crate::support::*;

const STAGES: [&[&str]; 6] = [
    &["tc-dispatch"],
    &["tc-session", "append", "s"],
    &["tc-model"],
    &["tc-policy"],
    &["tc-tool"],
    &["tc-render"],
];

#[test]
fn a_malformed_event_is_named_by_line_and_cause() {
    let faults: [(&[u8], &str); 5] = [
        (b"not json", "expected a JSON object"),
        (br#"{"text":"no type"}"#, "missing field `type`"),
        (br#"{"type":"tool_call","id":7}"#, "expected a string"),
        (br#"{"type":"x-mine","cut":"#, "EOF"),
        (b"{\"type\":\"note\",\"text\":\"\xff\"}", "utf-8"),
    ];
    let home = Home::new();
    let provider = home.serve([say("unasked")]);
    for stage in STAGES {
        for (line, cause) in faults {
            let stderr =
                home.pipe([b"{\"type\":\"x\"}\n\n", line, b"\n"].concat(), stage).exits(2).stderr;
            assert_has(&stderr, "line 3");
            assert_has(&stderr, cause);
        }
    }
    assert_eq!(provider.count(), 0);
}

#[test]
fn unknown_lines_are_copied_unchanged_however_the_file_was_saved() {
    let home = Home::new();
    let _provider = home.serve([say("unasked")]);
    let (first, second) = (r#"{"z":1.0,  "type":"x-mine","ts":5}"#, r#"{"type":"sync"}"#);
    for stage in &STAGES[..5] {
        let printed = home.pipe(format!("\u{feff}{first}\r\n\r\n  \n{second}"), stage).ok();
        assert_eq!(printed.stdout, format!("{first}\n{second}\n"), "{stage:?}");
    }
}

#[test]
fn a_stage_whose_reader_has_gone_exits_quietly() {
    let home = Home::new();
    for stage in &STAGES[..5] {
        let pipeline = format!(
            r#"yes '{{"type":"x"}}' | {} | head -n 1; exit ${{PIPESTATUS[1]}}"#,
            stage.join(" ")
        );
        assert_eq!(home.sh(&pipeline).exits(141).stderr, "");
    }
}

#[test]
fn endless_input_is_refused_at_the_limit() {
    let home = Home::new();
    let provider = home.serve([say("unasked")]);
    assert_has(&home.sh("cat /dev/zero | tinyclaw summarise").exits(2).stderr, "100 MiB");
    assert_has(
        &home.sh("truncate -s 5G huge; tinyclaw summarise < huge").exits(2).stderr,
        "100 MiB",
    );
    assert_has(&home.sh("tc-policy < /dev/zero").exits(2).stderr, "256 MiB");
    assert_eq!(provider.count(), 0);
}
