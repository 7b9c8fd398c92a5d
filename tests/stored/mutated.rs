//! Damaged files, events, rules, templates and patches give an answer or a message, never a panic.
//!
//! A damaged setting or event could name any address, so nothing here sends a request.

use fastrand::Rng;

use super::*;

const ROUNDS: usize = 20;

#[track_caller]
fn survives(home: &Home, input: &[u8], argv: &[&str]) {
    let Ran { code, stdout, stderr } = home.pipe(input, argv);
    let is_explained = !stderr.is_empty() || stdout.contains(r#""type":"error""#);
    let is_sound = (code == 0 || code <= 3 && is_explained) && !stderr.contains("crashed");
    assert!(is_sound, "{argv:?} exits {code}: {stderr}\non {}", input.escape_ascii());
}

/// Puts extreme values of the same type here and there, so that the JSON still parses.
fn stretch(value: &mut Value, random: &mut Rng) {
    let numbers = [json!(0), json!(u32::MAX), json!(u64::MAX), json!(-1), json!(1e308)];
    let texts = ["", "é\u{301}\u{1b}[", "9999-12-30T00:00:00Z", "-009999-01-03T00:00:00Z"];
    match value {
        Value::Object(fields) => fields
            .iter_mut()
            .filter(|(name, _)| !["type", "v"].contains(&name.as_str()))
            .for_each(|(_, field)| stretch(field, random)),
        Value::Array(items) => items.iter_mut().for_each(|item| stretch(item, random)),
        Value::Number(_) if random.u8(..8) == 0 => *value = random.choice(numbers).unwrap(),
        Value::String(_) if random.u8(..24) == 0 => *value = random.choice(texts).into(),
        _ => {}
    }
}

/// JSON values, one of them damaged in its bytes, or all in their contents and their order.
fn damage(json: &str, random: &mut Rng) -> Vec<u8> {
    if random.u8(..4) == 0 {
        return mutate(json, random);
    }
    let mut values = values(json);
    values.iter_mut().for_each(|value| stretch(value, random));
    let count = values.len();
    values.swap(random.usize(..count), random.usize(..count));
    ndjson(&values).into()
}

/// A damaged word for a command line.
fn misspelt(sample: &str, random: &mut Rng) -> String {
    String::from_utf8_lossy(&mutate(sample, random)).replace('\0', "(*")
}

#[test]
fn events_into_each_stage() {
    let (Stored { home, .. }, mut random) = (Stored::of_this_release(), Rng::with_seed(7));
    for _ in 0..ROUNDS {
        let name = random.choice(["anthropic-messages", "openai-responses", "edit", "compacted"]);
        let mut all = home.session(name.unwrap());
        all.truncate(random.usize(2..=all.len()));
        let stored = damage(&ndjson(&all), &mut random);
        home.put(home.session_file("damaged"), &stored);
        for verb in ["context", "pending"] {
            survives(&home, b"", &["tc-session", verb, "damaged"]);
        }
        survives(&home, &stored, &["tc-model", "--dry-run"]);

        all.iter_mut().for_each(|event| _ = event.as_object_mut().unwrap().remove("seq"));
        let live = damage(&ndjson(&all), &mut random);
        survives(&home, &live, &["tc-session", "append", "damaged"]);
        for stage in ["tc-dispatch", "tc-policy", "tc-tool", "tc-render"] {
            survives(&home, &live, &[stage]);
        }
    }
}

#[test]
fn state_files_and_settings() {
    let (Stored { home, .. }, mut random) = (Stored::of_this_release(), Rng::with_seed(7));
    let first_in = |folder| files(&home.state.join(folder)).remove(0);
    let readers: [(PathBuf, &[&str]); 9] = [
        (home.state.join("config.json5"), &["config", "get", "models"]),
        (home.state.join("config.json5"), &["config", "set", "agent.maxRounds", "3"]),
        (home.state.join("credentials.json5"), &["providers"]),
        (home.state.join("cron/jobs.json"), &["cron", "list"]),
        (home.state.join("cron/runs.jsonl"), &["cron", "log"]),
        (home.session_file("edit"), &["sessions"]),
        (first_in("ledger"), &["usage"]),
        (first_in("approvals"), &["approvals"]),
        (first_in("jobs"), &["sessions", "jobs"]),
    ];
    for (path, args) in readers {
        let sound = home.read(&path);
        for _ in 0..ROUNDS {
            let damaged = damage(&sound, &mut random);
            home.put(&path, &damaged);
            survives(&home, &damaged, &[&["tinyclaw"], args].concat());
        }
        home.put(path, sound);
    }
}

#[test]
fn rules_and_templates() {
    let (home, mut random) = (Home::new(), Rng::with_seed(7));
    let _provider = home.serve([say("unasked")]);
    let cases = [
        ("write(~/é/**/[a-c]*.{md,rs})", "write_file", "é/b.md"),
        ("bash(git 'push' * --é)", "bash", "git push -é | tee \"$(pwd)\" 2>&1"),
        ("web_fetch(é.example:8443/docs)", "web_fetch", "https://é.example:8443/docs/a"),
    ];
    for _ in 0..ROUNDS {
        for (rule, tool, argument) in cases {
            let flag = random.choice(["allow", "deny"]).unwrap();
            let rule = format!("--{flag}={}", misspelt(rule, &mut random));
            survives(&home, b"", &["tc-policy", "explain", &rule, tool, argument]);
        }
        let template = misspelt("é {{a.1}}{{ . }}} {{a}}", &mut random);
        survives(&home, br#"{"a":[1,2]}"#, &["tc-batch", "--dry-run", "--", &template]);
    }
}

#[test]
fn patches() {
    let (home, mut random) = (Home::new(), Rng::with_seed(7));
    let sample = "diff --git \"a/\\303\\251\" \"b/\\303\\251\"\nold mode 100644\nnew mode 100755\n\
                  --- \"a/\\303\\251\"\n+++ \"b/\\303\\251\"\n@@ -1,2 +1,2 @@\n één\n-two\n+2\n\
                  @@ -3,0 +4 @@\n+four\n\\ No newline at end of file\n";
    let mut outcomes = Vec::new();
    for _ in 0..5 * ROUNDS {
        home.put("é", "één\ntwo\nthree\n");
        let call = json!({
            "type": "tool_call", "id": "c", "name": "apply_patch",
            "args": {"patch": misspelt(sample, &mut random)},
            "verdict": {"decision": "allow", "leave": ["write"]},
        });
        let result = home.pipe(call.to_string(), &["tc-tool"]).ok().events().pop().unwrap();
        assert!(result["ok"] == true || home.read("é") == "één\ntwo\nthree\n", "{call}");
        assert_lacks(result["output"].as_str().unwrap(), "crashed");
        outcomes.push(result["ok"] == true);
    }
    assert!(outcomes.contains(&true) && outcomes.contains(&false));
}

#[test]
fn a_transcript_with_the_highest_seq() {
    let home = Home::new();
    home.put(
        home.session_file("s"),
        ndjson(&[json!({"type": "session", "v": 1, "seq": u64::MAX})]),
    );
    survives(&home, br#"{"type":"note","text":"more"}"#, &["tc-session", "append", "s"]);
}
