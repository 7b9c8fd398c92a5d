//! What TinyClaw's programs share of the world outside: settings, options, files and each other.

#![warn(missing_docs)]

pub mod access;
pub mod audio;
pub mod blobs;
pub mod confine;
pub mod databases;
pub mod driver;
pub mod input;
pub mod jobs;
pub mod layers;
pub mod logs;
pub mod meanwhile;
pub mod models;
pub mod options;
pub mod paths;
pub mod plugins;
pub mod program;
pub mod rule;
pub mod secrets;
pub mod settings;
pub mod start;
pub mod state;
pub mod trust;
pub mod zone;

pub use options::Options;
pub use secrets::{Secret, Secrets};
pub use settings::Settings;
