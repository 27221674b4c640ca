//! The list of invoices, with its search and filters.

use maud::{Markup, html};
use sluza_store::{ApiKey, Filter, InvoiceRecord, Page, Part, State};
use strum::VariantNames;

use super::layout;
use super::visit::{Visit, Visitor};
use crate::access::Caller;
use crate::alerts::words;
use crate::api::params;
use crate::problem::Problem;
use crate::service::{Service, Shared};

const ROWS: usize = 50;

/// One row more than a page shows, if there are that many.
async fn find(service: &Service, key: &ApiKey, visit: &Visit) -> Result<Vec<InvoiceRecord>, Problem> {
    let filter = Filter {
        contexts: service.scope(key, visit.param("context").as_deref())?,
        state: params::one_of("state", visit.param("state").as_deref())?,
        since: params::instant("since", visit.param("since").as_deref())?,
        before: params::instant("before", visit.param("before").as_deref())?,
        ..Filter::default()
    };
    let mut page = Page { after: None, is_newest_first: true, size: ROWS + 1 };
    if let Some(id) = visit.param("cursor") {
        page.after = Some(service.invoice(key, &id).await?.position());
    }
    let Some(text) = visit.param("q") else { return Ok(service.store().list(&filter, page).await?) };
    if let Ok(invoice) = service.invoice(key, &text).await {
        return Ok(vec![invoice]);
    }
    // Whole names are indexed, so they are tried before every number is read.
    let whole = || Some(text.clone());
    for filter in [
        Filter { number: whole(), ..filter.clone() },
        Filter { ksef_number: whole(), ..filter.clone() },
        Filter { source_id: whole(), ..filter.clone() },
        Filter { number_part: Some(Part::new(&text)), ..filter },
    ] {
        let found = service.store().list(&filter, page).await?;
        if !found.is_empty() {
            return Ok(found);
        }
    }
    Ok(Vec::new())
}

pub(super) fn context_choice(service: &Service, key: &ApiKey, visit: &Visit) -> Markup {
    let directory = service.directory.load();
    let mut options: Vec<(&str, &str)> =
        directory.ids().filter(|id| key.sees(id)).map(|id| (id, directory.name(id).unwrap_or(id))).collect();
    options.sort_by_key(|(_, name)| *name);
    layout::choice(visit, ("context", visit.say("Context", "Kontekst")), visit.say("All", "Wszystkie"), options)
}

pub(super) async fn page(service: Shared, key: Caller, visit: Visitor) -> Result<Markup, Problem> {
    let (found, directory) = (find(&service, &key, &visit).await?, service.directory.load_full());
    let states =
        State::VARIANTS.iter().filter_map(|name| Some((*name, layout::state_name(&visit, name.parse().ok()?))));
    let columns = [
        visit.say("Number", "Numer"),
        visit.say("State", "Stan"),
        visit.say("KSeF number or reason", "Numer KSeF lub powód"),
        visit.say("Context", "Kontekst"),
        visit.say("Handed in", "Przekazana"),
    ];
    let title = visit.say("Invoices", "Faktury");
    let content = html! {
        h1 { (title) }
        form.filters role="search" {
            label.wide { (visit.say("Search", "Szukaj"))
                input type="search" name="q" value=[visit.param("q")]
                    placeholder=(visit.say("Number, KSeF number or source id", "Numer, numer KSeF lub id źródłowe"));
            }
            (context_choice(&service, &key, &visit))
            (layout::choice(&visit, ("state", columns[1]), visit.say("All", "Wszystkie"), states))
            label { (visit.say("Since", "Od")) input type="date" name="since" value=[visit.param("since")]; }
            label { (visit.say("Before", "Przed")) input type="date" name="before" value=[visit.param("before")]; }
            button.primary { (visit.say("Search", "Szukaj")) }
        }
        @if found.is_empty() { p.card.empty { (visit.say("No invoice matches.", "Żadna faktura nie pasuje.")) } }
        @else { div.card.flush { table {
            thead { tr { @for name in columns { th scope="col" { (name) } } } }
            tbody { @for invoice in found.iter().take(ROWS) { tr id={ "invoice-" (invoice.id) } {
                th scope="row" { a href={ "/invoices/" (invoice.id) } { (invoice.number) } }
                td { (layout::state(&visit, invoice)) }
                td {
                    @if let Some(number) = &invoice.ksef_number { code { (number) } }
                    @if let Some(reason) = &invoice.reason { (words::reason(&reason.code, visit.language)) }
                }
                td data-label=(columns[3]) { (layout::context_link(&directory, &invoice.context)) }
                td data-label=(columns[4]) { (layout::time(invoice.created_at)) }
            } } }
        } } }
        @if found.len() > ROWS {
            p { a.button href=(visit.link_with("cursor", &found[ROWS - 1].id)) { (visit.say("Older", "Starsze")) } }
        }
    };
    Ok(layout::page(&visit, title, content))
}
