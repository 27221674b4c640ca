//! KSeF's limit groups in words.

use sluza_ksef::Group;

use super::{Audience, Language, Wording};

pub fn purpose_of_group(group: Group, language: Language) -> &'static str {
    match group {
        Group::OnlineSession => language.pick("Opening online sessions", "Otwieranie sesji interaktywnych"),
        Group::OnlineSessionClose => language.pick("Closing online sessions", "Zamykanie sesji interaktywnych"),
        Group::BatchSession => language.pick("Opening batches", "Otwieranie sesji wsadowych"),
        Group::BatchSessionClose => language.pick("Closing batches", "Zamykanie sesji wsadowych"),
        Group::InvoiceSend => language.pick("Sending online", "Wysyłka interaktywna"),
        Group::InvoiceStatus => language.pick("Invoice statuses", "Statusy faktur"),
        Group::SessionList => language.pick("Listing sessions", "Lista sesji"),
        Group::SessionInvoiceList => language.pick("Listing a session's invoices", "Lista faktur w sesji"),
        Group::SessionMisc => language.pick("Session statuses and UPOs", "Statusy sesji i UPO"),
        Group::InvoiceMetadata => language.pick("Metadata queries", "Zapytania o metadane"),
        Group::InvoiceExport => language.pick("Starting exports", "Zlecanie eksportów"),
        Group::InvoiceExportStatus => language.pick("Export statuses", "Statusy eksportów"),
        Group::InvoiceDownload => language.pick("Single downloads", "Pobieranie pojedynczych faktur"),
        Group::CollectiveIdentifier => language.pick("Collective identifiers", "Identyfikatory zbiorcze"),
        Group::Other => language.pick("Other calls", "Pozostałe wywołania"),
        Group::Anonymous => language.pick("Logins, of all contexts", "Logowania wszystkich klientów"),
        Group::Global => language.pick("All calls, of all contexts", "Wywołania wszystkich klientów"),
    }
}

/// In English it is KSeF's own name, which its documentation and the metrics use.
impl Wording for Group {
    fn words(&self, to: Audience) -> String {
        say!(to, "{name}", "„{purpose}”", name = self.name(), purpose = purpose_of_group(*self, to.language))
    }
}
