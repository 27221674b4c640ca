//! What the lists share: their filters, their count, and the links between their pages.

use maud::{Markup, html};
use sluza_app::messages::archive::sum_headings;
use sluza_app::{AppError, CountedPage, MAX_COUNT};
use sluza_domain::{Directory, Reason, ReasonCode};

use super::layout;
use super::visit::{Visit, with_param};

pub(super) const ROWS: usize = 50;
/// With more contexts than this, one is typed instead of chosen.
const LISTED_CONTEXTS: usize = 500;

/// A browser must not fill the form with another search than the one whose rows are shown.
pub(super) fn filters(visit: &Visit, fields: Markup, downloads: Markup) -> Markup {
    html! {
        form.filters role="search" autocomplete="off" {
            (fields)
            div.actions { button.primary { (visit.say("Search", "Szukaj")) } (downloads) }
        }
    }
}

pub(super) fn input(visit: &Visit, name: &str, kind: &str, label: &str) -> Markup {
    html! { label { (label) input type=(kind) name=(name) value=[visit.param(name)]; } }
}

pub(super) fn switch(visit: &Visit, name: &str, label: &str) -> Markup {
    html! { label.switch { input type="checkbox" name=(name) value="true" checked[visit.is_set(name)]; (label) } }
}

/// A filter that only a link sets. It is shown while it applies, so that it can be taken off.
pub(super) fn linked_filter(visit: &Visit, name: &str, label: &str) -> Markup {
    html! {
        @if let Some(value) = visit.param(name) {
            label.switch { input type="checkbox" name=(name) value=(value) checked; (label) }
        }
    }
}

pub(super) fn partial_filter(visit: &Visit) -> Markup {
    linked_filter(visit, "partial", visit.say("Also longer numbers", "Także dłuższe numery"))
}

pub(super) fn reason_filter(visit: &Visit) -> Markup {
    let code: Option<ReasonCode> = visit.param("reason_code").and_then(|name| name.parse().ok());
    html! { @if let Some(code) = code { (linked_filter(visit, "reason_code", &visit.words(&code))) } }
}

pub(super) fn context_choice(directory: &Directory, visit: &Visit) -> Markup {
    let (label, chosen) = (visit.say("Context", "Klient"), visit.param("context"));
    if directory.as_listed().len() > LISTED_CONTEXTS {
        return html! {
            label { (label)
                input type="search" name="context" value=[chosen]
                    placeholder=(visit.say("Name or NIP", "Nazwa lub NIP"));
            }
        };
    }
    let mut options: Vec<(&str, &str)> =
        directory.ids().map(|id| (id.as_str(), directory.name(id).unwrap_or(id))).collect();
    options.sort_by_key(|(_, name)| *name);
    // A link can name a former context.
    options.extend(chosen.as_deref().filter(|typed| !directory.contains(&(*typed).into())).map(|typed| (typed, typed)));
    layout::choice(visit, ("context", label), visit.say("All", "Wszystkie"), options)
}

/// A filter that cannot be understood is shown beside its form, and other errors get a page of their own.
pub(super) fn or_mistake<T>(visit: &Visit, found: Result<T, AppError>) -> Result<Result<T, Markup>, AppError> {
    match found {
        Err(AppError::Refused(reason @ Reason { code: ReasonCode::BadRequest, .. })) => {
            Ok(Err(html! { p.card.empty.error role="alert" { (layout::sentence(&visit.words(&reason))) } }))
        }
        found => found.map(Ok),
    }
}

/// `counted` words a number of the list's items.
pub(super) fn bounded(visit: &Visit, count: usize, counted: impl Fn(usize) -> String) -> String {
    if count > MAX_COUNT { format!("{} {}", visit.say("over", "ponad"), counted(MAX_COUNT)) } else { counted(count) }
}

/// The line above a list.
pub(super) fn count_line<T>(
    visit: &Visit,
    page: &CountedPage<T>,
    counted: impl Fn(usize) -> String,
    actions: Markup,
) -> Markup {
    html! {
        div.heading.count {
            p {
                strong #count { (bounded(visit, page.count, &counted)) }
                @if let Some(count) = page.partial_count {
                    " · " a href=(with_param(visit.query_without(&["cursor", "partial"]), "partial", "true")) {
                        (visit.say("With longer numbers: ", "Z dłuższymi numerami: ")) (bounded(visit, count, &counted))
                    }
                }
            }
            (actions)
        }
    }
}

pub(super) fn pager<T>(visit: &Visit, page: &CountedPage<T>) -> Markup {
    html! {
        div.actions.spaced {
            @if let Some(cursor) = &page.newer_cursor {
                @if !cursor.is_empty() {
                    a.button href=(visit.query_without(&["cursor"])) { (visit.say("Newest", "Najnowsze")) }
                }
                a #newer .button href=(visit.link_with("cursor", cursor)) { (visit.say("Newer", "Nowsze")) }
            }
            @if let Some(cursor) = &page.older_cursor {
                a #older .button href=(visit.link_with("cursor", cursor)) { (visit.say("Older", "Starsze")) }
            }
        }
    }
}

/// Each row has a name under `heading`, and the values of a sum.
pub(super) fn sums(visit: &Visit, heading: &str, rows: &[(&str, [String; 6])]) -> Markup {
    let columns = sum_headings(visit.language);
    html! { @if !rows.is_empty() { div.card.flush.spaced { table.sums {
        thead { tr {
            th scope="col" { (heading) }
            @for (index, name) in columns.iter().enumerate() { th.number[index > 0] scope="col" { (name) } }
        } }
        tbody { @for (name, cells) in rows { tr {
            th scope="row" { (name) }
            @for (index, cell) in cells.iter().enumerate() {
                td.number[index > 0] data-label=(columns[index]) { (cell) }
            }
        } } }
    } } } }
}
