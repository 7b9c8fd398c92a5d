//! What goes in on the command line and stdin, and what comes out.

use serde_json::json;

use crate::support::*;

#[test]
fn stdout_holds_the_final_answer_and_nothing_else() {
    for api in APIS {
        let home = Home::new();
        home.put("a.txt", "pelican\n");
        let look = Reply { thinking: "hm".into(), ..Reply::text("Looking.") }
            .and_call("read_file", json!({"path": "a.txt"}));
        let provider = home.serve_api(api, [look.into(), say("a bird")]);
        let printed = home.claw(&["what is in a.txt?"]).ok();
        assert_eq!((printed.stdout.as_str(), printed.stderr.as_str()), ("a bird\n", ""));
        assert_has(&provider.last().results()[0], "pelican");
    }
}

#[test]
fn json_prints_each_stored_event_once_and_in_order() {
    let home = Home::new();
    let two = Reply::call("list_files", json!({})).and_call("glob", json!({"pattern": "*"}));
    let _provider = home.serve([two.into(), say("nothing")]);
    let printed = home.claw(&["--json", "-s", "s", "look"]).ok().events();
    let stored: Vec<_> = printed.iter().filter(|event| event["seq"].is_u64()).cloned().collect();
    assert_eq!(stored, home.session("s"));
    assert_eq!(printed.last().unwrap()["type"], "done");
}

#[test]
fn stream_prints_text_as_it_comes_and_verbose_shows_progress_on_stderr() {
    let home = Home::new();
    let _provider = home.serve([
        Reply::text("Looking.").and_call("glob", json!({"pattern": "*.md"})).into(),
        say("None."),
    ]);
    let printed = home.claw(&["--stream", "-v", "look"]).ok();
    assert_eq!(printed.stdout, "Looking.\nNone.\n");
    assert_has(&printed.stderr, "*.md");
}

#[test]
fn piped_bytes_that_are_not_utf8_are_sent_as_replacement_characters() {
    let home = Home::new();
    let provider = home.serve([say("ok")]);
    home.pipe(b"9\x965 caf\xe9\n", &["tinyclaw", "summarise"]).ok();
    assert_has(&provider.last().said().concat(), "9\u{fffd}5 caf\u{fffd}");
}

#[test]
fn piped_utf16_with_a_mark_is_read_as_text() {
    let home = Home::new();
    let provider = home.serve([say("ok")]);
    let bytes: Vec<u8> = "\u{feff}café".encode_utf16().flat_map(u16::to_le_bytes).collect();
    home.pipe(bytes, &["tinyclaw", "summarise"]).ok();
    assert_has(&provider.last().said().concat(), "café");
}

