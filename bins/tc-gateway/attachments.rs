//! Bytes that came in a request, as the files that a turn's options name.

use std::{io::Write, path::PathBuf};

use base64::{Engine, prelude::BASE64_STANDARD};
use tc_events::{Class, Failure, OrFail, Result};
use tempfile::{NamedTempFile, TempPath};

use crate::gateway::Gateway;

/// The files are removed when this is dropped, so it must outlive the turn.
pub struct Files {
    dir: PathBuf,
    written: Vec<TempPath>,
}

impl Files {
    pub fn new(gateway: &Gateway) -> Self {
        Self { dir: gateway.config.scratch.path.clone(), written: Vec::new() }
    }

    /// The option that attaches a `data:` URL. No other kind is fetched or opened.
    pub fn attach(&mut self, url: &str) -> Result<String> {
        let data = url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,"));
        let (_, data) =
            data.ok_or_else(|| Failure::usage("an attachment must be a base64 data: URL"))?;
        self.option(
            "--attach",
            &BASE64_STANDARD.decode(data).or_fail(Class::Usage, "an attachment")?,
        )
    }

    /// `OPTION=FILE`, for a file that holds `bytes`.
    pub fn option(&mut self, option: &str, bytes: &[u8]) -> Result<String> {
        let what = format_args!("cannot write in {}", self.dir.display());
        let mut file =
            NamedTempFile::with_prefix_in("upload-", &self.dir).or_fail(Class::Storage, what)?;
        file.write_all(bytes).or_fail(Class::Storage, what)?;
        let option = format!("{option}={}", file.path().display());
        self.written.push(file.into_temp_path());
        Ok(option)
    }
}
