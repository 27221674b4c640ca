//! What is wrong with an invoice in JSON, and the warnings about one in XML.

use sluza_invoice::{Expected, JsonProblem, Warning};

use super::{Audience, Wording, list};

impl Wording for JsonProblem {
    fn words(&self, to: Audience) -> String {
        match self {
            Self::UnknownField { nearest: Some(nearest) } => say!(
                to,
                "there is no such field; did you mean {nearest}?",
                "nie ma takiego pola; czy chodzi o {nearest}?"
            ),
            Self::UnknownField { nearest: None } => say!(to, "there is no such field", "nie ma takiego pola"),
            Self::Repeated => say!(to, "it is given twice", "podano dwukrotnie"),
            Self::Missing => say!(to, "it is missing", "brak wartości"),
            Self::MissingOneOf { fields } => {
                say!(to, "give one of {fields}", "podaj jedno z pól {fields}", fields = list(fields))
            }
            Self::NeededBy { field } => {
                say!(to, "it is missing, and {field} needs it", "brak wartości, a wymaga jej pole {field}")
            }
            Self::Excludes { field } => {
                say!(to, "give this or {field}, not both", "podaj to pole albo {field}, ale nie oba")
            }
            Self::Invalid { value, expected } => say!(
                to,
                "\"{value}\" is not {expected}",
                "\"{value}\" to nie jest {expected}",
                expected = expected.words(to)
            ),
            Self::NotAChoice { value, choices } => say!(
                to,
                "\"{value}\" is not one of {choices}",
                "\"{value}\" nie jest żadną z wartości {choices}",
                choices = list(choices)
            ),
            Self::AmbiguousNumber { value } => say!(
                to,
                "\"{value}\" is ambiguous, since its comma may mark decimals or thousands; write {point} or {whole}",
                "\"{value}\" jest niejednoznaczne, bo przecinek może oddzielać część dziesiętną albo tysiące; napisz \
                 {point} albo {whole}",
                point = value.replace(',', "."),
                whole = value.replace(',', "")
            ),
            Self::TooManyDecimals { value, max } => say!(
                to,
                "{value} has more than {max} decimals",
                "{value} ma za dużo miejsc po przecinku (najwyżej {max})"
            ),
            Self::OutOfRange { value, min, max } => say!(
                to,
                "{value} is not between {min} and {max}",
                "{value} nie mieści się w zakresie od {min} do {max}"
            ),
            Self::TooLong { chars, max } => say!(
                to,
                "it has {chars} characters, and may have {max}",
                "liczba znaków to {chars}, a limit wynosi {max}"
            ),
            Self::TooManyItems { max } => {
                say!(to, "it may have up to {max} items", "limit liczby elementów wynosi {max}")
            }
            Self::ForbiddenCharacter { character } => say!(
                to,
                "it has the character U+{character:04X}, which KSeF refuses",
                "zawiera znak U+{character:04X}, którego KSeF nie przyjmuje"
            ),
            Self::NipChecksum { value } => {
                say!(to, "the NIP {value} has a wrong check digit", "NIP {value} ma błędną cyfrę kontrolną")
            }
            Self::FutureDate { day, today } => say!(
                to,
                "{day} is in the future: in Warsaw it is {today}",
                "{day} to data z przyszłości: w Warszawie jest {today}"
            ),
            Self::Differs { given, worked_out } => say!(
                to,
                "it is {given}, but the rest of the invoice gives {worked_out}",
                "podano {given}, a z pozostałych danych wynika {worked_out}"
            ),
            Self::NotForType { invoice_type } => say!(
                to,
                "it does not belong in an invoice of the type {invoice_type}",
                "nie dotyczy faktury typu {invoice_type}"
            ),
            Self::NotForRate { vat_rate } => {
                say!(to, "the rate {vat_rate} has no such amount", "stawka {vat_rate} nie ma takiej kwoty")
            }
            Self::EndsBeforeStart => {
                say!(to, "the period ends before it starts", "okres kończy się przed swoim początkiem")
            }
            Self::NotVerbatim => say!(
                to,
                "nothing is worked out in a verbatim invoice; remove this or verbatim",
                "w fakturze z polem verbatim nic nie jest wyliczane; usuń to pole albo verbatim"
            ),
            Self::OnlyForeignCurrency => say!(
                to,
                "an invoice in PLN has no exchange rate; is currency missing?",
                "faktura w PLN nie ma kursu waluty; czy brakuje pola currency?"
            ),
            Self::OnlyThirdParty => say!(
                to,
                "only a third party can have an internal id",
                "identyfikator wewnętrzny może mieć tylko podmiot trzeci"
            ),
            Self::NoSeller => say!(
                to,
                "give the seller's nip, name and address, or choose a context that has a seller in its settings",
                "podaj nip, name i address sprzedawcy albo wybierz podatnika, który ma sprzedawcę w ustawieniach"
            ),
            Self::NoExemptionBasis => say!(
                to,
                "a line with the rate zw needs the legal basis of its exemption, such as {{\"act\": \"art. 113 ust. 1 \
                 ustawy o VAT\"}}",
                "pozycja ze stawką zw wymaga podstawy prawnej zwolnienia, np. {{\"act\": \"art. 113 ust. 1 ustawy o \
                 VAT\"}}"
            ),
            Self::NoExemptLine => say!(to, "no line has the rate zw", "żadna pozycja nie ma stawki zw"),
            Self::NoEuVatNumber { vat_rate } => say!(
                to,
                "the rate {vat_rate} needs the buyer's EU VAT number",
                "stawka {vat_rate} wymaga numeru VAT UE nabywcy"
            ),
            Self::TooLargeForSimplified => say!(
                to,
                "a simplified invoice may be for up to 450 PLN or 100 EUR",
                "faktura uproszczona może opiewać najwyżej na 450 PLN albo 100 EUR"
            ),
            Self::AdvancesExceedOrder { advances, order } => say!(
                to,
                "the advances come to {advances}, which is more than the order's {order}",
                "zaliczki wynoszą {advances}, czyli więcej niż wartość zamówienia {order}"
            ),
            Self::InvoiceNotFound => say!(
                to,
                "this context has no such invoice; name it by its ksef_number, or by its number with outside_ksef",
                "ten podatnik nie ma takiej faktury; podaj jej ksef_number albo number z polem outside_ksef"
            ),
            Self::OriginalNeeded => say!(
                to,
                "it is needed, since Sluza cannot take it from the named invoice",
                "to pole jest wymagane, bo Sluza nie może go ustalić na podstawie wskazanej faktury"
            ),
            Self::NeverFiled { state } => say!(
                to,
                "that invoice is {state}, so KSeF does not have it",
                "ta faktura ma stan {state}, więc nie ma jej w KSeF"
            ),
            Self::StoredBytesChanged => say!(
                to,
                "the stored bytes of that invoice, or of a correction, no longer match their hash",
                "zapisana treść tej faktury albo jednej z korekt nie zgadza się już ze swoim skrótem"
            ),
            Self::OtherForm => say!(to, "that invoice is not in FA(3)", "ta faktura nie jest w strukturze FA(3)"),
            Self::WrongOriginal { found, needed: Some(needed) } => say!(
                to,
                "that invoice has the type {found}, so its correction needs the type {needed}",
                "ta faktura jest typu {found}, więc jej korekta musi być typu {needed}"
            ),
            Self::WrongOriginal { found, needed: None } => say!(
                to,
                "that invoice has the type {found}; name the original invoice or the advance",
                "ta faktura jest typu {found}; wskaż fakturę pierwotną albo zaliczkową"
            ),
            Self::ChangesOriginal { original } => say!(
                to,
                "the named invoice has {original}, which cannot change; correct it to zero and issue a new one",
                "wskazana faktura ma {original}, czego nie można zmienić; skoryguj ją do zera i wystaw nową"
            ),
            Self::StateUnknown { number } => say!(
                to,
                "it is needed, since the invoice {number} does not say what the lines are now",
                "to pole jest wymagane, bo z faktury {number} nie wynika obecny stan pozycji"
            ),
            Self::NothingToCorrect => {
                say!(to, "the correction would change nothing", "korekta niczego by nie zmieniła")
            }
        }
    }
}

