//! The files that options name: attachments, a schema and a system prompt.

use std::{fs::File, io::Read, path::Path};

use serde_json::Value;
use tc_config::{audio, blobs, input, program};
use tc_events::{Attachment, Class, Failure, OrFail, Result};

use crate::documents;

/// More than any provider takes in one request.
const MAX_FILE_BYTES: u64 = 32 << 20;

const TEXT: &str = "text/plain";

/// Puts a file in the blob store; of a recording, its words. Its bytes tell its type.
pub fn attachment(path: &Path, workspace: &Path) -> Result<Attachment> {
    let refuse =
        |cause: &str| Failure::new(Class::Input, format!("--attach {}: {cause}", path.display()));
    let mut name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let bytes = read("--attach", path)?;
    let (media_type, bytes) = match Attachment::media_type_of(&bytes) {
        Some(media_type) => (media_type, bytes),
        None if bytes.is_empty() => return Err(refuse("it is empty")),
        None if audio::extension(&bytes).is_some() => {
            name += " (transcript)";
            let words = transcribe(&bytes, workspace);
            (TEXT, words.map_err(|it| Failure { exit: it.exit, ..refuse(&it.message) })?.into())
        }
        None => (TEXT, input::decode(bytes).into_bytes()),
    };
    if media_type == TEXT && bytes.contains(&0) {
        return Err(refuse(
            "it is not text, a PDF, a recording, or a PNG, JPEG, GIF or WebP image",
        ));
    }
    Ok(Attachment { name, media_type: media_type.into(), blob: blobs::put(&bytes)? })
}

fn transcribe(audio: &[u8], workspace: &Path) -> Result<String> {
    let mut command = program::command("tc-speech");
    command.args(["transcribe", "-"]).current_dir(workspace);
    let words = program::output(command, audio)?;
    Ok(if words.trim().is_empty() { "(No words were heard.)".into() } else { words.trim().into() })
}

/// The JSON Schema in a file.
pub fn schema(path: &Path) -> Result<Value> {
    let what = format_args!("--schema {}", path.display());
    let schema: Value = serde_json::from_str(&input::decode(read("--schema", path)?))
        .or_fail(Class::Input, what)?;
    let schema = Some(schema).filter(Value::is_object);
    schema.ok_or(r#"expected an object, such as {"type": "object"}"#).or_fail(Class::Input, what)
}

/// The text that `--system TEXT|@FILE` means.
pub fn system(given: &str) -> Result<String> {
    match given.strip_prefix('@') {
        Some(path) => Ok(documents::clean(read("--system", path.as_ref())?)),
        None => Ok(given.into()),
    }
}

fn read(option: &str, path: &Path) -> Result<Vec<u8>> {
    let what = format_args!("{option} {}", path.display());
    let mut bytes = Vec::new();
    let file = File::open(path).or_fail(Class::Input, what)?;
    file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).or_fail(Class::Input, what)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        let message = format!("{what}: over the limit of {} MiB", MAX_FILE_BYTES >> 20);
        return Err(Failure::new(Class::Input, message));
    }
    Ok(bytes)
}
