//! `list_files` and `glob`, and the walk that they share with `grep`.

use std::{
    fs,
    path::{Component, Path, PathBuf},
};

use globset::{GlobBuilder, GlobMatcher};
use ignore::{DirEntry, WalkBuilder};
use tc_extend::args::Args;

use super::{CAP, Files, Use};
use crate::call::Answer;

/// The most names in one result.
const MAX_NAMES: usize = 1000;

pub fn list_files(files: &mut Files, args: Args) -> Answer {
    // Models expect it of a listing, though it is not offered.
    if args.choice("pattern")?.is_some() {
        return glob(files, args);
    }
    let root = files.root(args)?;
    let name = |entry: DirEntry| files.name(&entry);
    let listing = match args.flag("recursive")? {
        true => capped(files.walk(&root, true).map(name), MAX_NAMES, "list a folder further down"),
        false => capped(files.walk(&root, false).map(name), MAX_NAMES, "use glob to pick some"),
    };
    Ok(listing.unwrap_or("[the folder is empty]".into()))
}

pub fn glob(files: &mut Files, args: Args) -> Answer {
    let (root, pattern) = (files.root(args)?, args.text("pattern")?);
    // The folders that it names outright need no search, and may be ignored ones.
    let folders = Path::new(&*pattern).parent().into_iter().flat_map(Path::components);
    let is_literal =
        |part: &Component| !part.as_os_str().to_string_lossy().contains(['*', '?', '[', '{', '\\']);
    let folders: PathBuf = folders.take_while(is_literal).collect();
    let rest = Path::new(&*pattern).strip_prefix(&folders).unwrap_or(Path::new(&*pattern));
    let matcher = matcher("pattern", &rest.to_string_lossy(), pattern.contains('/'))?;
    let start = root.join(&folders);
    let root = files.locate(if folders.starts_with("~") { &folders } else { &start }, Use::Read)?;

    let fits =
        |entry: &DirEntry| entry.path().strip_prefix(&root).is_ok_and(|it| matcher.is_match(it));
    let names = files.walk(&root, true).filter(fits).map(|entry| files.name(&entry));
    Ok(capped(names, MAX_NAMES, "narrow the pattern or the path")
        .unwrap_or("[no files match]".into()))
}

/// As in an ignore file, a pattern that is not anchored by a slash matches at any depth.
pub fn matcher(argument: &str, pattern: &str, is_anchored: bool) -> Answer<GlobMatcher> {
    let start = if is_anchored { "" } else { "**/" };
    let pattern = format!("{start}{}", pattern.trim_start_matches("./"));
    let glob = GlobBuilder::new(&pattern).literal_separator(true).build();
    Ok(glob
        .map_err(|error| format!("`{argument}` is no glob: {}", error.kind()))?
        .compile_matcher())
}

/// As many lines as a result holds, and `advice` if there are more; nothing if there are none.
pub fn capped(lines: impl Iterator<Item = String>, most: usize, advice: &str) -> Option<String> {
    let mut text = String::new();
    for (count, line) in lines.enumerate() {
        if count == most || text.len() + line.len() > CAP {
            return Some(format!("{text}[there are more than these {count}: {advice}]"));
        }
        text.extend([&line, "\n"]);
    }
    Some(text).filter(|text| !text.is_empty())
}

impl Files<'_> {
    /// Where the call's optional `path` leads. There must be something.
    pub(super) fn root(&self, args: Args) -> Answer<PathBuf> {
        let root = self.locate(args.optional_text("path")?.as_deref().unwrap_or("."), Use::Read)?;
        let opens =
            |meta: fs::Metadata| if meta.is_dir() { fs::read_dir(&root).map(drop) } else { Ok(()) };
        fs::metadata(&root).and_then(opens).map_err(|error| self.explain(&root, &error))?;
        Ok(root)
    }

    /// What is in `root`, in the order of the names; or `root` itself, if it is no folder.
    /// A deep walk obeys ignore files, and enters no link and no folder that the call may not read.
    pub(super) fn walk(&self, root: &Path, is_deep: bool) -> impl Iterator<Item = DirEntry> + Send {
        let mut builder = WalkBuilder::new(root);
        builder.standard_filters(is_deep).hidden(false).sort_by_file_name(Ord::cmp);
        builder.max_depth((!is_deep).then_some(1)).current_dir(self.fence.access.workspace());
        if is_deep && !root.ancestors().any(|above| above.join(".git").exists()) {
            // With no repository to end the search, a home folder's ignore file would count.
            builder.require_git(false).parents(false);
            builder.add_ignore(self.fence.access.workspace().join(".gitignore"));
        }
        let fence = self.fence.clone();
        builder.filter_entry(move |entry| {
            let path = entry.path();
            match is_folder(entry) && is_deep {
                true => entry.file_name() != ".git" && fence.may_read(path),
                false => !fence.is_denied(path, Use::Read),
            }
        });
        builder.build().flatten().filter(|entry| entry.depth() > 0 || !is_folder(entry))
    }

    fn name(&self, entry: &DirEntry) -> String {
        self.shown(entry.path()) + if is_folder(entry) { "/" } else { "" }
    }
}

fn is_folder(entry: &DirEntry) -> bool {
    entry.file_type().is_some_and(|kind| kind.is_dir())
}
