//! Why a collective identifier was not made or found.

use sluza_domain::CollectiveMessage;

use super::{Audience, Channel, Wording};

impl Wording for CollectiveMessage {
    fn words(&self, to: Audience) -> String {
        match self {
            Self::WrongCount { given, most } => say!(
                to,
                "a collective identifier is for 2 to {most} invoices, not {given}. For one invoice, put its KSeF \
                 number in the transfer's title",
                "identyfikator zbiorczy obejmuje od 2 do {most} faktur, a podano {given}. Dla jednej faktury wpisz w \
                 tytule przelewu jej numer KSeF"
            ),
            Self::NotAKsefNumber { typed } => say!(
                to,
                "{typed} is not a KSeF number, or has a typing error",
                "{typed} nie jest numerem KSeF albo zawiera literówkę"
            ),
            Self::OtherSeller { number } => say!(
                to,
                "all the invoices must be from one seller, and {number} is from another",
                "wszystkie faktury muszą pochodzić od jednego sprzedawcy, a {number} pochodzi od innego"
            ),
            Self::Repeated { number } => say!(to, "{number} is given twice", "numer {number} podano dwa razy"),
            Self::InTooMany { number, most } => say!(
                to,
                "{number} is in {most} collective identifiers already, which is the most that KSeF allows",
                "faktura {number} należy już do {most} identyfikatorów zbiorczych, a na więcej KSeF nie pozwala"
            ),
            Self::WhichContext if to.channel == Channel::Dashboard => say!(
                to,
                "this is done for one context at a time; choose it first",
                "tę czynność wykonuje się dla jednego klienta; najpierw go wybierz"
            ),
            Self::WhichContext => say!(
                to,
                "it is not clear which context is meant; {name_it}",
                "nie wiadomo, o którego podatnika chodzi; {name_it}",
                name_it = to.name_context()
            ),
            Self::NotOffered => say!(
                to,
                "this KSeF environment does not offer collective identifiers yet",
                "to środowisko KSeF nie udostępnia jeszcze identyfikatorów zbiorczych"
            ),
            Self::ListTooLong => say!(
                to,
                "KSeF's list is too long to read at once; look for one invoice's identifiers instead",
                "lista w KSeF jest zbyt długa, aby odczytać ją naraz; wyszukaj identyfikatory jednej faktury"
            ),
            Self::NoSuchIdentifier => {
                say!(to, "there is no such collective identifier", "nie ma takiego identyfikatora zbiorczego")
            }
            Self::OutcomeUnknown => say!(
                to,
                "KSeF's reply has not arrived, and KSeF shows no identifier for these invoices so far. Look again \
                 in a few minutes. Sluza sends it again only if you {again}, which may make a second identifier",
                "odpowiedź KSeF nie dotarła, a KSeF nie pokazuje dotąd identyfikatora dla tych faktur. Sprawdź \
                 ponownie za kilka minut. Sluza wyśle żądanie drugi raz tylko wtedy, gdy {again}, co może utworzyć \
                 drugi identyfikator",
                again = match to.channel {
                    Channel::CommandLine => say!(to, "repeat it with --again", "powtórzysz je z opcją --again"),
                    Channel::Api => say!(to, "repeat it with `again`", "powtórzysz je z polem `again`"),
                    _ => say!(to, "press Send again", "naciśniesz Wyślij ponownie"),
                }
            ),
        }
    }
}
