//! Finding elements and their values in a parsed document.

use std::borrow::Cow;

use roxmltree::Node;

/// Every element at `path` below `parent`, in document order.
pub(crate) fn all<'a, 'i>(parent: Node<'a, 'i>, path: &[&str]) -> Vec<Node<'a, 'i>> {
    let Some((name, rest)) = path.split_first() else { return vec![parent] };
    parent.children().filter(|child| is_named(child, name)).flat_map(|child| all(child, rest)).collect()
}

/// The first element at `path` below `parent`.
pub(crate) fn first<'a, 'i>(parent: Node<'a, 'i>, path: &[&str]) -> Option<Node<'a, 'i>> {
    let Some((name, rest)) = path.split_first() else { return Some(parent) };
    parent.children().filter(|child| is_named(child, name)).find_map(|child| first(child, rest))
}

fn is_named(node: &Node<'_, '_>, name: &str) -> bool {
    node.is_element() && node.tag_name().name() == name
}

/// An element's value as a schema's `token` type sees it: comments dropped, white space collapsed.
pub(crate) fn token(element: Node<'_, '_>) -> String {
    collapsed(&text(element))
}

/// An element's text without its comments.
pub(crate) fn text<'a>(element: Node<'a, '_>) -> Cow<'a, str> {
    let mut parts = element.children().filter(Node::is_text).filter_map(|part| part.text());
    let first = parts.next().unwrap_or_default();
    parts.fold(first.into(), |text, part| text + part)
}

pub(crate) fn collapsed(text: &str) -> String {
    let mut words = text.split_ascii_whitespace();
    let mut line = String::with_capacity(text.len());
    line.extend(words.next());
    words.for_each(|word| line.extend([" ", word]));
    line
}

pub(crate) fn line_of(node: Node<'_, '_>) -> u32 {
    node.document().text_pos_at(node.range().start).row
}
