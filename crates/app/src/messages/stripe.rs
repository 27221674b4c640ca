//! Why an object from Stripe has not become an invoice.

use sluza_domain::StripeMessage;

use super::{Audience, Wording};

/// Stripe's `taxability_reason`.
fn reason_in_polish(reason: &str) -> &str {
    match reason {
        "customer_exempt" => "nabywca jest zwolniony z podatku",
        "not_available" => "brak danych",
        "not_collecting" => "sprzedawca nie pobiera tam podatku",
        "not_subject_to_tax" => "nie podlega opodatkowaniu",
        "not_supported" => "Stripe nie oblicza tam podatku",
        "portion_product_exempt" | "portion_reduced_rated" | "portion_standard_rated" => "opodatkowana jest część ceny",
        "proportionally_rated" | "taxable_basis_reduced" => "podstawa opodatkowania jest obniżona",
        "product_exempt" | "product_exempt_holiday" => "towar lub usługa są zwolnione",
        "reduced_rated" => "stawka obniżona",
        "reverse_charge" => "odwrotne obciążenie",
        "standard_rated" => "stawka podstawowa",
        "zero_rated" => "stawka 0%",
        other => other,
    }
}

impl Wording for StripeMessage {
    fn words(&self, to: Audience) -> String {
        match self {
            Self::NotADocument { cause } => say!(
                to,
                "this is not one of Stripe's invoices or credit notes: {cause}",
                "to nie jest faktura ani nota kredytowa ze Stripe: {cause}",
                cause = to.cause(cause)
            ),
            Self::NoId => say!(to, "the object has no id", "obiekt nie ma identyfikatora"),
            Self::NotAnEvent => say!(
                to,
                "this is not an event with its object in data.object",
                "to nie jest zdarzenie z obiektem w data.object"
            ),
            Self::BadSignature => say!(
                to,
                "the signature is not by this context's webhook secret, or is over five minutes old",
                "podpis nie pasuje do sekretu webhooka tego podatnika albo ma ponad pięć minut"
            ),
            Self::BadTime { time } => say!(
                to,
                "{time} is not a time in seconds since 1970, as Stripe writes them",
                "{time} nie jest czasem w sekundach od 1970 roku, jak zapisuje go Stripe"
            ),
            Self::TestMode => say!(
                to,
                "it is from Stripe's test mode, and this is production",
                "pochodzi z trybu testowego Stripe, a to jest środowisko produkcyjne"
            ),
            Self::OtherIssuer => {
                say!(to, "it is issued in the name of a connected account", "wystawiono ją w imieniu połączonego konta")
            }
            Self::Consumer => say!(
                to,
                "the buyer has no tax id. To file such invoices, set include_consumers in [contexts.stripe]",
                "nabywca nie ma identyfikatora podatkowego. Aby wysyłać takie faktury, \
                 ustaw include_consumers w [contexts.stripe]"
            ),
            Self::NotFinalized => say!(
                to,
                "it has no number; only a finalised invoice can be filed",
                "nie ma numeru; wysłać można tylko sfinalizowaną fakturę"
            ),
            Self::Incomplete => say!(
                to,
                "it lacks some of its lines or the tax on its shipping, or has 10,000 lines",
                "brakuje w niej części pozycji lub podatku od wysyłki albo ma 10 000 pozycji"
            ),
            Self::BuyerWithoutName => say!(to, "the buyer has no name", "nabywca nie ma nazwy"),
            Self::BuyerNip { typed } => say!(
                to,
                "the buyer's {typed:?} is not a NIP, which has ten digits and starts with a tax office's code",
                "numer nabywcy {typed:?} nie jest NIP-em, który ma dziesięć cyfr i zaczyna się kodem urzędu skarbowego"
            ),
            Self::BuyerVatNumber { typed } => say!(
                to,
                "the buyer's EU VAT number {typed:?} names no country",
                "numer VAT UE nabywcy {typed:?} nie wskazuje kraju"
            ),
            Self::BuyerCountryUnknown => say!(
                to,
                "it carries no tax, and the buyer's country is not known",
                "nie ma podatku, a kraj nabywcy nie jest znany"
            ),
            Self::ThreeDecimals { currency } => say!(
                to,
                "{currency} has three decimals, and FA(3) takes two",
                "{currency} ma trzy miejsca po przecinku, a FA(3) przyjmuje dwa"
            ),
            Self::NegativeTotal => say!(
                to,
                "its total is negative, so it may be a correction. To file it as an invoice, \
                 set allow_negative_totals in [contexts.stripe]",
                "kwota ogółem jest ujemna, więc może to być korekta. Aby wysłać ją jako fakturę, \
                 ustaw allow_negative_totals w [contexts.stripe]"
            ),
            Self::AmountOutOfRange => say!(
                to,
                "it has an amount of more than twelve digits, or over 100 taxes or discounts",
                "ma kwotę dłuższą niż dwanaście cyfr albo ponad 100 podatków lub rabatów"
            ),
            Self::NoDescription => say!(to, "it has no description", "nie ma opisu"),
            Self::TaxWithoutRate => say!(to, "a tax names no tax rate", "podatek nie wskazuje stawki"),
            Self::SeveralTaxes => say!(
                to,
                "it carries several taxes, and FA(3) takes one rate",
                "ma kilka podatków, a FA(3) przyjmuje jedną stawkę"
            ),
            Self::NotPolishVat { percent, country } => say!(
                to,
                "it is taxed at {percent}% in {country}, which is not Polish VAT of 23, 8 or 5%. \
                 No setting covers that; issue this invoice another way, and cancel it here",
                "podatek wynosi {percent}% (kraj: {country}), więc nie jest to polski VAT 23, 8 ani 5%. \
                 Żadne ustawienie tego nie obejmuje; wystaw tę fakturę inną drogą, a tutaj ją anuluj",
                country = country.as_deref().unwrap_or(to.language.pick("no named country", "nie podano"))
            ),
            Self::TaxNotProportional { percent } => {
                say!(to, "its tax is not {percent}% of its whole amount", "podatek nie wynosi {percent}% całej kwoty")
            }
            Self::TaxUndecided { reason, setting, tax_rate, choices } => {
                let why = match reason {
                    Some(reason) => {
                        say!(to, "with the reason {reason}", "powód: {polish}", polish = reason_in_polish(reason))
                    }
                    None => say!(to, "with no reason", "bez podanego powodu"),
                };
                let by_rate = tax_rate
                    .as_ref()
                    .map(|id| say!(to, ", or tax_rates.{id},", " albo tax_rates.{id}"))
                    .unwrap_or_default();
                say!(
                    to,
                    "it carries no tax, {why}. In [contexts.stripe], set {setting}{by_rate} to one of {choices}",
                    "nie ma podatku, {why}. W [contexts.stripe] ustaw {setting}{by_rate} na jedną z wartości {choices}"
                )
            }
            Self::NoExemptionBasis => say!(
                to,
                "it is exempt from VAT. Give the law that says so as exemption_basis in [contexts.stripe]",
                "jest zwolniona z VAT. Podaj podstawę prawną jako exemption_basis w [contexts.stripe]"
            ),
            Self::TotalsDiffer => say!(
                to,
                "its lines do not add up to its total, so its tax cannot be worked out",
                "suma pozycji nie zgadza się z kwotą ogółem, więc nie da się ustalić podatku"
            ),
            Self::TooManyLookups => {
                say!(to, "it names too many tax rates or days", "wskazuje zbyt wiele stawek lub dni")
            }
            Self::OnLine { line, problem } => {
                say!(to, "line {line}: {problem}", "pozycja {line}: {problem}", problem = problem.words(to))
            }
            Self::OnShipping { problem } => {
                say!(to, "shipping: {problem}", "koszt wysyłki: {problem}", problem = problem.words(to))
            }
            Self::InvalidResult { problem } => {
                say!(to, "as FA(3), {problem}", "po przekształceniu w FA(3): {problem}", problem = problem.words(to))
            }
            Self::NumberTaken { id } => say!(
                to,
                "invoice {id} holds this number; cancel one of the two",
                "ten numer ma faktura {id}; anuluj jedną z nich"
            ),
            Self::NoOriginal => say!(to, "it names no invoice", "nie wskazuje żadnej faktury"),
            Self::OriginalNotHere { source_id } => say!(
                to,
                "its invoice, {source_id}, has not reached Sluza. If that was issued before you began to use KSeF, \
                 set ksef_since and an API key in [contexts.stripe]. If KSeF has it, give it ksef_number in its \
                 metadata. Only if it is still to be filed, fetch it with `sluza stripe backfill`",
                "jej faktura, {source_id}, nie dotarła do Sluzy. Jeśli wystawiono ją przed rozpoczęciem korzystania \
                 z KSeF, ustaw ksef_since i klucz API w [contexts.stripe]. Jeśli jest w KSeF, dodaj ksef_number do \
                 jej metadanych. Tylko jeśli trzeba ją dopiero wysłać, pobierz ją poleceniem `sluza stripe backfill`"
            ),
            Self::OriginalSkipped { source_id } => {
                say!(to, "its invoice, {source_id}, was skipped", "jej faktura, {source_id}, została pominięta")
            }
            Self::OriginalUnfiled { source_id, state } => say!(
                to,
                "its invoice, {source_id}, is {state} and has no KSeF number",
                "jej faktura, {source_id}, jest {state} i nie ma numeru KSeF",
                state = state.words(to)
            ),
            Self::NeedsApiKey => say!(
                to,
                "it needs Stripe's API; set api_key_env in [contexts.stripe]",
                "potrzebne jest API Stripe; ustaw api_key_env w [contexts.stripe]"
            ),
            Self::Unreachable { cause } => {
                say!(
                    to,
                    "Stripe cannot be reached: {cause}",
                    "brak połączenia ze Stripe: {cause}",
                    cause = to.cause(cause)
                )
            }
            Self::UnreadableReply => say!(to, "Stripe's reply cannot be read", "nie można odczytać odpowiedzi Stripe"),
            Self::Answered { status } => say!(to, "Stripe answered {status}", "Stripe odpowiedział kodem {status}"),
            Self::Refused { status, text } => {
                say!(to, "Stripe answered {status}: {text}", "Stripe odpowiedział kodem {status}: „{text}”")
            }
            Self::NeedsOss { percent, country } => say!(
                to,
                "it carries {percent}% VAT of {country}. If you settle that through the One Stop Shop, \
                 set oss in [contexts.stripe]",
                "zawiera {percent}% VAT innego kraju ({country}). Jeśli rozliczasz go w procedurze OSS, \
                 ustaw oss w [contexts.stripe]"
            ),
            Self::NegativeProration => say!(
                to,
                "its total is negative, since it credits unused time of an earlier invoice. To file that credit as a \
                 correction, set on_proration = \"correct\" in [contexts.stripe]",
                "kwota ogółem jest ujemna, bo zwraca niewykorzystany okres z wcześniejszej faktury. Aby wysłać ten \
                 zwrot jako korektę, ustaw on_proration = \"correct\" w [contexts.stripe]"
            ),
            Self::Unpaid => say!(
                to,
                "it is a subscription's first invoice, and is filed once it is paid",
                "to pierwsza faktura subskrypcji; zostanie wysłana po opłaceniu"
            ),
            Self::BeforeKsef { issued_on, since } => say!(
                to,
                "it was issued on {issued_on}, and ksef_since is {since}",
                "wystawiono ją {issued_on}, a ksef_since to {since}"
            ),
            Self::ZeroTotal => say!(
                to,
                "it charges nothing, and skip_zero_totals is set",
                "niczego nie nalicza, a ustawiono skip_zero_totals"
            ),
            Self::OnlyCredits => say!(
                to,
                "all its lines credit earlier invoices, and are filed as corrections of those",
                "wszystkie jej pozycje to zwroty z wcześniejszych faktur, wysyłane jako ich korekty"
            ),
            Self::OriginalVoided { source_id } => say!(
                to,
                "its invoice, {source_id}, was voided, and is either not in KSeF or corrected to zero",
                "jej faktura, {source_id}, została unieważniona i albo nie ma jej w KSeF, albo skorygowano ją do zera"
            ),
            Self::CreditWithoutInvoice { source_id, amount } => say!(
                to,
                "it credits {amount} of {source_id}, which was skipped or voided, so KSeF has nothing to correct. \
                 Decide with your accountant how to record that amount, and cancel this correction",
                "zwraca {amount} z faktury {source_id}, którą pominięto lub unieważniono, więc w KSeF nie ma czego \
                 korygować. Ustal z księgowością, jak ująć tę kwotę, i anuluj tę korektę"
            ),
            Self::NeverFiled => say!(
                to,
                "what was voided has not reached KSeF, so there is nothing to take back",
                "unieważniony dokument nie trafił do KSeF, więc nie ma czego wycofać"
            ),
            Self::NothingLeft => {
                say!(to, "the voided document is at zero already", "wartość unieważnionego dokumentu już wynosi zero")
            }
            Self::CorrectedWithOthers { number } => say!(
                to,
                "{number} corrects it together with other invoices, so what is left of it is not known. \
                 Send the correction to zero yourself, and cancel this one",
                "{number} koryguje ją razem z innymi fakturami, więc nie wiadomo, ile z niej zostało. \
                 Wyślij korektę do zera samodzielnie, a tę anuluj"
            ),
            Self::PaymentUnknown { why } => say!(
                to,
                "Stripe has not said whether it was paid or voided, and cannot be asked: {why}. \
                 See that the webhook sends invoice.paid",
                "Stripe nie podał, czy została opłacona lub unieważniona, i nie można go zapytać: {why}. \
                 Sprawdź, czy webhook wysyła invoice.paid",
                why = why.words(to)
            ),
            Self::NotVoided => say!(
                to,
                "it was not voided in Stripe, is not in KSeF, or has been corrected since",
                "nie została unieważniona w Stripe, nie ma jej w KSeF albo została już skorygowana"
            ),
        }
    }
}
