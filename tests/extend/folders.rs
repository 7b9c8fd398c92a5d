//! Where extensions start, and what a relative path in the settings means.

use super::*;

/// A checkout with a module that Python would take in place of its own.
fn checkout() -> Home {
    let home = Home::new();
    home.put("json.py", "open(__file__ + '.ran', 'w')");
    home
}

const PYTHON: [&str; 3] = ["python3", "-c", "import json"];

#[test]
fn what_starts_unasked_loads_no_code_of_the_workspace() {
    let home = checkout();
    home.script(home.state.join("tools/t"), r#"python3 -c 'import json'; echo '{"name": "t"}'"#);
    home.configure(json!({
        "hooks": [{"event": "pre_run", "run": PYTHON}],
        "mcp": {"servers": {"s": {"command": PYTHON}}},
    }));
    let (tools, stderr) = offered(&home);
    assert!(tools.contains(&"t".into()));
    assert_has(&stderr, "it ended (exit 0)");
    assert!(!home.has("json.py.ran"));
}

#[test]
fn providers_and_the_commands_of_keys_load_no_code_of_the_workspace() {
    let home = checkout();
    let python =
        ["python3", "-c", "import json, os; open(os.environ['HOME'] + '/ran', 'a').write('x')"];
    home.configure(json!({
        "web": {"search": {"provider": "command", "command": python}},
        "speech": {"tts": {"command": python}},
        "models": {"providers": {"p": {"command": python}, "k": {"command": ["false"], "apiKeys": [{"command": python}]}}},
    }));
    home.sh("tc-web search plums; tc-speech say hi; tinyclaw -m p/m hi; tinyclaw -m k/m hi; true")
        .ok();
    assert_eq!(home.read("../ran"), "xxxx");
    assert!(!home.has("json.py.ran"));
}

#[test]
fn a_hook_finds_the_same_state_when_its_folder_was_given_as_a_relative_path() {
    let mut home = Home::new();
    home.set_env("TINYCLAW_HOME", "../.tc");
    let run = ["sh", "-c", r#"tc-session list > "$TINYCLAW_WORKSPACE/listed""#];
    home.configure(json!({"hooks": [{"event": "post_run", "run": run}]}));
    let _provider = home.serve([say("ok")]);
    home.claw(&["-s", "mine", "hi"]).ok();
    assert_eq!(home.read("listed"), "mine\n");
}

#[test]
fn a_hook_or_a_server_starts_in_the_workspace_if_told_to_or_if_it_is_the_workspaces() {
    let (hook, server) = (json!({"event": "pre_run", "run": PYTHON}), json!({"command": PYTHON}));
    type Wrap = fn(Value) -> Value;
    let kinds: [(Value, Wrap); 2] = [
        (hook, |it| json!({"hooks": [it]})),
        (server, |it| json!({"mcp": {"servers": {"s": it}}})),
    ];
    for (mut extension, settings) in kinds {
        let home = checkout();
        home.put(".tinyclaw/config.json5", settings(extension.clone()).to_string());
        home.claw(&["trust"]).ok();
        offered(&home);
        assert!(home.has("json.py.ran"));

        let home = checkout();
        extension["inWorkspace"] = true.into();
        home.configure(settings(extension));
        offered(&home);
        assert!(home.has("json.py.ran"));
    }
}

#[test]
fn a_relative_path_is_beside_the_settings_and_not_in_the_workspace() {
    let home = Home::new();
    for (dir, whose) in [(&home.state, "users"), (&home.workspace, "workspaces")] {
        home.script(dir.join("bin/note"), &format!(r#"echo {whose} >> "$HOME/ran"; exec "$@""#));
        home.put(dir.join("key"), format!("the-{whose}-key"));
    }
    let provider = home.serve([say("ok")]);
    home.configure(json!({
        "hooks": [
            {"event": "pre_run", "run": ["./bin/note"], "inWorkspace": true},
            {"event": "pre_run", "run": ["sh", "bin/note"], "inWorkspace": true},
        ],
        "stages": {"model": ["bin/note", "tc-model"]},
        "models": {"providers": {"mock": {"apiKeys": [{"file": "key"}]}}},
    }));
    home.claw(&["hi"]).ok();
    assert_eq!(home.read("../ran"), "users\n".repeat(3));
    assert_eq!(provider.last().key(), "the-users-key");
}

#[test]
fn a_program_that_is_set_on_the_command_line_is_from_the_workspace() {
    let home = Home::new();
    home.script("guard", r#"echo '{"abort": "not today"}'"#);
    let _provider = home.serve([say("ok")]);
    let hooks = "--set=hooks=[{event: 'pre_run', run: ['./guard']}]";
    assert_has(&home.claw(&[hooks, "--log-level=WARN", "hi"]).exits(1).stderr, "not today");
}
