//! The forms that KSeF takes. A form is a row of data, not a code path.

/// A form. Its name is stored with each invoice and session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Form {
    Fa3,
    FaRr,
    Pef,
    PefKor,
}

/// Local names of elements, from the root's child downwards.
pub(crate) type Path = &'static [&'static str];

#[derive(Debug)]
pub(crate) enum Issuer {
    Seller,
    Buyer,
    /// The buyer if this element holds `1`, as in self-billing.
    BuyerIf(Path),
}

/// How KSeF names a form, and where its documents keep the facts that filing needs.
#[derive(Debug)]
pub struct FormSpec {
    pub system_code: &'static str,
    pub schema_version: &'static str,
    pub value: &'static str,
    /// Only a Peppol provider can file it. Sluza only reads it, in the archive.
    pub is_for_peppol: bool,
    /// Where the ministry's repository of forms publishes the schema, if it does.
    pub schema_url: Option<&'static str>,
    pub(crate) namespace: &'static str,
    pub(crate) issuer: Issuer,
    pub(crate) seller: Path,
    pub(crate) buyer: Path,
    pub(crate) kind: Path,
    pub(crate) number: Path,
    pub(crate) issued_on: Path,
    pub(crate) corrected_number: Path,
    pub(crate) attachment: Path,
}

const FA3: FormSpec = FormSpec {
    system_code: "FA (3)",
    schema_version: "1-0E",
    value: "FA",
    is_for_peppol: false,
    schema_url: Some("https://crd.gov.pl/wzor/2025/06/25/13775/schemat.xsd"),
    namespace: "http://crd.gov.pl/wzor/2025/06/25/13775/",
    issuer: Issuer::BuyerIf(&["Fa", "Adnotacje", "P_17"]),
    seller: &["Podmiot1", "DaneIdentyfikacyjne", "NIP"],
    buyer: &["Podmiot2", "DaneIdentyfikacyjne", "NIP"],
    kind: &["Fa", "RodzajFaktury"],
    number: &["Fa", "P_2"],
    issued_on: &["Fa", "P_1"],
    corrected_number: &["Fa", "DaneFaKorygowanej", "NrFaKorygowanej"],
    attachment: &["Zalacznik"],
};

const FA_RR: FormSpec = FormSpec {
    system_code: "FA_RR (1)",
    schema_version: "1-1E",
    value: "FA_RR",
    schema_url: Some("https://crd.gov.pl/wzor/2026/03/06/14189/schemat.xsd"),
    namespace: "http://crd.gov.pl/wzor/2026/03/06/14189/",
    issuer: Issuer::Buyer,
    kind: &["FakturaRR", "RodzajFaktury"],
    number: &["FakturaRR", "P_4C"],
    issued_on: &["FakturaRR", "P_4B"],
    corrected_number: &["FakturaRR", "DaneFaKorygowanej", "NrFaKorygowanej"],
    ..FA3
};

const PEF: FormSpec = FormSpec {
    system_code: "PEF (3)",
    schema_version: "2-1",
    value: "PEF",
    is_for_peppol: true,
    schema_url: None,
    namespace: "urn:oasis:names:specification:ubl:schema:xsd:Invoice-2",
    issuer: Issuer::Seller,
    seller: &["AccountingSupplierParty", "Party", "PartyTaxScheme", "CompanyID"],
    buyer: &["AccountingCustomerParty", "Party", "PartyTaxScheme", "CompanyID"],
    kind: &["InvoiceTypeCode"],
    number: &["ID"],
    issued_on: &["IssueDate"],
    corrected_number: &["BillingReference", "InvoiceDocumentReference", "ID"],
    attachment: &["AdditionalDocumentReference", "Attachment", "EmbeddedDocumentBinaryObject"],
};

const PEF_KOR: FormSpec = FormSpec {
    system_code: "PEF_KOR (3)",
    namespace: "urn:oasis:names:specification:ubl:schema:xsd:CreditNote-2",
    kind: &["CreditNoteTypeCode"],
    ..PEF
};

impl Form {
    pub const ALL: [Form; 4] = [Form::Fa3, Form::FaRr, Form::Pef, Form::PefKor];

    pub fn spec(self) -> &'static FormSpec {
        match self {
            Self::Fa3 => &FA3,
            Self::FaRr => &FA_RR,
            Self::Pef => &PEF,
            Self::PefKor => &PEF_KOR,
        }
    }

    pub(crate) fn with_namespace(namespace: &str) -> Option<Form> {
        Self::ALL.into_iter().find(|form| form.spec().namespace == namespace)
    }
}
