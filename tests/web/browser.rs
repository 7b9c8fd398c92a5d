//! The `browser` tool, in real Chromium.

use std::{
    collections::BTreeSet,
    fs,
    io::{BufReader, ErrorKind, Write},
    net::UdpSocket,
    sync::{Arc, mpsc},
};

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::*;

const SHOP: &str = r#"<!doctype html><title>Shop</title><h1>Fruit</h1><p hidden>unseen</p>
    <p id=stock></p><script>fetch('/stock').then(it => it.text()).then(it => stock.textContent = it)</script>
    <form action=/order><label>Name <input name=who value=nobody></label>
    <select name=fruit><option>plum<option>pear</select><input type=checkbox name=gift></form>
    <div style="height: 3000px"></div>
    <button onclick="document.title = confirm('Sure?') + '\ud800'">Empty</button>
    <a href=/help target=_blank>Help</a>"#;

fn shop(request: HttpRequest) -> HttpResponse {
    match request.path.as_str() {
        "/" => html(SHOP).header("set-cookie", "basket=1; max-age=3600"),
        "/stock" => html("7 in stock"),
        "/help" => html("<title>Help</title><button onclick=window.close()>Close</button>"),
        "/file" => html("x").header("content-disposition", "attachment"),
        "/hang" => html("<button onclick='for (;;);'>Hang</button>").header("set-cookie", "a=1"),
        "/missing" => HttpResponse { status: 404, ..html("Gone") },
        path => html(&format!("You asked for {path} with {:?}", request.headers.get("cookie"))),
    }
}

fn open(url: &str) -> Value {
    json!({"action": "open", "url": url})
}

fn click(number: u32) -> Value {
    json!({"action": "click", "ref": number})
}

/// Gives the browser a temporary folder of its own, whose name is then in its command line.
fn watch(home: &mut Home) -> impl Fn() -> (usize, usize) + use<> {
    let folder = home.root.join("t");
    fs::create_dir(&folder).unwrap();
    home.set_env("TMPDIR", folder.display());
    move || {
        let mark = format!("--user-data-dir={}", folder.display());
        let commands = fs::read_dir("/proc").unwrap().flatten();
        let commands = commands.filter_map(|it| fs::read_to_string(it.path().join("cmdline")).ok());
        let files = fs::read_dir(&folder).unwrap().flatten();
        let profiles = files.filter(|it| it.file_name().to_string_lossy().contains("browser"));
        (commands.filter(|line| line.contains(&mark)).count(), profiles.count())
    }
}

#[test]
fn a_page_is_read_clicked_and_typed_into() {
    let (home, server) = site(shop);
    let [early, page, emptied, help, back, no_option, _, _, order, stale, missing, file] = results(
        &home,
        "browser",
        [
            json!({"action": "read"}),
            open(&server.url),
            click(4),
            click(5),
            click(6),
            json!({"action": "type", "ref": 8, "text": "fig"}),
            json!({"action": "type", "ref": "8", "text": "pear"}),
            click(9),
            json!({"action": "type", "ref": "[7]", "text": "Zoë & co", "submit": true}),
            click(7),
            open(&format!("{}/missing", server.url)),
            open(&format!("{}/file", server.url)),
        ],
    );
    assert_has(&early, "failed: no page is open");
    let expected = r#"Shop <SITE/>
# Fruit
7 in stock
Name [1] textbox "Name" = "nobody" [2] combobox = "plum" of ["plum", "pear"] [3] checkbox
[4] button "Empty" [5] link "Help" <SITE/help>
<<<END_EXTERNAL_UNTRUSTED_CONTENT"#;
    assert_has(&page.replace(&server.url, "SITE"), expected);
    assert_has(&emptied, "[Accepted a dialog: Sure?]\ntrue\u{fffd} <");
    assert_has(&help, "[6] button \"Close\"");
    assert_has(&back, "[7] textbox");
    assert_has(&no_option, "failed: the list has no such option");
    assert_has(&order, "/order?who=Zo%C3%AB+%26+co&fruit=pear&gift=on with Some(\"basket=1\")");
    assert_has(&stale, "failed: this page has no ref 7");
    assert_has(&missing, "[The server answered 404]");
    assert_has(&file, "failed: the page cannot be loaded: it is a download");
    assert!(!home.has("../Downloads"));
}

