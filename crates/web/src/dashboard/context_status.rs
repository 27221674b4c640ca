//! Showing whether a context has filed everything, and if not, why.

use std::collections::BTreeMap;
use std::time::Duration;

use maud::{Markup, html};
use sluza_domain::alerts::{ContextStatus, Health, Stage};
use sluza_domain::{ReasonCode, WaitCause};

use super::layout;
use super::visit::Visit;

fn tone(health: Health) -> &'static str {
    match health {
        Health::Blocked => "critical",
        Health::Rejected | Health::Delayed => "warning",
        Health::Filing => "busy",
        Health::Filed => "good",
    }
}

pub(super) fn pill(health: Health, visit: &Visit) -> Markup {
    let name = match health {
        Health::Blocked | Health::Rejected => visit.say("Needs you", "Wymaga uwagi"),
        Health::Delayed => visit.say("Held up", "Wstrzymane"),
        Health::Filing => visit.say("Filing", "Wysyłanie"),
        Health::Filed => visit.say("All filed", "Wysłane"),
    };
    html! { span.pill.(tone(health)) { (name) } }
}

/// A line for each reason that something is not filed.
pub(super) fn why(status: &ContextStatus, visit: &Visit) -> Markup {
    let mut reasons: BTreeMap<(Stage, ReasonCode), usize> = BTreeMap::new();
    for entry in &status.backlog {
        entry.reason_code.iter().for_each(|code| *reasons.entry((entry.stage, *code)).or_default() += entry.count);
    }
    html! {
        ul.why {
            @for ((_, code), count) in reasons { li { (visit.words(&code)) " (" (visit.language.invoices(count)) ")" } }
            @if status.under_way() > 0 { li { (wait(status, visit)) } }
        }
    }
}

fn wait(status: &ContextStatus, visit: &Visit) -> Markup {
    let (cause, left) = status.waiting.unwrap_or((WaitCause::Processing, Duration::ZERO));
    let (words, group) = match cause {
        WaitCause::Processing => return html! { (activity(status, visit)) },
        WaitCause::Retry => {
            (visit.say("A call failed; the next try is in", "Wywołanie się nie udało; kolejna próba za"), None)
        }
        WaitCause::BatchSpacing => (visit.say("The next batch leaves in", "Następna paczka wyjdzie za"), None),
        WaitCause::Login => (
            visit.say(
                "KSeF is checking the certificate; the next look is in",
                "KSeF sprawdza certyfikat; kolejne pytanie za",
            ),
            None,
        ),
        WaitCause::Quota(group) => {
            (visit.say("The budget is used up; it has room in", "Budżet wyczerpany; zwolni się za"), Some(group))
        }
        WaitCause::Pause(group) => {
            (visit.say("KSeF answered 429; the pause ends in", "KSeF odpowiedział 429; koniec przerwy za"), Some(group))
        }
        WaitCause::Breaker => {
            (visit.say("KSeF is not answering; the next probe is in", "KSeF nie odpowiada; kolejna próba za"), None)
        }
    };
    html! { (words) " " (layout::countdown(left)) @if let Some(group) = group { " " code { (group.name()) } } }
}

fn activity(status: &ContextStatus, visit: &Visit) -> &'static str {
    if status.count(&[Stage::Unknown]) > 0 {
        visit.say("Finding out whether a send arrived", "Ustalanie, czy wysyłka dotarła")
    } else if status.count(&[Stage::Status]) > 0 {
        visit.say("KSeF is processing", "KSeF przetwarza")
    } else {
        visit.say("On the way to KSeF", "W drodze do KSeF")
    }
}

/// The answer at a glance, and five figures. `filter` narrows their links to a context.
pub(super) fn summary(status: &ContextStatus, visit: &Visit, filter: &str) -> Markup {
    let language = visit.language;
    let health = status.health();
    let headline = match health {
        Health::Filed => visit.say("Everything is filed", "Wszystko wysłane").to_owned(),
        Health::Filing | Health::Delayed => {
            format!("{}: {}", visit.say("On the way", "W drodze"), language.invoices(status.under_way()))
        }
        Health::Blocked | Health::Rejected => {
            format!("{}: {}", visit.say("Needs you", "Wymaga uwagi"), language.invoices(status.needing_attention()))
        }
    };
    let figures = [
        (visit.say("Accepted", "Przyjęte"), status.filed, "accepted"),
        (visit.say("Queued", "W kolejce"), status.count(&[Stage::Send]), "queued"),
        (visit.say("Submitting", "W trakcie"), status.count(&[Stage::Status, Stage::Unknown]), "submitting"),
        (visit.say("Blocked", "Zablokowane"), status.count(&[Stage::Blocked]), "blocked"),
        (visit.say("Rejected", "Odrzucone"), status.count(&[Stage::Rejected]), "rejected"),
    ];
    html! {
        section.verdict.(tone(health)) { h2 { (headline) } (why(status, visit)) }
        div.figures { @for (name, count, state) in figures {
            a.card.figure href={ "/invoices?state=" (state) (filter) } {
                span { (name) } strong { (language.number(count)) }
            }
        } }
    }
}
