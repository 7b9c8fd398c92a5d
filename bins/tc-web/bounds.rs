//! Keeps a page's Markdown in proportion to its HTML, whatever shape the page has.

use dom_query::{Document, NodeRef};

/// Below this depth only the text is kept.
const DEEPEST: usize = 250;

/// A quotation or a list item indents every line in it, so it counts as this many levels.
const INDENTING: usize = 12;

/// Markdown gives every row as many cells as the widest has.
const MOST_EMPTY_CELLS: usize = 1000;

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
