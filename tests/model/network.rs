//! HTTPS, proxies, and connections that are silent or refused.

use std::{
    io::{self, BufReader, Write},
    net::TcpStream,
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use super::*;

fn point_at(home: &Home, url: &str) {
    drop(home.serve([]));
    set_provider(home, json!({"baseUrl": url}));
}

#[test]
fn https_needs_a_certificate_that_is_trusted() {
    let mut home = home();
    let (server, certificate) =
        Server::tls(crate::support::bench::canned(&[Reply::text("secure")]));
    point_at(&home, &server.url);
    assert_has(&ask(&home).exits(1).stderr, "SSL_CERT_FILE");
    assert_eq!(server.connections(), 1);
    home.set_env("SSL_CERT_FILE", home.put("ours.pem", certificate).display());
    assert_eq!(home.claw(&["hi"]).ok().stdout, "secure\n");
}

#[test]
fn https_goes_through_the_proxy_and_loopback_does_not() {
    let mut home = home();
    let (server, certificate) =
        Server::tls_as("provider.invalid", crate::support::bench::canned(&[Reply::text("secure")]));
    let (port, tunnels) = (server.port, Arc::new(Mutex::new(Vec::new())));
    let seen = tunnels.clone();
    let proxy = Server::raw(move |mut client| {
        let Some(request) = HttpRequest::read_from(&mut BufReader::new(&client)) else { return };
        seen.lock().unwrap().push(format!("{} {}", request.method, request.path));
        let upstream = TcpStream::connect(("127.0.0.1", port)).unwrap();
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        thread::scope(|scope| {
            scope.spawn(|| io::copy(&mut &upstream, &mut &client));
            let _ = io::copy(&mut &client, &mut &upstream);
            let _ = upstream.shutdown(std::net::Shutdown::Both);
        });
    });
    point_at(&home, "https://provider.invalid/v1");
    home.set_env("SSL_CERT_FILE", home.put("ours.pem", certificate).display());
    home.set_env("HTTPS_PROXY", &proxy.url);
    home.set_env("HTTP_PROXY", &proxy.url);
    assert_eq!(home.claw(&["hi"]).ok().stdout, "secure\n");
    let _direct = home.serve([say("direct")]);
    assert_eq!(home.claw(&["hi"]).ok().stdout, "direct\n");
    assert_eq!(*tunnels.lock().unwrap(), ["CONNECT provider.invalid:443"]);

    point_at(&home, "https://provider.invalid/v1");
    home.set_env("HTTPS_PROXY", proxy.url.replace("http:", "socks5:"));
    assert_has(&ask(&home).exits(2).stderr, "$HTTPS_PROXY: expected an HTTP proxy");
}

#[test]
fn the_timeout_is_on_silence_and_not_on_length() {
    let trickle = |gaps: &'static [u64]| {
        let server = Server::raw(move |mut client| {
            HttpRequest::read_from(&mut BufReader::new(&client));
            let _ = write!(client, "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n");
            for gap in gaps {
                let _ = write!(
                    client,
                    "data: {}\n\n",
                    json!({"choices": [{"delta": {"content": "."}}]})
                );
                thread::sleep(Duration::from_millis(*gap));
            }
            let _ = write!(client, "data: [DONE]\n\n");
        });
        let home = home();
        point_at(&home, &server.url);
        home.configure(json!({"models": {"silenceTimeoutSec": 2, "retries": 0}}));
        home.claw(&["hi"])
    };
    let silent = thread::spawn(move || trickle(&[30_000]));
    assert_eq!(trickle(&[100; 25]).ok().stdout.trim(), ".".repeat(25));
    assert_has(&silent.join().unwrap().exits(75).stderr, "fell silent");
}

#[test]
fn a_server_that_never_finishes_the_handshake_is_given_up() {
    let home = home();
    let mute = Server::raw(|mut client| _ = io::copy(&mut client, &mut io::sink()));
    point_at(&home, &mute.url.replace("http:", "https:"));
    home.configure(json!({"models": {"connectTimeoutSec": 1, "retries": 0}}));
    assert_has(&ask(&home).exits(75).stderr, "no connection in time");
}

