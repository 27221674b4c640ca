//! The archive: its search, its exports, and one invoice.

use maud::{Markup, html};
use sluza_app::{AppError, ArchiveQuery, ListPage};
use sluza_domain::ReasonCode;
use sluza_domain::sync::{Archived, Role};
use strum::VariantArray;

use super::invoices::context_choice;
use super::visit::{Visit, Visitor};
use super::{document, layout};
use crate::api::params::Id;
use crate::problem::Problem;
use crate::service::{Identified, Shared};

const ROWS: usize = 50;
const FIELDS: [&str; 9] =
    ["context", "role", "month", "since", "before", "counterparty", "number", "min_amount", "max_amount"];

fn role_name(visit: &Visit, role: Role) -> &'static str {
    match role {
        Role::Seller => visit.say("Sale", "Sprzedaż"),
        Role::Buyer => visit.say("Purchase", "Zakup"),
        Role::Third => visit.say("Third party", "Podmiot trzeci"),
        Role::Authorized => visit.say("Authorised party", "Podmiot upoważniony"),
    }
}

fn flaw(visit: &Visit, invoice: &Archived) -> Markup {
    html! {
        @if let Some(flaw) = &invoice.metadata.flaw {
            " " span.pill.warning title=(flaw) { (visit.say("Flawed", "Wadliwa")) }
        }
    }
}

pub(super) async fn page(service: Shared, caller: Identified, visit: Visitor) -> Result<Markup, Problem> {
    let [context, role, month, since, before, counterparty, number, min_amount, max_amount] =
        FIELDS.map(|name| visit.param(name));
    let query = ArchiveQuery {
        context,
        role,
        month,
        since,
        before,
        counterparty,
        number,
        min_amount,
        max_amount,
        cursor: visit.param("cursor"),
        ..ArchiveQuery::default()
    };
    let app = &service.app;
    let (ListPage { items: found, next_cursor: next }, mistake) = match app.search_archive(&caller, &query, ROWS).await
    {
        Err(AppError::Refused(reason)) if reason.code == ReasonCode::BadRequest => {
            (ListPage { items: Vec::new(), next_cursor: None }, Some(visit.words(&reason)))
        }
        page => (page?, None),
    };
    let mark = app.archive_complete_until(&caller, query.context()).await?;
    let fields = FIELDS.iter().filter_map(|name| Some((name, visit.param(name)?)));
    let search = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();

    let (title, directory) = (visit.say("Archive", "Archiwum"), service.app.directory(&caller));
    let input = |name: &str, kind: &str, label: &str| {
        html! {
            label { (label) input type=(kind) name=(name) value=[visit.param(name)]; }
        }
    };
    let roles = Role::VARIANTS.iter().map(|role| (role.into(), role_name(&visit, *role)));
    let columns = [
        visit.say("Number", "Numer"),
        visit.say("Issued on", "Data wystawienia"),
        visit.say("Counterparty", "Kontrahent"),
        visit.say("Context", "Klient"),
        visit.say("Gross", "Brutto"),
    ];
    let content = html! {
        div.heading {
            h1 {
                (title) @if let Some(mark) = mark {
                    " " small { (visit.say("complete up to ", "kompletne do ")) (layout::time(mark)) }
                }
            }
            div.actions {
                a.button href={ "/archive.csv?" (search) } { "CSV" }
                @if app.zip_name(&caller, &query).is_ok() {
                    a.button href={ "/archive.zip?" (search) } { (visit.say("The month as a ZIP", "Miesiąc jako ZIP")) }
                } @else {
                    small {
                        (visit.say(
                            "For a ZIP, choose a context and a month.",
                            "Aby pobrać ZIP, wybierz klienta i miesiąc.",
                        ))
                    }
                }
            }
        }
        form.filters role="search" {
            (input("counterparty", "search", columns[2]))
            (input("number", "search", columns[0]))
            (context_choice(&directory, &visit))
            (layout::choice(&visit, ("role", visit.say("Role", "Rola")), visit.say("All", "Wszystkie"), roles))
            (input("month", "month", visit.say("Month", "Miesiąc")))
            (input("since", "date", visit.say("Issued since", "Wystawione od")))
            (input("before", "date", visit.say("Issued before", "Wystawione przed")))
            (input("min_amount", "text", visit.say("Gross from", "Brutto od")))
            (input("max_amount", "text", visit.say("Gross up to", "Brutto do")))
            button.primary { (visit.say("Search", "Szukaj")) }
        }
        @if let Some(mistake) = mistake {
            p.card.empty.error role="alert" { (mistake) }
        } @else if found.is_empty() {
            p.card.empty { (visit.say("No invoice matches.", "Żadna faktura nie pasuje.")) }
        } @else {
            div.card.flush {
                table {
                    thead {
                        tr {
                            @for (index, name) in columns.iter().enumerate() {
                                th.number[index == 4] scope="col" { (name) }
                            }
                        }
                    }
                    tbody {
                        @for invoice in &found {
                            @let own = &invoice.metadata;
                            tr id={ "archived-" (invoice.id()) } {
                                th scope="row" {
                                    a href={ "/archive/" (invoice.id()) } {
                                        (own.number.as_deref().unwrap_or(&own.ksef_number))
                                    }
                                    (flaw(&visit, invoice))
                                    small { @for role in &invoice.roles { (role_name(&visit, *role)) " " } }
                                }
                                td data-label=(columns[1]) { time { (own.issued_on) } }
                                td {
                                    @for party in own.counterparties(&invoice.context) {
                                        @if let Some(name) = &party.name { (name) }
                                        small { @if let Some(id) = &party.id { (id) } }
                                    }
                                }
                                td data-label=(columns[3]) { (layout::context_link(&directory, &invoice.context)) }
                                td.number data-label=(columns[4]) {
                                    @if let Some(gross) = own.gross {
                                        (visit.language.amount(gross)) " " (own.currency.as_deref().unwrap_or_default())
                                    }
                                }
                            }
                        }
                    }
                }
            }
        }
        @if let Some(next) = next {
            p { a.button href=(visit.link_with("cursor", &next)) { (visit.say("Older", "Starsze")) } }
        }
    };
    Ok(layout::page(&visit, title, content))
}

pub(super) async fn invoice(
    service: Shared,
    caller: Identified,
    visit: Visitor,
    Id(id): Id,
) -> Result<Markup, Problem> {
    let invoice = service.app.archived(&caller, &id).await?;
    let _slot = service.pdf_slots.acquire(caller.name()).await;
    let sheet = service.app.archived_sheet(&caller, &invoice, document::languages(&visit)).await?;
    let own = &invoice.metadata;
    let title = own.number.as_deref().unwrap_or(&own.ksef_number);
    let path = format!("/archive/{}", invoice.id());
    let content = html! {
        div.heading {
            h1 { (title) (flaw(&visit, &invoice)) }
            div.actions {
                a.button href={ (path) "/xml" } download={ (own.ksef_number) ".xml" } { "XML" }
                (document::pdf_buttons(&visit, &path))
            }
        }
        (document::sheet(&visit, &sheet))
    };
    Ok(layout::still_page(&visit, title, content))
}
