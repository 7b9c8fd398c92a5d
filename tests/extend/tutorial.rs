use super::*;

/// Every `sh` block of the page, in order, as a newcomer would type them.
#[test]
fn the_manual_leads_to_a_working_tool_hook_and_plugin() {
    let page = std::fs::read_to_string(repo("man/tinyclaw-extending.7.md")).unwrap();
    let blocks = page.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let home = Home::new();
    let count = || call("count_words", json!({"text": "to be or not to be"}));
    let provider = home.serve([count(), say("6"), say("Monday"), count(), say("6")]);

    let printed = home.sh(&format!("set -euo pipefail\n{}", blocks.collect::<String>())).ok();
    let requests = provider.requests();
    assert_eq!(requests[1].results()[0].trim(), "6");
    assert_has(&requests[2].raw, "This machine runs Linux");
    assert_eq!(requests[4].results()[0].trim(), "6");
    assert_eq!(requests[4].raw.matches("This machine runs").count(), 1);
    assert_has(&printed.stdout, "hooks, tools");
    assert_has(&printed.stdout, "You said: hello");
    assert_eq!(printed.stderr, "");
}
