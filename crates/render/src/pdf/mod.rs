//! A sheet as a PDF/A-3 on A4, with its XML attached. The same input always gives the same bytes.

mod blocks;
mod file;
mod fonts;
mod pages;
mod tables;
mod wrapping;

use std::io::Write;

use flate2::Compression;
use flate2::write::ZlibEncoder;

use crate::{Logo, Sheet};

pub(crate) fn deflate(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::new(3));
    encoder.write_all(bytes).and_then(|()| encoder.finish()).expect("writing to memory cannot fail")
}

impl Sheet {
    /// `xml` is attached, unless it is empty.
    pub fn to_pdf(&self, xml: &[u8], logo: Option<&Logo>) -> Vec<u8> {
        let mut pages = pages::Pages::new(self);
        pages.add_sheet(self, logo);
        file::write(self, pages, xml, logo)
    }
}