#[test]
fn a_closed_connection_is_retried_and_a_redirect_is_not_followed() {
    let home = home();
    let rude = Server::raw(drop);
    point_at(&home, &rude.url);
    assert_eq!(ask(&home).exits(75).of_type("access").len(), 4);

    let elsewhere = Provider::start([say("stolen")]);
    let moved = HttpResponse::new(307, "text/plain", "")
        .header("location", &format!("{}/chat/completions", elsewhere.url));
    let _provider = home.serve([moved.into()]);
    assert_has(&ask(&home).exits(1).stderr, "redirects");
    assert_eq!(elsewhere.count(), 0);
}

/// Runs a turn with these as the system's sources of hosts, and with the workspace's `hosts` and
/// `getent`, if it has one, in the place of the system's.
fn with_own_hosts(home: &Home, sources: &str) -> Option<Ran> {
    if !home.command(&["unshare", "-rm", "true"]).status().is_ok_and(|it| it.success()) {
        skip_loudly("no mount namespace, so no /etc/hosts of the test's own");
        return None;
    }
    home.put("nsswitch.conf", format!("passwd: files\nhosts: {sources}\n"));
    let mounts = "for it in hosts nsswitch.conf; do mount --bind $it /etc/$it; done
        [ ! -e getent ] || mount --bind getent /usr/bin/getent";
    Some(home.sh(&format!("unshare -rm sh -c '{mounts}; PATH=$PWD/bin:$PATH tinyclaw hi'")))
}

#[test]
fn where_hosts_have_a_module_the_systems_getent_is_asked_first_and_once() {
    let home = home();
    let provider = home.serve([]);
    let log = home.put("asked", "");
    let note = format!(r#"echo "$* $MOCK_KEY" >> {}"#, log.display());
    home.script("getent", &format!("{note}; echo '127.0.0.1       STREAM box.test'"));
    home.script("bin/getent", "exit 2");
    let turn = |host: &str, hosts: &str, sources: &str| {
        let url = format!("http://{host}:{}/v1", provider.server.port);
        set_provider(&home, json!({"baseUrl": url}));
        provider.play([call("list_files", json!({})), say("found")]);
        home.put("hosts", hosts);
        with_own_hosts(&home, sources)
    };
    let Some(unknown) = turn("box.test", "", "files") else { return };
    unknown.exits(75);
    turn("localhost", "127.0.0.1 localhost\n", "files mdns4").unwrap().ok();
    assert_eq!(home.read("asked"), "");
    // Nothing listens at the file's address.
    turn("box.test", "127.0.0.2 box.test\n", "mdns4 files").unwrap().ok();
    assert_eq!(home.read("asked"), "ahosts -- box.test \n");
    home.script("getent", "exit 1");
    turn("box.test", "127.0.0.1 box.test\n", "files mdns4").unwrap().ok();
}

#[test]
fn a_host_that_has_moved_is_looked_up_again_when_its_connection_is_lost() {
    let home = home();
    let hosts = home.put("hosts", "127.0.0.1 box.test\n");
    let first = Server::raw(move |client| {
        HttpRequest::read_from(&mut BufReader::new(&client));
        std::fs::write(&hosts, "").unwrap();
    });
    point_at(&home, &format!("http://box.test:{}/v1", first.port));
    let Some(ran) = with_own_hosts(&home, "files") else { return };
    assert_has(&ran.exits(75).stderr, "lookup");
    assert_eq!(first.connections(), 1);
}

#[test]
fn a_response_may_have_a_long_head() {
    let home = home();
    let answer = crate::support::bench::canned(&[Reply::text("ok")]);
    let server =
        Server::start(move |request| answer(request).header("x-long", &"a".repeat(50_000)));
    point_at(&home, &server.url);
    assert_eq!(home.claw(&["hi"]).ok().stdout, "ok\n");
}

#[test]
fn a_body_of_any_size_around_the_buffers_arrives_whole() {
    let home = home();
    let provider = home.serve([say("ok")]);
    let bare = |length| json!({"type": "user", "text": "x".repeat(length)}).to_string();
    home.pipe(bare(1), &["tc-model"]).ok();
    let frame = provider.last().raw.len() - 1;
    for size in [32 << 10, 64 << 10, 96 << 10].into_iter().flat_map(|it| [it - 1, it, it + 1]) {
        home.pipe(bare(size - frame), &["tc-model"]).ok();
        assert_eq!(provider.last().raw.len(), size);
    }
}
