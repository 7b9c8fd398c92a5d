//! Keeps a page's tree and its Markdown in proportion to its HTML, whatever shape the page has.

use dom_query::{Document, NodeRef};
use html5ever::{ParseOpts, tendril::TendrilSink};
use tc_events::{Class, Failure, Result};

/// How much is parsed between two looks at the tree.
const PIECE_BYTES: usize = 1024;

/// A page may have a node for each of its bytes, and this many more.
const SPARE_NODES: usize = 10_000;

/// At each tag the parser may search all open elements. This is a few seconds of that.
const MOST_STEPS: usize = 300_000_000;

/// Below this depth only the text is kept.
const DEEPEST: usize = 250;

/// A quotation or a list item indents every line in it, so it counts as this many levels.
const INDENTING: usize = 12;

/// Markdown gives every row as many cells as the widest has.
const MOST_EMPTY_CELLS: usize = 1000;

/// Parses as a browser without scripts does. Such a parser copies unclosed tags into every later
/// paragraph, so a small page could fill the memory.
pub fn parse(html: &str) -> Result<Document> {
    let mut options = ParseOpts::default();
    options.tree_builder.scripting_enabled = false;
    let (mut parser, mut rest) = (html5ever::parse_document(Document::default(), options), html);
    let mut steps = 0;
    while !rest.is_empty() {
        let piece;
        (piece, rest) = rest.split_at(rest.floor_char_boundary(PIECE_BYTES));
        parser.process(piece.into());
        let tree = &parser.tokenizer.sink.sink.tree;
        let parsed = html.len() - rest.len();
        let depth = std::iter::successors(Some(tree.root()), NodeRef::last_child).count();
        steps += depth * piece.matches('<').count();
        if tree.len() > parsed + SPARE_NODES || steps > MOST_STEPS {
            return Err(Failure::new(Class::Limit, "the page has too many unclosed tags to read"));
        }
    }
    Ok(parser.finish())
}

pub fn impose(document: &Document) {
    let mut nodes = vec![(document.root(), 0)];
    while let Some((node, depth)) = nodes.pop() {
        if depth > DEEPEST {
            node.set_text(node.text());
            continue;
        }
        if node.has_name("table") {
            unpack_if_ragged(&node);
        }
        let step = if node.has_name("blockquote") || node.has_name("li") { INDENTING } else { 1 };
        nodes.extend(node.element_children().into_iter().map(|child| (child, depth + step)));
    }
}

fn unpack_if_ragged(table: &NodeRef) {
    let sections = table.element_children();
    let rows: Vec<NodeRef> = sections.iter().flat_map(NodeRef::element_children).collect();
    let cells: Vec<Vec<NodeRef>> = rows.iter().map(NodeRef::element_children).collect();
    let widest = cells.iter().map(Vec::len).max().unwrap_or_default();
    if widest * rows.len() > 4 * cells.iter().map(Vec::len).sum::<usize>() + MOST_EMPTY_CELLS {
        let parts = sections.iter().chain(&rows).chain(cells.iter().flatten());
        parts.chain([table]).for_each(|part| part.rename("div"));
    }
}
