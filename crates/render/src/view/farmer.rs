//! The sheet of a flat-rate farmer's invoice.

use sluza_invoice::model::FarmerInvoice;

use super::entries::one_line;
use super::lines;
use super::shared::Money;
use crate::Languages;
use crate::sheet::{Block, Sheet};

const FACTS: &[&str] = &["issue_date", "issue_place", "purchase_date"];
const PARTIES: &[&str] = &["seller", "buyer", "seller_before", "buyer_before", "third_parties"];
const CORRECTION: &[&str] = &["corrects", "reason", "correction_effect", "right_number"];

pub(super) fn sheet(invoice: &FarmerInvoice, languages: Languages) -> Sheet {
    let money = Money { languages, currency: invoice.currency.as_deref().unwrap_or("PLN") };
    let mut sheet = Sheet {
        title: languages.code(invoice.r#type.unwrap_or_default().code()),
        number: one_line(invoice.number.as_deref().unwrap_or_default()),
        issued_on: invoice.issue_date,
        facts: languages.only(invoice, FACTS),
        blocks: vec![Block::Groups(languages.parties(invoice, PARTIES))],
        ..Sheet::default()
    };
    sheet.add_group(languages.say("What is corrected", "Korekta dotyczy"), languages.only(invoice, CORRECTION));
    let title = format!("{} ({})", languages.field("", "lines"), one_line(money.currency));
    sheet.blocks.extend(lines::table(title, &invoice.lines, languages).map(Block::Table));
    let totals = &invoice.totals;
    let in_pln = Money { currency: "PLN", ..money };
    let sums = [
        (money, "net", totals.net),
        (in_pln, "net_pln", totals.net_pln),
        (money, "refund", totals.refund),
        (in_pln, "refund_pln", totals.refund_pln),
        (money, "gross", totals.gross),
        (in_pln, "gross_pln", totals.gross_pln),
    ];
    let sums =
        sums.into_iter().filter_map(|(money, name, amount)| money.entry(languages.field("FarmerTotals", name), amount));
    sheet
        .blocks
        .push(Block::Sums(sums.chain(invoice.adjustments.iter().flat_map(|own| money.adjustments(own))).collect()));
    let mut details = languages.only(totals, &["gross_in_words"]);
    details.extend(invoice.payment.iter().flat_map(|payment| languages.all_but(payment, &[])));
    details.extend(languages.only(invoice, &["payment_documents"]));
    sheet.blocks.push(money.due(invoice.amount_due(), false, details));
    let rest = languages.rest(
        invoice,
        &[FACTS, PARTIES, CORRECTION, &["currency", "payment_documents"]],
        invoice.footer.as_ref(),
    );
    sheet.blocks.push(Block::Groups([languages.notes(&invoice.notes), rest].into_iter().flatten().collect()));
    sheet
}
