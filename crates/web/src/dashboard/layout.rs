//! The frame around every page, and the small parts that pages share.

use std::time::Duration;

use axum::response::Redirect;
use jiff::Timestamp;
use maud::{DOCTYPE, Markup, html};
use sluza_domain::{ContextId, Directory, InvoiceRecord, State};
use sluza_invoice::in_warsaw;

use super::login::TOKEN_FIELD;
use super::visit::Visit;

pub(super) fn page(visit: &Visit, title: &str, content: Markup) -> Markup {
    frame(visit, title, content, true)
}

/// A page that is not refreshed, because it is large, has a form, or answers one.
pub(super) fn still_page(visit: &Visit, title: &str, content: Markup) -> Markup {
    frame(visit, title, content, false)
}

fn frame(visit: &Visit, title: &str, content: Markup, is_live: bool) -> Markup {
    let places = [
        ("/", visit.say("Overview", "Przegląd")),
        ("/invoices", visit.say("Invoices", "Faktury")),
        ("/archive", visit.say("Archive", "Archiwum")),
        ("/alerts", visit.say("Alerts", "Alerty")),
    ];
    let here = visit.uri.path();
    let is_here = |path: &str| match path {
        "/" => here == "/" || here.starts_with("/contexts"),
        "/invoices" => here.starts_with(path) || here.starts_with("/refusals"),
        "/archive" => [path, "/verify", "/collective-ids"].iter().any(|own| here.starts_with(own)),
        _ => here.starts_with(path),
    };
    let (other_code, other_name) = visit.language.pick(("pl", "Polski"), ("en", "English"));
    html! {
        (DOCTYPE)
        html lang=(<&str>::from(visit.language)) {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Sluza" }
                link rel="icon" href="/assets/sluza.svg";
                link rel="stylesheet" href="/assets/sluza.css";
                script defer src="/assets/sluza.js" {}
            }
            body {
                a.skip href="#main" { (visit.say("Skip to the content", "Przejdź do treści")) }
                header { div.bar {
                    a.brand href="/" { img src="/assets/sluza.svg" alt="" width="26" height="26"; "Sluza" }
                    span.environment { "KSeF " (visit.environment) }
                    @if visit.login.is_some() {
                        nav { @for (path, name) in places {
                            a href=(path) aria-current=[is_here(path).then_some("page")] { (name) }
                        } }
                    }
                    div.account {
                        @if visit.login.is_some() && is_live {
                            button #live .plain aria-pressed="true" { (visit.say("Live", "Na żywo")) }
                        }
                        a href=(visit.link_with("lang", other_code)) lang=(other_code) { (other_name) }
                        @if let Some(login) = &visit.login {
                            form method="post" action="/logout" {
                                (form_token(visit))
                                button.plain title=(login.key_name) { (visit.say("Log out", "Wyloguj")) }
                            }
                        }
                    }
                } }
                p #stale role="status" hidden {
                    (visit.say(
                        "Sluza is not answering. This page may be out of date.",
                        "Sluza nie odpowiada. Ta strona może być nieaktualna.",
                    ))
                }
                main #main { (content) }
            }
        }
    }
}

pub(super) fn form_token(visit: &Visit) -> Markup {
    html! { @if let Some(login) = &visit.login { input type="hidden" name=(TOKEN_FIELD) value=(login.form_token); } }
}

/// Text whose backticks mark commands.
pub(super) fn prose(text: &str) -> Markup {
    html! {
        @for (index, part) in text.split('`').enumerate() { @if index % 2 == 1 { code { (part) } } @else { (part) } }
    }
}

/// A message, which is worded to fit into a longer text, as a sentence of its own.
pub(super) fn sentence(text: &str) -> Markup {
    // A file's name or a setting at its start must keep its spelling.
    let is_word =
        text.split(' ').next().is_some_and(|first| first.trim_end_matches([':', ',']).chars().all(char::is_alphabetic));
    let (first, rest) = text.split_at(if is_word { text.chars().next().map_or(0, char::len_utf8) } else { 0 });
    prose(&format!("{}{rest}{}", first.to_uppercase(), if text.ends_with('.') { "" } else { "." }))
}

/// A form that is one button.
pub(super) fn button_form(visit: &Visit, action: &str, button: Markup) -> Markup {
    html! { form.actions method="post" action=(action) { (form_token(visit)) (button) } }
}

