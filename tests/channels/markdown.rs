//! Replies in each platform's dialect and within its limit, as `send --dry-run` shows them.

use proptest::prelude::*;
use serde_json::json;

use super::mock::without_tags;
use crate::support::*;

/// Each channel, its limit, and what it counts.
type Count = fn(&str) -> usize;
const LIMITS: [(&str, usize, Count); 6] = [
    ("telegram", 4096, |html| without_tags(html).expect("balanced HTML").encode_utf16().count()),
    ("discord", 2000, |text| text.chars().count()),
    ("slack", 4000, str::len),
    ("whatsapp", 4096, |text| text.encode_utf16().count()),
    ("qq", 4000, |text| text.chars().count()),
    ("small", 100, |text| text.chars().count()),
];

fn home() -> Home {
    let (home, base) = (Home::new(), format!("http://127.0.0.1:{}", free_port()));
    home.configure(json!({"channels": {
        "telegram": {"token": "t", "baseUrl": base},
        "discord": {"token": "t", "baseUrl": base},
        "slack": {"token": "t", "appToken": "t", "baseUrl": base},
        "whatsapp": {"token": "t", "phoneNumberId": "1", "appSecret": "t", "verifyToken": "t", "baseUrl": base},
        "qq": {"appId": "1", "appSecret": "t", "baseUrl": base},
        "custom": {"small": {"run": ["false"], "maxLength": 100}, "plain": {"run": ["false"], "markdown": false}},
    }}));
    home
}

fn pieces(home: &Home, channel: &str, markdown: &str) -> Vec<String> {
    let printed =
        home.pipe(markdown, &["tc-channel", "send", "--dry-run", &format!("{channel}:1")]).ok();
    printed.events().iter().map(|piece| piece["text"].as_str().unwrap().into()).collect()
}

#[test]
fn each_dialect_has_its_own_markup() {
    let markdown = "# Plan\n\n*Go* ~~now~~ to [it](https://a.example/?x=1&y=(2)), `a<b`, snake_case.\n\n\
                    1. one\n   - inner\n2. two\n\n> said\n> twice\n\n```rust\nlet a;\n```\n\n|a|bb|\n|-|-|\n|ccc|d|";
    let (list, table, url) =
        ("1. one\n   • inner\n2. two", "a   | bb\nccc | d", "https://a.example/?x=1&y=%282%29");
    let (escaped, quote) = (url.replace('&', "&amp;"), "> said\n> twice");
    let fenced = format!("{list}\n\n{quote}\n\n```\nlet a;\n```\n\n```\n{table}\n```");
    let with_language = fenced.replacen("```", "```rust", 1);
    let expected = [
        (
            "telegram",
            format!(
                "<b>Plan</b>\n\n<i>Go</i> <s>now</s> to <a href=\"{escaped}\">it</a>, <code>a&lt;b</code>, snake_case.\n\n{list}\n\n\
             <blockquote>said\ntwice</blockquote>\n\n<pre><code class=\"language-rust\">let a;</code></pre>\n\n<pre>{table}</pre>"
            ),
        ),
        (
            "discord",
            format!(
                "**Plan**\n\n*Go* ~~now~~ to [it]({url}), `a<b`, snake\\_case.\n\n{with_language}"
            ),
        ),
        (
            "qq",
            format!(
                "**Plan**\n\n*Go* ~~now~~ to [it]({url}), `a<b`, snake_case.\n\n{with_language}"
            ),
        ),
        (
            "slack",
            format!("*Plan*\n\n_Go_ ~now~ to <{escaped}|it>, `a&lt;b`, snake_case.\n\n{fenced}"),
        ),
        (
            "whatsapp",
            format!(
                "*Plan*\n\n_Go_ ~now~ to it (https://a.example/?x=1&y=(2)), `a<b`, snake_case.\n\n{fenced}"
            ),
        ),
        (
            "plain",
            format!(
                "Plan\n\nGo now to it (https://a.example/?x=1&y=(2)), a<b, snake_case.\n\n{list}\n\n{quote}\n\nlet a;\n\n{table}"
            ),
        ),
    ];
    let home = home();
    for (channel, text) in expected {
        assert_eq!(pieces(&home, channel, markdown), [text], "{channel}");
    }
}

