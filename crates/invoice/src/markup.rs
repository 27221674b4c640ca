//! A first, linear pass over the markup. It refuses what would make parsing costly, and finds what can be mended.

use std::ops::Range;

use quick_xml::Reader;
use quick_xml::events::Event;

use crate::{Finding, FindingCode};

/// FA(3) goes 7 deep and PEF about 12.
const MAX_DEPTH: usize = 64;
/// On an element and its ancestors together, namespace declarations included.
const MAX_ATTRIBUTES: usize = 256;

#[derive(Default)]
pub(crate) struct Mendable {
    /// The name of an encoding other than UTF-8 in the declaration, and where it stands.
    pub(crate) encoding: Option<(String, Range<usize>)>,
    pub(crate) stylesheets: Vec<Range<usize>>,
}

/// Markup that is not well-formed ends the pass; the parser that follows says why.
pub(crate) fn scan(text: &str) -> Result<Mendable, Finding> {
    if !text.trim_start().starts_with('<') {
        return Err(Finding::new(FindingCode::NotAnInvoice, "this is not XML"));
    }
    let (mut reader, mut mendable, mut attributes_in_scope) = (Reader::from_str(text), Mendable::default(), Vec::new());
    loop {
        let start = reader.buffer_position() as usize;
        let refuse = |code: FindingCode, message: &str| Err(Finding::new(code, message).at(text, start));
        let event = reader.read_event().unwrap_or(Event::Eof);
        match &event {
            Event::Start(tag) | Event::Empty(tag) => {
                let attributes = attributes_in_scope.last().unwrap_or(&0)
                    + tag.attributes().with_checks(false).take(MAX_ATTRIBUTES + 1).count();
                if attributes_in_scope.len() >= MAX_DEPTH || attributes > MAX_ATTRIBUTES {
                    return refuse(
                        FindingCode::TooDeep,
                        &format!(
                            "elements may be nested {MAX_DEPTH} deep, with {MAX_ATTRIBUTES} attributes among them"
                        ),
                    );
                }
                attributes_in_scope.extend(matches!(event, Event::Start(_)).then_some(attributes));
            }
            Event::End(_) => drop(attributes_in_scope.pop()),
            Event::Decl(_) if start > 0 => {
                return refuse(
                    FindingCode::MalformedXml,
                    "nothing may come before the XML declaration, not even a space",
                );
            }
            Event::Decl(declaration) => {
                if let Some(version) = declaration.version().ok().filter(|version| version != "1.0") {
                    return refuse(
                        FindingCode::MalformedXml,
                        &format!("the file declares XML {version}, and KSeF takes only XML 1.0"),
                    );
                }
                let other =
                    declaration.encoding().and_then(Result::ok).filter(|name| !name.eq_ignore_ascii_case("UTF-8"));
                let head = &text[..reader.buffer_position() as usize];
                mendable.encoding =
                    other.and_then(|name| head.rfind(&*name).map(|at| (name.to_string(), at..at + name.len())));
            }
            Event::PI(instruction) if instruction.target() == "xml-stylesheet" => {
                mendable.stylesheets.push(start..reader.buffer_position() as usize)
            }
            Event::PI(instruction) => {
                return refuse(
                    FindingCode::ProcessingInstruction,
                    &format!("KSeF refuses the processing instruction <?{} …?>; remove it", instruction.target()),
                );
            }
            Event::DocType(name) if name.trim_start().to_ascii_lowercase().starts_with("html") => {
                return Err(Finding::new(FindingCode::NotAnInvoice, "this is a web page, not an invoice in XML"));
            }
            Event::DocType(_) => {
                return refuse(FindingCode::Doctype, "an invoice may not have a DTD (<!DOCTYPE …>); remove it");
            }
            Event::Eof => return Ok(mendable),
            _ => {}
        }
    }
}

impl Mendable {
    /// The text with the declaration corrected and the stylesheet instructions cut out. Every other byte stays.
    pub(crate) fn mend(&self, text: &str) -> String {
        let edits = self
            .encoding
            .iter()
            .map(|(_, place)| (place, "UTF-8"))
            .chain(self.stylesheets.iter().map(|place| (place, "")));
        let (mut mended, mut copied) = (String::with_capacity(text.len()), 0);
        for (place, replacement) in edits {
            mended.extend([&text[copied..place.start], replacement]);
            copied = place.end;
        }
        mended + &text[copied..]
    }
}
