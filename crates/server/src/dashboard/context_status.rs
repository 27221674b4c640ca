//! Where a context stands: is everything filed, and if not, why?

use std::collections::BTreeMap;
use std::time::Duration;

use maud::{Markup, html};
use sluza_store::{ApiKey, BacklogCount, Measure, Stage, StoreError};

use super::layout;
use super::visit::Visit;
use crate::alerts::words;
use crate::service::Service;

#[derive(Clone, Default)]
pub(super) struct ContextStatus {
    backlog: Vec<BacklogCount>,
    /// The code of what its filing waits for, and for how long yet.
    waiting: Option<(String, Duration)>,
    pub(super) filed: usize,
}

/// From the gravest down.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Verdict {
    Blocked,
    Rejected,
    HeldUp,
    Filing,
    Filed,
}

impl Verdict {
    pub(super) fn tone(self) -> &'static str {
        match self {
            Self::Blocked => "critical",
            Self::Rejected | Self::HeldUp => "warning",
            Self::Filing => "busy",
            Self::Filed => "good",
        }
    }

    pub(super) fn pill(self, visit: &Visit) -> Markup {
        let name = match self {
            Self::Blocked | Self::Rejected => visit.say("Needs you", "Wymaga uwagi"),
            Self::HeldUp => visit.say("Held up", "Wstrzymane"),
            Self::Filing => visit.say("Filing", "Wysyłanie"),
            Self::Filed => visit.say("All filed", "Wysłane"),
        };
        html! { span.pill.(self.tone()) { (name) } }
    }
}

impl ContextStatus {
    /// For each context that the key sees, also one that has left the settings with work unfinished, or that
    /// only the pacing proxy knows.
    pub(super) async fn all(service: &Service, key: &ApiKey) -> Result<BTreeMap<String, Self>, StoreError> {
        let store = service.store();
        let mut all: BTreeMap<String, Self> =
            service.contexts_of(key).into_iter().map(|id| (id, Self::default())).collect();
        for backlog_count in store.backlog().await?.into_iter().filter(|backlog_count| key.sees(&backlog_count.context))
        {
            all.entry(backlog_count.context.clone()).or_default().backlog.push(backlog_count);
        }
        for context in crate::LimitReport::paced_contexts(store).await?.into_iter().filter(|context| key.sees(context))
        {
            all.entry(context).or_default();
        }
        for (context, waiting) in store.waits().await? {
            all.entry(context).and_modify(|own| own.waiting = Some((waiting.code, waiting.until.since(store.now()))));
        }
        store.count_changes().await?;
        for (series, total) in
            store.totals(Measure::Attempts).await?.into_iter().filter(|(one, _)| one.labels == "accepted")
        {
            all.entry(series.context).and_modify(|own| own.filed += total.count as usize);
        }
        Ok(all)
    }

