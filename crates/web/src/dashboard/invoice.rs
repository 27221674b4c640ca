//! One invoice: what it waits for or needs, its facts and its timeline.

use axum::response::Redirect;
use maud::{Markup, html};
use sluza_app::{App, AppError, Caller, History, InvoiceQuery};
use sluza_domain::invoice::{QrCode, rejection};
use sluza_domain::{Filter, InvoiceRecord, InvoiceWait, Progress, Reason, ReasonCode, State};
use sluza_invoice::in_warsaw;

use super::visit::{Visit, Visitor};
use super::{layout, lists, timeline, upo};
use crate::api::params::Id;
use crate::problem::Problem;
use crate::service::{Identified, Shared};

/// How many invoices of its context are blocked for its reason, itself included.
async fn count_blocked_alike(app: &App, caller: &Caller, invoice: &InvoiceRecord) -> Result<usize, AppError> {
    if invoice.state != State::Blocked {
        return Ok(0);
    }
    let filter = Filter { state: Some(State::Blocked), reason_code: invoice.reason_code(), ..Filter::default() };
    let query = InvoiceQuery { context: Some(invoice.context.to_string()), filter, size: 1, ..InvoiceQuery::default() };
    Ok(app.browse_invoices(caller, &query).await?.count)
}

fn retry_form(visit: &Visit, invoice: &InvoiceRecord, code: ReasonCode, blocked_alike: usize) -> Markup {
    let buttons = html! {
        button #retry .primary { (visit.say("Retry", "Ponów")) }
        @if blocked_alike > 1 {
            button #retry-all formaction={ "/invoices/retry?context=" (invoice.context) "&reason_code=" (code) } {
                (visit.say("Retry all with this cause", "Ponów wszystkie z tym powodem"))
                " (" (lists::bounded(visit, blocked_alike, |count| visit.language.number(count))) ")"
            }
        }
        @if code != ReasonCode::ResultUnproven {
            small { (visit.say(
                "Safe to press: nothing is sent again while KSeF may have it.",
                "To bezpieczne: Sluza najpierw sprawdzi, czy KSeF nie ma już tej faktury.",
            )) }
        }
    };
    layout::button_form(visit, &format!("/invoices/{}/retry", invoice.id), buttons)
}

fn dismiss_form(visit: &Visit, invoice: &InvoiceRecord) -> Markup {
    let button = html! {
        button #dismiss { (visit.say("Dismiss", "Oznacz jako załatwioną")) }
        @if invoice.is_offline {
            small { (visit.say(
                "This cancels it here. Do it only if it was filed in another way.",
                "To anuluje ją w Sluzie. Zrób to tylko, jeśli trafiła do KSeF inną drogą.",
            )) }
        }
    };
    layout::button_form(visit, &format!("/invoices/{}/dismiss", invoice.id), button)
}

fn reason_box(visit: &Visit, caller: &Caller, history: &History, reason: &Reason, blocked_alike: usize) -> Markup {
    let History { invoice, successor, .. } = history;
    let tone = match invoice.state {
        State::Blocked => "critical",
        State::Rejected if !invoice.is_unresolved => "quiet",
        _ => "warning",
    };
    html! {
        section.verdict.(tone) {
            h2 { (visit.words(&reason.code)) }
            p { (layout::sentence(&visit.words(reason))) }
            @if let Some(step) = rejection::next_step(invoice) {
                p { strong { (visit.say("What to do: ", "Co dalej: ")) } (layout::prose(&visit.words(&step))) "." }
            }
            @if let Some(successor) = successor {
                p {
                    (visit.say("Replaced by ", "Zastąpiona przez "))
                    a #successor href={ "/invoices/" (successor.id) } { (successor.number) }
                    " " (layout::state(visit, successor))
                }
            }
            @if !caller.is_read_only() {
                @if invoice.progress() == Progress::Stopped { (retry_form(visit, invoice, reason.code, blocked_alike)) }
                @if invoice.is_unresolved { (dismiss_form(visit, invoice)) }
            }
        }
    }
}

fn wait_note(app: &App, visit: &Visit, wait: &InvoiceWait) -> Markup {
    let left = wait.until().map(|until| app.time_until(until)).filter(|left| !left.is_zero());
    html! {
        p #wait .note.(if *wait == InvoiceWait::Context { "critical" } else { "busy" }) {
            (visit.say("It waits for ", "Czeka na ")) (layout::prose(&visit.words(wait))) "."
            @if let Some(left) = left {
                (visit.say(" The next try is in ", " Następna próba za ")) (layout::countdown(left)) "."
            }
        }
    }
}

