//! An invoice's attempts and changes in plain words, with the references that support asks for.

use jiff::Timestamp;
use maud::{Markup, html};
use sluza_app::History;
use sluza_domain::{AttemptRecord, ChangeKind, ChangeRecord, Dismissal, Incident, Outcome, Phase, SessionKind};

use super::layout;
use super::visit::Visit;

struct Entry {
    at: Timestamp,
    tone: &'static str,
    content: Markup,
}

pub(super) fn list(
    visit: &Visit,
    History { invoice, attempts, changes, incidents, successor, submitted_by, .. }: &History,
) -> Markup {
    let link = |id: &str, words: &str| html! { a href={ "/invoices/" (id) } { (words) } };
    let content = html! {
        strong { (visit.say("Submitted to Sluza, and stored", "Przekazana do Sluzy i zapisana")) }
        @if let Some(actor) = submitted_by { p { (visit.say("By ", "Przez: ")) (layout::actor(visit, &actor.name)) } }
        @if let Some(original) = &invoice.replaces {
            p {
                (link(original, visit.say(
                    "As the technical correction of a rejected invoice",
                    "Jako korekta techniczna odrzuconej faktury",
                )))
            }
        }
    };
    let mut entries = vec![Entry { at: invoice.created_at, tone: "quiet", content }];
    entries.extend(attempts.iter().map(|record| attempt(visit, record)));
    entries.extend(changes.iter().map(|record| change(visit, record)));
    entries.extend(incidents.iter().map(|record| incident(visit, record)));
    entries.extend(successor.as_ref().map(|successor| {
        let words = match invoice.is_offline {
            true => visit.say("Replaced by a technical correction", "Zastąpiona korektą techniczną"),
            false => visit.say("Replaced by another invoice", "Zastąpiona inną fakturą"),
        };
        // An older invoice becomes its successor by being sent again.
        let at = changes.iter().map(|change| change.at).fold(successor.created_at, Timestamp::max);
        Entry { at, tone: "busy", content: html! { strong { (link(&successor.id, words)) } } }
    }));
    entries.extend(invoice.dismissal.as_ref().map(|Dismissal { by, at }| {
        let words = visit.say("Dismissed by ", "Oznaczona jako załatwiona przez ");
        Entry { at: *at, tone: "quiet", content: html! { strong { (words) (layout::actor(visit, by)) } } }
    }));
    entries.sort_by_key(|entry| entry.at);
    html! {
        ol.timeline { @for entry in entries { li.(entry.tone) { small { (layout::time(entry.at)) } (entry.content) } } }
    }
}

