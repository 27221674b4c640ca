//! What the verification of a month has found.

use sluza_domain::sync::{Discrepancy, Findings, Named, Verdict, Verification};

use super::archive::sum_cells;
use super::{Audience, Language, Wording};

impl Wording for Verdict {
    fn words(&self, to: Audience) -> String {
        match self {
            Self::Ok => say!(to, "Sluza's record and KSeF's agree", "Zapisy Sluzy i KSeF są zgodne"),
            Self::Incomplete => {
                say!(to, "Not confirmed: sync has not come far enough", "Niepotwierdzone: synchronizacja jest niepełna")
            }
            Self::NeedsAttention => say!(to, "Some invoices need a look", "Niektóre faktury wymagają sprawdzenia"),
        }
    }
}

impl Wording for Discrepancy {
    fn words(&self, to: Audience) -> String {
        let (english, polish) = match self {
            Self::NotFiledBySluza => ("In KSeF, but not filed by Sluza", "Są w KSeF, ale nie wysłała ich Sluza"),
            Self::NotInKsef => ("Accepted here, but not in KSeF", "Przyjęte według Sluzy, ale brak ich w KSeF"),
            Self::HashDiffers => ("KSeF holds other bytes", "KSeF ma inną treść"),
            Self::StoredBytesChanged => ("Stored bytes have changed", "Zapisana treść została zmieniona"),
            Self::Unfinished => ("Unfinished", "Niezakończone"),
            Self::FileRefused => ("Files that the inbox refused", "Pliki nieprzyjęte z folderu wejściowego"),
            Self::UpoMissing => ("The UPO is missing", "Brak UPO"),
            Self::NotSyncedYet => ("Accepted, but not synced yet", "Przyjęte, ale jeszcze niezsynchronizowane"),
        };
        to.language.pick(english, polish).to_owned()
    }
}

/// What it may mean, and what to do.
pub fn advice(discrepancy: Discrepancy, language: Language) -> &'static str {
    let (english, polish) = match discrepancy {
        Discrepancy::NotFiledBySluza => (
            "Another program, a person or a self-billing buyer has issued these. If nobody knows them, a credential \
             may be stolen: revoke it in KSeF.",
            "Wystawił je inny program, osoba albo nabywca w ramach samofakturowania. Jeśli nikt ich nie rozpoznaje, \
             token lub certyfikat mógł zostać skradziony: unieważnij go w KSeF.",
        ),
        Discrepancy::NotInKsef => (
            "Sync has passed the time of their acceptance without finding them. Re-scan the month, and if they are \
             still missing, report them to the ministry with their UPOs. Do not file them again.",
            "Synchronizacja minęła chwilę ich przyjęcia i ich nie znalazła. Sprawdź miesiąc ponownie, a jeśli nadal \
             ich brakuje, zgłoś to ministerstwu wraz z UPO. Nie wysyłaj ich drugi raz.",
        ),
        Discrepancy::HashDiffers => (
            "Under the same KSeF number, KSeF has a document with another hash. Compare the two, and the UPO.",
            "Pod tym samym numerem KSeF jest dokument o innym skrócie. Porównaj oba dokumenty oraz UPO.",
        ),
        Discrepancy::StoredBytesChanged => (
            "The store is damaged or was changed outside Sluza, so these are not served. Submit the original files \
             again, or restore a backup.",
            "Baza jest uszkodzona albo zmieniono ją poza Sluzą, więc te dokumenty nie są udostępniane. Prześlij \
             ponownie oryginalne pliki albo przywróć kopię zapasową.",
        ),
        Discrepancy::Unfinished => (
            "These are on their way, blocked, or rejected and neither replaced nor dismissed.",
            "Są w drodze, zablokowane albo odrzucone i niezałatwione.",
        ),
        Discrepancy::FileRefused => (
            "Nothing of these was filed. They count in every month until they are replaced or dismissed.",
            "Nic z tych plików nie trafiło do KSeF. Są pokazywane w każdym miesiącu, dopóki nie zostaną załatwione.",
        ),
        Discrepancy::UpoMissing => (
            "Sluza has not stored their proof of receipt. Ask for the UPO of each, which fetches it from KSeF.",
            "Sluza nie ma ich poświadczenia odbioru. Pobierz UPO każdej z nich, a Sluza poprosi o nie KSeF.",
        ),
        Discrepancy::NotSyncedYet => {
            ("Sync, and then verify again.", "Wykonaj synchronizację, a potem powtórz weryfikację.")
        }
    };
    language.pick(english, polish)
}

pub fn title(language: Language) -> &'static str {
    language.pick("Verification of a month", "Weryfikacja miesiąca")
}

/// Labels with their values.
pub fn facts(found: &Verification, to: Audience) -> [(&'static str, String); 4] {
    let language = to.language;
    [
        (language.pick("Filed by Sluza", "Wysłane przez Sluzę"), language.number(found.filed.count())),
        (language.pick("Held by KSeF", "Obecne w KSeF"), language.number(found.held.count())),
        (language.pick("Same KSeF number and hash", "Zgodny numer KSeF i skrót"), language.number(found.matched)),
        (language.pick("Archive of sales", "Archiwum sprzedaży"), found.completeness.words(to)),
    ]
}

/// Each row has its side's name, and the values under `sum_headings`.
pub fn sum_rows(found: &Verification, language: Language) -> Vec<(&'static str, [String; 6])> {
    let sides = [("Sluza", &found.filed), ("KSeF", &found.held)];
    let rows = sides.into_iter().flat_map(|(side, sums)| sums.0.iter().map(move |((_, own), sum)| (own, side, sum)));
    let mut rows = Vec::from_iter(rows);
    rows.sort_by_key(|(currency, ..)| *currency);
    rows.into_iter().map(|(currency, side, sum)| (side, sum_cells(currency, sum, language))).collect()
}

pub fn heading(discrepancy: Discrepancy, findings: &Findings, to: Audience) -> String {
    let (what, count, named) = (discrepancy.words(to), findings.count, findings.named.len());
    match count == named {
        true => format!("{what}: {count}"),
        false => say!(to, "{what}: {count}, of which {named} are named", "{what}: {count}, z czego wymieniono {named}"),
    }
}

pub fn named_headings(language: Language) -> [&'static str; 4] {
    language.pick(["Number", "Issued on", "KSeF number", "State"], ["Numer", "Data wystawienia", "Numer KSeF", "Stan"])
}

pub fn named_cells(named: &Named, to: Audience) -> [String; 4] {
    let Named { number, ksef_number, issued_on, state, .. } = named.clone();
    [number, issued_on.map(|day| day.to_string()), ksef_number.map(|own| own.0), state.map(|state| state.words(to))]
        .map(Option::unwrap_or_default)
}
