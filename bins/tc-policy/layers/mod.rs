//! The ten layers. Each is asked about every call, and the strictest wins.

mod commands;
mod files;
mod leave;
mod limits;
mod opinion;
mod web;

pub use opinion::Opinion;

use crate::case::Case;

type Layer = fn(&Case) -> Option<Opinion>;

pub const LAYERS: [(&str, Layer); 10] = [
    ("fixed", limits::fixed), // names that are never tools, and arguments that make no sense
    ("denied", limits::denied), // security.deniedTools, and deny rules
    ("elevated", limits::elevated), // security.elevatedTools
    ("offered", limits::offered), // the turn's list of tools
    ("channel", limits::channel), // guests, and security.channels
    ("calls", limits::calls), // security.maxToolCallsPerTurn
    ("exec", commands::exec), // security.execApproval, and rules for commands
    ("web", web::address),    // public addresses, and where a URL came from
    ("mode", limits::mode),   // --safe-mode, and security.toolPolicy
    ("leave", leave::defaults), // a run can look, and must be given leave to touch
];
