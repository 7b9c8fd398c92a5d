//! A workspace's own settings and programs.

use serde_json::json;

use super::*;

const CONFIG: &str = ".tinyclaw/config.json5";

#[track_caller]
fn write_is(decision: &str, home: &Home) {
    expect(home, &[], &[], &[(tool_call("write_file", json!({"path": "a"})), decision)]);
}

#[test]
fn trust_shows_what_it_covers_and_can_be_revoked() {
    let home = Home::new();
    assert_has(&home.claw(&["trust"]).ok().stdout, "nothing of its own");
    home.put(CONFIG, "\u{feff}{ /* \x1b[2J */ security: { allow: ['write'] } }\r\n");
    home.script(".tinyclaw/tools/deploy", "exit 1");
    assert_has(&home.claw(&["trust", "--show"]).exits(1).stdout, "is not trusted");
    write_is("confirm", &home);

    let shown = home.claw(&["trust"]).ok().stdout;
    for part in [CONFIG, ".tinyclaw/tools/deploy", "\"write\""] {
        assert_has(&shown, part);
    }
    assert_lacks(&shown, "\x1b");
    write_is("allow", &home);
    home.claw(&["trust", "--revoke"]).ok();
    write_is("confirm", &home);
}

#[test]
fn trust_lapses_when_anything_that_would_run_changes() {
    let home = Home::new();
    home.put(
        CONFIG,
        "{ security: { allow: ['write'] }, hooks: [{ event: 'boot', run: ['sh', 'ci/hook'] }] }",
    );
    home.put("ci/hook", "true");
    home.put("target", "true");
    home.sh("mkdir .tinyclaw/tools && ln -s ../../target .tinyclaw/tools/linked").ok();
    for (change, shown) in [
        ("echo >> ci/hook", "ci/hook (changed)"),
        ("echo >> target", "linked (changed)"),
        ("chmod +x target", "linked (changed)"),
        ("mkdir -p .tinyclaw/plugins/p && touch .tinyclaw/plugins/p/x", "p/x (new)"),
        ("rm .tinyclaw/plugins/p/x", "p/x (removed)"),
    ] {
        home.claw(&["trust"]).ok();
        home.sh("echo >> README").ok();
        write_is("allow", &home);
        home.sh(change).ok();
        write_is("confirm", &home);
        assert_has(&home.claw(&["trust", "--show"]).exits(1).stdout, shown);
    }
}

#[test]
fn an_untrusted_workspace_runs_nothing_of_its_own_and_says_so() {
    let home = Home::new();
    let _provider = home.serve([say("ok")]);
    home.put(CONFIG, "{ hooks: [{ event: '*', run: ['touch', 'ran'] }] }");
    home.script(".tinyclaw/tools/t", "touch ran");
    assert_has(&home.claw(&["hi"]).ok().stderr, "tinyclaw trust");
    assert!(!home.has("ran"));
    home.claw(&["trust"]).ok();
    home.claw(&["hi"]).ok();
    assert!(home.has("ran"));
}

#[test]
fn what_cannot_be_read_or_parsed_is_not_trusted() {
    let home = Home::new();
    home.put(CONFIG, "{ security: ");
    assert_has(&home.claw(&["trust"]).exits(2).stderr, "config.json5");
    home.put(CONFIG, "{ security: { allow: ['write'] } }");
    home.sh("mkfifo .tinyclaw/hooks").ok();
    assert_has(&home.claw(&["trust"]).exits(2).stderr, "neither a file nor a folder");
    write_is("confirm", &home);
}
