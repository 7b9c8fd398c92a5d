//! The commands that may be remembered by their first words, whatever arguments follow.
//!
//! These lists name what is safe, since no list of interpreters and wrappers could be complete.

use super::Script;

/// No argument makes one of these read a secret, change a file or run a program.
const SAFE_ANYWHERE: &str =
    "df, docker images, docker ps, echo, free, git status, id, ls, pwd, uname, uptime, whoami";

/// These are not for destroying, and the sandbox bounds the code that the build tools run.
const SAFE_WHEN_CONFINED: &str = "cargo build, cargo check, cargo clippy, cargo doc, cargo fetch, \
    cargo fmt, cargo test, cat, cd, cut, date, diff, du, file, git add, git blame, git commit, \
    git diff, git log, git show, go build, go test, go vet, grep, head, jq, mkdir, \
    npm ci, npm test, printf, pytest, stat, tail, touch, tr, wc, which";

impl Script {
    /// A pattern for each of its commands, if all have a safe one.
    pub fn safe_patterns(&self, is_confined: bool) -> Option<Vec<String>> {
        let lists = [SAFE_ANYWHERE].into_iter().chain(is_confined.then_some(SAFE_WHEN_CONFINED));
        let safe: Vec<String> =
            lists.flat_map(|list| list.split(", ")).map(|prefix| format!("{prefix} *")).collect();
        let mut found = Vec::new();
        for command in &self.commands {
            let pattern = safe.iter().find(|pattern| command.is(pattern))?;
            if !found.contains(pattern) {
                found.push(pattern.clone());
            }
        }
        self.doubt.is_none().then_some(found)
    }
}
