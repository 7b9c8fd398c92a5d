//! Settings of memory.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Settings of memory.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Memory {
    /// The SQLite file. The default is `memory.db`, beside the sessions.
    pub db_path: Option<PathBuf>,
    /// The most hits of `memory_search`, and of `tc-memory search` without `-k`.
    pub max_results: usize,
    /// How many memories come unasked with each message in the REPL and in chats; 0 for none.
    pub recall: usize,
    /// Whether lasting facts are stored before a conversation is compacted.
    pub save_before_compaction: bool,
    /// An embedding model, as `provider/model`. With one, search goes by meaning as well as by words.
    pub embedding_model: Option<String>,
    /// The share of meaning in such a search, from 0 to 1. Words have the rest.
    pub vector_weight: f64,
    /// The most words in one piece of an indexed file.
    pub chunk_size: usize,
    /// The words that two pieces share, where a paragraph is too long for one.
    pub chunk_overlap: usize,
}

impl Default for Memory {
    fn default() -> Self {
        Self {
            db_path: None,
            max_results: 10,
            recall: 3,
            save_before_compaction: true,
            embedding_model: None,
            vector_weight: 0.3,
            chunk_size: 512,
            chunk_overlap: 64,
        }
    }
}
