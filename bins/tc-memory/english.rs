//! What search knows of English grammar. Other languages are matched by their words alone.

use std::{
    collections::{HashMap, HashSet},
    sync::LazyLock,
};

/// In calendar order.
pub const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// Words that hold a sentence or a question together, and say nothing of its subject.
pub static FUNCTION_WORDS: WordList = LazyLock::new(|| {
    list(
        "a about above after again all also am an and any are arent as at be because been before
         being below between both but by can cant could couldnt d did didnt do does doesnt doing
         dont down during each few for from further had has hasnt have havent having he her here
         hers herself him himself his how i if in into is isnt it its itself just kind likely ll m
         many may me might more most much must my myself no nor not now of off on once only or
         other our ours out over own re s same shall she should shouldnt so some sort such than
         that the their theirs them themselves then there these they this those through to too
         type under until up us ve very was wasnt we were werent what when where which while who
         whom whose why will with wont would wouldnt you your yours yourself",
    )
});

/// Words that place something in time, beside the months.
pub static TIME_WORDS: WordList = LazyLock::new(|| {
    list(
        "yesterday today tonight tomorrow ago last next recently since days week weeks weekend
         month months year years monday tuesday wednesday thursday friday saturday sunday",
    )
});

/// Numbers that are usually spelled out.
pub static NUMBER_WORDS: WordList = LazyLock::new(|| {
    list("two three four five six seven eight nine ten twice second third fourth")
});

/// Forms that no rule of suffixes finds, each after its plain one.
const IRREGULAR: &str = "become became, begin began begun, break broke broken, bring brought,
    build built, buy bought, catch caught, choose chose chosen, come came, draw drew drawn,
    drink drank drunk, drive drove driven, eat ate eaten, fall fell fallen, feed fed, feel felt,
    fight fought, find found, fly flew flown, forget forgot forgotten, freeze froze frozen,
    get got gotten, give gave given, go goes went gone, grow grew grown, hear heard,
    hide hid hidden, hold held, keep kept, know knew known, lead led, leave left, lend lent,
    lose lost, make made, mean meant, meet met, pay paid, ride rode ridden, run ran, say said,
    see saw seen, sell sold, send sent, shoot shot, show shown, sing sang sung, sit sat,
    sleep slept, speak spoke spoken, spend spent, stand stood, steal stole stolen, swim swam,
    take took taken, teach taught, tell told, think thought, throw threw thrown,
    understand understood, wake woke woken, wear wore worn, win won, write wrote written,
    child children, foot feet, man men, mouse mice, person people, tooth teeth, woman women";

type WordList = LazyLock<HashSet<&'static str>>;

fn list(words: &'static str) -> HashSet<&'static str> {
    words.split_whitespace().collect()
}

/// The plain form of an irregular word; any other as it is.
pub fn regular(word: &str) -> &str {
    static PLAIN: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
        let mut plain = HashMap::new();
        for group in IRREGULAR.split(',') {
            let forms: Vec<&str> = group.split_whitespace().collect();
            plain.extend(forms.iter().map(|form| (*form, forms[0])));
        }
        plain
    });
    PLAIN.get(word).copied().unwrap_or(word)
}
