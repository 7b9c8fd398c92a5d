//! Makes a change, once what `undo` needs is on disk, and describes it as a `diff`.

use std::{fmt::Write, path::Path, time::Duration};

use similar::TextDiff;
use tc_config::blobs;
use tc_events::{Diff, Saved};

use super::{
    Files,
    spot::{Content, Spot},
    text::{self, Encoding},
};
use crate::{call::Answer, undo};

/// The lines shown around a change.
const CONTEXT: usize = 3;
/// The most text that is compared, and the most of a patch that is kept.
const MAX_COMPARED_BYTES: usize = 2 << 20;
const MAX_PATCH_BYTES: usize = 64 << 10;

const UNLINKED: &str =
    " It was hard-linked, and is now a separate file: its other names keep the old content.";

/// A file, held in memory.
#[derive(Clone)]
pub struct RegularFile {
    pub bytes: Vec<u8>,
    pub mode: u32,
}

impl Files<'_> {
    /// The regular file at a located path, if there is anything.
    pub(super) fn regular_file(&self, path: &Path) -> Answer<Option<RegularFile>> {
        match Spot::content(path).map_err(|error| self.explain(path, &error))? {
            None => Ok(None),
            Some(Content::File { bytes, mode }) => Ok(Some(RegularFile { bytes, mode })),
            Some(Content::Folder { .. }) => Err(format!("{} is a folder", self.shown(path))),
            Some(Content::Link(_)) => Err(format!("{} is a link", self.shown(path))),
        }
    }

    /// Puts `new` at a located path, where `old` is. Gives what the result must add, if anything.
    pub(super) fn replace(
        &mut self,
        path: &Path,
        old: Option<&RegularFile>,
        new: &[u8],
        mode: Option<u32>,
    ) -> Answer<&'static str> {
        if old.is_some_and(|old| old.bytes == new && Some(old.mode) == mode) {
            return Ok("");
        }
        let mut diff = self.diff(path, old.map(|old| &old.bytes[..]), Some(new))?;
        diff.before = old.map(|old| save(&old.bytes, old.mode, new)).transpose()?;
        let spot = Spot::make(path).map_err(|error| self.explain(path, &error))?;
        let remark = if old.is_some() && spot.is_hard_linked() { UNLINKED } else { "" };
        if let Err(error) = spot.check_writable().and_then(|()| spot.write(new, mode)) {
            for folder in path.ancestors().skip(1).take(spot.new_folders) {
                let _ = Spot::at(folder).and_then(|spot| spot.remove());
            }
            return Err(self.explain(path, &error));
        }
        diff.new_folders = spot.new_folders;
        self.diffs.push(diff);
        Ok(remark)
    }

    /// Saves `old`, and gives the change that would remove it from a located path.
    pub(super) fn removal(&self, path: &Path, old: Content) -> Answer<Diff> {
        let (bytes, saved) = match old {
            Content::File { bytes, mode } => save(&bytes, mode, b"").map(|it| (bytes, it))?,
            Content::Folder { mode } => (Vec::new(), Saved::Folder { mode }),
            Content::Link(target) => (Vec::new(), Saved::Link { target }),
        };
        Ok(Diff { before: Some(saved), ..self.diff(path, Some(&bytes), None)? })
    }

    /// Carries out a removal. A folder must be empty by now.
    pub(super) fn remove(&mut self, diff: Diff) -> Answer<()> {
        let removed = Spot::at(&diff.path).and_then(|spot| spot.remove());
        removed.map_err(|error| self.explain(&diff.path, &error))?;
        self.diffs.push(diff);
        Ok(())
    }

    /// Undoes the call's changes, as far as it can.
    pub fn take_back(&mut self) {
        while self.diffs.pop_if(|diff| undo::take_back(diff).is_ok()).is_some() {}
    }

    fn diff(&self, path: &Path, old: Option<&[u8]>, new: Option<&[u8]>) -> Answer<Diff> {
        let shown = self.shown(path);
        if path.to_str().is_none() {
            return Err(format!(
                "{shown}: its name is not UTF-8, so it cannot be recorded; use bash"
            ));
        }
        let label = |side, bytes: Option<_>| match bytes {
            Some(_) => format!("{side}/{}", shown.trim_start_matches('/')),
            None => "/dev/null".into(),
        };
        let mut patch = format!("--- {}\n+++ {}\n", label("a", old), label("b", new));
        patch += &hunks(old.unwrap_or_default(), new.unwrap_or_default());
        let (id, after) = (self.call_id.into(), new.map(blobs::hash));
        Ok(Diff { id, path: path.into(), patch, after, ..Diff::default() })
    }
}

