//! From text to the words that are indexed and searched for.
//!
//! The index keeps no copy of a memory's terms, and forgets by working them out again. So a change
//! to what these functions give needs a new schema version.

use icu_normalizer::{ComposingNormalizerBorrowed, DecomposingNormalizerBorrowed};
use rust_stemmers::{Algorithm, Stemmer};

use crate::english;

/// A longer word is a hash or an encoded file, and its start tells it apart.
const LONGEST_WORD: usize = 64;

/// `text` without the differences that nobody searches for: case, accents and width.
pub fn fold(text: &str) -> String {
    let lower = match text.is_ascii() {
        true => text.to_ascii_lowercase(),
        false => {
            let parts = DecomposingNormalizerBorrowed::new_nfkd().normalize_iter(text.chars());
            let bare = parts.filter(|c| !is_optional_mark(*c));
            let joined: String =
                ComposingNormalizerBorrowed::new_nfc().normalize_iter(bare).collect();
            joined.to_lowercase().replace('\u{2019}', "'").replace('ß', "ss")
        }
    };
    // Split at its apostrophe, "won't" would be found by "win".
    lower.replace("n't", "nt")
}

/// An accent, a vowel point of Hebrew or Arabic, or a soft hyphen.
fn is_optional_mark(c: char) -> bool {
    matches!(c, '\u{300}'..='\u{36f}' | '\u{591}'..='\u{5bd}' | '\u{5c1}'..='\u{5c2}' | '\u{64b}'..='\u{652}' | '\u{ad}')
}

/// The words of folded text. A script without spaces gives each character and each pair.
pub fn split(folded: &str) -> Vec<&str> {
    let mut words = Vec::new();
    let mut word_start = None;
    let mut pair_start = None;
    for (at, c) in folded.char_indices().chain([(folded.len(), ' ')]) {
        let is_unspaced = is_unspaced(c);
        if c.is_alphanumeric() && !is_unspaced {
            word_start.get_or_insert(at);
        } else if let Some(start) = word_start.take() {
            let word = &folded[start..at];
            words.push(&word[..word.floor_char_boundary(LONGEST_WORD)]);
        }
        if is_unspaced {
            let end = at + c.len_utf8();
            words.extend(pair_start.map(|start| &folded[start..end]));
            words.push(&folded[at..end]);
        }
        pair_start = is_unspaced.then_some(at);
    }
    words
}

/// What the forms of a word have in common.
pub fn stem(word: &str) -> String {
    Stemmer::create(Algorithm::English).stem(english::regular(word)).into_owned()
}

/// Whether a character is one of those whose words have no spaces between them.
pub fn is_unspaced(c: char) -> bool {
    let thai_to_khmer =
        matches!(c, '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}');
    let han = matches!(c, '\u{3400}'..='\u{9fff}' | '\u{20000}'..='\u{3ffff}');
    // Korean has spaces, but joins its particles to the word before.
    let hangul = matches!(c, '\u{ac00}'..='\u{d7af}');
    let emoji = matches!(c, '\u{2600}'..='\u{27bf}' | '\u{1f300}'..='\u{1faff}');
    thai_to_khmer || han || hangul || emoji || is_kana(c)
}

/// Whether a character is a Japanese syllable, which means nothing alone.
pub fn is_kana(c: char) -> bool {
    matches!(c, '\u{3041}'..='\u{30fa}' | '\u{30fc}')
}
