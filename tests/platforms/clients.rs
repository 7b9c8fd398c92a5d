//! Each mock is checked by somebody else's client.

use std::thread;

use serde_json::json;

use super::mock::*;
use crate::support::*;

/// Runs a client, and tells it `event` once it has logged in.
fn check(chat: &Mock, args: &[&str], event: Option<serde_json::Value>) {
    let python = python_with("tests/platforms/clients/requirements.txt");
    let script = repo(&format!("tests/platforms/clients/{}_client.py", chat.name));
    let argv = [python.to_str().unwrap(), script.to_str().unwrap(), &chat.url];
    thread::scope(|scope| {
        if let Some(event) = event {
            scope.spawn(|| {
                chat.await_session(1);
                chat.push(event);
            });
        }
        Home::new().run(&[&argv, args].concat()).ok();
    });
    let refused = std::mem::take(&mut chat.state().refused);
    assert_eq!(refused.len(), 1, "only the text that is too long: {refused:?}");
}

#[test]
fn discord_py_takes_the_mock_for_discord() {
    let chat = Mock::start(discord::RULES);
    chat.spoil("/messages", discord::rate_limit());
    chat.order(Order::Send(json!({"op": 7, "d": null})));
    let socket_url = chat.state().socket_url.clone();
    let hello = discord::message(1, discord::DIRECT, "hello", json!({}));
    check(&chat, &[&socket_url, TOKEN], Some(hello));
    assert_eq!((chat.texts(discord::DIRECT), chat.ops(6).len()), (vec!["edited".into()], 1));
}

#[test]
fn slack_sdk_takes_the_mock_for_slack() {
    let chat = Mock::start(slack::RULES);
    chat.spoil("chat.postMessage", slack::rate_limit());
    check(&chat, &[TOKEN, SECRET], Some(slack::message("1.1", slack::DIRECT, "hello", json!({}))));
    assert_eq!(chat.texts(slack::DIRECT), ["edited"]);
    assert_eq!(chat.state().frames[0], json!({"envelope_id": "0"}));
}

#[test]
fn pywa_takes_the_mock_for_whatsapp() {
    let chat = Mock::start(whatsapp::RULES);
    chat.spoil("/messages", whatsapp::rate_limit());
    let body = whatsapp::update(json!({"messages": [whatsapp::message("1", "héllo", json!({}))]}));
    check(&chat, &[TOKEN, SECRET, &body, &whatsapp::signature(&body)], None);
    assert_eq!(chat.texts(whatsapp::OWNER), ["answered"]);
}

#[test]
fn nonebot_takes_the_mock_for_qq() {
    let chat = Mock::start(qq::RULES);
    check(&chat, &[qq::APP, SECRET], Some(qq::message("GROUP_AT", "m1", "hello", json!({}))));
    assert_eq!(chat.texts(qq::ROOM), ["answered"]);
}
