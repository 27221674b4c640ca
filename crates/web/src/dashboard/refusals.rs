//! The files that the inbox refused.

use axum::response::Redirect;
use maud::{Markup, html};
use sluza_app::{App, AppError, Audience, Caller, Channel, InvoiceQuery, RefusalQuery, Wording};
use sluza_domain::{Directory, NewRefusal, Refusal, RefusalFilter, State};

use super::visit::{Visit, Visitor, with_param};
use super::{layout, lists};
use crate::api::params::{self, Id};
use crate::problem::Problem;
use crate::service::{Identified, Shared};

const ROWS_BESIDE_INVOICES: usize = 5;

fn query(visit: &Visit) -> Result<RefusalQuery, AppError> {
    let filter = RefusalFilter {
        text: visit.param("q"),
        reason_code: params::reason_code(visit.param("reason_code").as_deref())?,
        before: params::instant("before", visit.param("before").as_deref())?,
        only_unresolved: visit.is_set("unresolved"),
        ..RefusalFilter::default()
    };
    Ok(RefusalQuery { context: visit.param("context"), filter, cursor: visit.param("cursor"), size: lists::ROWS })
}

fn title(visit: &Visit) -> &'static str {
    visit.say("Refused files", "Nieprzyjęte pliki")
}

fn outcome(visit: &Visit, caller: &Caller, refusal: &Refusal) -> Markup {
    let action = format!("/refusals/{}/dismiss{}", refusal.details.id, visit.query_without(&["cursor", "before"]));
    html! {
        @if let Some(id) = &refusal.replaced_by {
            a href={ "/invoices/" (id) } { (visit.say("Replaced by an invoice", "Zastąpiony fakturą")) }
        } @else if let Some(dismissal) = &refusal.dismissal {
            span.pill.quiet { (visit.say("Dismissed", "Załatwiony")) } small { (layout::actor(visit, &dismissal.by)) }
        } @else if caller.is_read_only() {
            span.pill.warning { (visit.say("Refused", "Nieprzyjęty")) }
        } @else {
            (layout::button_form(visit, &action, html! { button { (visit.say("Dismiss", "Oznacz jako załatwiony")) } }))
        }
    }
}

fn table(visit: &Visit, caller: &Caller, directory: &Directory, refusals: &[Refusal]) -> Markup {
    let columns = [
        visit.say("File and number", "Plik i numer"),
        visit.say("Reason", "Powód"),
        visit.say("Context", "Klient"),
        visit.say("Refused", "Odmowa"),
        visit.say("State", "Stan"),
    ];
    // The remedies must be those for a file in the inbox.
    let audience = Audience { channel: Channel::Inbox, ..visit.audience() };
    html! { div.card.flush { table {
        thead { tr { @for name in columns { th scope="col" { (name) } } } }
        tbody { @for refusal in refusals {
            @let NewRefusal { id, context, file, label, reason, holder } = &refusal.details;
            tr id={ "refusal-" (id) } {
                th scope="row" { (file) @if let Some(number) = &label.number { small { (number) } } }
                td {
                    (visit.words(&reason.code))
                    small {
                        (layout::sentence(&reason.words(audience)))
                        @if let Some(holder) = holder {
                            " " a href={ "/invoices/" (holder) } {
                                (visit.say("Show that invoice", "Pokaż tamtą fakturę"))
                            }
                        }
                    }
                }
                td data-label=(columns[2]) {
                    @if let Some(context) = context { (layout::context_link(directory, context)) } @else { "–" }
                }
                td data-label=(columns[3]) { (layout::time(refusal.refused_at)) }
                td { (outcome(visit, caller, refusal)) }
            }
        } }
    } } }
}

