//! Between the model and XML.

mod reader;
mod writer;

use roxmltree::Node;

use crate::finding::quote;
use crate::model::{Document, FarmerInvoice, Record};
use crate::{FileProblem, Finding, Form, checker, foreign, markup, text, xml};

/// What an invoice in XML says.
pub enum Content {
    Fa3(Box<Document>),
    Farmer(Box<FarmerInvoice>),
}

/// Parses a file in the encoding that it declares, within the limits of depth.
pub fn with_root<T>(bytes: &[u8], read: impl FnOnce(Node<'_, '_>) -> T) -> Result<T, Finding> {
    foreign::check_signature(bytes)?;
    let text = text::decode(bytes)?.text;
    markup::scan(&text)?;
    let document = roxmltree::Document::parse(&text).map_err(|error| checker::malformed(&error, &text))?;
    Ok(read(document.root_element()))
}

impl Content {
    /// Reads what it can. The finding names the first element that the model has no place for.
    pub fn read(root: Node<'_, '_>) -> Result<(Self, Option<Finding>), Finding> {
        let (content, read) = match root.tag_name().namespace().and_then(Form::with_namespace) {
            Some(Form::Fa3) => {
                let (document, read) = Document::from_root(root);
                (Self::Fa3(Box::new(document)), read)
            }
            Some(Form::FaRr) => {
                let mut invoice = Box::<FarmerInvoice>::default();
                let read = reader::read(root, &mut *invoice);
                (Self::Farmer(invoice), read)
            }
            Some(Form::Pef | Form::PefKor) => return Err(Finding::new(FileProblem::PeppolOnly)),
            None => return Err(foreign::name_document(root)),
        };
        let is_fixed = |node: &Node<'_, '_>| matches!(node.tag_name().name(), "KodFormularza" | "WariantFormularza");
        let mut leaves = root.descendants().filter(|node| node.is_element() && node.first_element_child().is_none());
        let lost = leaves.find(|leaf| *leaf != root && !read.has(*leaf) && !is_fixed(leaf)).map(|leaf| {
            let (element, value) = (quote(leaf.tag_name().name()), quote(xml::token(leaf)));
            Finding::new(FileProblem::NotInForm { element, value }).on_line(xml::line_of(leaf))
        });
        Ok((content, lost))
    }

    /// Fails unless every value of the file is in the result.
    pub fn read_whole(bytes: &[u8]) -> Result<Self, Finding> {
        let (content, lost) = with_root(bytes, Self::read)??;
        lost.map_or(Ok(content), Err)
    }

    pub fn record(&self) -> &dyn Record {
        match self {
            Self::Fa3(document) => &**document,
            Self::Farmer(invoice) => &**invoice,
        }
    }

    pub fn to_json(&self) -> String {
        crate::json::write_pretty(self.record())
    }
}

impl crate::model::Receipt {
    pub fn read(root: Node<'_, '_>) -> Self {
        let mut receipt = Self::default();
        reader::read(root, &mut receipt);
        receipt
    }
}

impl Document {
    /// Reads the elements that FA(3) shares with this document, whatever its form.
    pub fn read_loosely(root: Node<'_, '_>) -> Self {
        Self::from_root(root).0
    }

    pub(crate) fn from_root(root: Node<'_, '_>) -> (Self, reader::ReadElements) {
        let mut document = Self { verbatim: true, ..Self::default() };
        let read = reader::read(root, &mut document);
        document.payment.iter_mut().for_each(|payment| payment.keep_one_form_of_due_date());
        // A sum does not say whether it is for today's rate or an old one, but the lines do.
        let order_lines = document.order.iter().flat_map(|order| &order.lines).map(|line| line.vat_rate);
        let rates = document.lines.iter().map(|line| line.vat_rate).chain(order_lines).flatten();
        let rates: std::collections::BTreeSet<crate::model::SumRate> = rates.map(Into::into).collect();
        for rate in document.totals.by_rate.iter_mut().filter_map(|sum| sum.vat_rate.as_mut()) {
            *rate = rates.iter().copied().find(|used| used.current() == *rate).unwrap_or(*rate);
        }
        document.derive();
        (document, read)
    }

    /// Writes the fields as they are, and checks nothing.
    pub fn to_xml(&self) -> String {
        writer::write(self)
    }
}
