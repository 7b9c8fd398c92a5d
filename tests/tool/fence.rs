//! The file tools go no further than their verdict, whatever has become of a path since.

use super::*;

fn guarded() -> Home {
    let home = Home::new();
    for name in ["../outside/a", ".env", "sub/.ssh/config", "private/a", "../outside/.env"] {
        home.put(name, "canary\n");
    }
    home.put("sub/notes", "plum\n");
    home
}

#[test]
fn a_link_made_after_the_verdict_leads_nowhere() {
    let home = guarded();
    home.put(".git/config", "");
    let links = "ln -s ../outside out; ln -s .env alias; ln -s .git/config rc; ln -s ../outside/new dangling";
    let mut reply = Reply::call("bash", json!({"command": links}));
    for path in ["out/a", "alias"] {
        reply = reply.and_call("read_file", json!({"path": path}));
        reply = reply.and_call("grep", json!({"pattern": ".", "path": path}));
    }
    for path in ["out/a", "alias", "rc", "dangling", "out/new/b"] {
        reply =
            reply.and_call("write_file", json!({"path": path, "content": "x", "overwrite": true}));
    }
    reply = reply
        .and_call("delete_file", json!({"path": "out/a"}))
        .and_call("list_files", json!({"path": "out"}));
    let provider = home.serve([reply.into(), say("ok")]);
    let printed = home.claw(&["--json", "--allow", "write", "go"]).ok();
    assert!(printed.of_type("verdict").iter().all(|verdict| verdict["decision"] == "allow"));
    assert_eq!(field(&printed.of_type("tool_result"), "ok"), [&[true][..], &[false; 11]].concat());
    assert_lacks(&provider.last().raw, "canary");
    assert_eq!(home.sh("cat .env .git/config ../outside/*").ok().stdout, "canary\ncanary\n");
}

#[test]
fn a_folder_that_keeps_turning_into_a_link_leaks_nothing() {
    let home = guarded();
    home.put("real/a", "plum\n");
    let swap = "import os\nos.symlink('../outside', 'link')\nwhile True:\n for name in 'real', 'link':\n  os.rename(name, 'd'); os.rename('d', name)";
    let _swapper = home.start(&["python3", "-c", swap]);
    let reads = vec![allowed("read_file", json!({"path": "d/a"}), &[]); 1000];
    wait_for("a read of the real folder", || {
        let output = ndjson(&stage(&home, &reads));
        assert_lacks(&output, "canary");
        output.contains("plum")
    });
}

#[test]
fn searches_pass_by_secrets_links_and_what_a_rule_denies() {
    let home = guarded();
    home.sh("ln -s ../outside out; ln -s .env alias").ok();
    let reply = Reply::call("grep", json!({"pattern": "."}))
        .and_call("list_files", json!({"recursive": true}));
    let provider = home.serve([reply.into(), say("ok")]);
    home.claw(&["--deny", "read(private)", "go"]).ok();
    let found = "sub/notes:1:plum\n[files not searched, being secret or unreadable: 1]";
    assert_eq!(provider.last().results(), [found, ".env\nalias\nout\nsub/\nsub/notes\n"]);
}

#[test]
fn leave_for_a_folder_opens_neither_its_secrets_nor_its_neighbours() {
    let home = guarded();
    let outside = home.root.join("outside");
    let leave = format!("read({})", outside.display());
    let run = |name, args| stage(&home, &[allowed(name, args, &[&leave])])[0]["output"].to_string();
    let found = run("grep", json!({"pattern": ".", "path": outside}));
    assert!(found.contains("outside/a:1:canary") && !found.contains(".env"), "{found}");
    assert_has(&run("read_file", json!({"path": "../outside/.env"})), "secret");
    assert_has(&run("list_files", json!({"path": ".."})), "outside the workspace");
    assert_has(&run("delete_file", json!({"path": "../outside/a"})), "no leave");
    assert_has(&run("write_file", json!({"path": "new", "content": ""})), "no leave");
}

#[test]
fn a_folder_with_something_guarded_in_it_is_not_deleted() {
    let home = guarded();
    home.put("repo/.git/config", "");
    home.put("repo/a", "");
    home.put("data/deep/x.csv", "");
    home.configure(json!({"security": {"deny": ["write(*.csv)"]}}));
    let before = snapshot(&home);
    for (path, cause) in [("sub", "secret"), ("repo", "runs later"), ("data", "a rule denies")] {
        refuses(&home, "delete_file", json!({"path": path, "recursive": true}), cause);
    }
    assert_eq!(snapshot(&home), before);
}
