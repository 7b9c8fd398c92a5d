//! Scores a candidate by what only its text shows.

use std::collections::HashSet;

use super::{
    matches::{Matches, members},
    query::Term,
};
use crate::{
    english::{FUNCTION_WORDS, MONTHS, NUMBER_WORDS, TIME_WORDS},
    store::{Place, begins_thread},
    words,
};

/// Scores for a term's weight: in a question just before, and in the rest of that memory.
const ASKED_ABOUT: f32 = 1.5;
const ASKED_BESIDE: f32 = 0.4;

/// The score for each of the first few words that it takes over from the memory before: what
/// echoes is comment, and not news.
const ECHOES: f32 = -0.12;
const MOST_ECHOES: usize = 4;

/// Scores for a term's weight: used twice, and lost in a long text.
const REPEATED: f32 = 0.4;
const DILUTED: f32 = -0.4;
const USUAL_WORDS: f32 = 40.0;

/// The score for holding the query, or a path or the like from it, just as typed.
const VERBATIM: f32 = 3.0;

/// Scores for holding the kind of thing that the question wants.
const TELLS_WHEN: f32 = 2.1;
const TELLS_WHICH: f32 = 1.8;
const TELLS_HOW_MANY: f32 = 1.0;

/// Scores for signs of news, whatever the question.
const OPENS_THREAD: f32 = 0.7;
const REPLIES: f32 = 0.4;
const NAMES_SOMETHING: f32 = 0.4;
const ABOUT_THE_LISTENER: f32 = -0.6;

const QUESTION_MARKS: [char; 2] = ['?', '？'];

/// What a candidate's text is searched for.
pub struct Reading<'a> {
    terms: &'a [Term],
    matches: &'a Matches,
    literals: Vec<&'a str>,
    wants_time: bool,
    wants_name: bool,
    wants_number: bool,
}

impl<'a> Reading<'a> {
    /// For a folded query, its words, and what the index had of them.
    pub fn new(query: &'a str, words: &[&str], terms: &'a [Term], matches: &'a Matches) -> Self {
        let opening = &words[..words.len().min(3)];
        let opens_with = |wanted: &[&str]| opening.iter().any(|word| wanted.contains(word));
        Self {
            terms,
            matches,
            literals: literals(query, words),
            wants_time: matches!(words, ["when", ..] | ["how", "long", ..])
                || opens_with(&["year", "month", "date"]),
            wants_name: matches!(words, ["where" | "which" | "who", ..])
                || words.iter().any(|word| matches!(*word, "name" | "names")),
            wants_number: matches!(words, ["how", "many" | "much" | "long" | "old" | "often", ..]),
        }
    }

    /// The score of the text at `place`, given the one before it in its thread.
    pub fn score(&self, place: Place, text: &str, before: Option<&str>) -> f32 {
        let folded = words::fold(text);
        let words = words::split(&folded);
        let own = self.matches.at(place);
        let replies = before.is_some_and(|before| before.contains(QUESTION_MARKS));
        let names_something = names_something(text);
        let signs = [
            (ASKED_BESIDE * self.matches.weight(self.matches.at(place - 1) & !own), replies),
            (VERBATIM, self.literals.iter().any(|literal| folded.contains(literal))),
            (TELLS_WHEN, self.wants_time && words.iter().any(|word| is_time(word))),
            (TELLS_WHICH, self.wants_name && names_something),
            (TELLS_HOW_MANY, self.wants_number && words.iter().any(|word| is_number(word))),
            (OPENS_THREAD, begins_thread(place)),
            (REPLIES, replies),
            (NAMES_SOMETHING, names_something),
            (ABOUT_THE_LISTENER, is_about_the_listener(&words)),
        ];
        let by_signs: f32 = signs.iter().filter(|(_, shows)| *shows).map(|(score, _)| score).sum();
        let by_terms: f32 = members(own).map(|term| prominence(&self.terms[term], &words)).sum();
        by_signs + by_terms + before.map_or(0.0, |before| self.as_reply(place, &words, before))
    }

    fn as_reply(&self, place: Place, words: &[&str], before: &str) -> f32 {
        let before = words::fold(before);
        let sentences = before.split_inclusive(['.', '!', '。', '！', '?', '？']);
        let questions = sentences.filter(|sentence| sentence.ends_with(QUESTION_MARKS));
        let asked: Vec<String> = questions.flat_map(words::split).map(words::stem).collect();
        let terms = members(self.matches.at(place - 1)).map(|term| &self.terms[term]);
        let asked_about: f32 =
            terms.filter(|it| asked.contains(&it.stem)).map(|it| it.weight).sum();

        let mut earlier: HashSet<&str> = words::split(&before).into_iter().collect();
        let echoes = words.iter().filter(|it| earlier.remove(*it) && !FUNCTION_WORDS.contains(*it));
        ASKED_ABOUT * asked_about + ECHOES * echoes.take(MOST_ECHOES).count() as f32
    }
}

fn prominence(term: &Term, words: &[&str]) -> f32 {
    let is_repeated = words.iter().filter(|word| word.starts_with(&term.stem)).count() > 1;
    let length = ((words.len() as f32 + 10.0) / USUAL_WORDS).ln();
    term.weight * (DILUTED * length + if is_repeated { REPEATED } else { 0.0 })
}

/// The parts of a query whose order and punctuation matter: all of it, a path, a version.
fn literals<'a>(query: &'a str, words: &[&str]) -> Vec<&'a str> {
    const MOST: usize = 8;
    let bare = |part: &'a str| part.trim_matches(|c: char| !c.is_alphanumeric());
    let joined =
        query.split_whitespace().map(bare).filter(|it| it.contains(['/', '.', '_', ':', '@']));
    let whole = (words.len() > 1).then(|| bare(query)).filter(|whole| !whole.is_empty());
    whole.into_iter().chain(joined).take(MOST).collect()
}

/// Whether a word within a sentence has a capital. After a comma it is often just who is spoken to.
fn names_something(text: &str) -> bool {
    let parts = || text.split(' ');
    parts().zip(parts().skip(1)).any(|(before, word)| {
        let mut letters = word.trim_start_matches(['"', '“']).chars();
        let is_capitalised = letters.next().is_some_and(char::is_uppercase)
            && letters.next().is_some_and(char::is_alphanumeric);
        is_capitalised && before.chars().all(char::is_lowercase) && !before.is_empty()
    })
}

fn is_time(word: &str) -> bool {
    TIME_WORDS.contains(word) || word != "may" && MONTHS.contains(&word)
}

fn is_number(word: &str) -> bool {
    NUMBER_WORDS.contains(word) || word.starts_with(char::is_numeric)
}

fn is_about_the_listener(words: &[&str]) -> bool {
    let leaning = |word: &&str| match *word {
        "you" | "your" => 1,
        "i" | "me" | "my" | "we" | "our" => -1,
        _ => 0,
    };
    words.iter().map(leaning).sum::<i32>() > 0
}
