//! What the model is told of a command: its output, its end, and what the sandbox may have stopped.

use tc_config::rule::Leave;
use tc_extend::child::{End, Finished};

/// How programs say that they could not use the network, in lower case.
const NO_NETWORK: [&str; 10] = [
    "network is unreachable",
    "enetunreach",
    "could not resolve",
    "couldn't resolve",
    "unable to resolve",
    "name resolution",
    "eai_again",
    "couldn't connect",
    "could not connect",
    "failed to connect",
];

/// How they say that they could not write.
const READ_ONLY: [&str; 3] = ["read-only file system", "erofs", "readonly database"];

/// How they say that something else was refused.
const REFUSED: [&str; 6] = [
    "permission denied",
    "operation not permitted",
    "eacces",
    "eperm",
    "resource busy",
    "no such device or address",
];

pub fn describe(finished: &Finished, timeout_s: f64, leave: &Leave, is_git_misled: bool) -> String {
    let mut text = finished.stdout.text();
    let mut notes = if leave.host { Vec::new() } else { hints(&text, finished.end, leave) };
    if finished.stdout.is_cut() {
        notes.push("to see the rest, send the output to a file in $TMPDIR and search that".into());
    }
    if is_git_misled {
        notes.push("git sees no unstaged changes to secrets, or outside the workspace".into());
    }
    if finished.leftovers.is_some() {
        notes.push("what still runs in the background is stopped when this turn ends".into());
    }
    match finished.end {
        End::Exited(0) if text.is_empty() => notes.push("no output".into()),
        End::Exited(0) => {}
        End::TimedOut => {
            notes.push(format!("timed out after {timeout_s} s; `timeout_s` gives more"))
        }
        end => notes.push(end.to_string()),
    }
    for note in notes {
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        text.push_str(&format!("[{note}]"));
    }
    text
}

/// The kernel tells only the command what it refused, so its output is all there is to go by.
fn hints(output: &str, end: End, leave: &Leave) -> Vec<String> {
    let lower = output.to_ascii_lowercase();
    let says = |signs: &[&str]| signs.iter().any(|sign| has_phrase(&lower, sign));
    let failed_silently = output.is_empty() && matches!(end, End::Exited(2..));
    let (read_only, refused) = (says(&READ_ONLY), says(&REFUSED));

    let mut needs = Vec::new();
    if !leave.net && (says(&NO_NETWORK) || failed_silently) {
        needs.push(r#"["net"] to use the network"#);
    }
    if !leave.write && (read_only || refused || failed_silently) {
        needs.push(r#"["write"] to change the workspace ($TMPDIR is always writable)"#);
    }
    if read_only || refused {
        needs.push(r#"["host"] for other paths, secrets, git's config, sockets or processes"#);
    }
    let hint =
        format!("if the sandbox stopped this, call again with needs {}", needs.join(", or "));
    if needs.is_empty() { Vec::new() } else { vec![hint] }
}

/// Whether `phrase` is in `text` and not just the inside of a word, as `eperm` is in `filepermission`.
fn has_phrase(text: &str, phrase: &str) -> bool {
    text.match_indices(phrase).any(|(at, _)| !text[..at].ends_with(char::is_alphabetic))
}
