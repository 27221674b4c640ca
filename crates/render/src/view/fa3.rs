//! The sheet of an FA(3) invoice.

use rust_decimal::Decimal;
use sluza_invoice::model::{self, AttachmentBlock, ColumnType, Document, InvoiceType, RateSum};

use super::entries::one_line;
use super::lines;
use super::shared::Money;
use crate::Languages;
use crate::sheet::{Block, Column, Entry, Group, Row, Sheet, Table};

const FACTS: &[&str] = &["issue_date", "issue_place", "sale_date", "period"];
const PARTIES: &[&str] = &["seller", "buyer", "seller_before", "buyers_before", "third_parties", "authorized_party"];
const CORRECTION: &[&str] = &["corrects", "reason", "correction_effect", "corrected_period", "right_number"];
const ADVANCES: &[&str] = &["advances", "advance_payments"];
const RATES: &[&str] = &["advance_exchange_rate", "exchange_rate_before"];
const MARKERS: &[&str] = &["for_receipt", "related_parties", "excise_refund"];
const DESIGNED: &[&str] =
    &["currency", "annotations", "gross_before", "order", "terms", "delivery_notes", "attachment"];

pub(super) fn sheet(invoice: &Document, languages: Languages) -> Sheet {
    let kind = invoice.invoice_type();
    let money = Money { languages, currency: invoice.currency_code() };
    let mut sheet = Sheet {
        title: languages.code(kind.code()),
        number: one_line(invoice.number.as_deref().unwrap_or_default()),
        issued_on: invoice.issue_date,
        facts: facts(invoice, languages),
        blocks: vec![Block::Groups(languages.parties(invoice, PARTIES))],
        ..Sheet::default()
    };
    sheet.add_group(languages.say("What is corrected", "Korekta dotyczy"), languages.only(invoice, CORRECTION));
    let title =
        |(english, polish): (&str, &str)| format!("{} ({})", languages.say(english, polish), one_line(money.currency));
    let is_differences = kind.is_correction() && !invoice.lines.iter().any(|line| line.before_correction);
    let name = if is_differences { ("Lines of the correction", "Pozycje korekty") } else { ("Lines", "Pozycje") };
    sheet.blocks.extend(lines::table(title(name), &invoice.lines, languages).map(Block::Table));
    if let Some(order) = &invoice.order {
        sheet.blocks.extend(
            lines::table(title(("Order or contract", "Zamówienie lub umowa")), &order.lines, languages)
                .map(Block::Table),
        );
        sheet.blocks.push(Block::Sums(Vec::from_iter(money.entry(languages.field("Order", "gross"), order.gross))));
    }
    sheet.add_group(languages.say("Advances", "Zaliczki"), languages.only(invoice, ADVANCES));
    sheet.blocks.extend(vat_table(invoice, languages).map(Block::Table));
    sheet.blocks.push(Block::Sums(sums(invoice, money)));
    let is_partly_paid = invoice.payment.as_ref().is_some_and(|payment| !payment.partial_payments.is_empty());
    sheet.blocks.push(money.due(
        invoice.amount_due(),
        kind == InvoiceType::Settlement || is_partly_paid,
        payment(invoice, languages),
    ));
    sheet.blocks.push(Block::Groups(details(invoice, languages)));
    invoice.attachment.iter().for_each(|block| add_attachment(&mut sheet, block, languages));
    sheet
}

fn facts(invoice: &Document, languages: Languages) -> Vec<Entry> {
    let mut facts = languages.only(invoice, FACTS);
    if invoice.invoice_type().is_about_advance() {
        let sale = facts.iter_mut().find(|fact| fact.label == languages.field("", "sale_date"));
        sale.into_iter().for_each(|fact| fact.label = languages.say("Advance received on", "Data otrzymania zaliczki"));
    }
    facts
}

fn vat_table(invoice: &Document, languages: Languages) -> Option<Table> {
    let by_rate = &invoice.totals.by_rate;
    let has_pln = by_rate.iter().any(|sum| sum.vat_pln.is_some());
    let amounts = |sum: &RateSum| {
        [sum.net, sum.vat, Some(sum.net.unwrap_or_default() + sum.vat.unwrap_or_default()), sum.vat_pln]
    };
    let row = |name: String, amounts: [Option<Decimal>; 4], is_sum: bool| {
        let amounts = amounts.into_iter().take(3 + usize::from(has_pln));
        let cells = amounts.map(|amount| amount.map_or("–".into(), |amount| languages.number(amount, 2)));
        Row { cells: [name].into_iter().chain(cells).collect(), is_sum, ..Row::default() }
    };
    let mut rows: Vec<Row> = by_rate
        .iter()
        .map(|sum| row(languages.code(sum.vat_rate.unwrap_or_default().code()), amounts(sum), false))
        .collect();
    if rows.len() > 1 {
        let totals = [0, 1, 2, 3].map(|column| Some(by_rate.iter().filter_map(|sum| amounts(sum)[column]).sum()));
        rows.push(row(languages.say("In all", "Razem"), totals, true));
    }
    let label = |name: &'static str| languages.field("RateSum", name);
    let titles = [label("vat_rate"), label("net"), label("vat"), languages.say("Gross", "Brutto"), label("vat_pln")];
    let columns = titles.into_iter().take(4 + usize::from(has_pln)).map(|title| Column {
        title,
        is_number: true,
        ..Column::default()
    });
    let (english, polish) = match invoice.invoice_type() {
        kind if kind.is_correction() => ("Differences by rate", "Różnice według stawek"),
        InvoiceType::Advance => ("The advance by rate", "Zaliczka według stawek"),
        InvoiceType::Settlement => ("After the advances, by rate", "Po odliczeniu zaliczek, według stawek"),
        _ => ("VAT by rate", "VAT według stawek"),
    };
    (!rows.is_empty()).then(|| Table {
        title: languages.say(english, polish),
        columns: columns.collect(),
        rows,
        is_narrow: true,
    })
}

