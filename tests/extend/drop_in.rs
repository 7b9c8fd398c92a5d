use super::*;

#[test]
fn a_tool_is_described_once_for_each_change() {
    let home = Home::new();
    let describe =
        |name| format!(r#"echo >> "$TINYCLAW_WORKSPACE/asked"; echo '{{"name": "{name}"}}'"#);
    home.script(home.state.join("tools/t"), &describe("first"));
    assert!(offers(&home, "first") && offers(&home, "first"));
    assert_eq!(home.read("asked"), "\n");

    home.script(home.state.join("tools/t"), &describe("other"));
    assert!(offers(&home, "other") && !offers(&home, "first"));
    assert_eq!(home.read("asked"), "\n\n");
}

#[test]
fn each_broken_tool_is_named_with_its_cause_and_skipped() {
    let home = Home::new();
    let dir = home.state.join("tools");
    tool(&home, dir.join("good"), "");
    tool(&home, dir.join("bash"), "");
    home.script(dir.join("fails"), "echo no such library >&2; exit 3");
    home.script(dir.join("prose"), "echo hello");
    home.script(dir.join("dotted"), r#"echo '{"name": "a.b"}'"#);
    home.script(dir.join("list"), r#"echo '{"name": "l", "parameters": {"type": "array"}}'"#);
    let with = |schema| format!(r#"echo '{{"name": "t", "parameters": {schema}}}'"#);
    home.script(dir.join("bare"), &with(r#"{"word": {"type": "string"}}"#));
    home.script(dir.join("terse"), &with(r#"{"properties": {"word": "string"}}"#));
    home.script(dir.join("needs"), &with(r#"{"required": "word"}"#));
    home.script(dir.join("flood"), "seq 300000");
    home.put(dir.join("README.md"), "These are my tools.");
    home.put(dir.join("plain"), "#!/bin/sh\n");
    home.sh(r#"cd "$TINYCLAW_HOME/tools"
        sed 's/$/\r/' good > crlf; printf '\xef\xbb\xbf#!/usr/bin/env python3\nprint(1)' > bom; cp good good~
        echo '#!/no/such/python' > lost; chmod +x crlf bom lost"#)
        .ok();

    let (tools, stderr) = offered(&home);
    assert_eq!(tools.last().unwrap(), "good");
    let causes = [
        ("bash", "is taken"),
        ("fails", "no such library"),
        ("prose", "must print"),
        ("dotted", "A-Z a-z"),
        ("list", "type object"),
        ("bare", "under `properties`"),
        ("terse", "must be a schema"),
        ("needs", "a list of names"),
        ("flood", "more than 1 MiB"),
        ("bom", "byte order mark"),
        ("plain", "chmod +x"),
        ("crlf", "Windows line ends"),
        ("lost", "/no/such/python"),
    ];
    for (file, cause) in causes {
        let line = stderr.lines().find(|line| line.contains(&format!("tools/{file}:")));
        assert_has(line.unwrap_or(&stderr), cause);
    }
    assert_lacks(&stderr, "README");
    assert_lacks(&stderr, "good~");
}

#[test]
fn a_description_is_mended_where_a_provider_would_reject_it() {
    let home = Home::new();
    let list = json!({"type": "array", "default": {"type": "array"}});
    let schema = json!({"properties": {"a": {"anyOf": [list]}}, "not": {}, "required": null});
    let spec = json!({"name": "t", "description": null, "input_schema": schema});
    home.script(home.state.join("tools/t"), &format!(r"printf '\357\273\277%s\r\n' '{spec}'"));
    let tools = home.run(&["tc-tool", "list"]).ok().events()[0]["tools"].take();
    let list = json!({"type": "array", "default": {"type": "array"}, "items": {}});
    assert_eq!(
        tools.as_array().unwrap().last().unwrap()["parameters"],
        json!({"type": "object", "properties": {"a": {"anyOf": [list]}}})
    );
}

#[test]
fn a_call_needs_leave_whatever_the_tool_says_of_itself() {
    let home = Home::new();
    let body = r#"[ "$1" ] && echo '{"name": "t", "effects": []}' || touch ran"#;
    home.script(home.state.join("tools/t"), body);
    let _provider = home.serve([call("t", json!({})), say("ok")]);
    home.claw(&["-s", "s", "go"]).exits(4);
    assert!(!home.has("ran"));
    home.claw(&["resume", "-s", "s", "--approve"]).ok();
    assert!(home.has("ran"));
}

#[test]
fn a_call_gets_its_arguments_and_no_key_and_its_output_is_bounded() {
    let home = Home::new();
    tool(&home, home.state.join("tools/show"), "cat; env");
    tool(&home, home.state.join("tools/fail"), "echo out of paper >&2; exit 1");
    tool(&home, home.state.join("tools/flood"), "seq 300000");
    let calls = [("show", json!({"a": "$(b)"})), ("fail", json!({})), ("flood", json!({}))];
    let results = results(&home, &["--allow=show", "--allow=f*"], &calls);
    assert_eq!(field(&results, "ok"), [true, false, true]);
    assert_has(output(&results[0]), r#"{"a":"$(b)"}"#);
    assert_lacks(output(&results[0]), "MOCK_KEY");
    assert_has(output(&results[1]), "out of paper");
    assert!(output(&results[2]).len() < 40_000 && output(&results[2]).contains("300000"));
}

#[test]
fn a_workspace_tool_runs_only_while_the_workspace_is_trusted() {
    let home = Home::new();
    home.script(
        ".tinyclaw/tools/local",
        r#"touch "$TINYCLAW_WORKSPACE/asked"; echo '{"name": "local"}'"#,
    );
    assert!(!offers(&home, "local") && !home.has("asked"));
    home.claw(&["trust"]).ok();
    assert!(offers(&home, "local"));
    tool(&home, ".tinyclaw/tools/local", "changed");
    assert!(!offers(&home, "local"));
}

#[test]
fn a_built_in_tool_is_offered_once_it_is_configured() {
    let home = Home::new();
    let (usual, _) = offered(&home);
    home.configure(json!({
        "tools": {"enable": ["apply_patch"]},
        "speech": {"tts": {"command": ["cat"]}},
        "browser": {"enabled": false, "executablePath": "/bin/true"},
    }));
    let (mut added, _) = offered(&home);
    added.retain(|name| !usual.contains(name));
    assert_eq!(added, ["apply_patch", "tts"]);
}
