//! Other people's tokens, which are known only by their shape.

use std::{borrow::Cow, ops::Range};

use memchr::memmem;

use super::MARK;

/// How a kind of token starts, and the fewest characters that follow.
const PREFIXES: &[(&str, usize)] = &[
    ("sk-", 32), // OpenAI, Anthropic, OpenRouter and others
    ("sk_live_", 16),
    ("rk_live_", 16),
    ("gsk_", 32),
    ("xai-", 40),
    ("hf_", 30),
    ("npm_", 36),
    ("pypi-AgE", 32),
    ("ghp_", 30),
    ("gho_", 30),
    ("ghu_", 30),
    ("ghs_", 30),
    ("ghr_", 30),
    ("github_pat_", 30),
    ("glpat-", 20),
    ("xoxb-", 20),
    ("xoxp-", 20),
    ("xapp-", 20),
    ("AKIA", 16),
    ("ASIA", 16),
    ("AIza", 35),
    ("ya29.", 30),
    ("eyJ", 10), // a JSON Web Token
];

/// The length of the shortest of them.
const SHORTEST: usize = 13;

/// Whether a byte may be part of one. Every byte of every result is looked up.
const IS_PART: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0_u8);
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-');
        byte += 1;
    }
    table
};

/// `text` with [`MARK`] for each common kind of token, and for each line of a private key.
pub fn redact_shapes(text: &str) -> Cow<'_, str> {
    let mut found: Vec<Range<usize>> = tokens(text).chain(key_lines(text)).collect();
    if found.is_empty() {
        return text.into();
    }
    found.sort_by_key(|range| range.start);
    let (mut redacted, mut copied) = (String::new(), 0);
    for range in found {
        if range.start >= copied {
            redacted.extend([&text[copied..range.start], MARK]);
        }
        copied = copied.max(range.end);
    }
    (redacted + &text[copied..]).into()
}

fn tokens(text: &str) -> impl Iterator<Item = Range<usize>> {
    let is_part = |byte: &u8| IS_PART[usize::from(*byte)];
    let bytes = text.as_bytes();
    let mut at = 0;
    std::iter::from_fn(move || {
        loop {
            let start = at + bytes[at..].iter().position(is_part)?;
            let word_end =
                |from: usize| from + bytes[from..].iter().take_while(|b| is_part(b)).count();
            // A diff's minus, and the letter of an escaped line end, are not part of what follows.
            let is_escape = start > 0 && bytes[start - 1] == b'\\' && b"nt".contains(&bytes[start]);
            let start = start + usize::from(is_escape || bytes[start] == b'-');
            at = word_end(start);
            let rest = &bytes[start..];
            let is_its = |(prefix, _): &&(&str, usize)| rest.starts_with(prefix.as_bytes());
            let may_be_one = at - start >= SHORTEST || bytes.get(at) == Some(&b'.');
            let Some(&(prefix, least)) = may_be_one.then(|| PREFIXES.iter().find(is_its)).flatten()
            else {
                continue;
            };
            let body = start + prefix.len();
            at = word_end(body);
            if at - body < least || !is_random(prefix, &text[body..at]) {
                continue;
            }
            if prefix == "eyJ" {
                if !bytes[at..].starts_with(b".eyJ") {
                    continue;
                }
                at = word_end(at + 1);
                at = if bytes.get(at) == Some(&b'.') { word_end(at + 1) } else { at };
            }
            return Some(start..at);
        }
    })
}

/// Tells a token from a long name, such as `sk-learn-pipeline-and-column-transformer`.
fn is_random(prefix: &str, body: &str) -> bool {
    if matches!(prefix, "AKIA" | "ASIA") {
        return body.len() == 16
            && body.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit());
    }
    let is_mixed = body.contains(char::is_uppercase) && body.contains(char::is_lowercase);
    is_mixed || body.split(['-', '_']).any(|part| part.len() >= 20)
}

/// The lines stay, so that line numbers hold. Code that only mentions the header is left alone.
fn key_lines(text: &str) -> impl Iterator<Item = Range<usize>> {
    const LABEL_END: &str = "PRIVATE KEY";
    let body = |at: usize| {
        let after =
            text[at + LABEL_END.len()..].trim_start_matches(" BLOCK").strip_prefix("-----")?;
        let (before, label) = text[..at].rsplit_once("-----")?;
        match label.split(' ').next()? {
            "BEGIN" => after.split("-----").next(),
            // A text can start inside a key. Before its end come one short line and the full ones.
            "END" => {
                let body = before.rsplit("-----").next()?;
                let mut ends = body.rmatch_indices('\n').map(|(end, _)| end).skip(1);
                let is_full = |end: &usize| {
                    key_runs(body[..*end].rsplit('\n').next().unwrap_or_default()).next().is_some()
                };
                Some(&body[ends.find(|end| !is_full(end)).unwrap_or(0)..])
            }
            _ => None,
        }
    };
    memmem::find_iter(text.as_bytes(), LABEL_END).filter_map(body).flat_map(key_runs).map(|run| {
        let start = run.as_ptr() as usize - text.as_ptr() as usize;
        start..start + run.len()
    })
}

/// The runs of base64 that are as long as a key's lines.
fn key_runs(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && !"+/=".contains(c))
        .filter(|run| run.len() >= 40)
}