fn details(app: &App, caller: &Caller, visit: &Visit, invoice: &InvoiceRecord, links: usize) -> Markup {
    let deadline = invoice.deadline(in_warsaw(app.now()).date());
    let mode = |is_offline: bool| if is_offline { "offline" } else { "online" }.to_owned();
    let upo = match invoice.progress() {
        Progress::AwaitingUpo => Some(visit.say("KSeF has not given it yet", "KSeF jeszcze go nie wydał")),
        _ => invoice.has_upo.then(|| visit.say("Stored", "Zapisane")),
    };
    let facts = [
        (visit.say("KSeF number", "Numer KSeF"), invoice.ksef_number.as_ref().map(ToString::to_string)),
        ("UPO", upo.map(str::to_owned)),
        (visit.say("Issued on", "Data wystawienia"), Some(invoice.issued_on.to_string())),
        (visit.say("Deadline", "Termin wysyłki"), deadline.map(|day| day.to_string())),
        (visit.say("Invoicing mode", "Tryb wystawienia"), invoice.filed_offline.map(mode)),
        (visit.say("Seller's NIP", "NIP sprzedawcy"), Some(invoice.seller.clone())),
        // An object from Stripe has no type until it is converted.
        (visit.say("Type", "Rodzaj"), (!invoice.is_draft || invoice.json_hash.is_some()).then(|| invoice.kind.clone())),
        (visit.say("Source id", "Id źródłowe"), invoice.source_id.clone()),
        (visit.say("File", "Plik"), invoice.file.clone()),
        ("Id", Some(invoice.id.to_string())),
        ("SHA-256", (!invoice.is_draft).then(|| invoice.hash.to_string())),
    ];
    let path = format!("/invoices/{}", invoice.id);
    let link_buttons = html! {
        button #share { (visit.say("Make a link for the buyer", "Utwórz link dla nabywcy")) }
        @if links > 0 {
            button formaction={ (path) "/unlink" } { (visit.say("Revoke links", "Unieważnij linki")) " (" (links) ")" }
        }
    };
    html! {
        section.card {
            h2 { (visit.say("Details", "Szczegóły")) }
            dl {
                dt { (visit.say("Context", "Klient")) }
                dd { (layout::context_link(&app.directory(caller), &invoice.context)) }
                @for (name, value) in facts { @if let Some(value) = value { dt { (name) } dd { (value) } } }
            }
            @if !caller.is_read_only() && QrCode::Invoice.link(invoice).is_some() {
                div.spaced { (layout::button_form(visit, &format!("{path}/link"), link_buttons)) }
            }
        }
    }
}

pub(super) async fn page(service: Shared, caller: Identified, visit: Visitor, Id(id): Id) -> Result<Markup, Problem> {
    let app = &service.app;
    let history = app.history(&caller, &id).await?;
    let invoice = &history.invoice;
    let path = format!("/invoices/{}", invoice.id);
    let links = app.count_pdf_links(&caller, invoice).await?;
    let blocked_alike = count_blocked_alike(app, &caller, invoice).await?;
    let stripe_notes = super::stripe::notes(app, &caller, &visit, invoice).await?;
    let content = html! {
        div.heading {
            h1 { (invoice.number) (layout::kind_mark(&visit, &invoice.kind)) " " (layout::state(&visit, invoice)) }
            div.actions {
                @if !invoice.is_draft {
                    a.button href={ (path) "/document" } { (visit.say("Show", "Pokaż")) }
                    a.button href={ (path) "/xml" } { "XML" }
                    a.button.primary href={ (path) "/pdf" } { "PDF" }
                }
                (upo::buttons(&visit, invoice))
            }
        }
        @if let Some(reason) = &invoice.reason { (reason_box(&visit, &caller, &history, reason, blocked_alike)) }
        @if let Some(wait) = &history.wait { (wait_note(app, &visit, wait)) }
        (stripe_notes)
        @if invoice.is_to_be_cancelled {
            section.verdict.warning {
                h2 { (visit.say("It is to be cancelled", "Ma zostać anulowana")) }
                p { (visit.say(
                    "KSeF may have it. It is cancelled if the attempt that is under way does not file it.",
                    "Może już być w KSeF. Zostanie anulowana, jeśli trwająca próba się nie powiedzie.",
                )) }
            }
        }
        div.columns {
            section.card { h2 { (visit.say("Timeline", "Historia")) } (timeline::list(&visit, &history)) }
            (details(app, &caller, &visit, invoice, links))
        }
    };
    Ok(layout::page(&visit, &invoice.number, content))
}

/// Pressing it twice, or after the invoice is filed, changes nothing.
pub(super) async fn retry(service: Shared, caller: Identified, Id(id): Id) -> Result<Redirect, Problem> {
    Ok(Redirect::to(&format!("/invoices/{}", service.app.retry(&caller, &id).await?.id)))
}

pub(super) async fn dismiss(service: Shared, caller: Identified, Id(id): Id) -> Result<Redirect, Problem> {
    Ok(Redirect::to(&format!("/invoices/{}", service.app.dismiss(&caller, &id).await?.id)))
}
