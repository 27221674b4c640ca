//! The sheet of a UPO.

use sluza_invoice::model::Receipt;

use super::entries::one_line;
use crate::Languages;
use crate::sheet::Sheet;

pub(super) fn sheet(receipt: &Receipt, languages: Languages) -> Sheet {
    let (title, number) = match &receipt.documents[..] {
        [only] => (languages.say("Official receipt (UPO)", "Urzędowe poświadczenie odbioru (UPO)"), &only.number),
        _ => (
            languages.say("Official receipt (UPO) of a session", "Urzędowe poświadczenie odbioru (UPO) sesji"),
            &receipt.session,
        ),
    };
    let number = one_line(number.as_deref().unwrap_or_default());
    let mut sheet = Sheet { title, number, is_receipt: true, ..Sheet::default() };
    sheet.add_group(languages.say("Session", "Sesja"), languages.all_but(receipt, &["documents", "authentication"]));
    let login = receipt.authentication.iter().flat_map(|own| languages.all_but(own, &[]));
    sheet.add_group(languages.field("", "authentication"), login.collect());
    for document in &receipt.documents {
        sheet.add_group(languages.field("", "documents"), languages.all_but(document, &[]));
    }
    sheet
}
