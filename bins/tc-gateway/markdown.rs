//! Markdown as a tree for the web chat to build. Its text is never markup, and it has no image.

use pulldown_cmark::{Event, Options, Parser, Tag};
use serde::Serialize;

/// Deeper elements give their content to their parent, so that no input exhausts a stack.
const DEEPEST: usize = 32;

#[derive(Serialize)]
#[serde(untagged)]
pub enum Node {
    Text(String),
    Element(Element),
}

#[derive(Default, Serialize)]
pub struct Element {
    tag: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    href: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    start: Option<u64>,
    children: Vec<Node>,
}

pub fn nodes(markdown: &str) -> Vec<Node> {
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let (mut parent, mut ancestors, mut too_deep) = (Element::default(), Vec::new(), 0);
    for event in Parser::new_ext(markdown, options) {
        let leaf = |tag, children| Node::Element(Element { tag, children, ..Element::default() });
        let node = match event {
            Event::Start(_) if ancestors.len() == DEEPEST => {
                too_deep += 1;
                continue;
            }
            Event::End(_) if too_deep > 0 => {
                too_deep -= 1;
                continue;
            }
            Event::Start(tag) => {
                let child = element(tag, parent.tag);
                ancestors.push(std::mem::replace(&mut parent, child));
                continue;
            }
            Event::End(_) => {
                Node::Element(std::mem::replace(&mut parent, ancestors.pop().unwrap_or_default()))
            }
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                Node::Text(text.to_string())
            }
            Event::Code(code) => leaf("code", vec![Node::Text(code.to_string())]),
            Event::SoftBreak | Event::HardBreak => leaf("br", Vec::new()),
            Event::Rule => leaf("hr", Vec::new()),
            Event::TaskListMarker(is_done) => Node::Text(if is_done { "☑ " } else { "☐ " }.into()),
            _ => continue,
        };
        parent.children.push(node);
    }
    parent.children
}

fn element(tag: Tag<'_>, parent: &str) -> Element {
    let tag = match tag {
        // An image is a link to it: to load it would tell its host whatever the URL holds.
        Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
            let url = url::Url::parse(&dest_url).ok();
            let href = url.filter(|url| matches!(url.scheme(), "http" | "https" | "mailto"));
            let tag = if href.is_some() { "a" } else { "span" };
            return Element { tag, href: href.map(Into::into), ..Element::default() };
        }
        Tag::List(start @ Some(_)) => return Element { tag: "ol", start, ..Element::default() },
        Tag::List(None) => "ul",
        Tag::Item => "li",
        Tag::Paragraph => "p",
        // The page has the first level.
        Tag::Heading { level, .. } => ["h2", "h3", "h4", "h5", "h6", "h6"][level as usize - 1],
        Tag::BlockQuote(_) => "blockquote",
        Tag::CodeBlock(_) | Tag::HtmlBlock => "pre",
        Tag::Table(_) => "table",
        Tag::TableHead => "thead",
        Tag::TableRow => "tr",
        Tag::TableCell if parent == "thead" => "th",
        Tag::TableCell => "td",
        Tag::Emphasis => "em",
        Tag::Strong => "strong",
        Tag::Strikethrough => "del",
        _ => "span",
    };
    Element { tag, ..Element::default() }
}
