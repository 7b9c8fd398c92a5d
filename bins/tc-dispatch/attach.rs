//! The files that options name: attachments, a schema and a system prompt.

use std::{fs::File, io::Read, path::Path};

use serde_json::Value;
use tc_config::{blobs, input};
use tc_events::{Attachment, Class, Failure, OrFail, Result};

use crate::documents;

/// More than any provider takes in one request.
const MAX_FILE_BYTES: u64 = 32 << 20;

/// Puts a file in the blob store. Its bytes tell its type; its name may lie.
pub fn attachment(path: &Path) -> Result<Attachment> {
    let refuse =
        |cause| Failure::new(Class::Input, format!("--attach {}: {cause}", path.display()));
    let bytes = read("--attach", path)?;
    let (media_type, bytes) = match media_type(&bytes) {
        Some(media_type) => (media_type, bytes),
        None if bytes.is_empty() => return Err(refuse("it is empty")),
        None => ("text/plain", input::decode(bytes).into_bytes()),
    };
    if media_type == "text/plain" && bytes.contains(&0) {
        return Err(refuse("it is not text, a PDF, or a PNG, JPEG, GIF or WebP image"));
    }
    let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    Ok(Attachment { name, media_type: media_type.into(), blob: blobs::put(&bytes)? })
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

fn media_type(bytes: &[u8]) -> Option<&'static str> {
    Some(match bytes {
        [0x89, b'P', b'N', b'G', ..] => "image/png",
        [0xff, 0xd8, 0xff, ..] => "image/jpeg",
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => "image/gif",
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "image/webp",
        [b'%', b'P', b'D', b'F', b'-', ..] => "application/pdf",
        _ => return None,
    })
}