impl Wording for Expected {
    fn words(&self, to: Audience) -> String {
        let (english, polish) = match self {
            Self::Object => ("an object", "obiekt"),
            Self::List => ("a list", "lista"),
            Self::Text => ("text", "tekst"),
            Self::Number => ("a number", "liczba"),
            Self::PositiveNumber => ("a number above zero", "liczba dodatnia"),
            Self::Boolean => ("true or false", "true ani false"),
            Self::Date => ("a date as YYYY-MM-DD", "data w postaci RRRR-MM-DD"),
            Self::Time => {
                ("a recent time such as 2027-01-04T09:30:00Z", "niedawny czas w postaci 2027-01-04T09:30:00Z")
            }
            Self::Nip => (
                "a NIP; a foreign number goes in eu_vat or tax_id",
                "NIP; numer zagraniczny podaj w eu_vat albo tax_id",
            ),
            Self::InternalId => {
                ("an internal id such as 5265877635-12345", "identyfikator wewnętrzny, np. 5265877635-12345")
            }
            Self::EuVat => ("an EU VAT number such as DE123456789", "numer VAT UE, np. DE123456789"),
            Self::EuPrefix => ("the prefix of an EU VAT number", "prefiks numeru VAT UE"),
            Self::PolishPrefix => ("the prefix PL", "prefiks PL"),
            Self::Country => ("a country's code such as PL", "kod kraju, np. PL"),
            Self::Currency => ("a currency's code such as EUR", "kod waluty, np. EUR"),
            Self::Account => {
                ("a valid IBAN or account number; check its digits", "poprawny IBAN ani numer rachunku; sprawdź cyfry")
            }
            Self::KsefNumber => ("a KSeF number", "numer KSeF"),
            Self::Email => ("an e-mail address", "adres e-mail"),
            Self::Swift => ("a SWIFT code", "kod SWIFT"),
            Self::Krs => ("a KRS number, which has 10 digits", "numer KRS, który ma 10 cyfr"),
            Self::Regon => ("a REGON, which has 9 or 14 digits", "REGON, który ma 9 albo 14 cyfr"),
            Self::PaymentLink => ("a link with an IPKSeF parameter", "link z parametrem IPKSeF"),
            Self::PaymentId => (
                "a payment id of 3 digits and 10 letters or digits",
                "identyfikator płatności z 3 cyfr i 10 liter lub cyfr",
            ),
        };
        to.language.pick(english, polish).to_owned()
    }
}

