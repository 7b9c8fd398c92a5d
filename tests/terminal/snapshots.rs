//! How things look once they are drawn.

use insta::assert_snapshot;
use serde_json::json;
use vt100::Color;

use super::{text, whole_turn};
use crate::support::*;

/// The emulator draws joined emoji apart, so their widths are checked from the bytes below.
fn sample() -> String {
    include_str!("sample.md").replace("👩‍💻", "🦀")
}

#[test]
fn markdown_is_laid_out() {
    assert_snapshot!(draw(&Home::new(), (60, 24), &[text(&sample())]).text());
}

#[test]
fn a_narrow_terminal_gets_tables_as_records() {
    assert_snapshot!(draw(&Home::new(), (20, 24), &[text(&sample())]).text());
}

#[test]
fn a_turn_has_thinking_calls_diffs_and_a_closing_line() {
    assert_snapshot!(draw(&Home::new(), (70, 40), &whole_turn()).raw());
}

#[test]
fn no_color_keeps_the_marks_and_sets_no_style() {
    let mut home = Home::new();
    home.set_env("NO_COLOR", "1");
    let screen =
        draw(&home, (60, 24), &[text("## Title\n\nUse `ls` **now**.\n```rust\nfn f() {}\n```")]);
    assert_eq!(screen.raw(), "## Title\n\nUse `ls` **now**.\n```rust\nfn f() {}\n```\n");
}

#[test]
fn a_dumb_terminal_gets_words_at_once_and_no_escapes() {
    let mut home = Home::new();
    home.set_env("TERM", "dumb");
    let mut pty = Pty::render(&home, &[], (60, 24));
    pty.send(&[super::delta("half a **line")]);
    pty.wait_for("half a **line");
    pty.send(&whole_turn());
    let raw = pty.finish(0).raw();
    assert_has(&raw, "edit_file app.py");
    assert_lacks(&raw, "␛");
}

#[test]
fn styles_use_only_colours_that_suit_light_and_dark() {
    let screen = draw(&Home::new(), (80, 70), &[vec![text(&sample())], whole_turn()].concat());
    assert!(screen.cell_of("parser").bold() && screen.cell_of("runs on").bold());
    assert!(screen.cell_of("faster").italic() && screen.cell_of("the guide").underline());
    assert!(screen.cell_of("is missing").dim());
    let screen = screen.parser.screen();
    for cell in (0..70).flat_map(|row| (0..80).filter_map(move |column| screen.cell(row, column))) {
        assert!(matches!(cell.fgcolor(), Color::Default | Color::Idx(1 | 2 | 5 | 6)), "{cell:?}");
        assert_eq!(cell.bgcolor(), Color::Default);
    }
}

#[test]
fn code_is_highlighted_across_lines() {
    let code =
        "```ts\n/* one\ntwo */ const name = \"value\";\n```\n```nonesuch\nlet other = 1\n```";
    let screen = draw(&Home::new(), (60, 24), &[text(code)]);
    assert!(screen.cell_of("two").dim());
    assert_eq!(screen.cell_of("const").fgcolor(), Color::Idx(5));
    assert_eq!(screen.cell_of("value").fgcolor(), Color::Idx(2));
    assert_eq!(screen.cell_of("let").fgcolor(), Color::Default);
}

#[test]
fn code_and_urls_are_copied_as_they_were_written() {
    let (code, url) = (
        format!("\techo {}", "long ".repeat(20).trim()),
        format!("https://example.com/{}", "x".repeat(60)),
    );
    let raw =
        draw(&Home::new(), (40, 24), &[text(&format!("See {url} now\n```\n{code}\n```"))]).raw();
    assert_has(&raw, &format!("\n{code}\n"));
    assert_has(&raw, &format!("See\n{url}\nnow\n"));
}

#[test]
fn joined_emoji_and_accents_keep_their_columns() {
    let mut home = Home::new();
    home.set_env("NO_COLOR", "1");
    let table = "|abcd|n|\n|-|-|\n|👩‍💻|1|\n|e\u{301}|2|\n|🇯🇵語|3|";
    assert_has(
        &draw(&home, (40, 24), &[text(table)]).raw(),
        "👩‍💻   │ 1\ne\u{301}    │ 2\n🇯🇵語 │ 3\n",
    );
}

#[test]
fn no_control_sequence_gets_through() {
    let evil = "a\x1b]0;title\x07\x1b[2J\u{9b}2J\r\x08\u{202e}&#27;[2J &#x9b; [l](u&#7;) z";
    let events = [
        json!({"type": "user", "text": evil, "attachments": [{"name": evil, "media_type": "", "blob": ""}]}),
        json!({"type": "thinking", "text": evil}),
        text(&format!("{evil}\n\n# {evil}\n|{evil}|\n|-|\n```{evil}\n{evil}\n```")),
        json!({"type": "tool_call", "id": "a", "name": evil, "args": {"path": evil}}),
        json!({"type": "verdict", "id": "a", "decision": "deny", "layer": evil, "reason": evil}),
        json!({"type": "diff", "id": "a", "path": evil, "patch": format!("@@ -1 +1 @@\n+{evil}")}),
        json!({"type": "tool_result", "id": "a", "ok": false, "output": evil}),
        json!({"type": "outbound", "text": evil}),
        json!({"type": "log", "level": "warn", "message": evil}),
        json!({"type": "error", "message": evil, "exit": 1}),
        json!({"type": "usage", "model": evil}),
        json!({"type": "done", "status": "failed", "exit": 1}),
    ];
    let mut home = Home::new();
    home.set_env("NO_COLOR", "1");
    for args in [&[][..], &["--replay"], &["--progress"]] {
        let mut pty = Pty::render(&home, args, (80, 24));
        pty.send(&events);
        let piped = home.pipe(ndjson(&events), &[&["tc-render"], args].concat()).ok();
        for shown in [pty.finish(0).raw(), piped.stdout + &piped.stderr] {
            assert_has(&shown, "title");
            assert!(
                !shown.contains(|c: char| c.is_control() && c != '\n' || "␛\u{202e}".contains(c)),
                "{shown:?}"
            );
        }
    }
}

#[test]
fn hostile_shapes_are_drawn_in_any_window() {
    let shapes = [
        ">".repeat(5000),
        "- ".repeat(3000) + "x",
        "*a ".repeat(3000),
        "[".repeat(5000),
        "|a".repeat(300) + "\n" + &"|-".repeat(300) + "\n|語",
    ];
    let events =
        [whole_turn(), vec![text(&(shapes.join("\n\n") + "\n\n```\n\t語\t\n```\nZ"))]].concat();
    for size in [(2, 2), (9, 3), (200, 50)] {
        assert!(draw(&Home::new(), size, &events).text().ends_with('Z'));
    }
}
