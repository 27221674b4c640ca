//! The local copy: its search, its exports, and one invoice.

use maud::{Markup, html};
use sluza_store::{Archived, Cursor, Role};
use strum::VariantArray;

use super::invoices::context_choice;
use super::visit::{Visit, Visitor};
use super::{document, layout};
use crate::access::Caller;
use crate::api::params::Id;
use crate::archive::{ArchiveQuery, id_of};
use crate::problem::Problem;
use crate::service::Shared;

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

pub(super) async fn page(service: Shared, key: Caller, visit: Visitor) -> Result<Markup, Problem> {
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
    let mistake = query.filter(None).err();
    let (found, next) =
        if mistake.is_some() { Default::default() } else { service.search_archive(&key, &query, ROWS).await? };
    let contexts = service.scope(&key, query.context())?.unwrap_or_else(|| service.contexts_of(&key));
    let is_shown = |cursor: &Cursor| contexts.contains(&cursor.context) && cursor.role <= Role::Buyer;
    let mark = service.store().cursors(None).await?.into_iter().filter(is_shown).map(|cursor| cursor.mark).min();
    let fields = FIELDS.iter().filter_map(|name| Some((name, visit.param(name)?)));
    let search = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();

    let (title, directory) = (visit.say("Archive", "Archiwum"), service.directory.load_full());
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
        visit.say("Context", "Kontekst"),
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
                @if query.zip_filter(contexts.clone()).is_ok() {
                    a.button href={ "/archive.zip?" (search) } { (visit.say("The month as a ZIP", "Miesiąc jako ZIP")) }
                } @else {
                    small {
                        (visit.say(
                            "For a ZIP, choose a context and a month.",
                            "Aby pobrać ZIP, wybierz kontekst i miesiąc.",
                        ))
                    }
                }
            }
        }
        form.filters role="search" {
            (input("counterparty", "search", columns[2]))
            (input("number", "search", columns[0]))
            (context_choice(&service, &key, &visit))
            (layout::choice(&visit, ("role", visit.say("Role", "Rola")), visit.say("All", "Wszystkie"), roles))
            (input("month", "month", visit.say("Month", "Miesiąc")))
            (input("since", "date", visit.say("Issued since", "Wystawione od")))
            (input("before", "date", visit.say("Issued before", "Wystawione przed")))
            (input("min_amount", "text", visit.say("Gross from", "Brutto od")))
            (input("max_amount", "text", visit.say("Gross up to", "Brutto do")))
            button.primary { (visit.say("Search", "Szukaj")) }
        }
        @if let Some(mistake) = mistake {
            p.card.empty.error role="alert" lang="en" { (mistake) }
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
                            tr id={ "archived-" (id_of(invoice)) } {
                                th scope="row" {
                                    a href={ "/archive/" (id_of(invoice)) } {
                                        (own.number.as_ref().unwrap_or(&own.ksef_number))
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

pub(super) async fn invoice(service: Shared, key: Caller, visit: Visitor, Id(id): Id) -> Result<Markup, Problem> {
    let invoice = service.archived(&key, &id).await?;
    let (own, xml) = (&invoice.metadata, service.store().archived_xml(&invoice).await?);
    let title = own.number.as_ref().unwrap_or(&own.ksef_number);
    let footer = html! { dl { dt { (visit.say("KSeF number", "Numer KSeF")) } dd { (own.ksef_number) } } };
    let content = html! {
        div.heading {
            h1 { (title) (flaw(&visit, &invoice)) }
            a.button href={ "/archive/" (id_of(&invoice)) "/xml" } download={ (own.ksef_number) ".xml" } { "XML" }
        }
        (document::sheet(&visit, &xml, footer))
    };
    Ok(layout::page(&visit, title, content))
}
