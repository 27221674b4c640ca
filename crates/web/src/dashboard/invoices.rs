//! The list of invoices, with its search and filters.

use maud::{Markup, html};
use sluza_app::{App, Caller, InvoiceQuery, ListPage};
use sluza_domain::{Directory, Filter, InvoiceRecord, State};
use strum::VariantNames;

use super::layout;
use super::visit::{Visit, Visitor};
use crate::api::params;
use crate::problem::Problem;
use crate::service::{Identified, Shared};

const ROWS: usize = 50;
/// With more contexts than this, one is typed instead of chosen.
const LISTED_CONTEXTS: usize = 500;

async fn find(app: &App, caller: &Caller, visit: &Visit) -> Result<ListPage<InvoiceRecord>, Problem> {
    let filter = Filter {
        state: params::one_of("state", visit.param("state").as_deref())?,
        since: params::instant("since", visit.param("since").as_deref())?,
        before: params::instant("before", visit.param("before").as_deref())?,
        ..Filter::default()
    };
    let query = InvoiceQuery {
        context: visit.param("context"),
        filter,
        cursor: visit.param("cursor"),
        size: ROWS,
        is_newest_first: true,
    };
    Ok(match visit.param("q") {
        Some(text) => app.search_invoices(caller, &query, &text).await?,
        None => app.list_invoices(caller, &query).await?,
    })
}

pub(super) fn context_choice(directory: &Directory, visit: &Visit) -> Markup {
    if directory.as_listed().len() > LISTED_CONTEXTS {
        return html! {
            label { (visit.say("Context", "Klient"))
                input type="search" name="context" value=[visit.param("context")]
                    placeholder=(visit.say("Name or NIP", "Nazwa lub NIP"));
            }
        };
    }
    let mut options: Vec<(&str, &str)> =
        directory.ids().map(|id| (id.as_str(), directory.name(id).unwrap_or(id))).collect();
    options.sort_by_key(|(_, name)| *name);
    layout::choice(visit, ("context", visit.say("Context", "Klient")), visit.say("All", "Wszystkie"), options)
}

pub(super) async fn page(service: Shared, caller: Identified, visit: Visitor) -> Result<Markup, Problem> {
    let ListPage { items: found, next_cursor } = find(&service.app, &caller, &visit).await?;
    let directory = service.app.directory(&caller);
    let states =
        State::VARIANTS.iter().filter_map(|name| Some((*name, layout::state_name(&visit, name.parse().ok()?))));
    let columns = [
        visit.say("Number", "Numer"),
        visit.say("State", "Stan"),
        visit.say("KSeF number or reason", "Numer KSeF lub powód"),
        visit.say("Context", "Klient"),
        visit.say("Submitted", "Przekazana"),
    ];
    let title = visit.say("Invoices", "Faktury");
    let content = html! {
        h1 { (title) }
        form.filters role="search" {
            label.wide { (visit.say("Search", "Szukaj"))
                input type="search" name="q" value=[visit.param("q")]
                    placeholder=(visit.say("Number, KSeF number or source id", "Numer, numer KSeF lub id źródłowe"));
            }
            (context_choice(&directory, &visit))
            (layout::choice(&visit, ("state", columns[1]), visit.say("All", "Wszystkie"), states))
            label { (visit.say("Since", "Od")) input type="date" name="since" value=[visit.param("since")]; }
            label { (visit.say("Before", "Przed")) input type="date" name="before" value=[visit.param("before")]; }
            button.primary { (visit.say("Search", "Szukaj")) }
        }
        @if found.is_empty() { p.card.empty { (visit.say("No invoice matches.", "Żadna faktura nie pasuje.")) } }
        @else { div.card.flush { table {
            thead { tr { @for name in columns { th scope="col" { (name) } } } }
            tbody { @for invoice in &found { tr id={ "invoice-" (invoice.id) } {
                th scope="row" { a href={ "/invoices/" (invoice.id) } { (invoice.number) } }
                td { (layout::state(&visit, invoice)) }
                td {
                    @if let Some(number) = &invoice.ksef_number { code { (number) } }
                    @if let Some(reason) = &invoice.reason { (visit.words(&reason.code)) }
                }
                td data-label=(columns[3]) { (layout::context_link(&directory, &invoice.context)) }
                td data-label=(columns[4]) { (layout::time(invoice.created_at)) }
            } } }
        } } }
        @if let Some(cursor) = next_cursor {
            p { a.button href=(visit.link_with("cursor", &cursor)) { (visit.say("Older", "Starsze")) } }
        }
    };
    Ok(layout::page(&visit, title, content))
}
