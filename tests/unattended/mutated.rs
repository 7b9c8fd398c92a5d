//! Damaged input of every kind gives an answer or a message, and never a panic.

use super::*;

#[track_caller]
fn survives(home: &Home, input: &[u8], args: &[&str]) {
    let Ran { code, stderr, .. } = home.pipe(input, &[&["tinyclaw"], args].concat());
    let is_sound = code <= 2 && !stderr.contains("crashed");
    assert!(is_sound, "{args:?} exits {code}: {stderr}\non {}", input.escape_ascii());
}

#[test]
fn records() {
    let (home, mut random) = (Home::new(), fastrand::Rng::with_seed(7));
    let _provider = home.serve([say("ok")]);
    for _ in 0..12 {
        let table = mutate("a,\"b\"\r\n1,\"x,\"\"y\"\"\n\"\r\n\n2,é\n", &mut random);
        survives(&home, &table, &["batch", "-j1", "--csv", "--output=csv", "{{.}}"]);
        let lines = mutate("{\"a\":[1,\"é\"]}\n{\"A\":{\"1\":2}}\n", &mut random);
        survives(&home, &lines, &["batch", "--dry-run", "{{a.1}}"]);
    }
}

#[test]
fn transcripts() {
    let (home, mut random) = (Home::new(), fastrand::Rng::with_seed(7));
    let _provider = record(&home, Api::Chat);
    let events = home.session("s");
    let extremes =
        [json!(u64::MAX), json!(0), json!(-1e308), json!(""), json!("9999-01-01T00:00:00Z")];
    for _ in 0..8 {
        let mut events = events.clone();
        for event in &mut events[1..] {
            for (name, value) in event.as_object_mut().unwrap() {
                let extreme = &extremes[random.usize(..extremes.len())];
                if name != "type" && value.is_number() == extreme.is_number() && random.u8(..4) == 0
                {
                    *value = extreme.clone();
                }
            }
        }
        let last = events.len() - 1;
        events.swap(random.usize(1..last), random.usize(1..last));
        let damaged = mutate(&ndjson(&events), &mut random);
        for mode in ["--html", "--check", "--request=2", "--until=99"] {
            survives(&home, &damaged, &["replay", mode, "-"]);
        }
        survives(&home, &damaged, &["sessions", "export", "-"]);
    }
}
