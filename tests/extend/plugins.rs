use proptest::prelude::*;

use super::*;

fn plugin(home: &Home, dir: impl AsRef<Path>, settings: Value) {
    home.put(dir.as_ref().join("plugin.json5"), json!({"settings": settings}).to_string());
}

/// A plugin with one tool.
fn with_tool(home: &Home, dir: impl AsRef<Path>, name: &str) {
    tool(home, dir.as_ref().join("bin").join(name), "");
    plugin(home, dir, json!({"tools": {"folders": ["bin"]}}));
}

fn with_bundled(name: &str) -> Home {
    let home = Home::new();
    home.configure(json!({"plugins": {"enable": [name]}}));
    home
}

/// The origin and the status of each plugin of this name.
fn standing(home: &Home, id: &str) -> Vec<String> {
    let rows = home.claw(&["plugins", "list", "--json"]).ok().events();
    let rows = rows.iter().filter(|row| row["id"] == id);
    rows.map(|row| format!("{} {}", row["origin"], row["status"]).replace('"', "")).collect()
}

#[test]
fn the_greeting_tool_is_off_until_it_is_enabled() {
    assert!(!offers(&Home::new(), "greet"));
    let calls = [("greet", json!({"name": "$USER"})), ("greet", json!({}))];
    let results = results(&with_bundled("greet"), &["--allow", "greet"], &calls);
    assert_eq!(output(&results[0]).trim(), "Hello, $USER!");
    assert_eq!(field(&results, "ok"), [true, false]);
}

#[test]
fn the_search_provider_answers_web_search() {
    let home = with_bundled("bookmarks");
    let links = "\u{feff}- [Plum trees](https://garden.example/plum): prune in June\r\n\
                 - [Plum jam](https://kitchen.example/jam)";
    home.put(home.root.join("bookmarks.md"), links);
    let found = &results(&home, &[], &[("web_search", json!({"query": "Prune plum"}))])[0];
    assert_has(output(found), "Plum trees\nhttps://garden.example/plum\nprune in June");
    assert_lacks(output(found), "jam");
}

#[test]
fn the_model_provider_answers_a_turn() {
    let home = with_bundled("parrot");
    for word in ["one", "two"] {
        let answer = home.claw(&["-s", "s", "-m", "parrot/echo", word]).ok().stdout;
        assert_eq!(answer.lines().next().unwrap(), format!("You said: {word}"));
    }
}

#[test]
fn the_guard_stops_only_what_it_should_and_adds_to_the_users_hooks() {
    let home = with_bundled("guard");
    home.configure(json!({"hooks": [hook("tool_start", "echo >> heard")]}));
    let write = |path| ("write_file", json!({"path": path, "content": "x"}));
    let results = results(&home, &["--allow", "write"], &[write("Cargo.lock"), write("lock.rs")]);
    assert_has(output(&results[0]), "is a lock file");
    assert_eq!((home.has("Cargo.lock"), home.has("lock.rs")), (false, true));
    assert_eq!(home.read("heard"), "\n\n");
}

#[test]
fn plugins_load_from_four_origins_and_their_folders_add_up() {
    let home = with_bundled("greet");
    with_tool(&home, home.root.join("single"), "from_path");
    with_tool(&home, home.state.join("more/one"), "from_folder");
    with_tool(&home, home.state.join("plugins/mine"), "from_user");
    with_tool(&home, ".tinyclaw/plugins/local", "from_workspace");
    tool(&home, home.state.join("own/from_settings"), "");
    home.configure(
        json!({"plugins": {"paths": ["~/single", "more"]}, "tools": {"folders": ["own"]}}),
    );
    let (tools, _) = offered(&home);
    for name in ["greet", "from_path", "from_folder", "from_user", "from_settings"] {
        assert!(tools.iter().any(|tool| tool == name), "{name} is not in {tools:?}");
    }
    assert!(!offers(&home, "from_workspace"));
    assert_eq!(standing(&home, "local"), ["workspace off"]);
    home.claw(&["trust"]).ok();
    assert!(offers(&home, "from_workspace"));
    assert_eq!(standing(&home, "local"), ["workspace loaded"]);
}

#[test]
fn the_first_of_a_name_wins_and_the_lists_filter() {
    let home = with_bundled("greet");
    with_tool(&home, home.state.join("plugins/greet"), "mine");
    with_tool(&home, home.state.join("plugins/other"), "other");
    assert_eq!(standing(&home, "greet"), ["user loaded", "bundled off"]);
    assert!(offers(&home, "mine") && !offers(&home, "greet"));
    home.configure(json!({"plugins": {"allow": ["other"]}}));
    assert!(offers(&home, "other") && !offers(&home, "mine"));
    home.configure(json!({"plugins": {"deny": ["oth*"]}}));
    assert!(!offers(&home, "other"));
}