fn sums(invoice: &Document, money: Money<'_>) -> Vec<Entry> {
    let (languages, kind) = (money.languages, invoice.invoice_type());
    let before = match kind {
        InvoiceType::AdvanceCorrection => {
            languages.say("Advance before the correction", "Kwota zaliczki przed korektą")
        }
        InvoiceType::SettlementCorrection => {
            languages.say("Left to pay before the correction", "Pozostało do zapłaty przed korektą")
        }
        _ => languages.field("", "gross_before"),
    };
    let gross = match kind {
        InvoiceType::Advance => languages.say("Amount of the advance", "Kwota zaliczki"),
        InvoiceType::Settlement => languages.say("Amount after the advances", "Kwota pozostała po zaliczkach"),
        _ if kind.is_correction() => languages.say("Amount of the correction", "Kwota korekty"),
        _ => languages.field("Totals", "gross"),
    };
    let mut entries = languages.only(invoice, RATES);
    entries.extend(money.entry(before, invoice.gross_before));
    entries.extend(money.entry(gross, invoice.totals.gross));
    entries.extend(invoice.adjustments.iter().flat_map(|adjustments| money.adjustments(adjustments)));
    entries
}

/// A seller's own account is no place to pay if there is a factor, so it goes with the details.
fn payment(invoice: &Document, languages: Languages) -> Vec<Entry> {
    let Some(payment) = &invoice.payment else { return Vec::new() };
    languages.all_but(payment, if payment.factor_accounts.is_empty() { &[] } else { &["accounts"] })
}

fn annotations(invoice: &Document, languages: Languages) -> Vec<Entry> {
    let own = &invoice.annotations;
    let mut entries = languages.all_but(own, &["margin_scheme", "new_vehicles"]);
    entries.extend(own.margin_scheme.map(|scheme| Entry::new(languages.code(scheme.code()), "")));
    if let Some(vehicles) = &own.new_vehicles {
        entries.push(Entry::new(languages.field("", "new_vehicles"), ""));
        entries.extend(languages.all_but(vehicles, &[]));
    }
    entries.extend(languages.only(invoice, MARKERS));
    entries
}

fn details(invoice: &Document, languages: Languages) -> Vec<Group> {
    let terms = invoice.terms.iter().flat_map(|terms| languages.all_but(terms, &["transports"]));
    let transports = invoice.terms.iter().flat_map(|terms| &terms.transports);
    let with_factor = invoice.payment.iter().filter(|payment| !payment.factor_accounts.is_empty());
    let mut other_accounts = with_factor.flat_map(|payment| languages.only(payment, &["accounts"]));
    let first = [
        languages.group("annotations", annotations(invoice, languages)),
        languages.notes(&invoice.notes),
        languages.group("terms", terms.chain(languages.only(invoice, &["delivery_notes"])).collect()),
    ];
    let transports = transports.map(|transport| languages.group("transports", languages.all_but(transport, &[])));
    let mut rest = languages.rest(
        invoice,
        &[FACTS, PARTIES, CORRECTION, ADVANCES, RATES, MARKERS, DESIGNED],
        invoice.footer.as_ref(),
    );
    rest.iter_mut().for_each(|group| drop(group.entries.splice(..0, other_accounts.by_ref())));
    first.into_iter().chain(transports).chain([rest]).flatten().collect()
}

fn add_attachment(sheet: &mut Sheet, block: &AttachmentBlock, languages: Languages) {
    let titled = |field: &'static str, title: &Option<String>| {
        Entry::new(languages.field("", field), one_line(title.as_deref().unwrap_or_default())).inline()
    };
    let properties = block.properties.iter().map(|own| Languages::key_and_value(&own.key, &own.value));
    let paragraphs = block.paragraphs.iter().map(|text| Entry::new("", one_line(text)));
    let entries = properties.chain(paragraphs).collect();
    sheet.blocks.push(Block::Group(Group { title: titled("attachment", &block.title), entries, ..Group::default() }));
    for table in &block.tables {
        let properties: Vec<Entry> =
            table.properties.iter().map(|own| Languages::key_and_value(&own.key, &own.value)).collect();
        let title = titled("tables", &table.description);
        let own_title = if properties.is_empty() { title.clone() } else { String::new() };
        sheet.add_group(title, properties);
        sheet.blocks.push(Block::Table(attached_table(own_title, table)));
    }
}

/// Its cells are text, and are shown as they were written.
fn attached_table(title: String, table: &model::Table) -> Table {
    let row = |cells: &[String], is_sum: bool| Row {
        cells: cells.iter().map(|cell| one_line(cell)).collect(),
        is_sum,
        ..Row::default()
    };
    let mut rows: Vec<Row> = table.rows.iter().map(|own| row(&own.cells, false)).collect();
    rows.extend((!table.summary.is_empty()).then(|| row(&table.summary, true)));
    let column = |own: &model::Column| Column {
        title: one_line(own.name.as_deref().unwrap_or_default()),
        is_number: matches!(own.r#type, Some(ColumnType::Decimal | ColumnType::Integer)),
        ..Column::default()
    };
    let mut columns: Vec<Column> = table.columns.iter().map(column).collect();
    // The schema lets a row have more cells than the table has columns.
    columns.resize(rows.iter().map(|row| row.cells.len()).fold(columns.len(), usize::max), Column::default());
    Table { title, columns, rows, is_narrow: false }
}
