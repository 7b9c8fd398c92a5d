use std::fs;

use serde_json::Value;

use crate::support::*;

fn finding(printed: &Printed, check: &str) -> Value {
    printed.events().into_iter().find(|row| row["check"] == check).expect(check)
}

#[test]
fn a_sound_set_up_passes_with_one_request_or_none() {
    let home = Home::new();
    let provider = home.serve([say("ready")]);
    let printed = home.claw(&["doctor", "--json"]).ok();
    for check in ["stages", "state", "config", "tools", "keys", "provider"] {
        assert_eq!(finding(&printed, check)["status"], "ok", "{check}");
    }
    assert_lacks(&printed.stdout, KEY);
    assert_has(&home.claw(&["doctor", "--offline"]).ok().stdout, "sandbox");
    assert_eq!(provider.count(), 1);
}

#[test]
fn each_fault_comes_with_its_remedy() {
    let mut home = Home::new();
    let remedy = |home: &Home, check| {
        let row = finding(&home.claw(&["doctor", "--json"]).exits(1), check);
        assert_eq!(row["status"], "fail");
        format!("{} {}", row["detail"], row["remedy"])
    };
    assert_has(&remedy(&home, "keys"), "onboard");

    let _provider = home.serve([fail(401, "authentication_error", "bad key")]);
    assert_has(&remedy(&home, "provider"), "auth add");

    home.env.remove("MOCK_KEY");
    assert_has(&remedy(&home, "keys"), "MOCK_KEY");

    home.put(home.state.join("config.json5"), "{agent: {modle: 'x'}}");
    assert_has(&remedy(&home, "config"), "modle");

    home.set_env("TINYCLAW_HOME", home.put("a-file", "").display());
    assert_has(&remedy(&home, "state"), "TINYCLAW_HOME");
}

#[test]
fn a_stage_of_another_version_is_named() {
    let home = Home::new();
    home.script("bin/tc-model", "echo tc-model 0.0.1");
    let setup = home.workspace.join("bin/tc-setup");
    home.run(&["cp", bin_dir().join("tc-setup").to_str().unwrap(), "bin"]).ok();
    assert!(fs::metadata(&setup).is_ok());
    let printed = home.run(&[setup.to_str().unwrap(), "doctor", "--offline"]).exits(1);
    assert_has(&printed.stdout, "tc-model is 0.0.1");
}

#[test]
fn what_is_ignored_is_a_warning() {
    let home = Home::new();
    let _provider = home.serve([say("ready")]);
    home.put(".tinyclaw/config.json5", "{agent: {maxRounds: 3}}");
    home.script(home.state.join("tools/broken"), "exit 1");
    let printed = home.claw(&["doctor", "--json", "--offline"]).ok();
    assert_has(&finding(&printed, "config")["remedy"].to_string(), "tinyclaw trust");
    assert_has(&finding(&printed, "tools")["detail"].to_string(), "broken");
}
