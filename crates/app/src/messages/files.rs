//! What is wrong with a file, and what Sluza has repaired in one.

use sluza_invoice::{ExpectedValue, FileProblem, Finding, OtherFormat, Repair, Repairable};

use super::{Audience, Wording};

impl Wording for Finding {
    fn words(&self, to: Audience) -> String {
        let problem = self.problem.words(to);
        match self.line {
            Some(line) => say!(to, "line {line}: {problem}", "wiersz {line}: {problem}"),
            None => problem,
        }
    }
}

impl Wording for FileProblem {
    fn words(&self, to: Audience) -> String {
        match self {
            Self::CheckPanicked => say!(
                to,
                "checking it failed inside Sluza; please report this",
                "sprawdzanie pliku przerwał błąd w Sluzie; prosimy go zgłosić"
            ),
            Self::Unreadable { cause } => {
                say!(to, "cannot be read: {cause}", "nie można odczytać: {cause}", cause = to.cause(cause))
            }
            Self::ZipEmpty => say!(to, "the ZIP holds no file", "archiwum ZIP nie zawiera żadnego pliku"),
            Self::ZipHasDuplicateNames => say!(
                to,
                "it has several files under one name, and all but one would be lost; export it again",
                "zawiera kilka plików o tej samej nazwie i zostałby tylko jeden z nich; wyeksportuj je ponownie"
            ),
            Self::ZipEntryLargerThanDeclared => {
                say!(to, "it is larger than the archive says", "plik jest większy, niż podaje archiwum")
            }
            Self::ZipTooLarge { max_files, max_bytes } => say!(
                to,
                "a ZIP may hold {max_files} files and unpack to {max_bytes} bytes; split it",
                "ZIP może zawierać {max_files} plików i po rozpakowaniu zajmować {max_bytes} bajtów; podziel go"
            ),
            Self::InputTooLarge { max_bytes } => say!(
                to,
                "the input is over the limit of {max_bytes} bytes",
                "dane wejściowe przekraczają limit {max_bytes} bajtów"
            ),
            Self::TooLarge { bytes, max_bytes, max_bytes_with_attachment } => {
                let size = match bytes {
                    Some(bytes) => say!(to, "the file has {bytes} bytes", "plik ma {bytes} B"),
                    None => say!(to, "the file is too large", "plik jest za duży"),
                };
                say!(
                    to,
                    "{size}; KSeF takes {max_bytes} bytes, or {max_bytes_with_attachment} with an attachment",
                    "{size}; KSeF przyjmuje {max_bytes} B, a z załącznikiem {max_bytes_with_attachment} B"
                )
            }
            Self::Empty => say!(to, "the file is empty", "plik jest pusty"),
            Self::NotXml => say!(to, "this is not XML or JSON", "to nie jest XML ani JSON"),
            Self::OtherFormat(format) => say!(
                to,
                "this is {what}, not an invoice in XML or JSON",
                "to {what}, a nie faktura w XML ani JSON",
                what = format.words(to)
            ),
            Self::OldForm { version } => say!(
                to,
                "this is an FA({version}) invoice; export it as FA(3), which KSeF has required since February 2026",
                "to faktura FA({version}); wyeksportuj ją jako FA(3), której KSeF wymaga od lutego 2026"
            ),
            Self::PeppolOnly => say!(
                to,
                "this is a PEF invoice, which only a Peppol provider can file with KSeF; \
                 send it through your provider, or export it as FA(3)",
                "to faktura PEF, którą do KSeF może wysłać tylko dostawca usług Peppol; \
                 wyślij ją przez swojego dostawcę albo wyeksportuj jako FA(3)"
            ),
            Self::UnknownRoot { element, namespace } => say!(
                to,
                "the root element {element} in the namespace \"{namespace}\" is not FA(3) or FA_RR",
                "element główny {element} w przestrzeni nazw \"{namespace}\" to nie FA(3) ani FA_RR"
            ),
            Self::Repairable(fault) => {
                say!(to, "{fault}, which KSeF refuses", "{fault}, czego KSeF nie przyjmuje", fault = fault.words(to))
            }
            Self::UnknownEncoding { encoding } => say!(
                to,
                "the encoding \"{encoding}\" is not known; save the file as UTF-8",
                "kodowanie \"{encoding}\" nie jest znane; zapisz plik w UTF-8"
            ),
            Self::Utf16WithoutMark => say!(
                to,
                "the file is in UTF-16 without a byte order mark, or in UTF-32; save it as UTF-8",
                "plik jest w UTF-16 bez znacznika BOM albo w UTF-32; zapisz go w UTF-8"
            ),
            Self::InvalidBytes { encoding } => say!(
                to,
                "the file should be {encoding}, but has bytes that are not; if it is in windows-1250, \
                 declare that or save it as UTF-8",
                "plik powinien być w {encoding}, ale zawiera bajty spoza tego kodowania; jeśli jest w windows-1250, \
                 zadeklaruj to albo zapisz go w UTF-8"
            ),
            Self::Utf8DeclaredOtherwise { encoding } => say!(
                to,
                "the file declares {encoding}, but its bytes are valid UTF-8, so Polish letters would be garbled; \
                 correct the declaration",
                "plik deklaruje {encoding}, ale jest zapisany w UTF-8, więc polskie litery byłyby zniekształcone; \
                 popraw deklarację"
            ),
            Self::EncodingWithoutPolishLetters { encoding } => say!(
                to,
                "the file declares {encoding}, which has no Polish letters, but is not plain ASCII; save it as UTF-8",
                "plik deklaruje kodowanie {encoding}, które nie ma polskich liter, a zawiera znaki spoza ASCII; \
                 zapisz go w UTF-8"
            ),
            Self::TooDeep { max_depth, max_attributes } => say!(
                to,
                "elements may be nested {max_depth} deep, with {max_attributes} attributes among them",
                "elementy mogą mieć do {max_depth} poziomów zagnieżdżenia i łącznie do {max_attributes} atrybutów"
            ),
            Self::TextBeforeDeclaration => say!(
                to,
                "nothing may come before the XML declaration, not even a space",
                "przed deklaracją XML nie może być niczego, nawet spacji"
            ),
            Self::XmlVersion { version } => say!(
                to,
                "the file declares XML {version}, and KSeF takes only XML 1.0",
                "plik deklaruje XML {version}, a KSeF przyjmuje tylko XML 1.0"
            ),
            Self::ProcessingInstruction { target } => say!(
                to,
                "KSeF refuses the processing instruction <?{target} …?>; remove it",
                "KSeF nie przyjmuje instrukcji przetwarzania <?{target} …?>; usuń ją"
            ),
            Self::Doctype => say!(
                to,
                "an invoice may not have a DTD (<!DOCTYPE …>); remove it",
                "faktura nie może zawierać DTD (<!DOCTYPE …>); usuń tę deklarację"
            ),
            Self::CutShort => say!(to, "the file is cut short", "plik jest ucięty"),
            Self::Malformed { cause, excerpt } => {
                say!(
                    to,
                    "not well-formed XML ({cause}): {excerpt}",
                    "błąd składni XML ({cause}): {excerpt}",
                    cause = to.cause(cause)
                )
            }
            Self::NonXmlCharacter { character, excerpt } => say!(
                to,
                "XML does not allow the character U+{character:04X}: {excerpt}",
                "XML nie dopuszcza znaku U+{character:04X}: {excerpt}"
            ),
            Self::DiscouragedCharacter { element, character, value } => say!(
                to,
                "{place} has the character U+{character:04X}, which KSeF refuses: \"{value}\"",
                "{place} zawiera znak U+{character:04X}, którego KSeF nie przyjmuje: \"{value}\"",
                place = element.as_deref().unwrap_or(to.language.pick("a comment", "komentarz"))
            ),
            Self::MissingElement { path } => say!(to, "the element {path} is missing", "brakuje elementu {path}"),
            Self::InvalidValue { element, value, expected } => say!(
                to,
                "{element} is \"{value}\", but must be {expected}",
                "{element} ma wartość \"{value}\", a musi to być {expected}",
                expected = expected.words(to)
            ),
            Self::FutureDate { element, day, today } => say!(
                to,
                "{element} is {day}, which is in the future: in Warsaw it is {today}",
                "{element} to {day}, czyli data z przyszłości: w Warszawie jest {today}"
            ),
            Self::NipChecksum { party, element, value } => say!(
                to,
                "the {element} of {party} is {value}, whose check digit is wrong",
                "{element} w {party} to {value}, a jego cyfra kontrolna jest błędna"
            ),
            Self::SchemaViolation { element, value: None, cause } => say!(
                to,
                "{element}: {cause}",
                "element {element} jest niezgodny ze schematem; {cause}",
                cause = to.cause(cause)
            ),
            Self::SchemaViolation { element, value: Some(value), cause } => {
                say!(
                    to,
                    "{element} is \"{value}\": {cause}",
                    "{element} ma wartość \"{value}\", niezgodną ze schematem; {cause}",
                    cause = to.cause(cause)
                )
            }
            Self::MissingChild { parent, missing } => say!(
                to,
                "{parent} lacks the element {missing}",
                "w {parent} brakuje elementu {missing}",
                missing = missing.replace(" | ", to.language.pick(" or ", " albo "))
            ),
            Self::NotInForm { element, value } => say!(
                to,
                "the form has no place for {element} with the value \"{value}\"",
                "struktura nie przewiduje w tym miejscu elementu {element} o wartości \"{value}\""
            ),
            Self::JsonNotUtf8 => {
                say!(to, "the JSON is not in UTF-8; save it as UTF-8", "JSON nie jest w UTF-8; zapisz go w UTF-8")
            }
            Self::MalformedJson { cause } => {
                say!(to, "not valid JSON ({cause})", "błąd składni JSON ({cause})", cause = to.cause(cause))
            }
            Self::JsonList => say!(
                to,
                "this is a list; give one invoice in each file, or several in a ZIP",
                "to jest lista; podaj jedną fakturę w pliku albo kilka w archiwum ZIP"
            ),
            Self::Json { path, problem } if path.is_empty() => problem.words(to),
            Self::Json { path, problem } => format!("{path}: {}", problem.words(to)),
            Self::Warning(warning) => warning.words(to),
            Self::SchemaUnusable { form, cause } => {
                say!(
                    to,
                    "the schema of {form} is broken: {cause}",
                    "schemat {form} jest uszkodzony: {cause}",
                    cause = to.cause(cause)
                )
            }
        }
    }
}

