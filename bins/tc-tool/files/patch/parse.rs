//! Reads a unified diff. Models miscount lines, so the lengths in a hunk's header are not relied on.

use crate::call::Answer;

/// What a patch does to one file. A side that is missing is `/dev/null`.
#[derive(Default)]
pub struct FilePatch<'a> {
    pub from: Option<String>,
    pub to: Option<String>,
    /// Git said that it moves. Otherwise two names, as in `diff a.orig a`, mean one file.
    pub is_rename: bool,
    pub is_executable: Option<bool>,
    pub hunks: Vec<Hunk<'a>>,
}

#[derive(Default)]
pub struct Hunk<'a> {
    /// How many lines its header says come before it.
    pub after: Option<usize>,
    pub lines: Vec<(Side, &'a str)>,
    /// Whether the last line has a line end, if the hunk says.
    pub ends_line: Option<bool>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Both,
    Old,
    New,
}

pub fn parse(patch: &str) -> Answer<Vec<FilePatch<'_>>> {
    let lines: Vec<&str> = patch.trim_start_matches('\u{feff}').lines().collect();
    let (mut files, mut rest) = (Vec::<FilePatch>::new(), &lines[..]);
    // After `diff --git`, the `---` line names the same file again.
    let mut is_git_header = false;
    while let [line, tail @ ..] = rest {
        if let Some((from, to)) = header(rest) {
            if !std::mem::take(&mut is_git_header) {
                files.push(FilePatch::default());
            }
            files.last_mut().into_iter().for_each(|file| file.name(from, to));
            rest = &rest[2..];
            continue;
        }
        rest = tail;
        if let Some(names) = line.strip_prefix("diff --git ") {
            let middle = names.find(" b/").or(names.find(" \"b/")).or(names.find(' '));
            let (from, to) = names.split_at(middle.unwrap_or_default());
            files.push_mut(FilePatch::default()).name(from, to.trim_start());
            is_git_header = true;
        } else if line.starts_with("@@") {
            let file =
                files.last_mut().ok_or("a hunk comes before any `--- FILE` and `+++ FILE`")?;
            file.hunks.push(hunk(line, &mut rest)?);
            is_git_header = false;
        } else if let Some(file) = files.last_mut().filter(|_| is_git_header) {
            file.read_git_line(line)?;
        }
    }
    match files.is_empty() {
        true => {
            Err("`patch` is no unified diff: it needs `--- FILE`, `+++ FILE` and `@@` lines".into())
        }
        false => Ok(files),
    }
}

/// The two names, if a file's header starts here.
fn header<'a>(lines: &[&'a str]) -> Option<(&'a str, &'a str)> {
    let [from, to, next, ..] = lines else { return None };
    from.strip_prefix("--- ").zip(to.strip_prefix("+++ ")).filter(|_| next.starts_with("@@"))
}

fn hunk<'a>(head: &str, rest: &mut &[&'a str]) -> Answer<Hunk<'a>> {
    let span = head.split(' ').nth(1).and_then(|span| span.strip_prefix('-')).unwrap_or_default();
    let (start, length) = span.split_once(',').unwrap_or((span, "1"));
    let before = |start: usize| start.saturating_sub(usize::from(length != "0"));
    let mut hunk = Hunk { after: start.parse().ok().map(before), ..Hunk::default() };
    // An empty line may be context that lost its space, or only a gap between two files.
    let mut gaps = 0;
    while let [line, tail @ ..] = *rest {
        let is_signature =
            *line == "-- " && tail.first().is_some_and(|it| it.starts_with(char::is_numeric));
        let side = match line.chars().next() {
            _ if header(rest).is_some() || is_signature => break,
            None => None,
            Some(' ') => Some(Side::Both),
            Some('-') => Some(Side::Old),
            Some('+') => Some(Side::New),
            Some('\\') => {
                hunk.ends_line = hunk.lines.last().map(|(side, _)| *side == Side::Old);
                *rest = tail;
                continue;
            }
            // To take it for the hunk's end would drop the changes after it in silence.
            _ if !line.starts_with("@@") && continues(tail) => {
                return Err(format!(
                    "{line:?} is in a hunk, so it must start with a space, - or +"
                ));
            }
            _ => break,
        };
        *rest = tail;
        match side {
            None => gaps += 1,
            Some(side) => {
                hunk.lines.extend(std::iter::repeat_n((Side::Both, ""), std::mem::take(&mut gaps)));
                hunk.lines.push((side, &line[1..]));
            }
        }
    }
    Ok(hunk)
}

/// Whether changed lines come before the next header.
fn continues(lines: &[&str]) -> bool {
    let is_header =
        |line: &&&str| ["@@", "--- ", "diff ", "From "].iter().any(|it| line.starts_with(it));
    lines.iter().take_while(|line| !is_header(line)).any(|line| line.starts_with(['+', '-']))
}

impl FilePatch<'_> {
    fn name(&mut self, from: &str, to: &str) {
        let [from, to] = [from, to].map(|name| Some(unquote(name)).filter(|it| it != "/dev/null"));
        let has =
            |name: &Option<String>, start| name.as_ref().is_none_or(|it| it.starts_with(start));
        let skipped = if has(&from, "a/") && has(&to, "b/") { 2 } else { 0 };
        [self.from, self.to] = [from, to].map(|name| name.map(|name| name[skipped..].into()));
    }

    fn read_git_line(&mut self, line: &str) -> Answer<()> {
        let words: Vec<&str> = line.splitn(4, ' ').collect();
        match words[..] {
            ["new", "file", "mode", "100644" | "100755"] | ["new", "mode", _] => {
                self.is_executable = Some(line.ends_with("755"));
                self.from.take_if(|_| words[1] == "file");
            }
            ["deleted", "file", ..] => self.to = None,
            ["rename", ..] => self.is_rename = true,
            ["new", "file", ..] | ["copy", ..] | ["Binary", ..] | ["GIT", "binary", ..] => {
                return Err(format!("{line:?}: links, copies and binary files need bash"));
            }
            _ => {}
        }
        Ok(())
    }
}

/// A name without the time after it. Git quotes one that is not ASCII, and writes its bytes in octal.
fn unquote(name: &str) -> String {
    let name = name.split('\t').next().unwrap_or_default().trim_end();
    let Some(inner) = name.strip_prefix('"').and_then(|name| name.strip_suffix('"')) else {
        return name.into();
    };
    let (mut bytes, mut rest) = (Vec::new(), inner.as_bytes());
    loop {
        let (byte, tail) = match rest {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', tail @ ..] => {
                ((a & 7) << 6 | (b & 7) << 3 | c & 7, tail)
            }
            [b'\\', b't', tail @ ..] => (b'\t', tail),
            [b'\\', byte, tail @ ..] | [byte, tail @ ..] => (*byte, tail),
            [] => return String::from_utf8_lossy(&bytes).into(),
        };
        bytes.push(byte);
        rest = tail;
    }
}
