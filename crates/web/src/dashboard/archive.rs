//! The archive: its search, its exports, and one invoice.

use maud::{Markup, html};
use sluza_app::messages::archive::{role_name, sum_cells, type_name};
use sluza_app::{ArchiveQuery, MAX_COUNT};
use sluza_domain::Directory;
use sluza_domain::sync::{Archived, ArchivedType, Role, Sums};
use strum::VariantArray;

use super::visit::{Visit, Visitor, with_param};
use super::{collective_ids, document, layout, lists, upo};
use crate::api::params::Id;
use crate::problem::Problem;
use crate::service::{Identified, Shared};

fn marks(visit: &Visit, invoice: &Archived) -> Markup {
    html! {
        (layout::kind_mark(visit, invoice.metadata.kind.as_deref().unwrap_or_default()))
        @if invoice.metadata.flaw.is_some() {
            " " span.pill.warning { (visit.say("Flawed", "Wadliwa")) }
        }
    }
}

fn query(visit: &Visit) -> ArchiveQuery {
    ArchiveQuery {
        context: visit.param("context"),
        role: visit.param("role"),
        month: visit.param("month"),
        since: visit.param("since"),
        before: visit.param("before"),
        counterparty: visit.param("counterparty"),
        number: visit.param("number"),
        partial: Some(visit.is_set("partial")),
        min_amount: visit.param("min_amount"),
        max_amount: visit.param("max_amount"),
        due_since: visit.param("due_since"),
        due_before: visit.param("due_before"),
        r#type: visit.param("type"),
        cursor: visit.param("cursor"),
        ..ArchiveQuery::default()
    }
}

/// The downloads submit the form, so they use the filters as they are typed now.
fn filters(visit: &Visit, directory: &Directory) -> Markup {
    let roles = Role::VARIANTS.iter().map(|role| (role.into(), role_name(*role, visit.language)));
    let types = ArchivedType::VARIANTS.iter().map(|kind| (kind.into(), type_name(*kind, visit.language)));
    let fields = html! {
        (lists::input(visit, "counterparty", "search", visit.say("Counterparty", "Kontrahent")))
        (lists::input(visit, "number", "search", visit.say("Number or KSeF number", "Numer lub numer KSeF")))
        (lists::context_choice(directory, visit))
        (layout::choice(visit, ("role", visit.say("Role", "Rola")), visit.say("All", "Wszystkie"), roles))
        (lists::input(visit, "month", "month", visit.say("Month", "Miesiąc")))
        (lists::input(visit, "since", "date", visit.say("Issued since", "Wystawione od")))
        (lists::input(visit, "before", "date", visit.say("Issued before", "Wystawione przed")))
        (lists::input(visit, "min_amount", "text", visit.say("Gross from", "Brutto od")))
        (lists::input(visit, "max_amount", "text", visit.say("Gross up to", "Brutto do")))
        (lists::input(visit, "due_since", "date", visit.say("Due since", "Termin płatności od")))
        (lists::input(visit, "due_before", "date", visit.say("Due before", "Termin płatności przed")))
        (layout::choice(visit, ("type", visit.say("Type", "Rodzaj")), visit.say("All", "Wszystkie"), types))
        (lists::partial_filter(visit))
    };
    let zip_hint = visit.say("For one context and month", "Dla jednego klienta i miesiąca");
    let month_hint = visit.say("A ZIP with a folder for each context", "Plik ZIP z folderem dla każdego klienta");
    let downloads = html! {
        button #csv formaction="/archive.csv" { "CSV" }
        button #zip formaction="/archive.zip" title=(zip_hint) { "ZIP" }
        button #month formaction="/archive.zip" name="pdf" value="true" title=(month_hint) {
            (visit.say("Month with PDFs and Excel", "Miesiąc z PDF i Excelem"))
        }
    };
    lists::filters(visit, fields, downloads)
}