impl Wording for OtherFormat {
    fn words(&self, to: Audience) -> String {
        match self {
            Self::Pdf => say!(to, "a PDF", "plik PDF"),
            Self::ZipOrOffice => say!(
                to,
                "a ZIP within a ZIP, or an Office document",
                "ZIP wewnątrz pliku ZIP albo dokument pakietu Office"
            ),
            Self::Office => say!(to, "an Office document", "dokument pakietu Office"),
            Self::Png => say!(to, "a PNG image", "obraz PNG"),
            Self::Jpeg => say!(to, "a JPEG image", "obraz JPEG"),
            Self::Gzip => say!(to, "a gzip archive", "archiwum gzip"),
            Self::Rar => say!(to, "a RAR archive", "archiwum RAR"),
            Self::SevenZip => say!(to, "a 7-Zip archive", "archiwum 7-Zip"),
            Self::WebPage => say!(to, "a web page", "strona internetowa"),
            Self::Upo => say!(
                to,
                "a UPO, KSeF's receipt for an invoice",
                "UPO, czyli potwierdzenie przyjęcia faktury przez KSeF"
            ),
            Self::Json => say!(to, "JSON with none of an invoice's fields", "JSON bez żadnego z pól faktury"),
            Self::Jpk => say!(to, "a JPK file", "plik JPK"),
        }
    }
}

