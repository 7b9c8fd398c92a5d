//! Proxies that cut text by UTF-16 units send the halves of an emoji in two deltas, as escapes
//! that no Rust string can hold.

/// Carries a first half over to the delta that has the second.
#[derive(Default)]
pub struct Surrogates {
    first_half: Option<u16>,
}

impl Surrogates {
    /// `json` with each pair as one character; `None` if it has no half of any.
    pub fn join(&mut self, json: &str) -> Option<String> {
        let (mut joined, mut rest, mut has_half) = (String::new(), json, false);
        while let Some((before, escape)) = rest.split_once('\\') {
            joined.push_str(before);
            let digits = escape.strip_prefix('u').and_then(|digits| digits.get(..4));
            match digits.and_then(|digits| u16::from_str_radix(digits, 16).ok()) {
                Some(first @ 0xd800..0xdc00) => self.first_half = Some(first),
                Some(second @ 0xdc00..0xe000) => {
                    let pair: Vec<_> = self.first_half.take().into_iter().chain([second]).collect();
                    joined.push_str(&String::from_utf16_lossy(&pair));
                }
                _ => {
                    // What it escapes may be another backslash.
                    let escaped;
                    (escaped, rest) = escape.split_at(escape.ceil_char_boundary(1));
                    joined.extend(["\\", escaped]);
                    continue;
                }
            }
            (rest, has_half) = (&escape["uD800".len()..], true);
        }
        has_half.then(|| joined + rest)
    }
}
