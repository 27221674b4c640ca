//! Why a file cannot be filed.

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use crate::{JsonProblem, Warning};

/// A finding can quote a value, and a value can be most of a file.
const MAX_QUOTED_CHARS: usize = 400;

/// The kind of a [`Finding`]. Its name is the stable `reason_code` that programs see.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::EnumIter,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum FindingCode {
    #[default]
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
    MalformedJson,
    UnknownField,
    MissingField,
    WrongSum,
    InvalidReference,
}

/// One thing that is wrong with a file. The caller adds the file's name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub code: FindingCode,
    pub line: Option<u32>,
    pub problem: FileProblem,
}

/// What is wrong, as data. `sluza_app::messages` has the wording. A `cause` is a library's own text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, strum::EnumIter)]
#[serde(rename_all = "snake_case")]
pub enum FileProblem {
    CheckPanicked,
    Unreadable {
        cause: String,
    },
    ZipEmpty,
    ZipHasDuplicateNames,
    ZipEntryLargerThanDeclared,
    ZipTooLarge {
        max_files: usize,
        max_bytes: u64,
    },
    InputTooLarge {
        max_bytes: u64,
    },
    /// `bytes` is not known for a file that was not read to its end.
    TooLarge {
        bytes: Option<usize>,
        max_bytes: usize,
        max_bytes_with_attachment: usize,
    },
    Empty,
    NotXml,
    OtherFormat(OtherFormat),
    OldForm {
        version: u8,
    },
    PeppolOnly,
    UnknownRoot {
        element: String,
        namespace: String,
    },
    Repairable(Repairable),
    UnknownEncoding {
        encoding: String,
    },
    Utf16WithoutMark,
    InvalidBytes {
        encoding: String,
    },
    Utf8DeclaredOtherwise {
        encoding: String,
    },
    EncodingWithoutPolishLetters {
        encoding: String,
    },
    TooDeep {
        max_depth: usize,
        max_attributes: usize,
    },
    TextBeforeDeclaration,
    XmlVersion {
        version: String,
    },
    ProcessingInstruction {
        target: String,
    },
    Doctype,
    CutShort,
    Malformed {
        cause: String,
        excerpt: String,
    },
    NonXmlCharacter {
        character: u32,
        excerpt: String,
    },
    /// `element` is `None` for a comment.
    DiscouragedCharacter {
        element: Option<String>,
        character: u32,
        value: String,
    },
    MissingElement {
        path: String,
    },
    InvalidValue {
        element: String,
        value: String,
        expected: ExpectedValue,
    },
    FutureDate {
        element: String,
        day: Date,
        today: Date,
    },
    NipChecksum {
        party: String,
        element: String,
        value: String,
    },
    SchemaViolation {
        element: String,
        value: Option<String>,
        cause: String,
    },
    SchemaUnusable {
        form: String,
        cause: String,
    },
    /// `missing` may name several elements, separated by ` | `, of which one is needed.
    MissingChild {
        parent: String,
        missing: String,
    },
    NotInForm {
        element: String,
        value: String,
    },
    JsonNotUtf8,
    MalformedJson {
        cause: String,
    },
    JsonList,
    /// `path` is empty for the invoice as a whole.
    Json {
        path: String,
        problem: JsonProblem,
    },
    Warning(Warning),
}

/// Something that KSeF refuses, and that Sluza can fix without changing the invoice's content.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::EnumIter)]
#[serde(rename_all = "snake_case")]
pub enum Repairable {
    Encoding(String),
    DeclaredEncoding(String),
    #[default]
    ByteOrderMark,
    Stylesheet,
}

/// The other kinds of file that are found in export folders.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::EnumIter)]
#[serde(rename_all = "snake_case")]
pub enum OtherFormat {
    #[default]
    Pdf,
    ZipOrOffice,
    Office,
    Png,
    Jpeg,
    Gzip,
    Rar,
    SevenZip,
    WebPage,
    Upo,
    Jpk,
    Json,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::EnumIter)]