#[test]
fn a_list_that_a_loop_is_reading_is_left_alone() {
    let home = Home::new();
    home.put("list", "one\ntwo\n");
    let provider = home.serve([say("ok")]);
    assert_has(
        &home.sh(r#"while read -r w; do tinyclaw "$w" || exit; done < list"#).exits(2).stderr,
        "pass -n",
    );
    assert_eq!(
        home.sh(r#"while read -r w; do tinyclaw -n "$w"; done < list"#).ok().stdout,
        "ok\nok\n"
    );
    assert_eq!(provider.count(), 2);
}

#[test]
fn a_closed_stdout_is_a_quiet_exit_and_the_session_goes_on() {
    let home = Home::new();
    let long = Reply { deltas: vec!["word ".repeat(50); 4000], ..Reply::default() };
    let provider = home.serve([long.into()]);
    let printed = home.sh("tinyclaw --json -s s hi | head -n 1; exit ${PIPESTATUS[0]}").exits(141);
    assert_eq!(printed.stderr, "");
    assert_eq!(home.session("s").last().unwrap()["type"], "done");
    provider.play([say("still here")]);
    assert_eq!(home.claw(&["-s", "s", "again"]).ok().stdout, "still here\n");
}

#[test]
fn a_failure_gives_its_cause_and_its_replay_command() {
    let home = Home::new();
    let _provider = home.serve([fail(400, "invalid_request_error", "no such \x1b[2Jwidget")]);
    let printed = home.claw(&["-s", "s", "hi"]).exits(1);
    assert_eq!(printed.stdout, "");
    assert_eq!(printed.stderr.matches("widget").count(), 1, "{}", printed.stderr);
    assert_has(&printed.stderr, "tinyclaw replay s");
    assert_lacks(&printed.stderr, "\x1b");
}

#[test]
fn with_no_set_up_the_error_says_what_to_set_and_nothing_is_stored() {
    let home = Home::new();
    assert_has(&home.claw(&["hi"]).exits(2).stderr, "ANTHROPIC_API_KEY");
    let events = home.claw(&["--json", "hi"]).exits(2).events();
    assert_eq!(field(&events, "type"), ["error", "done"]);
    assert!(!home.state.join("sessions").exists());
}

#[test]
fn run_takes_a_prompt_that_looks_like_a_subcommand() {
    let home = Home::new();
    let provider = home.serve([say("ok")]);
    home.claw(&["run", "sessions"]).ok();
    home.claw(&["-s", "config", "--", "resume"]).ok();
    let said: Vec<_> = provider.requests().iter().map(|request| request.said().concat()).collect();
    assert!(said[0].contains("sessions") && said[1].contains("resume"), "{said:?}");
    assert_has(&home.claw(&["--help"]).ok().stdout, "resume");
}

#[test]
fn no_session_leaves_no_transcript() {
    let home = Home::new();
    let _provider = home.serve([call("list_files", json!({})), say("ok")]);
    assert_eq!(home.claw(&["--no-session", "hi"]).ok().stdout, "ok\n");
    assert_eq!(home.run(&["tc-session", "list"]).ok().stdout, "");
}

#[test]
fn flags_beat_the_environment_which_beats_the_file() {
    let mut home = Home::new();
    let provider = home.serve([say("ok")]);
    home.set_env("TINYCLAW_MODEL", "mock/small");
    home.claw(&["hi"]).ok();
    home.claw(&["--set", "agent.model=mock/by-set", "hi"]).ok();
    home.claw(&["--set", "agent.model=mock/by-set", "-m", "mock/by-flag", "hi"]).ok();
    let models: Vec<_> =
        provider.requests().iter().map(|request| request.model().to_owned()).collect();
    assert_eq!(models, ["small", "by-set", "by-flag"]);
}

#[test]
fn another_settings_file_replaces_the_users_and_must_exist() {
    let home = Home::new();
    let provider = home.serve([say("ok")]);
    let other = home.read(home.state.join("config.json5")).replace("mock/big", "mock/small");
    home.put("other.json5", format!("\u{feff}// saved on Windows\n{other}").replace('\n', "\r\n"));
    home.claw(&["--config", "other.json5", "hi"]).ok();
    assert_eq!(provider.last().model(), "small");
    assert_has(&home.claw(&["--config", "missing.json5", "hi"]).exits(2).stderr, "missing.json5");
}

#[test]
fn a_wrong_setting_names_its_file_line_and_key() {
    let home = Home::new();
    home.put(home.state.join("config.json5"), "{\n  agent: {\n    maxRounds: 'many',\n  },\n}\n");
    let stderr = home.claw(&["hi"]).exits(2).stderr;
    for part in ["config.json5", "line 3", "agent.maxRounds"] {
        assert_has(&stderr, part);
    }
    home.put(home.state.join("config.json5"), "");
    assert_has(&home.claw(&["--set", "agent.modle=x", "hi"]).exits(2).stderr, "modle");
}

#[test]
fn files_follow_xdg_and_never_land_in_the_current_directory() {
    let mut home = Home::new();
    let _provider = home.serve([say("ok")]);
    home.put(
        home.root.join("settings/tinyclaw/config.json5"),
        home.read(home.state.join("config.json5")),
    );
    home.env.remove("TINYCLAW_HOME");
    home.set_env("XDG_CONFIG_HOME", home.root.join("settings").display());
    home.set_env("XDG_STATE_HOME", "relative");
    home.claw(&["-s", "s", "hi"]).ok();
    assert!(home.root.join(".local/state/tinyclaw/sessions/s.jsonl").exists());
    assert_eq!(std::fs::read_dir(&home.workspace).unwrap().count(), 0);
}

#[test]
fn a_service_with_no_home_variable_uses_the_user_database() {
    let mut home = Home::new();
    home.env.retain(|name, _| name == "PATH");
    let user = nix::unistd::User::from_uid(nix::unistd::getuid()).unwrap().unwrap();
    let shown = home.run(&["tc-setup", "config", "path"]).ok().stdout;
    assert!(shown.starts_with(user.dir.to_str().unwrap()), "{shown}");
}

#[test]
fn the_driver_finds_its_stages_beside_itself_through_a_link() {
    let mut home = Home::new();
    let _provider = home.serve([say("ok")]);
    std::os::unix::fs::symlink(bin_dir().join("tinyclaw"), home.root.join("claw")).unwrap();
    home.set_env("PATH", "/usr/bin:/bin");
    assert_eq!(home.sh("~/claw hi").ok().stdout, "ok\n");
}

#[test]
fn words_without_quotes_are_one_prompt_and_help_costs_nothing() {
    let home = Home::new();
    let provider = home.serve([say("ok")]);
    assert_has(&home.claw(&["help"]).ok().stdout, "Commands:");
    assert_eq!(provider.count(), 0);
    home.claw(&["show", "my", "usage"]).ok();
    assert_has(&provider.last().raw, "show my usage");
}

#[test]
fn a_closed_stream_never_becomes_a_transcript_or_a_pipe() {
    let home = Home::new();
    let _provider = home.serve([say("ok")]);
    assert_eq!(home.sh("tinyclaw -s s hi <&- 2>&-").ok().stdout, "ok\n");
    home.sh("tinyclaw -s s hi <&- >&- 2>&-").ok();
    let before = home.read(home.session_file("s"));
    home.sh("tc-session show s <&- >&-").ok();
    assert_eq!(home.read(home.session_file("s")), before);
    assert_eq!(field(&of_type(&home.session("s"), "done"), "exit"), [0, 0]);
}

#[test]
fn a_file_whose_name_is_not_utf8_can_be_attached() {
    let home = Home::new();
    let provider = home.serve([say("ok")]);
    home.sh(r#"name=$(printf 'caf\351'); echo pelican > "$name"; tinyclaw -a "$name" hi"#).ok();
    assert_has(&provider.last().raw, "pelican");
}

#[test]
fn an_option_may_be_as_long_as_the_system_allows() {
    let home = Home::new();
    let provider = home.serve([say("ok")]);
    let system = "\"a\"\n".repeat(25_000);
    home.claw(&["--system", &system, "hi"]).ok();
    assert_eq!(provider.last().system().trim_end(), system.trim_end());
}