fn save(old: &[u8], mode: u32, new: &[u8]) -> Answer<Saved> {
    let (head, tail) = common_ends(old, new);
    let blob = blobs::put(&old[head..old.len() - tail]);
    let blob = blob.map_err(|failure| format!("nothing was changed: {failure}"))?;
    Ok(Saved::File { mode, hash: blobs::hash(old), head, blob, tail })
}

/// How many bytes are the same at the start, and how many of the rest at the end.
fn common_ends(old: &[u8], new: &[u8]) -> (usize, usize) {
    // Whole blocks first, as `memcmp` is many times faster than a loop over bytes.
    fn same<'a>(pairs: impl Iterator<Item = (&'a [u8], &'a [u8])>) -> usize {
        pairs.take_while(|(old, new)| old == new).map(|(old, _)| old.len()).sum()
    }
    let (mut head, mut tail) = (0, 0);
    for size in [4096, 1] {
        head += same(old[head..].chunks(size).zip(new[head..].chunks(size)));
    }
    for size in [4096, 1] {
        let (old, new) = (&old[head..old.len() - tail], &new[head..new.len() - tail]);
        tail += same(old.rchunks(size).zip(new.rchunks(size)));
    }
    (head, tail)
}

/// Compares only the lines that differ, so that a small edit of a large file is quick.
fn hunks(old: &[u8], new: &[u8]) -> String {
    let decode = |bytes| Encoding::of(bytes).decode(bytes).ok().filter(|it| !text::is_binary(it));
    let (Some(old), Some(new)) = (decode(old), decode(new)) else {
        return "Binary files differ\n".into();
    };
    let (head, tail) = common_ends(&old, &new);
    let start = memchr::memrchr_iter(b'\n', &old[..head]).nth(CONTEXT).map_or(0, |at| at + 1);
    let ahead = memchr::memchr_iter(b'\n', &old[old.len() - tail..]).nth(CONTEXT);
    let unseen = ahead.map_or(0, |at| tail - at - 1);
    let [old_part, new_part] = [&old, &new].map(|text| &text[start..text.len() - unseen]);
    if old_part.len() + new_part.len() > MAX_COMPARED_BYTES {
        return format!("[too large to show: {} bytes became {}]\n", old.len(), new.len());
    }
    let [old_part, new_part] = [old_part, new_part].map(String::from_utf8_lossy);
    let mut config = TextDiff::configure();
    let diff = config.timeout(Duration::from_millis(200)).diff_lines(&*old_part, &*new_part);
    let (skipped, mut patch) = (text::count_lines(&old[..start]), String::new());
    for hunk in diff.unified_diff().context_radius(CONTEXT).iter_hunks() {
        let (Some(first), Some(last)) = (hunk.ops().first(), hunk.ops().last()) else { continue };
        let span = |from: usize, to: usize| {
            format!("{},{}", skipped + from + usize::from(to > from), to - from)
        };
        let old_span = span(first.old_range().start, last.old_range().end);
        let new_span = span(first.new_range().start, last.new_range().end);
        let shown = hunk.to_string();
        let lines = shown.split_once('\n').unwrap_or_default().1;
        let _ = write!(patch, "@@ -{old_span} +{new_span} @@\n{lines}");
    }
    if patch.len() > MAX_PATCH_BYTES {
        let end = memchr::memrchr(b'\n', &patch.as_bytes()[..MAX_PATCH_BYTES]).unwrap_or(0);
        patch.truncate(end);
        patch += "\n[the rest is too long to show]\n";
    }
    patch
}
