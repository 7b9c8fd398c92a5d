//! Channels without the gateway, and one that is an executable.

use serde_json::json;

use super::*;
use crate::support::*;

fn pipeline(channel: &str) -> String {
    format!(
        "set -o pipefail; tc-channel {channel} | tc-inbox {channel} | tinyclaw run --events |
         tc-inbox {channel} --replies | tc-channel deliver {channel}"
    )
}

#[test]
fn a_bot_is_a_plain_pipeline() {
    let bot = Bot::new([Gate::default().before(say("never")), say("one"), say("two")]);
    let first = bot.home.start(&["bash", "-c", &pipeline("telegram")]);
    bot.chat.say(GUEST, "hello");
    bot.code(GUEST);
    bot.chat.say(OWNER, "first");
    wait_for("the turn", || bot.model.count() == 1);
    drop(first);

    let _second = bot.home.start(&["bash", "-c", &pipeline("telegram")]);
    bot.chat.hears(OWNER, "one");
    bot.ask("second", "two");
    assert_eq!((bot.model.last().said().len(), bot.chat.texts(OWNER).len()), (2, 2));
}

#[test]
fn the_cli_channel_ends_with_its_input() {
    let home = Home::new();
    let model =
        home.serve([say("**Hello**, [you](https://example.com).\u{1b}[2J"), say("Afresh.")]);
    let printed =
        home.pipe("\u{feff}hi\r\nthere\n\n/new\nagain", &["bash", "-c", &pipeline("cli")]).ok();
    let lines: Vec<_> = printed.stdout.lines().collect();
    assert_eq!(
        (lines[0], lines[2], lines.len()),
        ("Hello, you (https://example.com).[2J", "Afresh.", 3)
    );
    assert_has(&model.requests()[0].said()[0], "hi\nthere");
    assert_eq!(model.last().said().len(), 1);
}

#[test]
fn a_pipeline_ends_when_its_driver_is_gone() {
    let script = "tc-channel cli | tc-inbox cli | grep -m1 inbound; exit ${PIPESTATUS[1]}";
    Home::new().pipe("hello", &["bash", "-c", script]).exits(141);
}

#[test]
fn without_the_inbox_nobody_is_an_owner() {
    let printed = Home::new().pipe("hello", &["tc-channel", "cli"]).ok();
    assert_eq!(printed.of_type("inbound")[0]["origin"]["guest"], true);
}

#[test]
fn an_executable_is_a_channel_like_any_other() {
    let mut home = Home::new();
    home.set_env("RADIO", "radio-token-canary");
    let model = home.serve([say("**Roger.** Over and out, @everyone.")]);
    let message = json!({
        "type": "inbound", "id": "m1", "text": "come in", "sender": "base", "chat": {"peer": "band 7/a"},
        "files": [{"name": "log.txt", "source": "--page 1"}],
    });
    let script = format!(
        r#"case $1 in
             listen) echo "$CHANNEL_TOKEN ${{MOCK_KEY-no key}}" > ~/env; echo junk; echo '{message}'; echo '{message}'; cat > ~/acks ;;
             deliver) [ -e ~/tried ] || {{ touch ~/tried; exit 75; }}; cat >> ~/delivered ;;
             fetch) echo "fetched $2" ;;
           esac"#
    );
    let radio = json!({"run": [home.script("../radio", &script)], "token": "${RADIO}", "maxLength": 24, "allowFrom": ["base"]});
    home.configure(
        json!({"pipeline": {"collectWindowMs": 0}, "channels": {"custom": {"radio": radio}}}),
    );
    home.put("../delivered", "");
    let _gateway = serve(&home);
    wait_for("the reply", || home.read("../delivered").contains("everyone"));
    let delivered = events(&home.read("../delivered"));
    assert_eq!(field(&delivered, "text"), ["**Roger.** Over and", "out, @\u{200b}everyone."]);
    assert_eq!(delivered[0]["to"], json!({"peer": "band 7/a"}));
    assert_eq!((model.count(), home.read("../env").as_str()), (1, "radio-token-canary no key\n"));
    assert_has(&model.last().raw, "fetched --page 1");
    wait_for("both acks", || {
        home.has("../acks") && home.read("../acks").matches('\n').count() >= 2
    });
    assert_eq!(field(&events(&home.read("../acks")), "id"), ["m1", "m1"]);
    assert_has(&home.read("../stderr"), "line 1 is no message");
}
