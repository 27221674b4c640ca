//! From a file's bytes to text, in the encoding that the file itself names.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
use quick_xml::events::Event;

use crate::Finding;
use crate::finding::{FileProblem, quote};

pub(crate) struct Text<'a> {
    pub(crate) text: Cow<'a, str>,
    pub(crate) encoding: &'static Encoding,
    pub(crate) has_bom: bool,
}

pub(crate) fn decode(bytes: &[u8]) -> Result<Text<'_>, Finding> {
    let label = declared_encoding(bytes).unwrap_or_else(|| "UTF-8".into());
    let declared = Encoding::for_label_no_replacement(label.as_bytes());
    // A declaration that could be read byte by byte is not in UTF-16, whatever .NET has written in it.
    let declared = declared
        .ok_or_else(|| Finding::new(FileProblem::UnknownEncoding { encoding: quote(&label) }))?
        .output_encoding();
    let (text, encoding, has_errors) = declared.decode(bytes);

    if text.starts_with("<\0") || text.starts_with('\0') {
        return Err(Finding::new(FileProblem::Utf16WithoutMark));
    }
    if has_errors {
        return Err(Finding::new(FileProblem::InvalidBytes { encoding: encoding.name().into() })
            .at(&*text, text.find('\u{fffd}').unwrap_or(0)));
    }
    if encoding != UTF_8 && encoding == declared && !bytes.is_ascii() && str::from_utf8(bytes).is_ok() {
        return Err(Finding::new(FileProblem::Utf8DeclaredOtherwise { encoding: quote(label) }).on_line(1));
    }
    // ASCII and Latin-1 are both read as this one.
    if encoding == WINDOWS_1252 && !bytes.is_ascii() {
        return Err(Finding::new(FileProblem::EncodingWithoutPolishLetters { encoding: quote(label) })
            .at(bytes, bytes.iter().take_while(|byte| byte.is_ascii()).count()));
    }
    Ok(Text { text, encoding, has_bom: Encoding::for_bom(bytes).is_some() })
}

fn declared_encoding(bytes: &[u8]) -> Option<String> {
    let end = bytes.iter().position(|byte| *byte == b'>')?;
    match quick_xml::Reader::from_str(str::from_utf8(&bytes[..=end]).ok()?).read_event().ok()? {
        Event::Decl(declaration) => Some(declaration.encoding()?.ok()?.into_owned()),
        _ => None,
    }
}
