//! `grep`. Files are searched side by side, and reported in the order of their names.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Seek},
    num::NonZero,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    sync::{Mutex, OnceLock, PoisonError},
    thread,
};

use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkMatch};
use ignore::DirEntry;
use tc_extend::args::Args;

use super::{
    Files, Use,
    spot::{MAX_FILE_BYTES, Spot},
    text::{BOM, SNIFFED_BYTES},
    walk,
};
use crate::call::Answer;

const MAX_MATCHES: usize = 200;
/// The most that is shown of one line.
const LINE_BYTES: usize = 400;
const MAX_THREADS: usize = 8;

/// The files that are still to be searched, and what the others gave.
struct Queue<I> {
    files: I,
    found: BTreeMap<usize, Vec<String>>,
    count: usize,
    unsearched: usize,
}

/// The folder of the file before, which is most often the next one's too.
struct Folder {
    path: PathBuf,
    spot: Spot,
    /// Whether its files may be read unless their names are those of secrets.
    is_open: bool,
}

struct Search<'a> {
    files: &'a Files<'a>,
    root: &'a Path,
    pattern: &'a str,
    matcher: RegexMatcher,
    for_long_lines: OnceLock<Option<regex::Regex>>,
}

pub fn grep(files: &mut Files, args: Args) -> Answer {
    let (root, pattern) = (files.root(args)?, args.text("pattern")?);
    let matcher = RegexMatcherBuilder::new()
        .multi_line(true)
        .crlf(true)
        .line_terminator(Some(b'\n'))
        .build(&pattern);
    let matcher = matcher.map_err(|error| format!("`pattern` is no regex: {error}"))?;
    let include = args.choice("include")?;
    let include = include.map(|it| walk::matcher("include", &it, it.contains('/'))).transpose()?;
    if !root.is_dir() {
        Spot::at(&root).and_then(|it| it.open()).map_err(|error| files.explain(&root, &error))?;
    }
    let is_wanted = |entry: &DirEntry| {
        let tops = [&root, files.fence.access.workspace()].into_iter();
        let mut inner = tops.flat_map(|top| entry.path().strip_prefix(top));
        entry.file_type().is_some_and(|kind| kind.is_file())
            && include.as_ref().is_none_or(|glob| inner.any(|it| glob.is_match(it)))
    };
    let wanted = files.walk(&root, true).filter(is_wanted).map(DirEntry::into_path).enumerate();
    let queue =
        Mutex::new(Queue { files: wanted, found: BTreeMap::new(), count: 0, unsearched: 0 });
    let search =
        Search { files, root: &root, pattern: &pattern, matcher, for_long_lines: OnceLock::new() };
    thread::scope(|scope| {
        for _ in 1..thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS) {
            scope.spawn(|| search.work(&queue));
        }
        search.work(&queue);
    });

    let Queue { found, count, unsearched, .. } =
        queue.into_inner().unwrap_or_else(PoisonError::into_inner);
    let advice = "narrow the pattern, or pass path or include";
    let mut text = walk::capped(found.into_values().flatten(), MAX_MATCHES, advice)
        .unwrap_or("[no matches]\n".into());
    if unsearched > 0 && count <= MAX_MATCHES {
        text += &format!("[files not searched, being secret or unreadable: {unsearched}]");
    }
    Ok(text)
}

