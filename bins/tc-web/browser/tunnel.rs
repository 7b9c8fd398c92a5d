//! A connection through the user's own HTTP proxy.

use std::{
    io::{self, Read, Write},
    net::TcpStream,
    time::Duration,
};

use base64::prelude::{BASE64_STANDARD, Engine};
use ureq::{Proxy, ProxyProtocol};

const MAX_HEAD_BYTES: usize = 16 << 10;

/// `target` is `host:port`.
pub fn open(proxy: &Proxy, target: &str, patience: Duration) -> io::Result<TcpStream> {
    if proxy.protocol() != ProxyProtocol::Http {
        return Err(io::Error::other("the browser can use only an http:// proxy"));
    }
    let mut stream = TcpStream::connect(format!("{}:{}", proxy.host(), proxy.port()))?;
    let login = proxy.username().map(|name| {
        let login = BASE64_STANDARD.encode(format!("{name}:{}", proxy.password().unwrap_or("")));
        format!("proxy-authorization: Basic {login}\r\n")
    });
    let login = login.unwrap_or_default();
    stream.write_all(
        format!("CONNECT {target} HTTP/1.1\r\nhost: {target}\r\n{login}\r\n").as_bytes(),
    )?;

    // A byte at a time, since what follows the head is the page's.
    stream.set_read_timeout(Some(patience))?;
    let (mut head, mut byte) = (Vec::new(), [0]);
    while !head.ends_with(b"\r\n\r\n") && head.len() < MAX_HEAD_BYTES {
        stream.read_exact(&mut byte)?;
        head.extend(byte);
    }
    match String::from_utf8_lossy(&head).split_whitespace().nth(1).unwrap_or_default() {
        "200" => stream.set_read_timeout(None).map(|()| stream),
        status => Err(io::Error::other(format!("the proxy answered {status:.3}"))),
    }
}
