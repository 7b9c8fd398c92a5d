//! The tools that there are, and which of them a run offers.

use tc_config::Settings;
use tc_events::{Result, ToolSpec};

/// Every tool that a run could offer.
#[derive(Debug, Default)]
pub struct Catalog {
    /// In the order that the model sees them.
    pub tools: Vec<Tool>,
    /// Tools that were skipped, and why.
    pub warnings: Vec<String>,
}

/// A tool in the catalog.
#[derive(Debug)]
pub struct Tool {
    /// What the model and policy see.
    pub spec: ToolSpec,
    /// Whether it is offered without being named.
    pub by_default: bool,
}

impl Catalog {
    /// The built-in tools and those of extensions.
    pub fn load(_settings: &Settings) -> Result<Self> {
        Ok(Self::default())
    }
}