    pub(super) fn together<'a>(all: impl Iterator<Item = &'a Self>) -> Self {
        all.fold(Self::default(), |mut sum, one| {
            sum.backlog.extend(one.backlog.iter().cloned());
            sum.filed += one.filed;
            if !sum.is_held_up() && one.waiting.is_some() {
                sum.waiting.clone_from(&one.waiting);
            }
            sum
        })
    }

    pub(super) fn count(&self, stages: &[Stage]) -> usize {
        self.backlog
            .iter()
            .filter(|backlog_count| stages.contains(&backlog_count.stage))
            .map(|backlog_count| backlog_count.count)
            .sum()
    }

    pub(super) fn under_way(&self) -> usize {
        self.count(&[Stage::Send, Stage::Status, Stage::Unknown])
    }

    pub(super) fn needing_attention(&self) -> usize {
        self.count(&[Stage::Blocked, Stage::Rejected])
    }

    fn is_held_up(&self) -> bool {
        self.waiting.as_ref().is_some_and(|(code, _)| !matches!(code.as_str(), "processing" | "batch_spacing"))
    }

    pub(super) fn verdict(&self) -> Verdict {
        match () {
            () if self.count(&[Stage::Blocked]) > 0 => Verdict::Blocked,
            () if self.count(&[Stage::Rejected]) > 0 => Verdict::Rejected,
            () if self.under_way() == 0 => Verdict::Filed,
            () if self.is_held_up() => Verdict::HeldUp,
            () => Verdict::Filing,
        }
    }

    /// A line for each reason that something is not filed.
    pub(super) fn why(&self, visit: &Visit) -> Markup {
        let mut reasons: BTreeMap<(Stage, &str), usize> = BTreeMap::new();
        for backlog_count in &self.backlog {
            backlog_count
                .reason_code
                .iter()
                .for_each(|code| *reasons.entry((backlog_count.stage, code)).or_default() += backlog_count.count);
        }
        html! { ul.why {
            @for ((_, code), count) in reasons {
                li { (words::reason(code, visit.language)) " (" (visit.language.invoices(count)) ")" }
            }
            @if self.under_way() > 0 { li { (self.wait(visit)) } }
        } }
    }

    fn wait(&self, visit: &Visit) -> Markup {
        let (code, left) = self.waiting.clone().unwrap_or_default();
        let (cause, group) = code.split_once(' ').unwrap_or((&code, ""));
        let words = match cause {
            "retry" => visit.say("A call failed; the next try is in", "Wywołanie się nie udało; kolejna próba za"),
            "batch_spacing" => visit.say("The next batch leaves in", "Następna paczka wyjdzie za"),
            "quota" => visit.say("The budget is used up; it has room in", "Budżet wyczerpany; zwolni się za"),
            "pause" => visit.say("KSeF answered 429; the pause ends in", "KSeF odpowiedział 429; koniec przerwy za"),
            "breaker" => {
                visit.say("KSeF is not answering; the next probe is in", "KSeF nie odpowiada; kolejna próba za")
            }
            _ if self.count(&[Stage::Unknown]) > 0 => {
                return html! { (visit.say("Finding out whether a send arrived", "Ustalanie, czy wysyłka dotarła")) };
            }
            _ if self.count(&[Stage::Status]) > 0 => {
                return html! { (visit.say("KSeF is processing", "KSeF przetwarza")) };
            }
            _ => return html! { (visit.say("On the way to KSeF", "W drodze do KSeF")) },
        };
        html! { (words) " " (layout::countdown(left)) @if !group.is_empty() { " " code { (group) } } }
    }

    /// The answer at a glance, and four figures. `filter` narrows their links to a context.
    pub(super) fn summary(&self, visit: &Visit, filter: &str) -> Markup {
        let (language, verdict) = (visit.language, self.verdict());
        let headline = match verdict {
            Verdict::Filed => visit.say("Everything is filed", "Wszystko wysłane").to_owned(),
            Verdict::Filing | Verdict::HeldUp => {
                format!("{}: {}", visit.say("On the way", "W drodze"), language.invoices(self.under_way()))
            }
            Verdict::Blocked | Verdict::Rejected => {
                format!("{}: {}", visit.say("Needs you", "Wymaga uwagi"), language.invoices(self.needing_attention()))
            }
        };
        let figures = [
            (visit.say("Accepted", "Przyjęte"), self.filed, "accepted"),
            (visit.say("Queued", "W kolejce"), self.count(&[Stage::Send]), "queued"),
            (visit.say("Submitting", "W trakcie"), self.count(&[Stage::Status, Stage::Unknown]), "submitting"),
            (visit.say("Blocked", "Zablokowane"), self.count(&[Stage::Blocked]), "blocked"),
            (visit.say("Rejected", "Odrzucone"), self.count(&[Stage::Rejected]), "rejected"),
        ];
        html! {
            section.verdict.(verdict.tone()) { h2 { (headline) } (self.why(visit)) }
            div.figures { @for (name, count, state) in figures {
                a.card.figure href={ "/invoices?state=" (state) (filter) } {
                    span { (name) } strong { (language.number(count)) }
                }
            } }
        }
    }
}