#[test]
fn the_guard_covers_all_that_a_page_loads() {
    let private = Server::start(|_| html("private"));
    let datagrams = UdpSocket::bind("127.0.0.1:0").unwrap();
    datagrams.set_nonblocking(true).unwrap();
    let (url, port, udp) = (private.url.clone(), private.port, datagrams.local_addr().unwrap());
    let page = format!(
        "<link rel=preconnect href={url}><link rel=stylesheet href={url}/a><img src={url}/b>
        <iframe src=http://localhost:{port}/></iframe><img src=/away><a href={url}>In</a><script>
        const failure = source => new Promise(done => source.onerror = source.onmessage = done);
        const code = `fetch('{url}').catch(() => postMessage(0))`;
        const peer = new RTCPeerConnection({{iceServers: [{{urls: 'stun:{udp}'}}]}});
        peer.createDataChannel('');
        Promise.allSettled([
            fetch('http://[::ffff:127.0.0.1]:{port}/'),
            failure(new WebSocket('ws://127.0.0.1:{port}/')),
            failure(new Worker(URL.createObjectURL(new Blob([code])))),
            peer.setLocalDescription(),
        ]).then(() => fetch('/tried'));
        </script><img src=/held>"
    );
    // The page is not loaded until its script has tried everything.
    let tried = std::sync::Barrier::new(2);
    let (home, server) = site(move |request| match request.path.as_str() {
        "/away" => redirect(&url),
        "/held" | "/tried" => html(&tried.wait().is_leader().to_string()),
        _ => html(&page),
    });
    let local_file = format!("file://{}", home.put("notes", "private").display());
    let calls =
        [open(&server.url), click(1), open(&format!("{}/away", server.url)), open(&local_file)];
    let [page, clicked, redirected, file] = results(&home, "browser", calls);
    assert_has(&page, "[Not loaded: 127.0.0.1 is at a loopback address");
    assert_has(&page, "[Not loaded: localhost is at a loopback address");
    for result in [clicked, redirected] {
        assert_has(&result, "failed: the page cannot be loaded");
        assert_has(&result, "loopback address");
    }
    assert_has(&file, "failed: only http and https");
    assert_eq!(private.connections(), 0);
    assert_eq!(datagrams.recv(&mut [0; 64]).unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn a_page_that_hangs_fails_its_call_and_the_next_browser_remembers_nothing() {
    let (mut home, server) = site(shop);
    let left = watch(&mut home);
    let home = Arc::new(home);
    // Settings are read for each call, so only the one that hangs need be short of time.
    let within = |seconds: u32, args: Value| {
        let home = home.clone();
        decide(move |_| {
            home.configure(json!({"web": {"timeoutSec": seconds}}));
            call("browser", args.clone())
        })
    };
    let [hang, again] = ["hang", "again"].map(|path| open(&format!("{}/{path}", server.url)));
    let provider =
        home.serve([within(60, hang), within(1, click(1)), within(60, again), say("ok")]);
    home.claw(&["--tools", "browser", "--allow", "browser", "go"]).ok();
    assert_has(&provider.last().results()[1], "the page did not answer");
    assert_has(&provider.last().results()[2], "/again with None");
    wait_for("the browser to be gone", || left() == (0, 0));
}

#[test]
fn the_page_waits_for_an_approval_and_the_model_sees_a_screenshot() {
    let (mut home, server) = site(shop);
    let left = watch(&mut home);
    let steps = [open(&server.url), click(4), json!({"action": "screenshot"})];
    let provider =
        home.serve(steps.map(|args| call("browser", args)).into_iter().chain([say("ok")]));
    let pty = Pty::start(&home, &["tinyclaw", "--tools", "browser", &server.url], (200, 50), false);
    pty.wait_for("Allow? ");
    pty.press("y\r");
    pty.finish(0);
    assert_has(&provider.last().results()[1], "Accepted a dialog");
    assert_has(&provider.last().raw, "data:image/png;base64,iVBORw0KGgo");
    wait_for("the browser to be gone", || left() == (0, 0));
}

#[test]
fn a_killed_run_takes_its_browser_and_its_profile_with_it() {
    let (mut home, server) = site(shop);
    let left = watch(&mut home);
    let (sender, opened) = mpsc::sync_channel(0);
    let hold = decide(move |_| {
        // The second waits until the test has ended.
        let _ = sender.send(()).and_then(|()| sender.send(()));
        say("late")
    });
    let _provider = home.serve([call("browser", open(&server.url)), hold]);
    let run = home.start(&["tinyclaw", "--tools", "browser", &server.url]);
    wait_for("the page", || opened.try_recv().is_ok());
    assert!(matches!(left(), (1.., 1)), "{:?}", left());
    run.signal(Signal::SIGKILL);
    wait_for("the browser to be gone", || left() == (0, 0));
}

#[test]
fn it_is_offered_once_enabled_and_a_browser_that_cannot_start_is_named() {
    let (home, server) = site(shop);
    let provider = home.serve([say("ok")]);
    for enabled in [false, true] {
        home.configure(json!({"browser": {"enabled": enabled}}));
        home.claw(&["hi"]).ok();
        assert_eq!(provider.last().tools().contains(&"browser".into()), enabled);
    }
    let broken = home.script("broken", "echo \"no display ($MOCK_KEY)\" >&2; exit 1");
    for (path, cause) in
        [(broken, "the browser ended: no display ()"), ("gone".into(), "gone was not found")]
    {
        home.configure(json!({"browser": {"executablePath": path}}));
        assert_has(&results(&home, "browser", [open(&server.url)])[0], cause);
    }
}

#[test]
fn chromiums_sandbox_is_on_for_an_ordinary_user_unless_the_settings_say_not() {
    let (home, server) = site(shop);
    // In a user namespace of its own, root is nobody, and can still reach the programs.
    let as_user = if nix::unistd::geteuid().is_root() { "unshare --user" } else { "" };
    if home.sh(&format!("{as_user} true")).code != 0 {
        return skip_loudly("root can make no user namespace here");
    }
    let browser =
        home.script("browser", r#"echo "flags: $(echo "$@" | grep -c -e --no-sandbox)" >&2"#);
    let call = json!({"type": "tool_call", "id": "c", "name": "browser", "args": open(&server.url), "verdict": {"decision": "allow"}});
    home.put("call.jsonl", ndjson(&[call]));
    for (is_off, said) in [(false, "flags: 0"), (true, "flags: 1")] {
        home.configure(json!({"browser": {"executablePath": browser, "noSandbox": is_off}}));
        assert_has(&home.sh(&format!("{as_user} tc-web tool < call.jsonl")).ok().stdout, said);
    }
}

#[test]
fn the_users_proxy_carries_the_page_and_nothing_of_the_browsers_own() {
    let (sender, asked) = mpsc::channel();
    let proxy = Server::raw(move |mut stream| {
        let request = HttpRequest::read_from(&mut BufReader::new(&stream)).unwrap();
        sender.send(request.path).unwrap();
        assert_eq!(request.headers["proxy-authorization"], "Basic bWU6cHc=");
        if request.method == "CONNECT" {
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            converse(stream, shop);
        } else {
            html("relayed").write_to(&mut stream).unwrap();
        }
    });
    let mut home = Home::new();
    home.set_env("all_proxy", format!("http://me:pw@127.0.0.1:{}", proxy.port));
    // With every host admitted, all that would be dialled comes to the proxy, unresolved.
    home.configure(json!({"web": {"privateHosts": ["*"]}}));
    let url = "http://shop.test:8080/";
    assert_has(&results(&home, "browser", [open(url)])[0], "7 in stock");
    assert_eq!(BTreeSet::from_iter(asked.try_iter()), ["shop.test:8080".into()].into());
    assert_eq!(home.run(&["tc-web", "fetch", url]).ok().stdout, "relayed\n");
}
