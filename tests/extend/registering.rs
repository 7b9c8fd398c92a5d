//! What a manifest can register, beside what the example plugins show.

use tungstenite::Message;

use super::*;

const TOKEN: &str = "a-token-for-this-test";

#[test]
fn a_plugin_brings_skills_slash_commands_and_subcommands() {
    let home = Home::new();
    let dir = home.state.join("plugins/p");
    home.put(
        dir.join("skills/haiku/SKILL.md"),
        "---\nname: haiku\ndescription: Verse\n---\nUse 17 syllables.",
    );
    home.script(dir.join("ping"), "echo pong");
    home.script(dir.join("bin/args"), r#"echo "$* ${MOCK_KEY-no key}"; exit 7"#);
    let settings = json!({
        "skills": {"dirs": ["skills"]},
        "commands": {"ping": {"run": ["./ping"]}},
        "subcommands": {"args": {"run": ["bin/args", "first"]}},
    });
    plugin(&home, &dir, settings);
    let provider = home.serve([say("ok")]);
    assert_eq!(home.claw(&["/ping"]).ok().stdout.trim(), "pong");
    assert_eq!(home.claw(&["args", "--second"]).exits(7).stdout, "first --second no key\n");
    assert_eq!(provider.count(), 0);
    home.claw(&["/haiku"]).ok();
    assert_has(&provider.last().raw, "17 syllables");
}

#[test]
fn a_plugin_brings_routes_methods_services_and_channels_to_the_gateway() {
    let mut home = Home::new();
    let (dir, port) = (home.state.join("plugins/p"), free_port());
    home.script(dir.join("answer"), "jq -r '\"got \" + .body'");
    home.script(dir.join("service"), r#"touch "$HOME/started"; exec sleep 600"#);
    let message =
        json!({"type": "inbound", "id": "1", "text": "hi", "sender": "me", "chat": {"peer": "me"}});
    home.script(
        dir.join("radio"),
        &format!(r#"[ "$1" = listen ] && echo '{message}'; cat >> "$HOME/$1""#),
    );
    let settings = json!({
        "gateway": {
            "routes": {"POST /p": {"run": ["./answer"]}},
            "methods": {"p.get": {"run": ["./answer"]}},
            "services": {"s": {"run": ["./service"]}},
        },
        "channels": {"custom": {"radio": {"run": ["./radio"]}}},
    });
    plugin(&home, &dir, settings);
    let _provider = home.serve([say("Roger")]);
    home.configure(json!({
        "pipeline": {"collectWindowMs": 0},
        "channels": {"custom": {"radio": {"allowFrom": ["me"]}}},
    }));
    home.set_env("TINYCLAW_PORT", port);
    home.set_env("TINYCLAW_GATEWAY_TOKEN", TOKEN);
    let delivered = home.put(home.root.join("deliver"), "");
    let _gateway = home.start(&["tinyclaw", "serve"]);
    wait_for("the service", || home.has(home.root.join("started")));
    wait_for("the channel's reply", || home.read(&delivered).contains("Roger"));

    let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
    let request = agent.post(format!("http://127.0.0.1:{port}/p"));
    let response = request.header("Authorization", format!("Bearer {TOKEN}")).send("plum");
    assert_eq!(response.unwrap().into_body().read_to_string().unwrap().trim(), "got plum");

    let (mut socket, _) =
        tungstenite::connect(format!("ws://127.0.0.1:{port}/ws?token={TOKEN}")).unwrap();
    let call = json!({"jsonrpc": "2.0", "id": 7, "method": "p.get", "params": {"body": "pear"}});
    socket.send(Message::text(call.to_string())).unwrap();
    let mut frames = std::iter::repeat_with(|| socket.read().unwrap().to_string());
    assert_has(&frames.find(|frame| frame.contains(r#""id":7"#)).unwrap(), "got pear");
}

#[test]
fn a_plugin_brings_an_mcp_server_to_which_the_user_adds() {
    let home = Home::new();
    let dir = home.state.join("plugins/p");
    home.script(dir.join("server"), r#"exec tc-mcp serve -C "$FOLDER""#);
    plugin(&home, &dir, json!({"mcp": {"servers": {"s": {"command": ["./server"]}}}}));
    home.put("../shelf/a.txt", "plum");
    home.configure(json!({"mcp": {"servers": {"s": {"env": {"FOLDER": "${HOME}/shelf"}}}}}));
    let read = [("s__read_file", json!({"path": "a.txt"}))];
    assert_has(output(&results(&home, &["--allow", "s__*"], &read)[0]), "plum");
}

#[test]
fn a_plugin_brings_speech_unless_the_user_has_their_own() {
    let home = Home::new();
    let dir = home.state.join("plugins/p");
    home.script(dir.join("hear"), "echo buy plums");
    let speech = json!({
        "tts": {"command": ["espeak-ng", "--stdout"]},
        "transcription": {"command": ["./hear"]},
    });
    plugin(&home, &dir, json!({"speech": speech}));
    assert!(offers(&home, "tts"));
    home.sh("tc-speech say hello > note.wav").ok();
    let provider = home.serve([say("ok")]);
    home.claw(&["-a", "note.wav", "what is wanted?"]).ok();
    assert_has(&provider.last().raw, "buy plums");

    home.configure(json!({"speech": {"transcription": {"model": "lost/ears"}}}));
    assert_has(&home.run(&["tc-speech", "transcribe", "note.wav"]).exits(2).stderr, "lost");
}
