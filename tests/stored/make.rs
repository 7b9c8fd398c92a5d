//! Makes this release's folder with the real programs. README.md says how to run it.

use super::*;

const PICTURE: &[u8] =
    b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";

#[test]
#[ignore = "writes into the repository, once for each release"]
fn the_files_of_this_release() {
    let release = this_release();
    assert!(!release.exists(), "a release's files are never made again");
    let mut home = Home::new();
    home.root = MADE_IN.into();
    assert_eq!(files(&home.root).len(), 0, "mount an empty folder on {MADE_IN}");
    (home.state, home.workspace) = (home.root.join("home"), home.root.join("project"));
    home.set_env("HOME", MADE_IN);
    home.set_env("TINYCLAW_HOME", format!("{MADE_IN}/home"));
    home.put("AGENTS.md", "Answer briefly.\n");
    home.configure(json!({"agent": {"timezone": "UTC"}}));

    for api in APIS {
        wire_format(&home, api, &release);
    }
    let provider = home.serve([say("")]);
    at_a_terminal(&home, &provider);
    unattended(&home, &provider);
    chats(&home, &provider);
    memories(&home);
    home.put(".tinyclaw/config.json5", "{ agent: { maxRounds: 7 } }\n");
    home.claw(&["trust"]).ok();
    keep(&home, &release);
}

/// A session with thinking, a call and an attachment, and the requests as the provider got them.
fn wire_format(home: &Home, api: Api, release: &Path) {
    let read = Reply::call("read_file", json!({"path": "notes.txt"}));
    let read = Reply { thinking: "The notes will say.".into(), ..read };
    let provider = home.serve_api(api, [read.into(), say("It is the café's plan.")]);
    home.put("notes.txt", "Open at nine.\n");
    home.put("../plan.gif", PICTURE);
    let name = api.setting();
    home.claw(&[
        "-s",
        name,
        "--tools=read_file",
        "--think=low",
        "-a",
        "../plan.gif",
        "What is it?",
    ])
    .ok();
    for (request, n) in provider.requests().iter().zip(1..) {
        home.put(release.join(format!("requests/{name}.{n}")), &request.raw);
    }
}

fn at_a_terminal(home: &Home, provider: &Provider) {
    let edit = json!({"path": "notes.txt", "old": "nine", "new": "ten"});
    provider.play([call("edit_file", edit), say("Changed.")]);
    let repl = Pty::chat(home, &["-s", "edit", "--tools=edit_file"]);
    repl.wait_for_prompt();
    repl.press("Open an hour later\r");
    repl.wait_for("Allow? ");
    repl.press("a\r");
    repl.wait_for("Changed.");
    repl.wait_for_prompt();
    repl.leave();

    home.pipe("a-placeholder", &["tinyclaw", "models", "auth", "add", "mock"]).ok();
    home.run(&["tc-gateway", "token"]).ok();
    home.put(home.state.join("gateway/token"), "tcg_a-placeholder\n");
}

fn unattended(home: &Home, provider: &Provider) {
    provider.play([call("write_file", json!({"path": "menu.txt", "content": "Soup\n"}))]);
    home.claw(&["-s", "parked", "--tools=write_file", "Write the menu"]).exits(4);

    provider.play([say("We spoke of soup."), say("The summary: soup."), say("Yes.")]);
    for prompt in ["What did we speak of?", "/compact", "Is that all?"] {
        home.claw(&["-s", "compacted", "--tools=none", prompt]).ok();
    }

    provider.play([say("prune"), say("poire")]);
    home.pipe(WORDS, &[&BATCH[..], &["--max-cost=1"]].concat()).ok();

    let busy = HttpResponse::json(429, json!({"error": {"message": "slow down"}}));
    provider.play([busy.header("retry-after", "1").into(), say("The disk.")]);
    home.pipe(LOG, &[&WATCH[..], &["--tools=none", KEYS]].concat()).ok();
}

fn chats(home: &Home, provider: &Provider) {
    add_radio(home);
    provider.play([say("Loud and clear.")]);
    radio(home, "base", "Do you read me?", "Loud and clear.");
    radio(home, "rover", "May I join?", "rover");
    let stranger = home.claw(&["pair", "list", "--json"]).ok().events().remove(0);
    home.claw(&["pair", "approve", stranger["code"].as_str().unwrap()]).ok();

    provider.play([say("Rain at noon.")]);
    let job = ["--id=weather", "--to=radio:base", "--tools=none", "0 9 * * 1-5", "The weather?"];
    home.claw(&[&["cron", "add"], &job[..]].concat()).ok();
    home.claw(&["cron", "add", "--id=water", "--disabled", "every 2h", "Water the plants"]).ok();
    home.claw(&["cron", "add", "--id=lease", "2999-04-09 17:30", "Renew the lease"]).ok();
    home.claw(&["cron", "run", "weather"]).ok();
}

fn memories(home: &Home) {
    let _embedder = add_embedder(home, |it| if it.contains("bicycle") { [1, 0] } else { [0, 1] });
    let records = [
        json!({"text": "We bought a bicycle", "author": "reception", "at": "2026-04-09"}),
        json!({"text": "The staging port is 7443", "tags": ["work"], "ticket": 12}),
        json!({"text": "東京の倉庫は月曜が休み", "scope": "depot"}),
    ];
    home.pipe(ndjson(&records), &["tc-memory", "add", BY_MEANING]).ok();
}

/// Copies all but what can be made again, and the addresses of the mocks.
fn keep(home: &Home, release: &Path) {
    for folder in ["cache", "logs", "extensions"] {
        let _ = fs::remove_dir_all(home.state.join(folder));
    }
    for path in files(&home.state) {
        if path.extension() == Some("db".as_ref()) {
            let db = rusqlite::Connection::open(path).unwrap();
            db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
        }
    }
    for path in files(&home.state).iter().filter(|it| it.metadata().unwrap().len() == 0) {
        fs::remove_file(path).unwrap();
    }
    let nowhere = json!({"baseUrl": "http://mock.invalid"});
    home.configure(json!({"models": {"providers": {"mock": nowhere, "vectors": nowhere}}}));
    copy_files(&home.state, &release.join("home"));
    copy_files(&home.workspace, &release.join("project"));
}