impl Wording for Warning {
    fn words(&self, to: Audience) -> String {
        match self {
            Self::Total { stated, worked_out } => say!(
                to,
                "the total P_15 is {stated}, but the net sums and VAT add up to {worked_out}",
                "należność P_15 wynosi {stated}, a suma wartości netto i VAT to {worked_out}"
            ),
            Self::Vat { element, stated, worked_out } => say!(
                to,
                "the VAT {element} is {stated}, but its net sum and rate give {worked_out}",
                "VAT {element} wynosi {stated}, a z wartości netto i stawki wynika {worked_out}"
            ),
            Self::SumOfLines { element, stated, worked_out } => say!(
                to,
                "the sum {element} is {stated}, but its lines add up to {worked_out}",
                "suma {element} wynosi {stated}, a z jej pozycji wynika {worked_out}"
            ),
            Self::LineValue { number, stated, worked_out } => say!(
                to,
                "the value of line {number} is {stated}, but its quantity and price give {worked_out}",
                "wartość pozycji {number} wynosi {stated}, a z ilości i ceny wynika {worked_out}"
            ),
            Self::VatInPln { element, stated, worked_out } => say!(
                to,
                "the VAT in PLN {element} is {stated}, but the exchange rate gives {worked_out}",
                "VAT w PLN {element} wynosi {stated}, a z kursu waluty wynika {worked_out}"
            ),
            Self::AmountToPay { stated, worked_out } => say!(
                to,
                "Rozliczenie leaves {stated} to pay, but the total, charges and deductions give {worked_out}",
                "według elementu Rozliczenie do zapłaty jest {stated}, a z należności, obciążeń i odliczeń wynika \
                 {worked_out}"
            ),
            Self::NoVatInPln { element } => say!(
                to,
                "the invoice is in a foreign currency, but {element}, its VAT in PLN, is missing",
                "faktura jest w walucie obcej, a brakuje kwoty VAT w PLN ({element})"
            ),
            Self::BankAccount { value } => say!(
                to,
                "the bank account NrRB {value} has wrong check digits",
                "rachunek NrRB {value} ma błędne cyfry kontrolne"
            ),
            Self::NoExemptionBasis => say!(
                to,
                "a line is exempt, but Zwolnienie gives no legal basis",
                "pozycja jest zwolniona, a element Zwolnienie nie podaje podstawy prawnej"
            ),
            Self::NoCorrectedInvoice => say!(
                to,
                "it is a correction, but has no DaneFaKorygowanej",
                "to korekta, a brakuje elementu DaneFaKorygowanej"
            ),
        }
    }
}
