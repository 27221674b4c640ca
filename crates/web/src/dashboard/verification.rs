//! The verification of a month.

use maud::{Markup, html};
use sluza_app::messages::verification::{advice, facts, heading, named_cells, named_headings, sum_rows, title};
use sluza_app::overall_verdict;
use sluza_domain::sync::{Named, Verdict, Verification};
use sluza_domain::{ContextId, Directory};

use super::visit::{Visit, Visitor};
use super::{layout, lists};
use crate::problem::Problem;
use crate::service::{Identified, Shared};

fn tone(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Ok => "good",
        Verdict::Incomplete => "warning",
        Verdict::NeedsAttention => "critical",
    }
}

fn link(context: &ContextId, named: &Named) -> String {
    match (&named.id, &named.ksef_number) {
        (Some(id), _) => format!("/invoices/{id}"),
        (None, Some(number)) => format!("/archive/{}", sluza_domain::sync::Archived::id_of(context, number)),
        (None, None) => format!("/refusals?unresolved=true&context={context}"),
    }
}

fn section(visit: &Visit, directory: &Directory, found: &Verification) -> Markup {
    let (to, columns) = (visit.audience(), named_headings(visit.language));
    html! { section.verification id={ "verification-" (found.context) } {
        div.heading {
            h2 { (layout::context_link(directory, &found.context)) }
            span.pill.(tone(found.verdict())) { (visit.words(&found.verdict())) }
        }
        dl.card { @for (label, value) in facts(found, to) { dt { (label) } dd { (value) } } }
        (lists::sums(visit, visit.say("According to", "Według"), &sum_rows(found, visit.language)))
        @for (kind, findings) in &found.findings {
            p.note.warning { strong { (heading(*kind, findings, to)) ". " } (advice(*kind, visit.language)) }
            div.card.flush { table {
                thead { tr { @for name in columns { th scope="col" { (name) } } } }
                tbody { @for named in &findings.named { tr {
                    @let [number, others @ ..] = named_cells(named, to);
                    @let number = if number.is_empty() { "–" } else { &number };
                    th scope="row" { a href=(link(&found.context, named)) { (number) } }
                    @for (cell, name) in others.iter().zip(&columns[1..]) { td data-label=(name) { (cell) } }
                } } }
            } }
        }
    } }
}

pub(super) async fn page(service: Shared, caller: Identified, visit: Visitor) -> Result<Markup, Problem> {
    let (app, directory) = (&service.app, service.app.directory(&caller));
    let mut found = None;
    if let Some(month) = visit.param("month") {
        let _slot = service.export_slots.acquire(caller.name()).await;
        let mut verified = app.verify(&caller, visit.param("context"), Some(month)).await;
        verified.iter_mut().for_each(|all| all.sort_by_key(|one| std::cmp::Reverse(one.verdict())));
        found = Some(lists::or_mistake(&visit, verified)?);
    }
    let content = html! {
        h1 { (title(visit.language)) }
        p.lead { (visit.say(
            "Compares what Sluza filed with the archive of what KSeF holds, by KSeF number and hash.",
            "Porównuje faktury wysłane przez Sluzę z archiwum KSeF według numeru KSeF i skrótu.",
        )) }
        form.filters role="search" autocomplete="off" {
            (lists::input(&visit, "month", "month", visit.say("Month of issue", "Miesiąc wystawienia")))
            (lists::context_choice(&directory, &visit))
            div.actions {
                button.primary { (visit.say("Verify", "Zweryfikuj")) }
                button #pdf formaction="/verify.pdf" name="language" value=(<&str>::from(visit.language)) { "PDF" }
            }
        }
        @match found {
            None => {},
            Some(Err(mistake)) => (mistake),
            Some(Ok(found)) => {
                @let verdict = overall_verdict(&found);
                section #verdict .verdict.(tone(verdict)) { h2 { (visit.words(&verdict)) } }
                @for one in &found { (section(&visit, &directory, one)) }
            }
        }
    };
    Ok(layout::still_page(&visit, title(visit.language), content))
}
