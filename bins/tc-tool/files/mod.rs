//! The file tools, and the fence that each of their paths must pass.
//!
//! Policy judged a path as it was then. An earlier call may since have made it a link, so it is
//! located again here, and then opened by a way that follows no link at all.

mod change;
mod edit;
mod read;
pub mod spot;
mod text;

use std::{
    io,
    path::{Path, PathBuf},
};

use tc_config::{
    Settings,
    access::{Access, Zone},
    rule::{Leave, Place, Rule, Subject},
};
use tc_events::{Attachment, Diff, Result};

use crate::{
    args::{Answer, Args},
    redact::Redactor,
    workshop::Call,
};

/// The most bytes in one result.
const CAP: usize = 30_000;

type Tool = fn(&mut Files, Args) -> Answer;

/// The tool of this name, if it only reads.
pub fn reader(name: &str) -> Option<Tool> {
    Some(match name {
        "read_file" => read::read_file,
        "view_image" => read::view_image,
        _ => return None,
    })
}

/// The tool of this name, if it changes files.
pub fn writer(name: &str) -> Option<Tool> {
    Some(match name {
        "write_file" => edit::write_file,
        "edit_file" => edit::edit_file,
        _ => return None,
    })
}

/// The zones and the refusals of one turn.
pub struct Fence {
    access: Access,
    deny: Vec<Rule>,
}

impl Fence {
    pub fn new(settings: &Settings, deny: &[String]) -> Result<Self> {
        let deny = [Rule::parse_all(deny)?, settings.security.deny.clone()].concat();
        Ok(Self { access: Access::new(settings)?, deny })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Use {
    Read,
    Write,
}

/// The files as one call may use them, and what it has to show beside its output.
pub struct Files<'a> {
    access: &'a Access,
    call: &'a Call,
    leave: &'a Leave,
    redactor: &'a Redactor,
    unreadable: Vec<Place>,
    unwritable: Vec<Place>,
    pub diffs: Vec<Diff>,
    pub images: Vec<Attachment>,
}

impl<'a> Files<'a> {
    pub fn new(fence: &'a Fence, call: &'a Call, leave: &'a Leave, redactor: &'a Redactor) -> Self {
        let access = &fence.access;
        let places = |subject: Subject| {
            let rules =
                fence.deny.iter().filter(|it| it.subject == subject || it.names(&call.name));
            rules.filter_map(|rule| rule.place(access.workspace())).collect()
        };
        let (unreadable, unwritable) = (places(Subject::Read), places(Subject::Write));
        let (diffs, images) = Default::default();
        Self { access, call, leave, redactor, unreadable, unwritable, diffs, images }
    }

    /// Where a path leads, if the call may use what is there.
    fn locate(&self, path: impl AsRef<Path>, usage: Use) -> Answer<PathBuf> {
        let path = path.as_ref();
        let (real, zone) = self.access.locate(path).map_err(|error| self.explain(path, &error))?;
        self.check(&real, zone, usage).map(|()| real)
    }

    fn check(&self, path: &Path, zone: Zone, usage: Use) -> Answer<()> {
        let is_at = |places: &[Place]| places.iter().any(|place| place.contains(path));
        let why = match zone {
            _ if is_at(&self.unreadable) || usage == Use::Write && is_at(&self.unwritable) => {
                "a rule denies it"
            }
            _ if self.has_leave(path, zone, usage) => return Ok(()),
            Zone::Workspace => "this call has no leave to change it",
            Zone::Protected => "it decides what runs later, so changing it needs a call of its own",
            Zone::Outside => "it is outside the workspace, and this call has no leave for it",
            Zone::Secret => "it may hold a secret, and this call has no leave for it",
            Zone::State => "it is TinyClaw's own, and this call has no leave for it",
        };
        Err(format!("{}: {why}", self.shown(path)))
    }

    fn has_leave(&self, path: &Path, zone: Zone, usage: Use) -> bool {
        let Leave { host, write, read_paths, write_paths, .. } = self.leave;
        // Leave for a folder does not open the secrets in it.
        let covers = |granted: &PathBuf| {
            let is_open = matches!(zone, Zone::Workspace | Zone::Outside);
            path == granted
                || path.starts_with(granted) && (is_open || self.access.zone(granted) == zone)
        };
        match (usage, zone) {
            _ if *host => true,
            (Use::Read, Zone::Workspace | Zone::Protected) => true,
            (Use::Read, _) => read_paths.iter().chain(write_paths).any(covers),
            (Use::Write, Zone::Workspace) if *write => true,
            (Use::Write, _) => write_paths.iter().any(covers),
        }
    }

    /// A path as the model would write it.
    fn shown(&self, path: &Path) -> String {
        match path.strip_prefix(self.access.workspace()) {
            Ok(inner) if inner.as_os_str().is_empty() => ".".into(),
            inner => inner.unwrap_or(path).display().to_string(),
        }
    }

    fn explain(&self, path: &Path, error: &io::Error) -> String {
        let cause = error.to_string();
        format!("{}: {}", self.shown(path), cause.split(" (os error").next().unwrap_or_default())
    }
}
