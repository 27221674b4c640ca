//! The demo's first invoice, from JSON to a KSeF number and a PDF.

use std::io::Write;
use std::path::Path;

use jiff::{Timestamp, ToSpan};
use sluza_app::{SubmitRequest, Watch};
use sluza_domain::Mode;
use sluza_invoice::in_warsaw;
use sluza_render::Languages;

use super::SELLER;
use crate::commands::send;
use crate::instance::Instance;

const PDF_FILE: &str = "sluza-demo.pdf";

pub(super) struct Order {
    number: String,
    json: String,
}

pub(super) async fn submit(instance: &Instance, folder: &Path, watch: &mut Watch) -> anyhow::Result<Order> {
    let today = in_warsaw(Timestamp::now()).date();
    let (number, due) = (format!("FV/1/{}", today.year()), today + 14.days());
    let json = format!(
        r#"  {{"number": "{number}", "issue_date": "{today}",
   "seller": {{"nip": "{SELLER}", "name": "Przykład sp. z o.o.", "address": {{"line1": "ul. Polna 1, Warszawa"}}}},
   "buyer": {{"nip": "7010002139", "name": "Młyn Testowy S.A.", "address": {{"line1": "ul. Rzeczna 12, Toruń"}}}},
   "lines": [{{"name": "Wdrożenie", "quantity": 12, "unit": "godz.", "net_price": "250.00", "vat_rate": "23"}}],
   "payment": {{"due_date": "{due}", "method": "transfer"}}}}"#
    );
    let file = folder.join("order.json");
    std::fs::write(&file, &json)?;
    let request = SubmitRequest { mode: Mode::Online, ..SubmitRequest::default() };
    send::submit(instance, &mut instance.app.submitter(&instance.caller, request).await?, vec![file], watch).await?;
    Ok(Order { number, json })
}

pub(super) async fn show(out: &mut impl Write, instance: &Instance, order: &Order) -> anyhow::Result<()> {
    let Instance { app, caller, .. } = instance;
    let invoice = app.invoice_named(caller, &order.number, None).await?;
    let pdf = app.invoice_pdf(caller, &invoice.id, Languages::default()).await?;
    writeln!(out, "\nThe first of them came as JSON\n{}", order.json)?;
    writeln!(out, "\n  KSeF number: {}", invoice.ksef_number.as_deref().unwrap_or("none"))?;
    // The demo also runs where it cannot write.
    match std::fs::write(PDF_FILE, pdf.content) {
        Ok(()) => writeln!(out, "  The buyer's PDF: {}", std::path::absolute(PDF_FILE)?.display())?,
        Err(error) => writeln!(out, "  The buyer's PDF cannot be written in this folder: {error}")?,
    }
    Ok(())
}
