//! A response's bytes as text: HTML becomes Markdown, and other text stays as it is.

use encoding_rs::{Encoding, UTF_8};
use htmd::{
    HtmlToMarkdown,
    options::{BulletListMarker, Options},
};
use tc_events::{Class, Failure, OrFail, Result};
use url::Url;

use crate::bounds;

const NOT_TEXT: [&str; 6] =
    ["image/", "audio/", "video/", "font/", "application/pdf", "application/zip"];

/// What a reader of the page does not read.
const UNREAD: &str = "head, script, style, template, svg, canvas, iframe, select, nav, \
                      [role=navigation], img:not([alt]), img[alt=''], img[src^='data:']";

/// How far into a page its `<meta charset>` is looked for.
const HEAD_BYTES: usize = 4096;

/// Refuses what is plainly no text, before it is downloaded.
pub fn check_type(content_type: &str) -> Result<()> {
    match NOT_TEXT.iter().find(|kind| content_type.starts_with(**kind)) {
        Some(kind) if !content_type.contains("+xml") => Err(not_text(kind.trim_end_matches('/'))),
        _ => Ok(()),
    }
}

pub fn to_text(bytes: &[u8], content_type: &str, url: &Url) -> Result<String> {
    let head = String::from_utf8_lossy(&bytes[..bytes.len().min(HEAD_BYTES)]).to_lowercase();
    let is_html = match content_type.split(';').next().unwrap_or_default().trim() {
        "" => head.contains("<!doctype html") || head.contains("<html"),
        kind => matches!(kind, "text/html" | "application/xhtml+xml"),
    };
    // A `<meta>` that could be read as ASCII is not in UTF-16, whatever it says.
    let in_page = || head.split("<meta").skip(1).find_map(charset).map(Encoding::output_encoding);
    let declared = charset(content_type).or_else(|| is_html.then(in_page)?);
    let text = declared.unwrap_or(UTF_8).decode(bytes).0;
    match is_html {
        true => markdown(&text, url),
        false if text.contains('\0') => Err(not_text("binary data")),
        false => Ok(text.into()),
    }
}

fn not_text(kind: &str) -> Failure {
    Failure::new(Class::Format, format!("the response is {kind}, and only text can be read"))
}

/// The encoding that a header or a tag declares.
fn charset(declaration: &str) -> Option<&'static Encoding> {
    let value = declaration.split('>').next()?.split_once("charset")?.1;
    let label = value.trim_start_matches(['=', ' ', '"', '\'']).split(['"', '\'', ';', ' ', '/']);
    Encoding::for_label_no_replacement(label.into_iter().next()?.as_bytes())
}

fn markdown(html: &str, url: &Url) -> Result<String> {
    let document = bounds::parse(html)?;
    let title = one_line(&document.select_single("head > title").text());
    let base = document.base_uri().and_then(|base| url.join(&base).ok());
    document.select(UNREAD).remove();
    // Nothing here runs scripts, but the converter would leave what is meant for such a reader unparsed.
    document.select("noscript").rename("div");
    bounds::impose(&document);
    // A long base would be repeated in every link.
    let mut room = 8 * html.len() + (64 << 10);
    for (selector, name) in [("a[href]", "href"), ("img[src]", "src")] {
        for node in document.select(selector).nodes() {
            let link =
                (room > 0).then(|| base.as_ref().unwrap_or(url).join(&node.attr_or(name, "")));
            let link = link.and_then(Result::ok);
            room = room.saturating_sub(link.as_ref().map_or(0, |link| link.as_str().len()));
            match link.filter(|link| matches!(link.scheme(), "http" | "https" | "mailto")) {
                Some(link) => node.set_attr(name, link.as_str()),
                None => node.remove_attr(name),
            }
        }
    }
    let main = document.select("main, [role=main]");
    let content = match main.length() == 1 && !main.text().trim().is_empty() {
        true => main.html(),
        false => document.html(),
    };
    let options = Options {
        bullet_list_marker: BulletListMarker::Dash,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        // Padding every cell to the widest would make the text grow faster than the page.
        pad_table_cells: false,
        bare_pre_as_code_block: true,
        ..Options::default()
    };
    let converted = HtmlToMarkdown::builder().options(options).build().convert(&*content);
    let body = converted.or_fail(Class::Format, "cannot read the page")?;
    Ok(match title.is_empty() || body.starts_with("# ") {
        true => format!("{body}\n"),
        false => format!("# {title}\n\n{body}\n"),
    })
}

pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