#[serde(rename_all = "snake_case")]
pub enum ExpectedValue {
    #[default]
    Nip,
    InvoiceType,
    InvoiceNumber,
    Date,
}

impl FileProblem {
    fn code(&self) -> FindingCode {
        use FileProblem as P;
        match self {
            P::CheckPanicked | P::Unreadable { .. } | P::ZipHasDuplicateNames | P::ZipEntryLargerThanDeclared => {
                FindingCode::Unreadable
            }
            P::ZipTooLarge { .. } | P::InputTooLarge { .. } | P::TooLarge { .. } => FindingCode::TooLarge,
            P::ZipEmpty | P::Empty | P::NotXml | P::OtherFormat(_) | P::UnknownRoot { .. } => FindingCode::NotAnInvoice,
            P::OldForm { .. } | P::PeppolOnly => FindingCode::UnsupportedForm,
            P::Repairable(Repairable::ByteOrderMark) => FindingCode::ByteOrderMark,
            P::Repairable(Repairable::Stylesheet) | P::ProcessingInstruction { .. } => {
                FindingCode::ProcessingInstruction
            }
            P::Repairable(Repairable::Encoding(_) | Repairable::DeclaredEncoding(_))
            | P::UnknownEncoding { .. }
            | P::Utf16WithoutMark
            | P::InvalidBytes { .. }
            | P::Utf8DeclaredOtherwise { .. }
            | P::EncodingWithoutPolishLetters { .. } => FindingCode::WrongEncoding,
            P::TooDeep { .. } => FindingCode::TooDeep,
            P::TextBeforeDeclaration | P::XmlVersion { .. } | P::CutShort | P::Malformed { .. } => {
                FindingCode::MalformedXml
            }
            P::Doctype => FindingCode::Doctype,
            P::NonXmlCharacter { .. } | P::DiscouragedCharacter { .. } => FindingCode::ForbiddenCharacter,
            P::MissingElement { .. } => FindingCode::MissingElement,
            P::InvalidValue { .. } => FindingCode::InvalidValue,
            P::FutureDate { .. } => FindingCode::FutureDate,
            P::NipChecksum { .. } => FindingCode::NipChecksum,
            P::MalformedJson { .. } => FindingCode::MalformedJson,
            P::JsonNotUtf8 => FindingCode::WrongEncoding,
            P::JsonList => FindingCode::NotAnInvoice,
            P::Json { problem, .. } => problem.code(),
            P::Warning(warning) => warning.code(),
            P::SchemaViolation { .. } | P::MissingChild { .. } | P::NotInForm { .. } => FindingCode::SchemaViolation,
            P::SchemaUnusable { .. } => FindingCode::SchemaUnusable,
        }
    }
}

/// Text from a file, shortened, with invisible characters written as `U+0084`.
pub(crate) fn quote(text: impl AsRef<str>) -> String {
    let mut quoted = String::new();
    let mut characters = text.as_ref().chars();
    for character in characters.by_ref().take(MAX_QUOTED_CHARS) {
        if character.is_control() || crate::rules::is_discouraged(character) || character == '\u{feff}' {
            quoted += &format!("U+{:04X}", u32::from(character));
        } else {
            quoted.push(character);
        }
    }
    quoted.extend(characters.next().map(|_| '…'));
    quoted
}

impl Finding {
    pub fn new(problem: FileProblem) -> Self {
        Self { code: problem.code(), line: None, problem }
    }

    /// Its place in an invoice in JSON.
    pub fn path(&self) -> Option<&str> {
        if let FileProblem::Json { path, .. } = &self.problem { Some(path) } else { None }
    }

    pub(crate) fn on_line(self, line: u32) -> Self {
        Self { line: Some(line), ..self }
    }

    /// Placed on the line that the byte at `offset` of `text` is in.
    pub(crate) fn at(self, text: impl AsRef<[u8]>, offset: usize) -> Self {
        self.on_line(1 + text.as_ref().iter().take(offset).filter(|byte| **byte == b'\n').count() as u32)
    }
}