fn attempt(visit: &Visit, record: &AttemptRecord) -> Entry {
    let way = match record.kind {
        SessionKind::Online => visit.say("online", "interaktywnie"),
        SessionKind::Batch => visit.say("in a batch", "w paczce"),
    };
    let (tone, outcome) = match record.outcome {
        Outcome::Packed if record.phase < Phase::Closing => {
            ("busy", visit.say("It is in a batch that has not left yet.", "Jest w paczce, która jeszcze nie wyszła."))
        }
        Outcome::Packed if record.phase == Phase::Closing => (
            "busy",
            visit.say("Its batch is uploaded, and is being closed.", "Jej paczka jest przesłana i trwa jej zamykanie."),
        ),
        Outcome::Packed => ("busy", visit.say("It waits for its batch's result.", "Czeka na wynik swojej paczki.")),
        Outcome::InFlight => ("busy", visit.say("It is being sent.", "Trwa wysyłanie.")),
        Outcome::Pending => ("busy", visit.say("KSeF has it, and is processing it.", "KSeF ją otrzymał i przetwarza.")),
        Outcome::Unknown => (
            "warning",
            visit.say(
                "No answer came. Sluza is finding out whether it arrived, and sends nothing until it knows.",
                "Odpowiedź nie nadeszła. Sluza ustala, czy faktura dotarła, i do tego czasu jej nie ponawia.",
            ),
        ),
        Outcome::Duplicate => (
            "warning",
            visit.say(
                "KSeF already holds this number. Sluza is comparing the two invoices.",
                "KSeF ma już ten numer. Sluza porównuje obie faktury.",
            ),
        ),
        Outcome::Accepted if record.detail.is_some() => (
            "good",
            visit.say(
                "The answer was unclear, so Sluza checked: KSeF has exactly this invoice.",
                "Odpowiedź była niejasna, więc Sluza sprawdziła: KSeF ma dokładnie tę fakturę.",
            ),
        ),
        Outcome::Accepted => ("good", visit.say("KSeF accepted it.", "KSeF ją przyjął.")),
        Outcome::Rejected => ("warning", visit.say("KSeF rejected it.", "KSeF ją odrzucił.")),
        Outcome::Failed => (
            "warning",
            visit.say(
                "KSeF showed that it was not filed, so another attempt is safe.",
                "KSeF wykazał, że nie została przyjęta, więc kolejna próba jest bezpieczna.",
            ),
        ),
        Outcome::Unsent => (
            "quiet",
            visit.say(
                "It never reached KSeF, so this attempt is not used up.",
                "Nie dotarła do KSeF, więc ta próba się nie liczy.",
            ),
        ),
    };
    let references = [
        ("Status", record.status.map(|status| status.to_string())),
        (visit.say("429 replies", "Kody 429"), Some(record.throttled.to_string()).filter(|_| record.throttled > 0)),
        (visit.say("Note", "Uwaga"), record.detail.as_deref().map(|detail| visit.words(detail))),
        (visit.say("Session", "Sesja"), record.session.as_ref().map(ToString::to_string)),
        (visit.say("Reference", "Numer referencyjny"), record.reference.as_ref().map(ToString::to_string)),
        (visit.say("Trace id", "Id śledzenia"), record.trace_id.clone()),
    ];
    let content = html! {
        strong { (visit.say("Attempt ", "Próba ")) (record.number) ", " (way) }
        p { (outcome) }
        dl.references {
            @for (name, value) in references { @if let Some(value) = value { dt { (name) } dd { (value) } } }
        }
    };
    Entry { at: record.started_at, tone, content }
}

fn incident(visit: &Visit, Incident { id, at }: &Incident) -> Entry {
    let headline =
        visit.say("KSeF's security service blocked a call", "Mechanizm bezpieczeństwa KSeF zablokował wywołanie");
    let content = html! {
        strong { (headline) }
        p { (visit.say("Sluza tries again by itself.", "Sluza sama ponawia próby.")) }
        dl.references { dt { (visit.say("Incident id", "Id incydentu")) } dd { (id) } }
    };
    Entry { at: *at, tone: "warning", content }
}

fn change(visit: &Visit, record: &ChangeRecord) -> Entry {
    let (tone, what) = match record.kind {
        ChangeKind::Accepted => ("good", visit.say("Accepted, with a KSeF number", "Przyjęta, z numerem KSeF")),
        ChangeKind::UpoStored => ("good", visit.say("The UPO is stored", "UPO zapisane")),
        ChangeKind::Rejected => ("warning", visit.say("Rejected", "Odrzucona")),
        ChangeKind::Blocked => ("critical", visit.say("Blocked", "Zablokowana")),
        ChangeKind::Cancelled => ("quiet", visit.say("Cancelled", "Anulowana")),
        ChangeKind::Skipped => ("quiet", visit.say("Skipped", "Pominięta")),
        ChangeKind::IssuedOffline => ("busy", visit.say("Issued offline", "Wystawiona offline")),
        ChangeKind::Resumed => ("busy", visit.say("Resumed", "Wznowiona")),
    };
    let content = html! {
        strong {
            (what) @if let Some(actor) = &record.actor { (visit.say(" by ", " przez ")) (layout::actor(visit, actor)) }
        }
        @if let Some(reason) = &record.reason { p { (visit.words(&reason.code)) "." } }
    };
    Entry { at: record.at, tone, content }
}