pub(super) fn table(visit: &Visit, directory: &Directory, invoices: &[Archived], may_tick: bool) -> Markup {
    let columns = [
        visit.say("Number", "Numer"),
        visit.say("Issued on", "Data wystawienia"),
        visit.say("Counterparty", "Kontrahent"),
        visit.say("Context", "Klient"),
        visit.say("Due", "Termin płatności"),
        visit.say("Gross", "Brutto"),
    ];
    html! { div.card.flush { table {
        thead {
            tr { @for (index, name) in columns.iter().enumerate() { th.number[index == 5] scope="col" { (name) } } }
        }
        tbody { @for invoice in invoices {
            @let own = &invoice.metadata;
            tr id={ "archived-" (invoice.id()) } {
                th scope="row" {
                    @if may_tick && invoice.roles.contains(&Role::Buyer) { (collective_ids::tick_box(visit, invoice)) }
                    a href={ "/archive/" (invoice.id()) } { (own.number.as_deref().unwrap_or(&own.ksef_number)) }
                    (marks(visit, invoice))
                    small { @for role in &invoice.roles { (role_name(*role, visit.language)) " " } }
                }
                td data-label=(columns[1]) { time { (own.issued_on) } }
                td {
                    @for party in own.counterparties(&invoice.context) {
                        @if let Some(name) = &party.name { (name) }
                        small { @if let Some(id) = &party.id { (id) } }
                    }
                }
                td data-label=(columns[3]) { (layout::context_link(directory, &invoice.context)) }
                td data-label=(columns[4]) {
                    @if let Some(day) = own.facts.due_on { time { (day) } } @else { span.muted { "–" } }
                    @if own.facts.has_split_payment { small { (visit.say("Split payment", "Podzielona płatność")) } }
                    @if own.facts.is_factors_account { small { (visit.say("To a factor", "Na rachunek faktora")) } }
                }
                td.number data-label=(columns[5]) {
                    @if let Some(gross) = own.gross {
                        (visit.language.amount(gross)) " " (own.currency.as_deref().unwrap_or_default())
                        @if let Some(due) = own.facts.amount_due.filter(|due| *due != gross) {
                            small { (visit.say("To pay: ", "Do zapłaty: ")) (visit.language.amount(due)) }
                        }
                    }
                }
            }
        } }
    } } }
}

pub(super) fn sums(visit: &Visit, sums: &Sums) -> Markup {
    let language = visit.language;
    let rows =
        sums.0.iter().map(|((role, currency), sum)| (role_name(*role, language), sum_cells(currency, sum, language)));
    lists::sums(visit, visit.say("Sums", "Sumy"), &Vec::from_iter(rows))
}

/// To the pages that belong to the archive, for the same context and month.
fn links(visit: &Visit) -> Markup {
    let link = |path: &str, names: &[&str]| {
        let kept = names.iter().filter_map(|name| Some((name, visit.param(name)?)));
        kept.fold(format!("{path}?"), |link, (name, value)| with_param(link, name, &value))
    };
    html! { div.actions {
        a #verify .button href=(link("/verify", &["context", "month"])) {
            (visit.say("Verify a month", "Zweryfikuj miesiąc"))
        }
        a.button href=(link("/collective-ids", &["context"])) { (collective_ids::title(visit)) }
    } }
}

pub(super) async fn page(service: Shared, caller: Identified, visit: Visitor) -> Result<Markup, Problem> {
    let (app, query) = (&service.app, query(&visit));
    let search = async {
        let completeness = app.archive_completeness(&caller, &query).await?;
        let page = app.browse_archive(&caller, &query, lists::ROWS).await?;
        // The page is refreshed every few seconds, and a sum reads every match.
        let sums = if page.count <= MAX_COUNT { Some(app.archive_sums(&caller, &query).await?) } else { None };
        Ok((completeness, page, sums))
    };
    let found = lists::or_mistake(&visit, search.await)?;
    let (title, directory) = (visit.say("Archive", "Archiwum"), app.directory(&caller));
    let content = html! {
        div.heading { h1 { (title) } (links(&visit)) }
        (filters(&visit, &directory))
        @match found {
            Err(mistake) => (mistake),
            Ok((completeness, page, sums)) => {
                p #completeness .note.(if completeness.gap.is_some() { "warning" } else { "quiet" }) {
                    (visit.say("The archive is ", "Archiwum jest ")) (visit.words(&completeness)) "."
                }
                @if page.count == 0 {
                    p.card.empty { (visit.say("No invoice matches.", "Żadna faktura nie pasuje.")) }
                } @else {
                    @let has_purchases = page.items.iter().any(|own| own.roles.contains(&Role::Buyer));
                    @let may_tick = has_purchases && !caller.is_read_only();
                    @let actions = if may_tick { collective_ids::form(&visit) } else { html! {} };
                    (lists::count_line(&visit, &page, |count| visit.language.invoices(count), actions))
                    (table(&visit, &directory, &page.items, may_tick))
                    (lists::pager(&visit, &page))
                    @match &sums {
                        Some(found) => (self::sums(&visit, found)),
                        None => p.muted {
                            (visit.say("Narrow the search to see its sums.", "Zawęź wyszukiwanie, aby zobaczyć sumy."))
                        },
                    }
                }
            }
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
    let filing = service.app.filing_of(&caller, &invoice).await?;
    let own = &invoice.metadata;
    let title = own.number.as_deref().unwrap_or(&own.ksef_number);
    let path = format!("/archive/{}", invoice.id());
    let content = html! {
        div.heading {
            h1 { (title) (marks(&visit, &invoice)) }
            div.actions {
                a.button href={ (path) "/xml" } { "XML" }
                (document::pdf_buttons(&visit, &path))
                @if let Some(filed) = &filing {
                    a #filing .button href={ "/invoices/" (filed.id) } { (visit.say("Its filing", "Historia wysyłki")) }
                    (upo::buttons(&visit, filed))
                }
            }
        }
        (document::sheet(&visit, &sheet))
    };
    Ok(layout::still_page(&visit, title, content))
}