#[test]
fn what_the_parser_would_drop_is_kept() {
    let markdown = "See [1].\n\n|op|use|\n|-|-|\n|or|a || b|\n\n[1]: https://a.example\n[2]: https://b.example";
    let expected =
        "See 1 (https://a.example).\n\nop        | use\nor|a || b\n\n[2]: https://b.example";
    assert_eq!(pieces(&home(), "plain", markdown), [expected]);
}

#[test]
fn nothing_pings_everyone() {
    let (home, tags) = (home(), "@everyone @here <!channel> <@U1> <qqbot-at-everyone />");
    let markdown = format!("{tags} `{tags}` @every&#111;ne &lt;!channel>\n\n```\n```` {tags}");
    let pings =
        [("discord", ["@everyone", "@here"]), ("slack", ["<!", "<@"]), ("qq", ["<qqbot-", "<@"])];
    for (channel, pings) in pings {
        pings
            .iter()
            .for_each(|ping| assert_lacks(&pieces(&home, channel, &markdown).concat(), ping));
    }
}

#[test]
fn it_splits_at_paragraphs_then_sentences_and_reopens_fences() {
    let (home, words) = (home(), "word ".repeat(8) + "end.");
    let split = |markdown: String| pieces(&home, "small", &markdown);
    assert_eq!(
        split(format!("{words}\n\n{words} {words}")),
        [words.clone(), format!("{words} {words}")]
    );
    assert_eq!(
        split(format!("{words} {words} {words}")),
        [format!("{words} {words}"), words.clone()]
    );
    let block = |lines: usize| format!("```py\n{}```", "    print('twenty')\n".repeat(lines));
    assert_eq!(split(block(6)), [block(4), block(2)]);
    let family = "👨‍👩‍👧";
    assert_eq!(
        split(format!("x{}", family.repeat(21))),
        [format!("x{}", family.repeat(19)), family.repeat(2)]
    );
}

#[test]
fn odd_and_large_input_is_split_in_time() {
    let home = home();
    let odd = [
        "#".into(),
        "[](".repeat(20_000),
        "> ".repeat(20_000) + "x",
        "- ".repeat(5000),
        "*a* ".repeat(20_000),
    ];
    for markdown in
        odd.into_iter().chain([format!("[a](https://{})", "x".repeat(9000)), "x".repeat(300_000)])
    {
        for (channel, limit, count) in &LIMITS[..2] {
            let pieces = pieces(&home, channel, &markdown);
            assert!(
                !pieces.is_empty() && pieces.iter().all(|piece| count(piece) <= *limit),
                "{markdown:.20}"
            );
        }
    }
}

/// Markdown whose content is in letters that no markup uses, so that it can be told from markup.
fn markdown() -> impl Strategy<Value = String> {
    let words = (
        "[а-я中😀]{1,12}",
        prop_oneof![9 => 1..3_usize, 1 => 100..900_usize],
        "[ .<>&_*\\\\`\n]{0,2}",
    )
        .prop_map(|(word, times, tail)| word.repeat(times) + &tail);
    let shapes = [
        "{}",
        "{}. ",
        "{}\n\n",
        "**{}**",
        "*{}*",
        "~~{}~~",
        "`{}`",
        "[{}](https://a.example/x_y)",
        "\n# {}\n",
        "\n- {}",
        "\n   1. {}",
        "\n> {}",
        "\n\n```rust\n{}\n```\n\n",
        "\n\n|a|b|\n|-|-|\n|{}|c|\n\n",
        "<b>{}</b>",
    ];
    let part = (prop::sample::select(shapes.to_vec()), words)
        .prop_map(|(shape, words)| shape.replace("{}", &words));
    prop::collection::vec(part, 1..60).prop_map(|parts| parts.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 200, ..seeded(24) })]

    #[test]
    fn splitting_loses_nothing_and_keeps_the_limit(markdown in markdown()) {
        let (home, content) = (home(), |text: &str| text.replace(|c: char| c.is_ascii() || "•—\u{200b}".contains(c), ""));
        for (channel, limit, count) in LIMITS {
            let pieces = pieces(&home, channel, &markdown);
            prop_assert_eq!(content(&pieces.concat()), content(&markdown), "{}", channel);
            for piece in &pieces {
                prop_assert!((1..=limit).contains(&count(piece)) && !piece.trim().is_empty(), "{}: {}", channel, piece);
                let fences = piece.lines().filter(|line| line.starts_with("```")).count();
                prop_assert!(channel == "telegram" || fences % 2 == 0, "{}: {}", channel, piece);
            }
        }
    }
}
