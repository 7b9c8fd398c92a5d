//! The file tools.
//!
//! Policy judged a path as it was then. An earlier call may since have made it a link, so it is
//! located again here, and then opened by a way that follows no link at all.

#[cfg(target_os = "linux")]
mod attributes;
mod change;
mod delete;
mod edit;
mod fence;
mod grep;
mod patch;
mod read;
pub mod spot;
mod text;
mod walk;

use std::{
    io,
    path::{Path, PathBuf},
};

pub use fence::Fence;
use fence::Use;
use tc_config::access::Zone;
use tc_events::{Attachment, Diff};
use tc_extend::args::Args;

use crate::{call::Answer, redact::Redactor};

/// The most bytes in one result.
const CAP: usize = 30_000;

type Tool = fn(&mut Files, Args) -> Answer;

/// The tool of this name, if it only reads.
pub fn reader(name: &str) -> Option<Tool> {
    Some(match name {
        "read_file" => read::read_file,
        "view_image" => read::view_image,
        "list_files" => walk::list_files,
        "glob" => walk::glob,
        "grep" => grep::grep,
        _ => return None,
    })
}

/// The tool of this name, if it changes files.
pub fn writer(name: &str) -> Option<Tool> {
    Some(match name {
        "write_file" => edit::write_file,
        "edit_file" => edit::edit_file,
        "delete_file" => delete::delete_file,
        "apply_patch" => patch::apply_patch,
        _ => return None,
    })
}

/// The files as one call may use them, and what it has to show beside its output.
pub struct Files<'a> {
    call_id: &'a str,
    fence: Fence,
    redactor: &'a Redactor,
    pub diffs: Vec<Diff>,
    pub images: Vec<Attachment>,
}

impl<'a> Files<'a> {
    pub fn new(call_id: &'a str, fence: Fence, redactor: &'a Redactor) -> Self {
        Self { call_id, fence, redactor, diffs: Vec::new(), images: Vec::new() }
    }

    /// Where a path leads, if the call may use what is there.
    fn locate(&self, path: impl AsRef<Path>, usage: Use) -> Answer<PathBuf> {
        let path = path.as_ref();
        let (real, zone) = self.fence.access.locate(path).map_err(|it| self.explain(path, &it))?;
        self.check(&real, zone, usage).map(|()| real)
    }

    /// As [`Self::locate`], for a path that is to be removed: a link then means itself.
    fn locate_entry(&self, path: &Path) -> Answer<PathBuf> {
        let located = self.fence.access.locate_entry(path);
        let (real, zone) = located.map_err(|error| self.explain(path, &error))?;
        self.check(&real, zone, Use::Write).map(|()| real)
    }

    fn check(&self, path: &Path, zone: Zone, usage: Use) -> Answer<()> {
        let objection = self.fence.objection(path, zone, usage);
        objection.map_or(Ok(()), |why| Err(format!("{}: {why}", self.shown(path))))
    }

    /// A path as the model would write it.
    fn shown(&self, path: &Path) -> String {
        match path.strip_prefix(self.fence.access.workspace()) {
            Ok(inner) if inner.as_os_str().is_empty() => ".".into(),
            inner => inner.unwrap_or(path).display().to_string(),
        }
    }

    fn explain(&self, path: &Path, error: &io::Error) -> String {
        let cause = error.to_string();
        format!("{}: {}", self.shown(path), cause.split(" (os error").next().unwrap_or_default())
    }
}
