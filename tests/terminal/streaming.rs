//! What a terminal shows while events are still coming.

use nix::sys::signal::Signal;
use proptest::prelude::*;
use serde_json::json;

use super::{delta, text};
use crate::support::*;

const PIECES: &[&str] = &[
    "word ",
    "several more words to wrap ",
    "日本語の文",
    "🦀",
    "e\u{301}",
    "\n",
    "\n",
    "\n\n",
    "\r\n",
    "\t",
    "**",
    "*",
    "`",
    "\n# ",
    "\n- ",
    "\n  - ",
    "\n1. ",
    "\n> ",
    "\n```\n",
    "\n---\n",
    "\n|a|b|\n|-|-:|\n",
    "|x|y z|\n",
    "[l](u)",
    "\x1b[2J",
    "an_unbroken_word_that_is_wider_than_the_window",
];

/// Sends a delta and waits until a frame has shown it, which the spinner's words give away.
fn send_and_see(pty: &mut Pty, piece: &str, number: usize) {
    let label = format!("§{number}§");
    pty.send(&[delta(piece), json!({"type": "status", "text": label})]);
    pty.wait_for(&label);
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn any_split_of_a_reply_ends_in_the_same_screen(
        pieces in prop::collection::vec(prop::sample::select(PIECES), 1..60),
        cuts in prop::collection::vec(any::<prop::sample::Index>(), 1..9),
        size in (12..50_u16, 3..12_u16),
    ) {
        let (home, reply) = (Home::new(), pieces.concat());
        let mut cuts: Vec<usize> = cuts.iter().map(|cut| reply.floor_char_boundary(cut.index(reply.len()))).collect();
        cuts.extend([0, reply.len()]);
        cuts.sort_unstable();
        let mut pty = Pty::render(&home, &[], size);
        for (number, range) in cuts.windows(2).enumerate() {
            send_and_see(&mut pty, &reply[range[0]..range[1]], number);
        }
        pty.send(&[text(&reply)]);
        let (mut split, mut whole) = (pty.finish(0), draw(&home, size, &[text(&reply)]));
        prop_assert_eq!(split.text(), whole.text());
        prop_assert_eq!(split.styled_text(), whole.styled_text());
    }
}

#[test]
fn any_marks_are_drawn_at_any_width() {
    let mut random = fastrand::Rng::with_seed(5);
    let marks: Vec<char> =
        "\n\n\n   \t|||--::>>*_`~#=[]()!<&;\\1.a中🦀\u{200d}\u{301}\u{205f}\u{a0}"
            .chars()
            .collect();
    for width in [2, 5, 30] {
        let mut reply = || -> String {
            let mut piece = || match random.bool() {
                true => PIECES[random.usize(..PIECES.len())].into(),
                false => marks[random.usize(..marks.len())].to_string(),
            };
            (0..30).map(|_| piece()).collect()
        };
        let events = (0..150).flat_map(|_| [text(&reply()), json!({"type": "usage"})]);
        let events: Vec<_> = events.chain([text("ok")]).collect();
        assert!(draw(&Home::new(), (width, 10), &events).text().trim_end().ends_with("ok"));
    }
}

#[test]
fn the_sample_ends_the_same_a_character_at_a_time() {
    let (home, sample) = (Home::new(), include_str!("sample.md"));
    let deltas: Vec<_> = sample.chars().map(|c| delta(&c.to_string())).collect();
    assert_eq!(
        draw(&home, (50, 10), &deltas).text(),
        draw(&home, (50, 10), &[text(sample)]).text()
    );
}

#[test]
fn a_paragraph_shows_word_by_word_without_its_marks() {
    let mut pty = Pty::render(&Home::new(), &[], (40, 10));
    pty.send(&[delta("One ")]);
    pty.wait_for("One");
    pty.send(&[delta("**two")]);
    pty.wait_for("One two");
    assert!(pty.emulator().cell_of("two").bold());
    pty.send(&[delta("** three\n\n|a|b|\n|-|-|\n|1|2")]);
    pty.wait_for("1 │ 2");
}

#[test]
fn the_spinner_counts_and_leaves_no_trace() {
    let mut pty = Pty::render(&Home::new(), &[], (40, 10));
    pty.send(&[
        json!({"type": "turn"}),
        json!({"type": "tool_call", "id": "a", "name": "bash", "args": {"command": "make"}}),
    ]);
    pty.wait_until("time to pass", |text| text.contains("running · ") && !text.ends_with(" 0s"));
    assert_eq!(pty.finish(0).text(), "● bash make");
}

#[test]
fn a_reset_takes_back_what_is_still_on_the_screen() {
    let mut pty = Pty::render(&Home::new(), &[], (20, 12));
    pty.send(&[
        text("kept"),
        json!({"type": "usage"}),
        delta("lost\n\n```\na line of code that wraps\n```\nhalf"),
    ]);
    pty.wait_for("half");
    pty.send(&[json!({"type": "stream_reset"}), delta("again"), text("again")]);
    assert_eq!(pty.finish(0).text(), "kept\n\nagain");
}

#[test]
fn a_reset_says_so_when_the_text_has_scrolled_away() {
    let events = [delta(&"lost\n\n".repeat(20)), json!({"type": "stream_reset"}), delta("again")];
    let shown = draw(&Home::new(), (60, 6), &events).text();
    assert!(
        shown.ends_with("lost\n\n(the reply above broke off, and starts again)\n\nagain"),
        "{shown}"
    );
}

#[test]
fn a_warning_does_not_tear_a_paragraph() {
    let mut pty = Pty::render(&Home::new(), &[], (40, 10));
    send_and_see(&mut pty, "one ", 0);
    pty.send(&[json!({"type": "log", "level": "warn", "message": "mind"}), delta("two")]);
    assert_eq!(pty.finish(0).text(), "warning: mind\none two");
}

#[test]
fn an_open_paragraph_follows_a_resize() {
    let mut pty = Pty::render(&Home::new(), &[], (20, 10));
    send_and_see(&mut pty, "first\n\none two three four five six", 0);
    assert_has(&pty.text(), "four\nfive");
    pty.resize((40, 10));
    pty.send(&[delta(" seven")]);
    assert_eq!(pty.finish(0).text(), "first\n\none two three four five six seven");
}

#[test]
fn it_keeps_drawing_after_ctrl_c() {
    let mut pty = Pty::render(&Home::new(), &[], (40, 10));
    send_and_see(&mut pty, "before", 0);
    pty.press("\x03");
    pty.wait_until("the echo", |_| pty.emulator().raw().contains("^C"));
    pty.program.signal(Signal::SIGINT);
    pty.send(&[delta(" after")]);
    assert_eq!(pty.finish(0).text(), "before after");
}

#[test]
fn what_is_written_grows_only_with_the_reply() {
    for unit in ["word ", "- item\n", "|a|b|\n|-|-|\n"] {
        let deltas = vec![delta(unit); 8000];
        let written = draw(&Home::new(), (80, 10), &deltas).bytes.len();
        assert!(written < 8000 * unit.len() * 20, "{written} bytes for {unit:?}");
    }
}
