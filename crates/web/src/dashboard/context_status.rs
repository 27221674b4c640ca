//! Showing whether a context has filed everything, and if not, why.

use std::collections::BTreeMap;
use std::time::Duration;

use maud::{Markup, html};
use sluza_app::messages::purpose_of_group;
use sluza_domain::alerts::{ContextStatus, Health, Presence, Stage, Unresolved};
use sluza_domain::{ContextId, ReasonCode, WaitCause};
use strum::VariantArray;

use super::layout;
use super::visit::{Visit, with_param};

fn tone(health: Health) -> &'static str {
    match health {
        Health::Blocked => "critical",
        Health::Rejected | Health::Delayed | Health::InDoubt => "warning",
        Health::Filing => "busy",
        Health::Filed => "good",
    }
}

pub(super) fn in_context(link: String, context: Option<&ContextId>) -> String {
    context.into_iter().fold(link, |link, context| with_param(link, "context", context))
}

/// The list that has exactly what is counted in the group.
pub(super) fn list_link(group: Unresolved, reason: Option<ReasonCode>, context: Option<&ContextId>) -> String {
    let link = match group.state() {
        None => "/refusals?unresolved=true".into(),
        Some(state) if group == Unresolved::Rejected => format!("/invoices?state={state}&unresolved=true"),
        Some(state) => format!("/invoices?state={state}"),
    };
    in_context(reason.into_iter().fold(link, |link, code| with_param(link, "reason_code", code.name())), context)
}

pub(super) fn pill(health: Health, visit: &Visit) -> Markup {
    let name = match health {
        Health::Blocked | Health::Rejected => visit.say("Needs you", "Wymaga uwagi"),
        Health::Delayed => visit.say("Held up", "Wstrzymane"),
        Health::Filing => visit.say("Filing", "Wysyłanie"),
        Health::InDoubt => visit.say("Not known", "Nie wiadomo"),
        Health::Filed => visit.say("All filed", "Wysłane"),
    };
    html! { span.pill.(tone(health)) { (name) } }
}

/// Marks a context that is not served any more.
pub(super) fn presence_mark(presence: Presence, visit: &Visit) -> Markup {
    let name = match presence {
        Presence::Active => return html! {},
        Presence::Removed => visit.say("Removed", "Obsługa zakończona"),
        Presence::Missing => visit.say("Not in the settings", "Brak w ustawieniach"),
    };
    html! { " " span.pill.quiet { (name) } }
}

/// A line for each reason that something is not filed.
pub(super) fn why(status: &ContextStatus, visit: &Visit, context: Option<&ContextId>) -> Markup {
    let mut reasons: BTreeMap<(Unresolved, ReasonCode), usize> = BTreeMap::new();
    for entry in &status.unresolved {
        entry.reason_code.iter().for_each(|code| *reasons.entry((entry.group, *code)).or_default() += entry.count);
    }
    let language = visit.language;
    let counted = |group: Unresolved, count: usize| match group {
        Unresolved::Refused => language.files(count),
        _ => language.invoices(count),
    };
    html! {
        ul.why {
            @for ((group, code), count) in reasons {
                @let link = list_link(group, Some(code), context);
                li { (visit.words(&code)) " (" a href=(link) { (counted(group, count)) } ")" }
            }
            @if status.stranded > 0 {
                li {
                    (visit.say(
                        "Their context was removed, so nothing files them. Put it back, or cancel them",
                        "Nic ich nie wyśle, bo klienta usunięto z ustawień. Przywróć go albo anuluj te faktury",
                    ))
                    " (" (language.invoices(status.stranded)) ")"
                }
            }
            @if status.under_way() > status.count(&[Unresolved::Waiting]) { li { (wait(status, visit)) } }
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
    html! {
        (words) " " (layout::countdown(left))
        @if let Some(group) = group { " (" (purpose_of_group(group, visit.language)) ")" }
    }
}

fn activity(status: &ContextStatus, visit: &Visit) -> &'static str {
    if status.stages.contains(&Stage::Unknown) {
        visit.say("Finding out whether a send arrived", "Ustalanie, czy wysyłka dotarła")
    } else if status.stages.contains(&Stage::Status) {
        visit.say("KSeF is processing", "KSeF przetwarza")
    } else {
        visit.say("On the way to KSeF", "W drodze do KSeF")
    }
}

fn headline(status: &ContextStatus, visit: &Visit) -> String {
    let language = visit.language;
    match status.health() {
        Health::Filed => visit.say("Everything is filed", "Wszystko wysłane").to_owned(),
        Health::InDoubt => {
            visit.say("Some invoices may not have reached Sluza", "Część faktur mogła nie dotrzeć do Sluzy").to_owned()
        }
        Health::Filing | Health::Delayed => {
            format!("{}: {}", visit.say("On the way", "W drodze"), language.invoices(status.under_way()))
        }
        Health::Blocked | Health::Rejected => {
            let files = status.count(&[Unresolved::Refused]);
            let invoices = status.needing_attention() - files;
            let parts =
                [(invoices > 0).then(|| language.invoices(invoices)), (files > 0).then(|| language.files(files))];
            let parts: Vec<String> = parts.into_iter().flatten().collect();
            format!("{}: {}", visit.say("Needs you", "Wymaga uwagi"), parts.join(visit.say(" and ", " i ")))
        }
    }
}

fn group_name(group: Unresolved, visit: &Visit) -> &'static str {
    match group {
        Unresolved::Waiting => visit.say("Waiting", "Oczekujące"),
        Unresolved::Queued => visit.say("Queued", "W kolejce"),
        Unresolved::Submitting => visit.say("Submitting", "W trakcie"),
        Unresolved::Blocked => visit.say("Blocked", "Zablokowane"),
        Unresolved::Rejected => visit.say("Rejected", "Odrzucone"),
        Unresolved::Refused => visit.say("Refused files", "Nieprzyjęte pliki"),
    }
}

/// The answer at a glance, and a figure for each state. `context` narrows their links.
pub(super) fn summary(status: &ContextStatus, visit: &Visit, context: Option<&ContextId>) -> Markup {
    let accepted =
        (visit.say("Accepted", "Przyjęte"), status.filed, in_context("/invoices?state=accepted".into(), context));
    // Only some installations ever have drafts or an inbox.
    let is_shown = |group: &&Unresolved| {
        !matches!(group, Unresolved::Waiting | Unresolved::Refused) || status.count(&[**group]) > 0
    };
    let figure =
        |group: &Unresolved| (group_name(*group, visit), status.count(&[*group]), list_link(*group, None, context));
    let figures = [accepted].into_iter().chain(Unresolved::VARIANTS.iter().filter(is_shown).map(figure));
    html! {
        section.verdict.(tone(status.health())) { h2 { (headline(status, visit)) } (why(status, visit, context)) }
        div.figures { @for (name, count, link) in figures {
            a.card.figure href=(link) { span { (name) } strong { (visit.language.number(count)) } }
        } }
    }
}
