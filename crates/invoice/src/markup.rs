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

/// Markup that is not well-formed ends the pass; the parser that follows says why.
pub(crate) fn scan(text: &str) -> Result<MarkupFaults, Finding> {
    if !text.trim_start().starts_with('<') {
        return Err(Finding::new(FileProblem::NotXml));
    }
    let (mut reader, mut markup_faults, mut attributes_in_scope) =
        (Reader::from_str(text), MarkupFaults::default(), Vec::new());
    loop {
        let start = reader.buffer_position() as usize;
        let refuse = |problem: FileProblem| Err(Finding::new(problem).at(text, start));
        let event = reader.read_event().unwrap_or(Event::Eof);
        match &event {
            Event::Start(tag) | Event::Empty(tag) => {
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
