//! The Gateway's sessions, and the socket under them, through Discord.

use std::{
    io::{self, BufReader, Read, Write},
    net::TcpStream,
    sync::Arc,
    time::{Duration, Instant},
};

use rustls::{ServerConfig, ServerConnection, StreamOwned, pki_types::PrivateKeyDer};
use serde_json::json;

use super::{
    bot::Bot,
    discord::bot,
    mock::{discord::*, *},
};
use crate::support::*;

#[track_caller]
fn is_heard(bot: &Bot, id: usize) {
    bot.chat.push(message(id, DIRECT, &id.to_string(), json!({})));
    bot.heard(&id.to_string());
}

#[test]
fn one_session_outlasts_a_dead_connection_a_reconnect_and_a_kill() {
    let bot = bot();
    let listener = bot.listen();
    bot.chat.await_session(1);
    is_heard(&bot, 1);
    wait_for("a heartbeat with the last number", || bot.chat.ops(1).contains(&json!(2)));
    bot.chat.order(Order::Mute);
    is_heard(&bot, 2);
    assert_has(&bot.complaints(), "no answer to a heartbeat");

    bot.chat.order(Order::Send(json!({"op": 7, "d": null})));
    wait_for("the resume", || bot.chat.ops(6).len() >= 2);
    drop(listener);
    bot.chat.push(message(3, DIRECT, "while it was down", json!({})));
    let _listener = bot.listen();
    assert_eq!(bot.heard("while it was down").len(), 1);
    assert_eq!(bot.chat.ops(2).len(), 1);
}

#[test]
fn a_session_that_ended_is_replaced_but_not_at_once_even_after_a_restart() {
    let (bot, began) = (bot(), Instant::now());
    let listener = bot.listen();
    bot.chat.await_session(1);
    is_heard(&bot, 1);
    bot.chat.state().tickets += 1;
    bot.chat.order(Order::Close(4000));
    wait_for("the refused resume", || bot.complaints().contains("may have been missed"));
    drop(listener);
    let _listener = bot.listen();
    bot.chat.await_session(3);
    assert!(began.elapsed().as_secs() >= 5);
    is_heard(&bot, 2);
}

#[test]
fn a_session_that_cannot_be_resumed_three_times_is_given_up() {
    let (bot, broken) = (bot(), Server::raw(drop));
    let url = format!("ws://127.0.0.1:{}", broken.port);
    let ready = json!({"session_id": "1", "user": user(BOT), "resume_gateway_url": url});
    bot.chat.order(Order::Send(json!({"op": 0, "t": "READY", "s": 1, "d": ready})));
    bot.chat.order(Order::Close(4000));
    let _listener = bot.listen();
    bot.chat.await_session(2);
    assert_eq!(broken.connections(), 3);
}

/// A proxy that plays the host which it is asked for, and passes what it decrypts to `port`.
fn secure_proxy(host: &'static str, port: u16) -> (Server, String) {
    let made = rcgen::generate_simple_self_signed([host.into()]).unwrap();
    let key = PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
    #[allow(deprecated, reason = "the tests are built with one provider")]
    let config = ServerConfig::builder().with_no_client_auth();
    let config = Arc::new(config.with_single_cert(vec![made.cert.der().clone()], key).unwrap());
    let proxy = Server::raw(move |mut near| {
        let Some(request) = HttpRequest::read_from(&mut BufReader::new(&near)) else { return };
        assert_eq!((&*request.method, request.path), ("CONNECT", format!("{host}:443")));
        near.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        let mut far = TcpStream::connect(("127.0.0.1", port)).unwrap();
        for stream in [&near, &far] {
            stream.set_read_timeout(Some(Duration::from_millis(10))).unwrap();
        }
        let mut near = StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), near);
        while pass(&mut near, &mut far) && pass(&mut far, &mut near) {}
    });
    (proxy, made.cert.pem())
}

/// Passes on what has come, and says whether more may.
fn pass(from: &mut impl Read, to: &mut impl Write) -> bool {
    let mut bytes = [0; 4096];
    match from.read(&mut bytes) {
        Ok(count) => count > 0 && to.write_all(&bytes[..count]).is_ok(),
        Err(error) => error.kind() == io::ErrorKind::WouldBlock,
    }
}

#[test]
fn a_socket_takes_the_proxy_and_only_a_trusted_certificate() {
    let mut bot = bot();
    let (proxy, certificate) = secure_proxy("gateway.invalid", bot.chat.socket_port);
    let (_, another) = secure_proxy("gateway.invalid", bot.chat.socket_port);
    bot.chat.state().socket_url = "wss://gateway.invalid".into();
    bot.home.set_env("HTTPS_PROXY", &proxy.url);
    let trusted = bot.home.put("../trusted.pem", certificate);
    bot.home.set_env("SSL_CERT_FILE", trusted.display());
    let listener = bot.listen();
    bot.chat.await_session(1);
    wait_for("two heartbeats", || bot.chat.ops(1).len() >= 2);
    is_heard(&bot, 1);
    drop(listener);

    bot.home.put("../trusted.pem", another);
    let _listener = bot.listen();
    wait_for("the refusal", || bot.complaints().contains("certificate"));
    assert_eq!(bot.chat.ops(6).len(), 0);
}
