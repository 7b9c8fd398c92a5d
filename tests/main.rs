//! Tests of the built programs, from outside. Each area is a module, and all share `support`.
//!
//! They need every program, and so the default features.

mod bench;
mod channels;
mod cron;
mod dispatch;
mod extend;
mod gateway;
mod hot;
mod install;
mod manual;
mod memory;
mod model;
mod platforms;
mod policy;
mod queue;
mod setup;
mod shell;
mod speech;
mod stored;
mod support;
mod terminal;
mod tool;
mod turn;
mod unattended;
mod web;
