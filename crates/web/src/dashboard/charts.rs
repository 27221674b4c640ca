//! Gauges and charts, as SVG.

use maud::{Markup, html};
use sluza_app::reports::WindowReport;
use sluza_domain::MinuteTraffic;

use super::visit::Visit;

pub(super) const CHART_HOURS: usize = 3;
const WIDTH: usize = CHART_HOURS * 60;
const HEIGHT: f64 = 100.0;

pub(super) fn gauge(name: &str, window: Option<WindowReport>) -> Markup {
    let Some(WindowReport { used, budget, .. }) = window else {
        return html! { div.gauge { span.reading { strong { "∞" } } span.name { (name) } } };
    };
    let percent = (u64::from(used) * 100).div_ceil(budget.max(1).into()).min(100);
    let tone = match percent {
        100 => "critical",
        80.. => "warning",
        _ => "busy",
    };
    html! {
        div.gauge.(tone) role="meter" aria-label=(name) aria-valuenow=(used) aria-valuemin="0" aria-valuemax=(budget) {
            svg viewBox="0 0 36 36" aria-hidden="true" {
                circle.track cx="18" cy="18" r="16" {}
                @if percent > 0 {
                    circle.fill cx="18" cy="18" r="16" pathLength="100" stroke-dasharray={ (percent) " 100" } {}
                }
            }
            span.reading { strong { (used) } small { "/" (budget) } }
            span.name { (name) }
        }
    }
}

/// The sliding hour's use against its budget and limit. `minutes` start an hour before the chart does.
pub(super) fn chart(
    visit: &Visit,
    minutes: &[MinuteTraffic],
    WindowReport { budget, limit, .. }: WindowReport,
) -> Markup {
    let used: Vec<u32> = minutes.windows(60).map(|hour| hour.iter().map(|minute| minute.calls).sum()).collect();
    let peak = used.iter().copied().max().unwrap_or(0);
    let y = |calls: u32| HEIGHT - f64::from(calls) * (HEIGHT - 2.0) / f64::from(peak.max(limit).max(1));
    let line: String = used.iter().enumerate().map(|(x, calls)| format!("{x},{:.1} ", y(*calls))).collect();
    let throttled = minutes.iter().skip(59).enumerate().filter(|(_, minute)| minute.throttled > 0);
    let label = format!(
        "{} {peak}/{limit}",
        visit.say("Calls in a sliding hour. Peak:", "Wywołania w ruchomej godzinie. Szczyt:")
    );
    html! { figure.chart {
        svg viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } preserveAspectRatio="none" role="img" aria-label=(label) {
            @for hour in 1..CHART_HOURS { path.grid d={ "M" (hour * 60) " 0V" (HEIGHT) } {} }
            path.limit d=(format!("M0 {:.1}H{WIDTH}", y(limit))) {}
            path.budget d=(format!("M0 {:.1}H{WIDTH}", y(budget))) {}
            polygon.area points={ "0," (HEIGHT) " " (line) (WIDTH) "," (HEIGHT) } {}
            polyline.line points=(line) {}
            @for (x, _) in throttled { path.throttled d={ "M" (x) " " (HEIGHT) "v-14" } {} }
        }
        div.axis aria-hidden="true" {
            @for ago in (1..=CHART_HOURS).rev() { span { "−" (ago) " h" } } span { (visit.say("now", "teraz")) }
        }
        figcaption {
            span.key.line { (visit.say("last hour's calls", "wywołania w godzinie")) }
            span.key.budget { (visit.say("budget ", "budżet ")) (budget) }
            span.key.limit { "limit " (limit) }
            span.key.throttled { "429" }
        }
    } }
}
