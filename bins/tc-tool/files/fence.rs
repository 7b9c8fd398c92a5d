//! Which paths one call may use.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use tc_config::{
    access::{Access, Zone},
    rule::{Leave, Place, Rule, Subject},
};

#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    Read,
    Write,
}

#[derive(Clone)]
pub struct Fence {
    pub access: Arc<Access>,
    leave: Leave,
    unreadable: Vec<Place>,
    unwritable: Vec<Place>,
}

impl Fence {
    /// For a call to `tool`. Policy held only the call's own path against `deny`.
    pub fn new(access: Arc<Access>, deny: &[Rule], tool: &str, leave: Leave) -> Self {
        let places = |subject: Subject| {
            let rules = deny.iter().filter(|rule| rule.subject == subject || rule.names(tool));
            rules.filter_map(|rule| rule.place(access.workspace())).collect()
        };
        let (unreadable, unwritable) = (places(Subject::Read), places(Subject::Write));
        Self { access, leave, unreadable, unwritable }
    }

    /// Why the call may not use a path without links, if it may not.
    pub fn objection(&self, path: &Path, zone: Zone, usage: Use) -> Option<&'static str> {
        Some(match zone {
            _ if self.is_denied(path, usage) => "a rule denies it",
            _ if self.has_leave(path, zone, usage) => return None,
            Zone::Workspace => "this call has no leave to change it",
            Zone::Protected => "it decides what runs later, so changing it needs a call of its own",
            Zone::Outside => "it is outside the workspace, and this call has no leave for it",
            Zone::Secret => "it may hold a secret, and this call has no leave for it",
            Zone::State => "it is TinyClaw's own, and this call has no leave for it",
        })
    }

    pub fn may_read(&self, path: &Path) -> bool {
        self.objection(path, self.access.zone(path), Use::Read).is_none()
    }

    pub fn is_denied(&self, path: &Path, usage: Use) -> bool {
        let is_at = |places: &[Place]| places.iter().any(|place| place.contains(path));
        is_at(&self.unreadable) || usage == Use::Write && is_at(&self.unwritable)
    }

    fn has_leave(&self, path: &Path, zone: Zone, usage: Use) -> bool {
        let Leave { host, write, read_paths, write_paths, .. } = &self.leave;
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
}
