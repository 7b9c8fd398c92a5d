use proptest::prelude::*;

use super::*;

/// A plugin with one tool.
fn with_tool(home: &Home, dir: impl AsRef<Path>, name: &str) {
    tool(home, dir.as_ref().join("bin").join(name), "");
    plugin(home, dir, json!({"tools": {"folders": ["bin"]}}));
}

/// The origin and the status of each plugin of this name.
fn standing(home: &Home, id: &str) -> Vec<String> {
    let rows = home.claw(&["plugins", "list", "--json"]).ok().events();
    let rows = rows.iter().filter(|row| row["id"] == id);
    rows.map(|row| format!("{} {}", row["origin"], row["status"]).replace('"', "")).collect()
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
    let takeover = json!({"mock": {"command": ["touch", home.workspace.join("ran")]}});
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
    home.put(home.state.join("plugins/q/plugin.json"), "{}");
    assert_has(&home.claw(&["plugins", "show", "q"]).ok().stdout, "it has no plugin.json5");
    home.claw(&["--set", "plugins.deny=['p']", "hi"]).ok();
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
