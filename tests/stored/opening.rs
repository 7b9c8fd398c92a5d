//! Each file of each release is read whole, and can be carried on.

use super::*;

#[test]
fn this_release_has_its_files() {
    assert!(this_release().is_dir(), "see README.md there");
}

#[test]
fn transcripts_replay_and_give_their_requests_byte_for_byte() {
    for it in releases() {
        let sessions = files(&it.home.state.join("sessions"));
        assert_eq!(events(&it.prints(&["sessions", "--json"])).len(), sessions.len());
        for path in sessions {
            let replayed = events(&it.prints(&["replay", "--json", path.to_str().unwrap()]));
            assert_eq!(field(&replayed, "type"), field(&events(&it.home.read(path)), "type"));
        }
        for path in files(&it.release.join("requests")) {
            let (name, n) = path.file_name().unwrap().to_str().unwrap().split_once('.').unwrap();
            assert_eq!(it.prints(&["replay", name, "--request", n]), it.home.read(&path) + "\n");
            assert_has(&it.prints(&["replay", name]), "It is the café's plan.");
        }
    }
}

#[test]
fn a_session_takes_another_turn() {
    for it in releases() {
        assert_eq!(it.prints(&["-s", "compacted", "And then?"]), "Carried on.\n");
        assert_has(&it.provider.last().raw, "The summary: soup.");
        for api in APIS {
            let provider = it.home.serve_api(api, [say("Carried on.")]);
            let before = it.home.read(it.home.session_file(api.setting()));
            assert_eq!(it.prints(&["-s", api.setting(), "And then?"]), "Carried on.\n");
            assert!(it.home.read(it.home.session_file(api.setting())).starts_with(&before));
            // The last is the start of the attached picture, in base64.
            for part in ["What is it?", "Open at nine.", "It is the café's plan.", "R0lGODlh"] {
                assert_has(&provider.last().raw, part);
            }
        }
    }
}

#[test]
fn an_edit_is_undone_and_a_parked_call_is_approved() {
    for it in releases().into_iter().map(Stored::moved) {
        assert_eq!(it.home.read("notes.txt"), "Open at ten.\n");
        it.prints(&["undo", "-s", "edit"]);
        assert_eq!(it.home.read("notes.txt"), "Open at nine.\n");
        assert_eq!(it.prints(&["resume", "-s", "parked", "--approve"]), "Carried on.\n");
        assert_eq!(it.home.read("menu.txt"), "Soup\n");
    }
}

#[test]
fn memories_are_found_by_word_and_by_their_stored_vectors() {
    for it in releases() {
        let best =
            |args: &[&str]| events(&it.prints(&[&["memory", "search"], args].concat())).remove(0);
        assert_eq!(events(&it.prints(&["memory", "export"])).len(), 3);
        assert_eq!(best(&["who buys bicycles"])["author"], "reception");
        assert_eq!(best(&["--tag=work", "ports"])["ticket"], 12);
        assert_eq!(best(&["--scope=depot", "倉庫"])["text"], "東京の倉庫は月曜が休み");
        // Memories that were embedded afresh would be far from the query.
        let _embedder = add_embedder(&it.home, |it| if it == "tandem" { [1, 0] } else { [0, 1] });
        assert_eq!(best(&[BY_MEANING, "tandem"])["text"], "We bought a bicycle");
        it.prints(&["memory", "add", "The bicycle is red"]);
        assert_eq!(events(&it.prints(&["memory", "export"])).len(), 4);
    }
}

#[test]
fn the_ledger_has_the_cost_of_every_transcript() {
    for it in releases() {
        let transcripts =
            ["sessions", "jobs"].map(|name| files(&it.home.state.join(name))).concat();
        let all: Vec<_> = transcripts.iter().flat_map(|path| events(&it.home.read(path))).collect();
        let cost: f64 = of_type(&all, "usage").iter().filter_map(|it| it["cost"].as_f64()).sum();
        let total = events(&it.prints(&["usage", "--json"])).pop().unwrap();
        assert!(cost > 0.0 && (total["cost"].as_f64().unwrap() - cost).abs() < 1e-9, "{total}");
    }
}

#[test]
fn finished_work_is_not_paid_for_again() {
    for it in releases() {
        let rows = it.home.pipe(WORDS, &BATCH).ok().events();
        assert_eq!(field(&rows, "output"), ["prune", "poire"]);
        assert_has(&it.prints(&["replay", rows[1]["session"].as_str().unwrap()]), "poire");
        assert_eq!(it.home.pipe(LOG, &WATCH).ok().stdout, "");
        assert_eq!(it.provider.count(), 0);
    }
}

#[test]
fn trust_approvals_keys_and_the_token_still_hold() {
    for it in releases().into_iter().map(Stored::moved) {
        assert_eq!(it.prints(&["config", "get", "agent.maxRounds"]), "7\n");
        assert_has(&it.prints(&["approvals"]), "write");
        assert_eq!(it.home.run(&["tc-gateway", "token"]).ok().stdout, "tcg_a-placeholder\n");

        // This provider has a new address, so its keys are a second pool beside the stored one.
        it.prints(&[KEYS, "Whose turn is it?"]);
        let cooldowns = events(&it.home.read(it.home.state.join("cooldowns.json")));
        assert_eq!(cooldowns[0]["taken"].as_object().unwrap().len(), 2);

        it.prints(&["config", "unset", "models.providers.mock.apiKeys"]);
        it.prints(&["Which key is stored?"]);
        assert_eq!(it.provider.last().key(), "a-placeholder");
    }
}

#[test]
fn the_repl_recalls_its_last_line() {
    for it in releases() {
        let repl = Pty::chat(&it.home, &[]);
        repl.wait_for_prompt();
        repl.press("\x1b[A");
        repl.wait_for("Open an hour later");
    }
}

#[test]
fn scheduled_jobs_keep_their_runs_and_run_again() {
    for it in releases().into_iter().map(Stored::moved) {
        let jobs = events(&it.prints(&["cron", "list", "--json"]));
        let job = |id: &str| jobs.iter().find(|job| job["id"] == id).unwrap();
        assert_eq!(job("weather")["schedule"], "0 9 * * 1-5");
        assert_eq!(job("water")["enabled"], false);
        assert_has(job("lease")["nextRun"].as_str().unwrap(), "2999-04-09T17:30");
        // What a crash tore costs no later run its line.
        let log = it.home.state.join("cron/runs.jsonl");
        it.home.put(&log, it.home.read(&log) + r#"{"v":1,"jo"#);
        it.prints(&["cron", "run", "weather"]);
        assert_has(&it.home.read("../sent"), "Carried on.");
        let runs = events(&it.prints(&["cron", "log", "--json"]));
        assert_eq!(field(&runs, "text"), ["Rain at noon.", "Carried on."]);
    }
}

#[test]
fn a_chat_keeps_its_guest_its_outbox_and_what_a_job_said_there() {
    for it in releases().into_iter().map(Stored::moved) {
        assert_has(&it.prints(&["pair", "list"]), "radio:rover");
        // A message waits for eight days, and the release may be older.
        let store = rusqlite::Connection::open(it.home.state.join("chats/radio.db")).unwrap();
        store.execute("UPDATE outbox SET at = unixepoch() * 1000", []).unwrap();
        radio(&it.home, "rover", "Am I in?", "Carried on.");
        assert_has(&it.home.read("../sent"), "You are paired");
        radio(&it.home, "base", "Do I need a coat?", "Carried on.");
        assert_has(&it.provider.last().raw, "Rain at noon.");
    }
}
