//! The mock is checked by somebody else's client.

use super::{mock::*, *};
use crate::support::*;

#[test]
fn aiogram_takes_the_mock_for_telegram() {
    let (home, chat) = (Home::new(), Telegram::start());
    chat.say(OWNER, "hello");
    chat.fail("sendMessage", [rate_limit(1)]);
    chat.state().files.insert("note".into(), b"bytes".into());
    let python = python_with("tests/channels/clients/requirements.txt");
    let script = repo("tests/channels/clients/aiogram_client.py");
    home.run(&[python.to_str().unwrap(), script.to_str().unwrap(), &chat.url, TOKEN]).ok();
    assert_eq!(chat.texts(OWNER), ["edited"]);
    assert_eq!(std::mem::take(&mut chat.state().refused).len(), 2);
}
