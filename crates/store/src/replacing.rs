//! Technical corrections. A rejected offline invoice and all that replace it are one invoice to its
//! buyer, so at most one of them is ever on its way or filed.

use crate::error::Result;
use crate::invoices::{SELECT_INVOICE, with_id};
use crate::sql::Db;
use crate::{InvoiceRecord, Reason, State, Submission};

/// The invoice `o` is a rejected offline one that no technical correction stands in for.
pub(crate) const UNREPLACED: &str = "o.is_offline = 1 AND o.state = 'rejected' AND o.replaces IS NULL
    AND NOT EXISTS (SELECT 1 FROM invoices r WHERE r.replaces = o.id AND r.released = 0)";

/// The original or the correction that is neither rejected nor cancelled.
fn in_force(db: &Db<'_>, original: &str) -> Result<Option<InvoiceRecord>> {
    let sql = format!(
        "{SELECT_INVOICE} WHERE released = 0
         AND seq IN (SELECT seq FROM invoices WHERE id = ?1 UNION SELECT seq FROM invoices WHERE replaces = ?1)"
    );
    db.first(&sql, &[&original], InvoiceRecord::read)
}

/// The invoice whose codes the buyer has, if the submission may replace the one with the id `named`.
/// `holder` is the invoice that holds the submission's number.
pub(crate) fn original(
    db: &Db<'_>,
    named: &str,
    Submission { options, invoice, .. }: &Submission,
    holder: Option<&InvoiceRecord>,
) -> Result<std::result::Result<InvoiceRecord, Reason>> {
    let refuse = |text: &str| Ok(Err(Reason::new("not_replaceable", text)));
    let named = with_id(db, named)?.filter(|named| options.reaches(named) && named.seller == invoice.seller.as_str());
    let original = match named.as_ref().and_then(|named| named.replaces.as_ref()) {
        Some(first) => with_id(db, first)?,
        None => named,
    };
    let Some(original) = original else {
        return refuse("this seller has no invoice with the id that it should replace");
    };
    let (id, twin) = (&original.id, holder.filter(|holder| holder.hash == invoice.hash));
    // Only a number that KSeF found taken may change.
    let was_a_duplicate = original.reason.as_ref().is_some_and(|reason| reason.code == "number_conflict");
    let is_the_same_invoice = (&original.kind, original.issued_on) == (&invoice.kind, invoice.issued_on)
        && (original.number == invoice.number || was_a_duplicate);
    match (in_force(db, id)?, twin) {
        (_, Some(twin)) if twin.replaces.as_ref() == Some(id) => Ok(Ok(original)),
        _ if !original.is_offline => refuse("that invoice was not issued offline, so it needs no technical correction"),
        (Some(_), _) => refuse("that invoice is not rejected, or has a technical correction already"),
        (_, Some(_)) => refuse("these bytes are stored already, as another invoice"),
        _ if original.hash == invoice.hash => refuse("these are the very bytes of that invoice"),
        _ if !is_the_same_invoice => {
            refuse("a technical correction must keep its original's type, number and date of issue")
        }
        _ => Ok(Ok(original)),
    }
}

/// The offline invoice that keeps the submission from taking a free number. `freed` are those that had it before.
pub(crate) fn obstacle(
    db: &Db<'_>,
    freed: &[InvoiceRecord],
    Submission { options, invoice, .. }: &Submission,
) -> Result<Option<InvoiceRecord>> {
    let offline = || freed.iter().filter(|other| other.is_offline);
    if let Some(same) = offline().find(|other| other.hash == invoice.hash) {
        // Stored anew, these bytes would be filed as an ordinary invoice.
        let out_of_reach = (!options.reaches(same)).then(|| same.clone());
        return Ok(in_force(db, same.replaces.as_ref().unwrap_or(&same.id))?.or(out_of_reach));
    }
    for original in offline().filter(|other| other.state == State::Rejected && other.replaces.is_none()) {
        if in_force(db, &original.id)?.is_none() {
            return Ok(Some(original.clone()));
        }
    }
    Ok(None)
}