/// The refused files that a search of invoices finds too. Without a search, only the unresolved ones count.
pub(super) async fn beside_invoices(
    app: &App,
    caller: &Caller,
    visit: &Visit,
    invoices: &InvoiceQuery,
) -> Result<Markup, AppError> {
    let text = invoices.filter.search.as_ref().map(|search| search.text.clone());
    let is_other_list =
        invoices.filter.state.is_some_and(|state| state != State::Rejected) || invoices.cursor.is_some();
    if is_other_list || invoices.filter.deadline.is_some() {
        return Ok(html! {});
    }
    let only_unresolved = text.is_none() || invoices.filter.only_unresolved;
    let filter = RefusalFilter { only_unresolved, text: text.clone(), ..RefusalFilter::default() };
    let query = RefusalQuery { context: invoices.context.clone(), filter, cursor: None, size: ROWS_BESIDE_INVOICES };
    let page = app.browse_refusals(caller, &query).await?;
    let fields =
        [("q", text.clone()), ("context", query.context), ("unresolved", only_unresolved.then(|| "true".into()))];
    let link = fields.into_iter().fold("/refusals?".to_owned(), |link, (name, value)| match value {
        Some(value) => with_param(link, name, &value),
        None => link,
    });
    Ok(html! {
        @if page.count > 0 {
            p.note.warning { a href=(link) {
                (visit.say("Refused by the inbox: ", "Nieprzyjęte z folderu wejściowego: "))
                (lists::bounded(visit, page.count, |count| visit.language.files(count)))
            } }
            @if text.is_some() { (table(visit, caller, &app.directory(caller), &page.items)) }
        }
    })
}

pub(super) async fn page(service: Shared, caller: Identified, visit: Visitor) -> Result<Markup, Problem> {
    let (app, directory) = (&service.app, service.app.directory(&caller));
    let found = lists::or_mistake(&visit, async { app.browse_refusals(&caller, &query(&visit)?).await }.await)?;
    let fields = html! {
        (lists::input(&visit, "q", "search", visit.say("File or number", "Plik lub numer")))
        (lists::context_choice(&directory, &visit))
        (lists::switch(&visit, "unresolved", visit.say("Only unresolved", "Tylko niezałatwione")))
        (lists::reason_filter(&visit))
    };
    // Only what the reader can have seen is dismissed.
    let action = format!("/refusals/dismiss{}", visit.query_without(&["cursor", "before"]));
    let button =
        html! { button #dismiss-all { (visit.say("Dismiss all of these", "Oznacz wszystkie jako załatwione")) } };
    let dismiss_all = html! {
        @if visit.is_set("unresolved") && !caller.is_read_only() {
            (layout::button_form(&visit, &with_param(action, "before", &app.now().to_string()), button))
        }
    };
    let content = html! {
        h1 { (title(&visit)) }
        p.lead { (layout::prose(visit.say(
            "Nothing of these was filed. Fix each file in the inbox's `failed` folder and put it in the inbox again, \
             or dismiss it.",
            "Nic z tych plików nie trafiło do KSeF. Popraw plik z podfolderu `failed` i włóż go ponownie do folderu \
             wejściowego albo oznacz go jako załatwiony.",
        ))) }
        (lists::filters(&visit, fields, html! {}))
        @match found {
            Err(mistake) => (mistake),
            Ok(page) if page.count == 0 => p.card.empty { (visit.say("No file matches.", "Żaden plik nie pasuje.")) },
            Ok(page) => {
                (lists::count_line(&visit, &page, |count| visit.language.files(count), dismiss_all))
                (table(&visit, &caller, &directory, &page.items))
                (lists::pager(&visit, &page))
            }
        }
    };
    Ok(layout::page(&visit, title(&visit), content))
}

fn back_to_list(visit: &Visit) -> Redirect {
    Redirect::to(&format!("/refusals{}", visit.query_without(&["before"])))
}

pub(super) async fn dismiss(
    service: Shared,
    caller: Identified,
    visit: Visitor,
    Id(id): Id,
) -> Result<Redirect, Problem> {
    service.app.dismiss_refusal(&caller, &id).await?;
    Ok(back_to_list(&visit))
}

pub(super) async fn dismiss_all(service: Shared, caller: Identified, visit: Visitor) -> Result<Redirect, Problem> {
    service.app.dismiss_refusals(&caller, &query(&visit)?).await?;
    Ok(back_to_list(&visit))
}
