//! Shell commands, as rules see them.
//!
//! A rule that allows must be sure of all that runs, and one that denies must be sure that its
//! command does not. So the first looks only at plain scripts, and the second may say "maybe".

mod parse;
mod prefix;

use tc_config::rule::wildcard;

/// Stands in a word for text that is known only once the shell expands it.
const UNKNOWN: char = '\0';

/// Stands for a space within a word, so that `git "status -s"` is not `git status -s`.
const INNER_SPACE: &str = "\u{1f}";

/// Programs that run a command that their arguments spell out.
const WRAPPERS: &str = "builtin busybox chroot chrt command doas env exec find flock ionice ltrace \
    nice nohup nsenter runuser script setsid ssh stdbuf strace su sudo taskset time timeout \
    unshare watch awk node perl php python python3 ruby";

/// Programs that run commands that are made as the script runs.
const EVALUATORS: &str =
    ". alias ash bash dash eval fish hash ksh parallel sh source trap xargs zsh";

/// How surely a script runs a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Match {
    No,
    Maybe,
    Yes,
}

#[derive(Debug, Default)]
pub struct Script {
    /// Every simple command in it, however deeply it is nested.
    pub commands: Vec<Command>,
    /// What makes it more than plain commands in lists and pipelines.
    pub doubt: Option<&'static str>,
    /// Bash may find commands or words in it that the parser did not.
    is_murky: bool,
}

/// A simple command: a program and its arguments, without quotes.
#[derive(Debug)]
pub struct Command {
    words: Vec<String>,
}

impl Script {
    /// Whether any part of it matches the pattern of a rule that denies.
    pub fn may_run(&self, pattern: &str) -> Match {
        let mut pattern = words_of(pattern);
        if let Some(program) = pattern.first_mut() {
            *program = base_name(program).into();
        }
        let least = if self.is_murky { Match::Maybe } else { Match::No };
        self.commands.iter().map(|command| may_be(&command.words, &pattern)).fold(least, Match::max)
    }
}

impl Command {
    /// Whether it matches the pattern of a rule that allows.
    pub fn is(&self, pattern: &str) -> bool {
        fits(&self.words, &words_of(pattern))
    }

    /// A pattern to suggest for it.
    pub fn pattern(&self) -> String {
        let is_plain = |word: &&String| word.chars().all(|c| c.is_alphanumeric() || c == '-');
        let verb = self.words.get(1).filter(is_plain).filter(|word| !word.starts_with('-'));
        let head = self.words.first().into_iter().chain(verb).map(String::as_str);
        shlex::try_join(head).unwrap_or_default() + " *"
    }
}

fn words_of(pattern: &str) -> Vec<String> {
    shlex::split(pattern).unwrap_or_else(|| pattern.split_whitespace().map(Into::into).collect())
}

fn fits(words: &[String], pattern: &[String]) -> bool {
    let join = |words: &[String]| {
        words.iter().map(|word| word.replace(' ', INNER_SPACE)).collect::<Vec<_>>().join(" ")
    };
    let (text, pattern) = (join(words), join(pattern));
    // A last star may stand for no words at all.
    wildcard(&pattern, &text) || pattern.strip_suffix(" *").is_some_and(|it| wildcard(it, &text))
}

fn may_be(words: &[String], pattern: &[String]) -> Match {
    let Some(((program, args), (wanted, wanted_args))) =
        words.split_first().zip(pattern.split_first())
    else {
        return Match::No;
    };
    let is_wanted = |word: &String| wildcard(wanted, base_name(word));
    let is_exactly = |words: &[String]| {
        fits(&[&[base_name(&words[0]).to_owned()], &words[1..]].concat(), pattern)
    };
    let is_among = |list: &str| list.split_whitespace().any(|name| name == base_name(program));
    let is_wrapper = is_among(WRAPPERS);
    let wrapped = args.iter().position(is_wanted).filter(|_| is_wrapper);
    if is_exactly(words) || wrapped.is_some_and(|at| is_exactly(&args[at..])) {
        return Match::Yes;
    }
    let has_unknown = args.iter().any(|word| word.contains(UNKNOWN));
    // `git -C dir push` is `git push`, but nothing here knows which options take a value.
    let has_words = || {
        let mut needed = wanted_args.iter().filter(|word| *word != "*");
        needed.all(|needed| args.iter().any(|word| wildcard(needed, word)))
    };
    let is_mentioned = || args.iter().any(|word| wildcard(&format!("*{wanted}*"), word));
    let is_possible = program.contains(UNKNOWN)
        || is_among(EVALUATORS)
        || is_wanted(program) && (has_unknown || has_words())
        || is_wrapper && (has_unknown || is_mentioned() || runs_evaluator(args));
    if is_possible { Match::Maybe } else { Match::No }
}

fn runs_evaluator(args: &[String]) -> bool {
    // The first name is the dot, which as an argument is a folder.
    let mut evaluators = EVALUATORS.split_whitespace().skip(1);
    evaluators.any(|name| args.iter().any(|word| base_name(word) == name))
}

fn base_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}
