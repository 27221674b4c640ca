//! Why a file cannot be filed.

use std::fmt;

/// A message can quote a value, and a value can be most of a file.
const MAX_MESSAGE_CHARS: usize = 500;

/// The kind of a [`Finding`]. Its name is the stable `reason_code` that programs see.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum FindingCode {
    Unreadable,
    TooLarge,
    TooDeep,
    NotAnInvoice,
    UnsupportedForm,
    WrongEncoding,
    ByteOrderMark,
    ProcessingInstruction,
    Doctype,
    MalformedXml,
    ForbiddenCharacter,
    MissingElement,
    InvalidValue,
    FutureDate,
    NipChecksum,
    SchemaViolation,
    /// The schema itself could not be compiled.
    SchemaUnusable,
}

/// One thing that is wrong with a file. Whoever reports it adds the file's name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub code: FindingCode,
    pub line: Option<u32>,
    pub message: String,
}

impl Finding {
    /// Characters that cannot be seen are written as `U+0084`.
    pub fn new(code: FindingCode, text: impl AsRef<str>) -> Self {
        let (mut message, mut characters) = (String::new(), text.as_ref().chars());
        for character in characters.by_ref().take(MAX_MESSAGE_CHARS) {
            if character.is_control() || crate::rules::is_discouraged(character) || character == '\u{feff}' {
                message += &format!("U+{:04X}", u32::from(character));
            } else {
                message.push(character);
            }
        }
        message.extend(characters.next().map(|_| '…'));
        Self { code, line: None, message }
    }

    pub(crate) fn on_line(self, line: u32) -> Self {
        Self { line: Some(line), ..self }
    }

    /// Placed on the line that the byte at `offset` of `text` is in.
    pub(crate) fn at(self, text: impl AsRef<[u8]>, offset: usize) -> Self {
        self.on_line(1 + text.as_ref().iter().take(offset).filter(|byte| **byte == b'\n').count() as u32)
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "line {line}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}
