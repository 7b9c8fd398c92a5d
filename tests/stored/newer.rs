//! A file from a later release is refused, with the remedy, and not a byte of it changes.

use super::*;

/// Gives a file the next version. A later format may also give every other field another shape.
fn make_newer(path: &Path, reshaped: bool) {
    if path.extension() == Some("db".as_ref()) {
        let db = rusqlite::Connection::open(path).unwrap();
        return db.pragma_update(None, "user_version", 999).unwrap();
    }
    let mut values = values(&fs::read_to_string(path).unwrap());
    for value in values.iter_mut().filter(|value| value["v"].is_number()) {
        for (name, field) in value.as_object_mut().unwrap() {
            match name.as_str() {
                "v" => *field = 999.into(),
                "type" => {}
                _ if reshaped => *field = json!([[]]),
                _ => {}
            }
        }
    }
    fs::write(path, ndjson(&values)).unwrap();
}

/// Each script must fail, once the files whose paths start with `place` are newer.
#[track_caller]
fn refused(place: &str, scripts: &[&str]) {
    let mut faults = Vec::new();
    for reshaped in [false, true] {
        let it = Stored::of_this_release();
        if place.starts_with("ledger") {
            it.prints(&["Begin this month's file"]);
        }
        let (mut paths, place) = (files(&it.home.state), it.home.state.join(place));
        paths.retain(|path| path.to_str().unwrap().starts_with(place.to_str().unwrap()));
        paths.iter().for_each(|path| make_newer(path, reshaped));
        let contents = || paths.iter().map(|path| fs::read(path).ok()).collect::<Vec<_>>();
        let (before, asked) = (contents(), it.provider.count());
        for script in scripts {
            let Ran { code, stderr, .. } = it.home.sh(script);
            let is_clear = stderr.contains("newer") && stderr.contains("upgrade");
            if code != 2 || !is_clear || contents() != before || it.provider.count() != asked {
                let is_kept = contents() == before;
                faults.push(format!(
                    "{script}: reshaped {reshaped}, kept {is_kept}, exit {code}: {stderr}"
                ));
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn a_transcript() {
    refused(
        "sessions/",
        &[
            "tinyclaw -s edit hello",
            "tinyclaw resume -s parked --approve",
            "tinyclaw undo -s edit",
            "tinyclaw replay edit",
            "tinyclaw replay --check edit",
            "tinyclaw sessions fork edit",
            "tinyclaw sessions export edit",
        ],
    );
}

#[test]
fn a_journal() {
    refused("jobs/", &["echo fig | tinyclaw batch --lines --job words '{{line}}'"]);
}

#[test]
fn the_memories() {
    refused("memory", &["tc-memory search port", "tc-memory add more", "tc-memory forget --all"]);
}

#[test]
fn the_ledger() {
    refused("ledger/", &["tinyclaw usage", "tinyclaw --max-cost 1 hello"]);
}

#[test]
fn the_cooldowns() {
    refused("cooldowns.json", &[&format!("tinyclaw \"{KEYS}\" hello")]);
}

#[test]
fn approvals() {
    refused("approvals/", &["tinyclaw approvals list --all", "tinyclaw approvals revoke --all"]);
}

#[test]
fn trust() {
    refused("trust/", &["tinyclaw hello", "tinyclaw trust", "tinyclaw trust --revoke"]);
}

#[test]
fn scheduled_jobs() {
    refused("cron/jobs", &["tinyclaw cron list", "tinyclaw cron add 1h hello", "tc-cron tick"]);
}

#[test]
fn the_log_of_runs() {
    refused("cron/runs", &["tinyclaw cron log", "tinyclaw cron run weather"]);
}

#[test]
fn a_chat_store() {
    refused(
        "chats/",
        &["tinyclaw pair list", "tc-inbox radio", "echo hello | tinyclaw send radio:base"],
    );
}