/// In Warsaw, like every time on these pages.
pub(super) fn time(at: Timestamp) -> Markup {
    html! { time datetime=(at.to_string()) { (in_warsaw(at).strftime("%Y-%m-%d %H:%M:%S").to_string()) } }
}

/// The script keeps it running.
pub(super) fn countdown(left: Duration) -> Markup {
    let seconds = left.as_secs_f64().ceil() as u64;
    let minutes = if seconds < 60 { String::new() } else { format!("{} min ", seconds / 60) };
    html! { span.countdown role="timer" data-seconds=(seconds) { (minutes) (seconds % 60) " s" } }
}

pub(super) fn state_name(visit: &Visit, state: State) -> &'static str {
    match state {
        State::Waiting => visit.say("Waiting", "Oczekuje"),
        State::Skipped => visit.say("Skipped", "Pominięta"),
        State::Queued => visit.say("Queued", "W kolejce"),
        State::Submitting => visit.say("Submitting", "W trakcie"),
        State::Accepted => visit.say("Accepted", "Przyjęta"),
        State::Rejected => visit.say("Rejected", "Odrzucona"),
        State::Blocked => visit.say("Blocked", "Zablokowana"),
        State::Cancelled => visit.say("Cancelled", "Anulowana"),
    }
}

pub(super) fn state(visit: &Visit, invoice: &InvoiceRecord) -> Markup {
    let tone = match invoice.state {
        State::Waiting | State::Queued | State::Submitting => "busy",
        State::Accepted => "good",
        State::Rejected if invoice.is_unresolved => "warning",
        State::Blocked => "critical",
        State::Rejected | State::Cancelled | State::Skipped => "quiet",
    };
    html! {
        span.pill.(tone) { (state_name(visit, invoice.state)) }
        @if invoice.is_offline { " " span.pill.quiet { "Offline" } }
        @if invoice.state == State::Rejected && !invoice.is_unresolved {
            " " span.pill.quiet { (match invoice.dismissal {
                Some(_) => visit.say("Dismissed", "Załatwiona"),
                None => visit.say("Replaced", "Zastąpiona"),
            }) }
        }
    }
}

/// Marks all but ordinary invoices. It takes the type as FA(3) or as KSeF's metadata spells it.
pub(super) fn kind_mark(visit: &Visit, kind: &str) -> Markup {
    let name = match kind.replace('_', "").to_ascii_uppercase().as_str() {
        "KORZAL" => visit.say("Correction of an advance", "Korekta zaliczkowej"),
        "KORROZ" => visit.say("Correction of a settlement", "Korekta rozliczeniowej"),
        kind if kind.starts_with("KOR") => visit.say("Correction", "Korekta"),
        "ZAL" => visit.say("Advance", "Zaliczkowa"),
        "ROZ" => visit.say("Settlement", "Rozliczeniowa"),
        _ => return html! {},
    };
    html! { " " span.kind { (name) } }
}

/// The name of a key or a user, or of a part of Sluza.
pub(super) fn actor<'a>(visit: &Visit, name: &'a str) -> &'a str {
    match name {
        "inbox" => visit.say("the inbox", "folder wejściowy"),
        "command line" => visit.say("the command line", "wiersz poleceń"),
        name => name,
    }
}

pub(super) fn context_link(directory: &Directory, id: &ContextId) -> Markup {
    html! { a href={ "/contexts/" (id) } { (directory.name(id).unwrap_or(id)) } }
}

/// To the page that shows how a context's filing goes, or everybody's.
pub(super) fn to_overview(directory: &Directory, context: Option<&str>) -> Redirect {
    Redirect::to(&context.and_then(|typed| directory.find(typed)).map_or("/".into(), |id| format!("/contexts/{id}")))
}

/// A labelled list to choose from. Its first option, with no value, is `any`.
pub(super) fn choice<'a>(
    visit: &Visit,
    (name, label): (&str, &str),
    any: &str,
    options: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Markup {
    let chosen = visit.param(name);
    html! { label { (label) select name=(name) {
        option value="" { (any) }
        @for (value, text) in options { option value=(value) selected[chosen.as_deref() == Some(value)] { (text) } }
    } } }
}
