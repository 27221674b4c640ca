//! A first, linear pass over the markup. It refuses what would make parsing costly, and finds what can be repaired.

use std::ops::Range;

use quick_xml::Reader;
use quick_xml::events::Event;

use crate::Finding;
use crate::finding::{FileProblem, OtherFormat, quote};

/// FA(3) goes 7 deep and PEF about 12.
const MAX_DEPTH: usize = 64;
/// On an element and its ancestors together, namespace declarations included.
const MAX_ATTRIBUTES: usize = 256;

#[derive(Default)]
pub(crate) struct MarkupFaults {
    /// The name of an encoding other than UTF-8 in the declaration, and where it stands.
    pub(crate) encoding: Option<(String, Range<usize>)>,
    pub(crate) stylesheets: Vec<Range<usize>>,
}

/// Whether the markup has only elements, well within the limits. Most invoices do, and this is quicker than a reader.
/// An empty element counts as one that stays open, and every equals sign as an attribute.
fn is_surely_plain(markup: &[u8]) -> bool {
    let mut depth = 0_usize;
    for pair in markup.windows(2).filter(|pair| pair[0] == b'<') {
        match pair[1] {
            b'/' => depth = depth.saturating_sub(1),
            b'!' | b'?' => return false,
            _ if depth == MAX_DEPTH => return false,
            _ => depth += 1,
        }
    }
    markup.iter().filter(|byte| **byte == b'=').count() <= MAX_ATTRIBUTES
}

/// Markup that is not well-formed ends the pass; the parser that follows says why.
pub(crate) fn scan(text: &str) -> Result<MarkupFaults, Finding> {
    if !text.trim_start().starts_with('<') {
        return Err(Finding::new(FileProblem::NotXml));
    }
    let (mut reader, mut markup_faults, mut attributes_in_scope) =
        (Reader::from_str(text), MarkupFaults::default(), Vec::new());
    let mut is_first_element = true;
    loop {
        let start = reader.buffer_position() as usize;
        let refuse = |problem: FileProblem| Err(Finding::new(problem).at(text, start));
        let event = reader.read_event().unwrap_or(Event::Eof);
        match &event {
            Event::Start(tag) | Event::Empty(tag) => {
                if std::mem::take(&mut is_first_element) && is_surely_plain(&text.as_bytes()[start..]) {
                    return Ok(markup_faults);
                }
                let attributes = attributes_in_scope.last().unwrap_or(&0)
                    + tag.attributes().with_checks(false).take(MAX_ATTRIBUTES + 1).count();
                if attributes_in_scope.len() >= MAX_DEPTH || attributes > MAX_ATTRIBUTES {
                    return refuse(FileProblem::TooDeep { max_depth: MAX_DEPTH, max_attributes: MAX_ATTRIBUTES });
                }
                attributes_in_scope.extend(matches!(event, Event::Start(_)).then_some(attributes));
            }
            Event::End(_) => drop(attributes_in_scope.pop()),
            Event::Decl(_) if start > 0 => {
                return refuse(FileProblem::TextBeforeDeclaration);
            }
            Event::Decl(declaration) => {
                if let Some(version) = declaration.version().ok().filter(|version| version != "1.0") {
                    return refuse(FileProblem::XmlVersion { version: quote(version) });
                }
                let other =
                    declaration.encoding().and_then(Result::ok).filter(|name| !name.eq_ignore_ascii_case("UTF-8"));
                let head = &text[..reader.buffer_position() as usize];
                markup_faults.encoding =
                    other.and_then(|name| head.rfind(&*name).map(|at| (name.to_string(), at..at + name.len())));
            }
            Event::PI(instruction) if instruction.target() == "xml-stylesheet" => {
                markup_faults.stylesheets.push(start..reader.buffer_position() as usize)
            }
            Event::PI(instruction) => {
                return refuse(FileProblem::ProcessingInstruction { target: quote(instruction.target()) });
            }
            Event::DocType(name) if name.trim_start().to_ascii_lowercase().starts_with("html") => {
                return Err(Finding::new(FileProblem::OtherFormat(OtherFormat::WebPage)));
            }
            Event::DocType(_) => {
                return refuse(FileProblem::Doctype);
            }
            Event::Eof => return Ok(markup_faults),
            _ => {}
        }
    }
}

impl MarkupFaults {
    /// The text with the declaration corrected and the stylesheet instructions cut out. Every other byte stays.
    pub(crate) fn repair(&self, text: &str) -> String {
        let edits = self
            .encoding
            .iter()
            .map(|(_, place)| (place, "UTF-8"))
            .chain(self.stylesheets.iter().map(|place| (place, "")));
        let (mut repaired, mut copied) = (String::with_capacity(text.len()), 0);
        for (place, replacement) in edits {
            repaired.extend([&text[copied..place.start], replacement]);
            copied = place.end;
        }
        repaired + &text[copied..]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limits_are_the_same_with_and_without_a_comment() {
        for comment in ["", "<!-- </a> -->"] {
            let nested = |depth: usize| format!("<a>{comment}").repeat(depth) + &"</a>".repeat(depth);
            let with_attributes = |count: usize| format!("<a>{comment}<b{}/></a>", " c=''".repeat(count));
            assert!(scan(&nested(MAX_DEPTH)).is_ok() && scan(&nested(MAX_DEPTH + 1)).is_err());
            assert!(scan(&with_attributes(MAX_ATTRIBUTES)).is_ok());
            assert!(scan(&with_attributes(MAX_ATTRIBUTES + 1)).is_err());
            assert!(scan(&format!("<a>{comment}{}</a>", "<b c=''/>".repeat(1_000))).is_ok());
            assert!(scan(&format!("<a>{comment}<?other?></a>")).is_err());
            assert_eq!(scan(&format!("<a>{comment}</a><?xml-stylesheet?>")).ok().unwrap().stylesheets.len(), 1);
        }
    }
}
