//! One skill: its description, its instructions, and the files that come with it.

use std::{
    ffi::OsStr,
    fs, io,
    path::{Path, PathBuf},
};

use super::{MAIN_FILE, TOOL, front_matter, read_whole};

/// The Agent Skills format's limits.
const MAX_NAME_CHARS: usize = 64;
const MAX_DESCRIPTION_CHARS: usize = 1024;

const MAX_LISTED_FILES: usize = 100;
const ALL_ARGUMENTS: &str = "ARGUMENTS";

#[derive(Clone)]
pub struct Skill {
    pub name: String,
    pub description: String,
    /// How its arguments are written.
    pub hint: String,
    pub model: Option<String>,
    /// The model may load it unasked.
    pub for_model: bool,
    pub body: String,
    /// `None` for a built-in one.
    pub path: Option<PathBuf>,
}

/// Whether `/NAME` could call it.
pub fn is_name(name: &str) -> bool {
    let fits = |c: char| c.is_alphanumeric() || "-_.:".contains(c);
    name.starts_with(char::is_alphanumeric)
        && name.chars().all(fits)
        && name.chars().count() <= MAX_NAME_CHARS
}

impl Skill {
    /// `file_name` is its name, unless its front matter gives one that can be typed.
    pub fn parse(file_name: &str, text: &str) -> Result<Self, &'static str> {
        let (fields, body) = front_matter::split(text)?;
        let name = fields
            .word("name")
            .into_iter()
            .chain([file_name.replace(' ', "-")])
            .find(|name| is_name(name));
        let first_line = body.lines().next().ok_or("it has no instructions")?;
        let description = fields.text("description");
        let description =
            description.as_deref().unwrap_or(first_line.trim_start_matches(['#', ' ']));
        let is_manual =
            |word: String| ["true", "yes", "on"].contains(&word.to_lowercase().as_str());
        Ok(Self {
            name: name.ok_or("its name must be up to 64 letters, digits and -_.:")?,
            description: description.chars().take(MAX_DESCRIPTION_CHARS).collect(),
            hint: fields.text("argument-hint").unwrap_or_default(),
            model: fields.word("model").filter(|model| model != "inherit"),
            for_model: !fields.word("disable-model-invocation").is_some_and(is_manual),
            body: body.into(),
            path: None,
        })
    }

    /// What the model reads when the skill is used.
    pub fn instructions(&self, arguments: &str) -> String {
        let mut text = fill(&self.body, arguments);
        if !arguments.is_empty() && !self.body.contains(&format!("${ALL_ARGUMENTS}")) {
            text += &format!("\n\nArguments: {arguments}");
        }
        let files = self.files();
        if let Some(folder) = self.folder().filter(|_| !files.is_empty()) {
            text += &format!(
                "\n\nThe skill {} comes with these files, in {}. Read one with {TOOL} and `file`.\n- {}",
                self.name,
                folder.display(),
                files.join("\n- ")
            );
        }
        if files.iter().any(|file| file.starts_with("agents/") && file.ends_with(".md")) {
            text += "\nThose in agents/ define sub-agents: to use one, give its text and the job to `task`.";
        }
        text
    }

    /// The files that come with it, by their paths within its folder.
    pub fn files(&self) -> Vec<String> {
        let mut files = Vec::new();
        if let Some(folder) = self.folder() {
            walk(folder, "", &mut files);
        }
        files
    }

    /// One of [`Self::files`]. It has no hidden part and is no link, so it is the skill's own.
    pub fn read_file(&self, name: &str) -> io::Result<String> {
        let name = name.trim_start_matches("./");
        let missing = || io::Error::other(format!("its files are: {}", self.files().join(", ")));
        let path = self.folder().ok_or_else(missing)?.canonicalize()?.join(name);
        let is_plain = name.split('/').all(|part| !part.is_empty() && !part.starts_with('.'));
        match is_plain && path.canonicalize().is_ok_and(|real| real == path) {
            true => read_whole(&path),
            false => Err(missing()),
        }
    }

    fn folder(&self) -> Option<&Path> {
        let path = self.path.as_deref()?;
        path.parent().filter(|_| path.file_name().is_some_and(is_main_file))
    }
}

fn is_main_file(name: &OsStr) -> bool {
    name.eq_ignore_ascii_case(MAIN_FILE)
}

/// Fills in `$ARGUMENTS` and `$1` to `$9`, in one pass, so that an argument is never a template.
/// A number with no such argument stays, as it may be a price or a part of a script.
fn fill(body: &str, arguments: &str) -> String {
    let words = words(arguments);
    let mut pieces = body.split('$');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let digits = piece.bytes().take_while(u8::is_ascii_digit).count();
        let number = piece[..digits].parse::<usize>().ok().filter(|_| digits == 1);
        let word = number.and_then(|number| words.get(number.checked_sub(1)?));
        text.extend(match (piece.strip_prefix(ALL_ARGUMENTS), word) {
            (Some(rest), _) => [arguments, rest],
            (_, Some(word)) => [word, &piece[digits..]],
            _ => ["$", piece],
        });
    }
    text
}

/// Double quotes hold words together. A shell's other rules would trip over `don't` and `#12`.
fn words(arguments: &str) -> Vec<&str> {
    let stretches = arguments.split('"').enumerate();
    stretches
        .flat_map(
            |(at, text)| if at % 2 == 1 { vec![text] } else { text.split_whitespace().collect() },
        )
        .collect()
}

fn walk(dir: &Path, prefix: &str, files: &mut Vec<String>) {
    let mut entries: Vec<_> = fs::read_dir(dir).into_iter().flatten().flatten().collect();
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let name = entry.file_name().to_string_lossy().into_owned();
        let path = format!("{prefix}{name}");
        match entry.file_type() {
            _ if files.len() >= MAX_LISTED_FILES
                || name.starts_with('.')
                || is_main_file(path.as_ref()) => {}
            Ok(kind) if kind.is_dir() => walk(&entry.path(), &format!("{path}/"), files),
            Ok(kind) if kind.is_file() => files.push(path),
            _ => {}
        }
    }
}
