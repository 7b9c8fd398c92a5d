//! Leave for the file tools.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::*;

fn read(path: &str) -> Value {
    tool_call("read_file", json!({"path": path}))
}

fn write(path: &str) -> Value {
    tool_call("write_file", json!({"path": path, "content": ""}))
}

#[test]
fn by_default_only_the_workspace_is_read_and_not_its_secrets() {
    let home = Home::new();
    symlink(home.put("../private", ""), home.workspace.join("link")).unwrap();
    let allowed = ["a", "sub/../a", ".git/config", ".env.example"].map(|it| (read(it), "allow"));
    let asked = ["../private", "link", ".env", "sub/id_rsa", "~/.ssh/config", "~/.tc/config.json5"];
    expect(&home, &[], &[], &allowed);
    expect(&home, &[], &[], &asked.map(|path| (read(path), "confirm")));
    let in_home = [(read("private"), "allow"), (read(".bashrc"), "confirm")];
    expect(&home, &["-C", ".."], &[], &in_home);
}

#[test]
fn write_stops_at_the_workspace_and_at_what_runs_later() {
    let home = Home::new();
    let for_host =
        [".git/hooks/pre-commit", ".git/config", ".tinyclaw/tools/x", "~/.tc/config.json5"];
    let others = [(write("a/b"), "allow"), (write("../a"), "confirm"), (write(".env"), "confirm")];
    expect(&home, &["--allow", "write"], &[], &others);
    expect(&home, &["--allow", "write(~)"], &[], &for_host.map(|path| (write(path), "confirm")));
    expect(&home, &["--allow", "host"], &[], &for_host.map(|path| (write(path), "allow")));
    assert_eq!(verdict(&home, &[], &[write(".git/config")])["remedy"], "--allow host");
}

#[test]
fn a_rule_for_a_folder_opens_neither_its_neighbours_nor_its_secrets() {
    let flags =
        ["--allow", "read(~/notes)", "--allow", "write(docs/*.md)", "--allow", "read(.env)"];
    expect(
        &Home::new(),
        &flags,
        &[],
        &[
            (read("../notes/a/b"), "allow"),
            (read("../notes-old/a"), "confirm"),
            (read("../notes/../a"), "confirm"),
            (read("../notes/.env"), "confirm"),
            (write("../notes/a"), "confirm"),
            (write("docs/a.md"), "allow"),
            (write("docs/a.sh"), "confirm"),
            (read(".env"), "allow"),
        ],
    );
}

#[test]
fn a_denied_path_is_denied_by_any_route() {
    let home = Home::new();
    symlink(home.put("data/hr/pay", ""), home.workspace.join("link")).unwrap();
    let delete = |path| tool_call("delete_file", json!({"path": path, "recursive": true}));
    let flags = ["--allow", "write", "--deny", "read(data/hr)", "--deny", "write(*.lock)"];
    expect(
        &home,
        &flags,
        &[],
        &[
            (read("data/./hr/pay"), "deny"),
            (read("link"), "deny"),
            (write("data/hr/new"), "deny"),
            (delete("data"), "deny"),
            (delete("link"), "allow"),
            (write("deep/Cargo.lock"), "deny"),
            (read("Cargo.lock"), "allow"),
        ],
    );
}

#[test]
fn the_remedy_can_be_pasted_into_a_shell() {
    let home = Home::new();
    let call = read("../it's (a) $file");
    let verdict = verdict(&home, &[], std::slice::from_ref(&call));
    let again = format!("tc-policy {}", verdict["remedy"].as_str().unwrap());
    let judged = home.pipe(ndjson(&[call]), &["bash", "-c", &again]).ok().events();
    assert_eq!(judged[0]["verdict"]["decision"], "allow");
}
