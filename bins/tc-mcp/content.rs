//! Between MCP's content blocks and our results.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use tc_config::{Secrets, blobs};
use tc_events::{Attachment, ToolResult};
use tc_extend::{child::Job, untrusted};

/// The largest image that every provider takes, before base64.
const MAX_IMAGE_BYTES: usize = 3_750_000;
const MAX_IMAGES: usize = 8;

/// What the model reads of a server's result. Servers pass on mail, issues and pages, so it is
/// marked as a page from the web is.
pub fn from_server(result: &Value, secrets: &Secrets) -> ToolResult {
    let (mut parts, mut attachments) = (Vec::new(), Vec::new());
    let blocks = result["content"].as_array().map_or(&[][..], Vec::as_slice);
    for block in blocks {
        let resource = &block["resource"];
        let field = |name| block[name].as_str().or(resource[name].as_str());
        if let Some(text) = field("text") {
            parts.push(text.to_owned());
        } else if let Some(data) = field("data").or(field("blob")) {
            let media_type = field("mimeType").unwrap_or("data");
            let image = (attachments.len() < MAX_IMAGES).then(|| store_image(data)).flatten();
            let fate = if image.is_some() { "attached" } else { "left out" };
            parts.push(format!("[{media_type}, {fate}]"));
            attachments.extend(image);
        } else if let Some(uri) = field("uri") {
            parts.push(format!("{}: {uri}", field("name").unwrap_or("link")));
        }
    }
    if !blocks.iter().any(|it| it["type"] == "text") && !result["structuredContent"].is_null() {
        parts.push(result["structuredContent"].to_string());
    }
    let output = untrusted::wrap(&shorten(&secrets.redact(&parts.join("\n"))));
    let ok = result["isError"] != true;
    ToolResult { ok, output, attachments, untrusted: true, ..ToolResult::default() }
}

fn store_image(base64: &str) -> Option<Attachment> {
    let bytes = BASE64_STANDARD.decode(base64).ok().filter(|it| it.len() <= MAX_IMAGE_BYTES)?;
    let media_type = Attachment::media_type_of(&bytes)?;
    let name = format!("image.{}", media_type.strip_prefix("image/")?);
    Some(Attachment { name, media_type: media_type.into(), blob: blobs::put(&bytes).ok()? })
}

/// The start and the end, within the limit that a command's output has.
fn shorten(text: &str) -> String {
    let cap = Job::default().cap;
    if text.len() <= cap {
        return text.into();
    }
    let (head, tail) =
        (text.floor_char_boundary(cap / 2), text.ceil_char_boundary(text.len() - cap / 2));
    format!("{}\n[... {} bytes left out ...]\n{}", &text[..head], tail - head, &text[tail..])
}

/// One of our results, for a client.
pub fn for_client(result: &ToolResult) -> Value {
    let image = |image: &Attachment| {
        let data = BASE64_STANDARD.encode(blobs::get(&image.blob).ok()?);
        Some(json!({"type": "image", "data": data, "mimeType": image.media_type}))
    };
    let images = result.attachments.iter().filter(|it| it.media_type.starts_with("image/"));
    let mut content = vec![json!({"type": "text", "text": result.output})];
    content.extend(images.filter_map(image));
    json!({"content": content, "isError": !result.ok})
}
