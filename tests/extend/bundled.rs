//! The example plugins.

use super::*;

#[test]
fn the_greeting_tool_is_off_until_it_is_enabled() {
    assert!(!offers(&Home::new(), "greet"));
    let calls = [("greet", json!({"name": "$USER"})), ("greet", json!({}))];
    let results = results(&with_bundled("greet"), &["--allow", "greet"], &calls);
    assert_eq!(output(&results[0]).trim(), "Hello, $USER!");
    assert_eq!(field(&results, "ok"), [true, false]);
}

#[test]
fn the_search_provider_answers_web_search() {
    let home = with_bundled("bookmarks");
    let links = "\u{feff}- [Plum trees](https://garden.example/plum): prune in June\r\n\
                 - [Plum jam](https://kitchen.example/jam)";
    home.put(home.root.join("bookmarks.md"), links);
    let found = &results(&home, &[], &[("web_search", json!({"query": "Prune plum"}))])[0];
    assert_has(output(found), "Plum trees\nhttps://garden.example/plum\nprune in June");
    assert_lacks(output(found), "jam");
}

#[test]
fn the_model_provider_answers_a_turn() {
    let home = with_bundled("parrot");
    for word in ["one", "two"] {
        let answer = home.claw(&["-s", "s", "-m", "parrot/echo", word]).ok().stdout;
        assert_eq!(answer.lines().next().unwrap(), format!("You said: {word}"));
    }
}

#[test]
fn the_guard_stops_only_what_it_should_and_adds_to_the_users_hooks() {
    let home = with_bundled("guard");
    home.configure(json!({"hooks": [hook("tool_start", "echo >> heard")]}));
    let write = |path| ("write_file", json!({"path": path, "content": "x"}));
    let results = results(&home, &["--allow", "write"], &[write("Cargo.lock"), write("lock.rs")]);
    assert_has(output(&results[0]), "is a lock file");
    assert_eq!((home.has("Cargo.lock"), home.has("lock.rs")), (false, true));
    assert_eq!(home.read("heard"), "\n\n");
}