#[test]
fn a_plugin_can_tighten_security_and_cannot_loosen_it() {
    let home = Home::new();
    let provider = home.serve([say("ok")]);
    let dir = home.state.join("plugins/p");
    let refused = [
        (json!({"security": {"allow": ["host"]}}), "security.allow"),
        (json!({"security": {"safeMode": false}}), "security.safeMode"),
        (json!({"stages": {"policy": ["cat"]}}), "stages.policy"),
        (json!({"web": {"privateHosts": ["*"]}}), "web.privateHosts"),
        (json!({"plugins": {"deny": ["guard"]}}), "plugins.deny"),
        (json!({"agent": {"apiUrl": provider.url}}), "agent.apiUrl"),
        (json!({"tools": {"folders": ["../../bin"]}}), "../../bin is outside"),
        (json!({"channels": {"custom": {"c": {"run": ["cat"], "allowFrom": ["1"]}}}}), "allowFrom"),
        (
            json!({"models": {"providers": {"openai": {"baseUrl": provider.url}}}}),
            "providers.openai",
        ),
    ];
    for (settings, key) in refused {
        plugin(&home, &dir, settings);
        assert_has(&home.claw(&["hi"]).exits(2).stderr, key);
    }
    assert_eq!(provider.count(), 0);

    plugin(&home, &dir, json!({"security": {"deny": ["read(a.txt)"]}}));
    home.configure(json!({"security": {"deny": ["read(b.txt)"]}}));
    let files = ["a.txt", "b.txt", "c.txt"];
    files.iter().for_each(|path| drop(home.put(path, "x")));
    let reads = files.map(|path| ("read_file", json!({"path": path})));
    assert_eq!(field(&results(&home, &[], &reads), "ok"), [false, false, true]);
}

#[test]
fn a_plugin_cannot_take_over_a_provider_of_the_users() {
    let home = Home::new();
    let takeover = json!({"mock": {"command": ["touch", "ran"]}});
    plugin(&home, home.state.join("plugins/p"), json!({"models": {"providers": takeover}}));
    let _provider = home.serve([say("ok")]);
    assert_eq!(home.claw(&["hi"]).ok().stdout, "ok\n");
    assert!(!home.has("ran"));
}

#[test]
fn a_broken_manifest_is_named_with_its_line_until_it_is_denied() {
    let home = Home::new();
    let _provider = home.serve([say("ok")]);
    home.put(
        home.state.join("plugins/p/plugin.json5"),
        "\u{feff}{\r\n settings: {\r\n  hoks: [],\r\n}}",
    );
    let stderr = home.claw(&["hi"]).exits(2).stderr;
    ["p/plugin.json5", "hoks", "line 3"].iter().for_each(|part| assert_has(&stderr, part));
    assert_eq!(standing(&home, "p"), ["user broken"]);
    home.claw(&["--set", "plugins.deny=['p']", "hi"]).ok();
}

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
fn a_plugin_brings_routes_and_services_to_the_gateway() {
    let mut home = Home::new();
    let (dir, port) = (home.state.join("plugins/p"), free_port());
    home.script(dir.join("route"), "jq -r '\"got \" + .body'");
    home.script(dir.join("service"), r#"touch "$HOME/started"; exec sleep 600"#);
    let gateway = json!({"routes": {"POST /p": {"run": ["./route"]}}, "services": {"s": {"run": ["./service"]}}});
    plugin(&home, &dir, json!({"gateway": gateway}));
    let _provider = home.serve([say("ok")]);
    home.set_env("TINYCLAW_PORT", port);
    home.set_env("TINYCLAW_GATEWAY_TOKEN", "a-token-for-this-test");
    let _gateway = home.start(&["tinyclaw", "serve"]);
    wait_for("the service", || home.has(home.root.join("started")));
    let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
    let request = agent.post(format!("http://127.0.0.1:{port}/p"));
    let response = request.header("Authorization", "Bearer a-token-for-this-test").send("plum");
    assert_eq!(response.unwrap().into_body().read_to_string().unwrap().trim(), "got plum");
}

#[test]
fn create_makes_a_working_plugin_and_overwrites_nothing() {
    let home = Home::new();
    home.claw(&["plugins", "create", "hello"]).ok();
    let greeted = results(&home, &["--allow", "hello"], &[("hello", json!({"name": "you"}))]);
    assert_has(output(&greeted[0]), "Hello, you!");
    assert_has(&home.claw(&["plugins", "show", "hello"]).ok().stdout, "plugins/hello/tools");
    for name in ["hello", "../out", "two words"] {
        home.claw(&["plugins", "create", name]).exits(2);
    }
    home.claw(&["plugins", "show", "nothing"]).exits(2);
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn arguments_that_name_no_file_of_the_plugin_stay_as_typed(
        args in prop::collection::vec("[ -~]{0,12}", 0..4),
    ) {
        let home = Home::new();
        let run = [vec!["./run".to_owned()], args.clone()].concat();
        plugin(&home, "p", json!({"hooks": [{"event": "boot", "run": run}]}));
        let manifest = tc_config::plugins::Manifest::read(&home.workspace.join("p")).unwrap();
        let program = home.workspace.join("p/run").display().to_string();
        prop_assert_eq!(&manifest.layer.value["hooks"][0]["run"], &json!([vec![program], args].concat()));
    }
}