impl Search<'_> {
    fn work(&self, queue: &Mutex<Queue<impl Iterator<Item = (usize, PathBuf)>>>) {
        let lock = || queue.lock().unwrap_or_else(PoisonError::into_inner);
        // Taken a few at a time, or the threads would spend their time waking each other.
        let take = || {
            let mut queue = lock();
            let room = if queue.count > MAX_MATCHES { 0 } else { 32 };
            Some(queue.files.by_ref().take(room).collect::<Vec<_>>()).filter(|it| !it.is_empty())
        };
        let mut searcher = SearcherBuilder::new().heap_limit(Some(MAX_FILE_BYTES as usize)).build();
        let mut folder = None;
        for (place, path) in std::iter::from_fn(take).flatten() {
            match self.file(&path, &mut folder, &mut searcher) {
                Ok(lines) if lines.is_empty() => {}
                Ok(lines) => {
                    let mut queue = lock();
                    queue.count += lines.len();
                    queue.found.insert(place, lines);
                }
                Err(_) => lock().unsearched += 1,
            }
        }
    }

    fn file(
        &self,
        path: &Path,
        last: &mut Option<Folder>,
        searcher: &mut Searcher,
    ) -> io::Result<Vec<String>> {
        let (fence, name) = (&self.files.fence, path.file_name().unwrap_or_default());
        let parent = path.parent().unwrap_or(path);
        let folder = match last {
            Some(folder) if folder.path == parent => folder,
            _ => {
                let is_open = fence.access.goes_by_names(parent) && fence.may_read(parent);
                last.insert(Folder { path: parent.into(), spot: Spot::at(path)?, is_open })
            }
        };
        let is_plain = folder.is_open && !fence.access.is_secret_name(name);
        if fence.is_denied(path, Use::Read) || !is_plain && !fence.may_read(path) {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        let file = folder.spot.open_beside(name)?;
        let mut hits = Hits { search: self, path, file: &file, lines: Vec::new(), first_nul: None };
        searcher.set_binary_detection(BinaryDetection::quit(0));
        searcher.search_file(&self.matcher, &file, &mut hits)?;
        // A log can get a stray NUL in a crash, and a file that was asked for by name is meant.
        if hits.first_nul.is_some_and(|at| at >= SNIFFED_BYTES as u64 || path == self.root) {
            hits.lines.clear();
            (&file).rewind()?;
            searcher.set_binary_detection(BinaryDetection::none());
            searcher.search_file(&self.matcher, &file, &mut hits)?;
        }
        Ok(hits.lines)
    }

    /// A line, or of a long one the part around the match.
    fn excerpt(&self, line: &str) -> String {
        let mut line = line.trim_end_matches(['\n', '\r']).to_owned();
        if line.len() <= LINE_BYTES {
            return line;
        }
        // Before the cut, which could leave part of a token.
        self.files.redactor.redact(&mut line);
        let regex = self.for_long_lines.get_or_init(|| regex::Regex::new(self.pattern).ok());
        let at = regex.as_ref().and_then(|it| it.find(&line)).map_or(0, |found| found.start());
        let start = line.floor_char_boundary(at.saturating_sub(LINE_BYTES / 4));
        let end = line.floor_char_boundary(start + LINE_BYTES);
        format!("[from column {} of {}] {}", start + 1, line.len(), &line[start..end])
    }
}

/// What the search of one file has found.
struct Hits<'a> {
    search: &'a Search<'a>,
    path: &'a Path,
    file: &'a File,
    lines: Vec<String>,
    first_nul: Option<u64>,
}

impl Sink for Hits<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        let (name, number) = (self.search.files.shown(self.path), found.line_number().unwrap_or(0));
        let mut line = String::from_utf8_lossy(found.bytes()).into_owned();
        self.search.files.redactor.redact_rest_of_key(
            &mut line,
            found.absolute_byte_offset(),
            |range| {
                // The searcher does not count a BOM, so the line may start a little later.
                let mut before = vec![0; (range.end - range.start) as usize + BOM.len()];
                let _ = self.file.read_at(&mut before, range.start);
                before
            },
        );
        let line = self.search.excerpt(&line);
        self.lines.push(format!("{name}:{number}:{line}"));
        Ok(self.lines.len() <= MAX_MATCHES)
    }

    fn binary_data(&mut self, _: &Searcher, at: u64) -> io::Result<bool> {
        self.first_nul = Some(at);
        Ok(false)
    }
}
