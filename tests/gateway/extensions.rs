//! Hooks, routes, methods and services that are executables.

use nix::sys::signal::Signal;
use serde_json::json;

use super::*;
use crate::support::*;

#[test]
fn hooks_hear_of_the_boot_a_reload_and_the_shutdown() {
    let home = Home::new();
    let hook = home.script("../hook", "cat >> ~/heard");
    home.configure(json!({"hooks": [{"event": "*", "run": [hook]}]}));
    let served = Served::start(&home);
    let mut client = served.client();
    home.configure(json!({"gateway": {"maxTurns": 7}}));
    client.call("config.reload", json!({}));
    served.running.signal(Signal::SIGTERM);
    served.running.wait().ok();
    let heard = events(&home.read("../heard"));
    assert_eq!(field(&heard, "event"), ["boot", "config_reload", "shutdown"]);
    assert_eq!(format!("127.0.0.1:{}", heard[0]["port"]), served.address);
    assert_eq!(heard[1]["changed"], json!(["gateway.maxTurns"]));
}

#[test]
fn routes_and_methods_run_behind_the_token_and_get_no_secret() {
    let home = Home::new();
    let _provider = home.serve([say("ok")]);
    let (echo, fails) =
        (json!({"run": ["cat"]}), json!({"run": ["sh", "-c", "echo oops >&2; exit 3"]}));
    home.configure(json!({"gateway": {
        "routes": {"POST /echo": echo, "POST /webhook/ci": echo, "GET /env": {"run": ["env"]}, "GET /fails": fails},
        "methods": {"echo": echo, "fails": fails, "health": fails},
    }}));
    let served = Served::start(&home);
    let echoed = served.post("/echo?a=b%20c", json!([1]));
    assert_eq!(
        (&echoed.json(200)["query"], &echoed.json(200)["body"]),
        (&json!({"a": "b c"}), &json!("[1]"))
    );
    assert_eq!(served.post("/webhook/ci", json!(1)).json(200)["body"], "1");
    let env = served.get("/env");
    assert_eq!(env.headers["content-type"], "text/plain; charset=utf-8");
    assert_has(&env.text, "PATH=");
    [KEY, TOKEN]
        .iter()
        .for_each(|secret| assert_lacks(&format!("{}{}", echoed.text, env.text), secret));
    assert_has(&served.get("/fails").error(500), "oops");
    assert_eq!([served.get("/echo").status, served.request("/env", &[], None).status], [404, 401]);

    let mut client = served.client();
    assert_eq!(client.call("echo", json!({"a": 1})), json!({"a": 1}));
    assert_has(client.error("fails", json!({}))["message"].as_str().unwrap(), "oops");
    assert_eq!(client.call("health", json!({}))["status"], "ok");
    home.configure(json!({"gateway": {"routes": {"/bare": echo}}}));
    assert_has(client.call("config.reload", json!({}))["error"].as_str().unwrap(), "POST /path");
}

#[test]
fn a_service_is_started_again_follows_the_settings_and_is_stopped() {
    let home = Home::new();
    let service = home.script(
        "../service",
        r#"[ -e once ] || { touch once; exit 1; }; echo $$ > "$TINYCLAW_WORKSPACE/$1"; exec sleep 600"#,
    );
    let configure = |file: &str| {
        home.configure(json!({"gateway": {"services": {"nap": {"run": [service, file]}}}}))
    };
    let pid_in = |file: &str| {
        wait_for("the service", || home.has(file) && home.read(file).ends_with('\n'));
        home.read(file).trim().to_owned()
    };
    configure("first");
    let served = Served::start(&home);
    let (first, mut client) = (pid_in("first"), served.client());
    assert_eq!(
        client.call("health", json!({}))["services"],
        json!([{"name": "nap", "up": true, "restarts": 1}])
    );
    configure("second");
    let second = pid_in("second");
    assert!(!is_alive(first) && is_alive(&second));
    served.running.signal(Signal::SIGTERM);
    served.running.wait().ok();
    assert!(!is_alive(second));
}
