//! Why the archive is not being updated.

use sluza_domain::SyncMessage;

use super::{Audience, Wording};

impl Wording for SyncMessage {
    fn words(&self, to: Audience) -> String {
        match self {
            Self::ExportsFailing { last } => say!(
                to,
                "exports keep failing. The last error: {last}",
                "eksporty wciąż kończą się błędem. Ostatni błąd: {last}",
                last = last.words(to)
            ),
            Self::ExportFailed { status } => {
                say!(to, "an export ended with status {status}", "eksport zakończył się statusem {status}")
            }
            Self::ExportsStuck { reference } => say!(
                to,
                "KSeF finishes none of the exports; the last is {reference}",
                "KSeF nie kończy żadnego eksportu; ostatni to {reference}"
            ),
            Self::PartDamaged => say!(
                to,
                "a part did not match its hash, or could not be downloaded",
                "część paczki nie zgadza się ze skrótem albo nie dała się pobrać"
            ),
            Self::PackageUnreadable { cause } => {
                say!(
                    to,
                    "a package cannot be read: {cause}",
                    "nie można odczytać paczki: {cause}",
                    cause = to.cause(cause)
                )
            }
            Self::NoTemporaryFile { cause } => say!(
                to,
                "the package cannot be kept in a temporary file: {cause}",
                "nie można zapisać paczki w pliku tymczasowym: {cause}",
                cause = to.cause(cause)
            ),
            Self::CursorStuck { at } => say!(
                to,
                "KSeF stored more invoices at {at} than a package holds, so no export gets past them",
                "w chwili {at} KSeF zapisał więcej faktur, niż mieści paczka, więc żaden eksport nie przechodzi dalej"
            ),
            Self::MarkStalled { at } => {
                say!(to, "KSeF's high-water mark has stayed at {at:.0}", "znacznik HWM w KSeF zatrzymał się na {at:.0}")
            }
            Self::DataMissing { invoices } => say!(
                to,
                "KSeF sent damaged data for {invoices}, so searches miss them; each sync asks for the data again",
                "KSeF przesłał uszkodzone dane ({invoices}), więc wyszukiwanie je pomija; \
                 każda synchronizacja pyta o nie ponownie",
                invoices = to.language.invoices(*invoices)
            ),
            Self::MayNotRead { last } => say!(
                to,
                "give this login the InvoiceRead permission ({last})",
                "nadaj tym danym logowania uprawnienie InvoiceRead ({last})",
                last = last.words(to)
            ),
        }
    }
}