impl Wording for ExpectedValue {
    fn words(&self, to: Audience) -> String {
        match self {
            Self::Nip => say!(to, "a NIP", "NIP"),
            Self::InvoiceType => say!(to, "an invoice type", "rodzaj faktury"),
            Self::InvoiceNumber => {
                say!(to, "an invoice number of up to 256 characters", "numer faktury o długości do 256 znaków")
            }
            Self::Date => say!(to, "a date as YYYY-MM-DD", "data w postaci RRRR-MM-DD"),
        }
    }
}

impl Wording for Repairable {
    fn words(&self, to: Audience) -> String {
        match self {
            Self::Encoding(name) => say!(to, "the file is in {name}", "plik jest zapisany w {name}"),
            Self::DeclaredEncoding(name) => {
                say!(to, "the file declares the encoding {name}", "plik deklaruje kodowanie {name}")
            }
            Self::ByteOrderMark => say!(
                to,
                "the file starts with a byte order mark (BOM, U+FEFF)",
                "plik zaczyna się znacznikiem BOM (U+FEFF)"
            ),
            Self::Stylesheet => {
                say!(to, "the file has an xml-stylesheet instruction", "plik zawiera instrukcję xml-stylesheet")
            }
        }
    }
}

impl Wording for Repair {
    fn words(&self, to: Audience) -> String {
        let change = |fault: &Repairable| match fault {
            Repairable::Encoding(name) => {
                say!(to, "it was converted from {name} to UTF-8", "plik przekodowano z {name} na UTF-8")
            }
            Repairable::DeclaredEncoding(name) => {
                say!(to, "its declaration was changed from {name} to UTF-8", "deklarację zmieniono z {name} na UTF-8")
            }
            Repairable::ByteOrderMark => say!(to, "its byte order mark (BOM) was removed", "usunięto znacznik BOM"),
            Repairable::Stylesheet => {
                say!(to, "its xml-stylesheet instruction was removed", "usunięto instrukcję xml-stylesheet")
            }
        };
        let Self { faults, original_hash, hash } = self;
        let changes = faults.iter().map(change).collect::<Vec<_>>().join(to.language.pick(" and ", " i "));
        say!(
            to,
            "{changes}, so its SHA-256 is {hash} instead of {original_hash}; \
             a QR code made from the old bytes will not match",
            "{changes}, więc SHA-256 pliku to {hash} zamiast {original_hash}; \
             kod QR utworzony ze starego pliku nie będzie pasował"
        )
    }
}
