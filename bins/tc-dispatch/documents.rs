//! Reads the text files that are found and not named: workspace files and skills.

use std::{
    fs::{self, OpenOptions},
    io::{self, Read},
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use tc_config::input;

/// The start of a file.
pub struct Document {
    pub text: String,
    /// The file goes on past it.
    pub is_partial: bool,
}

/// Up to `max_bytes` of a text file.
pub fn read(path: &Path, max_bytes: u64) -> io::Result<Document> {
    // Without the flag, opening a named pipe would wait for ever.
    let file = OpenOptions::new().read(true).custom_flags(nix::libc::O_NONBLOCK).open(path)?;
    let meta = file.metadata()?;
    if !meta.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let size = meta.len().min(max_bytes);
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(size).read_to_end(&mut bytes)?;
    let text = clean(bytes);
    if text.contains('\0') {
        return Err(io::Error::other("it is not text"));
    }
    Ok(Document { text, is_partial: meta.len() > max_bytes })
}

/// A text file's words, the same whichever editor saved it.
pub fn clean(bytes: Vec<u8>) -> String {
    let mut text = input::decode(bytes);
    if text.contains('\r') {
        text = text.replace("\r\n", "\n").replace('\r', "\n");
    }
    text.trim().into()
}

/// A workspace may be a stranger's, and a link in it must not get a private file sent to a model.
pub fn check_inside(path: &Path, root: &Path) -> io::Result<()> {
    let real = fs::canonicalize(path)?;
    let is_document =
        real == path || real.extension().is_some_and(|it| it.eq_ignore_ascii_case("md"));
    match (real.starts_with(root), is_document) {
        (true, true) => Ok(()),
        (true, false) => Err(io::Error::other("it is a link to a file that is not Markdown")),
        (false, _) => {
            Err(io::Error::other(format!("it is a link that leads out of {}", root.display())))
        }
    }
}
