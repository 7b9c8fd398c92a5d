//! The REPL's line editor.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    sync::{Arc, Barrier},
};

use crate::support::*;

const OPTIONS: &[&str] = &["-s", "s"];

fn messages(home: &Home) -> Vec<serde_json::Value> {
    field(&of_type(&home.session("s"), "user"), "text")
}

#[test]
fn wide_characters_are_edited_whole() {
    let home = Home::new();
    let _provider = home.serve([say("ok")]);
    let pty = Pty::chat(&home, OPTIONS);
    pty.press("日本誤\x7f語\x1b[D\x1b[D🦀");
    pty.wait_for("❯ 日🦀本語");
    wait_for("the cursor", || pty.emulator().parser.screen().cursor_position().1 == 6);
    pty.say("");
    assert_eq!(messages(&home), ["日🦀本語"]);
}

#[test]
fn a_message_may_have_several_lines() {
    let home = Home::new();
    let _provider = home.serve([say("ok")]);
    let pty = Pty::chat(&home, OPTIONS);
    pty.say("see \x1b[200~one\r\ttwo\r/exit\r\x1b[201~end");
    pty.say("a\x1b\rb");
    pty.say("c\\\rd");
    assert_eq!(messages(&home), ["see one\n\ttwo\n/exit\nend", "a\nb", "c\\\nd"]);
}

#[test]
fn ctrl_c_at_the_prompt_drops_only_the_line() {
    let home = Home::new();
    let _provider = home.serve([say("ok")]);
    let pty = Pty::chat(&home, OPTIONS);
    pty.press("never mind\x03");
    pty.wait_for("/exit leaves");
    pty.wait_for_prompt();
    pty.say("this");
    assert_eq!(messages(&home), ["this"]);
}

#[test]
fn lines_typed_during_a_turn_are_sent_after_it() {
    let home = Home::new();
    let gate = Arc::new(Barrier::new(2));
    let held = gate.clone();
    let hold = decide(move |_| {
        held.wait();
        say("ok")
    });
    let provider = home.serve([hold, say("ok")]);
    let pty = Pty::chat(&home, OPTIONS);
    pty.press("one\r");
    wait_for("the request", || provider.count() == 1);
    pty.press("two\rthree\r");
    gate.wait();
    pty.wait_until("three answers", |text| text.matches("\nok\n").count() == 3);
    pty.wait_for_prompt();
    assert_eq!(messages(&home), ["one", "two", "three"]);
    assert_eq!(pty.text().matches("two").count(), 1);
}

#[test]
fn history_is_kept_privately_without_keys_and_can_be_searched() {
    let home = Home::new();
    let _provider = home.serve([say("ok")]);
    let pty = Pty::chat(&home, &[]);
    for message in ["find the needle", &format!("my key is {KEY}"), "two\x1b\rlines", " unlisted"] {
        pty.say(message);
    }
    pty.leave();
    let path = home.state.join("history");
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
    [KEY, "unlisted"].iter().for_each(|part| assert_lacks(&home.read(&path), part));

    let pty = Pty::chat(&home, OPTIONS);
    pty.say("\x1b[A");
    pty.say("\x12needle");
    assert_eq!(messages(&home), ["two\nlines", "find the needle"]);
}

#[test]
fn without_a_session_no_history_is_written() {
    let home = Home::new();
    let _provider = home.serve([say("ok")]);
    let pty = Pty::chat(&home, &["--no-session"]);
    pty.say("private");
    let shown = pty.leave();
    assert_has(&shown, "\nok\n");
    assert_lacks(&shown, "To come back");
    assert!(!home.state.join("history").exists());
}

#[test]
fn the_user_s_editor_changes_the_draft() {
    let mut home = Home::new();
    let _provider = home.serve([say("ok")]);
    let editor = home.script("edit", r#"grep -q fail "$2" && exit 1; printf '\357\273\277%s\r\n%s\r\n' "$(cat "$2")" "$1" > "$2""#);
    home.set_env("EDITOR", format!("{} added", editor.display()));
    let pty = Pty::chat(&home, OPTIONS);
    pty.press("draft\x18\x05");
    pty.wait_for("❯ draft\nadded");
    pty.say("");
    pty.press("fail\x0f");
    pty.wait_until("the draft to come back", |text| {
        text.contains("$EDITOR") && text.ends_with("❯ fail")
    });
    pty.say("");
    assert_eq!(messages(&home), ["draft\nadded", "fail"]);
}

#[test]
fn tab_completes_commands_skills_models_and_paths() {
    let home = Home::new();
    let _provider = home.serve([say("ok")]);
    home.put("work/src/main.rs", "");
    home.put("work/src/ma\x1b[2Jlice", "");
    let pty = Pty::chat(&home, &["-C", "work"]);
    home.put(
        home.state.join("skills/review/SKILL.md"),
        "---\nname: review\ndescription: Read a change\n---\nRead it.",
    );
    let cases = [
        ("/sta\t", "/status"),
        ("/rev\t", "/review"),
        ("/model mock/sm\t", "/model mock/small"),
        ("read sr\tma\t", "read src/main.rs"),
    ];
    for (keys, line) in cases {
        pty.press(&format!("\x15{keys}"));
        pty.wait_until(line, |text| text.ends_with(&format!("❯ {line}")));
    }
}

#[test]
fn the_prompt_and_the_next_reply_follow_a_resize() {
    let home = Home::new();
    let _provider = home.serve([say("one two three four five six seven eight")]);
    let pty = Pty::chat(&home, OPTIONS);
    pty.press("before");
    pty.wait_for("❯ before");
    pty.resize((24, 24));
    pty.say(" and after the window has shrunk");
    assert_has(&pty.leave(), "one two three four five\nsix seven eight");
    assert_eq!(messages(&home), ["before and after the window has shrunk"]);
}
