//! Optional reports to Sentry: errors, alerts and panics. Only the fields that are listed here leave.

use std::fmt::Debug;
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context as _, bail};
use sentry::protocol::{Event, Level};
use sentry::transports::DefaultTransportFactory;
use sentry::{Client, ClientOptions};
use serde::Deserialize;
use tracing::field::{Field, Visit};
use tracing::{Metadata, Subscriber};
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::registry::LookupSpan;

const IDENTIFIERS_AND_STATES: [&str; 9] =
    ["alert", "kind", "context", "contexts", "invoice", "reason_code", "trace_id", "event", "tries"];
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

static CLIENT: OnceLock<Client> = OnceLock::new();

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SentrySettings {
    dsn: Option<String>,
    dsn_env: Option<String>,
}

impl SentrySettings {
    pub(crate) fn start(&self, environment: &str) -> anyhow::Result<()> {
        let dsn = match (&self.dsn, &self.dsn_env) {
            (Some(dsn), None) => dsn.clone(),
            (None, Some(name)) => crate::settings::variable_of("dsn_env", name)?,
            _ => bail!("[sentry] needs exactly one of dsn and dsn_env"),
        };
        let mut options = ClientOptions::new()
            .release(concat!("sluza@", env!("CARGO_PKG_VERSION")))
            .environment(environment.to_owned())
            .transport(DefaultTransportFactory);
        options.dsn = Some(dsn.trim().parse().ok().context("[sentry] has no valid DSN")?);
        if CLIENT.set(Client::with_options(options)).is_ok() {
            report_panics();
        }
        Ok(())
    }
}

/// A panic's message can quote anything, so only its place is reported.
fn report_panics() {
    let print = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        print(panic);
        let place = panic.location().map(ToString::to_string).unwrap_or_default();
        send(Event { message: Some(format!("a panic at {place}")), level: Level::Fatal, ..Event::default() });
        flush();
    }));
}

fn send(event: Event<'static>) {
    CLIENT.get().map(|client| client.capture_event(event, None));
}

pub(crate) fn flush() {
    CLIENT.get().map(|client| client.flush(Some(FLUSH_TIMEOUT)));
}

pub(crate) fn layer<S: Subscriber + for<'a> LookupSpan<'a>>() -> impl Layer<S> {
    let is_reported = |line: &Metadata<'_>| {
        let is_alert = *line.level() == tracing::Level::WARN && line.fields().field("alert").is_some();
        line.target().starts_with("sluza") && (is_alert || *line.level() == tracing::Level::ERROR)
    };
    Reporter.with_filter(filter_fn(is_reported).with_max_level_hint(tracing::Level::WARN))
}

struct Reporter;

impl<S: Subscriber> Layer<S> for Reporter {
    fn on_event(&self, line: &tracing::Event<'_>, _: Context<'_, S>) {
        let mut draft = Draft(Event::default());
        line.record(&mut draft);
        if let Some(kind) = draft.0.tags.get("kind") {
            // Each kind of alert is an issue of its own.
            (draft.0.message, draft.0.level) = (Some(format!("an alert fired: {kind}")), Level::Warning);
        }
        send(draft.0);
    }
}

struct Draft(Event<'static>);

impl Visit for Draft {
    fn record_str(&mut self, field: &Field, value: &str) {
        match field.name() {
            "message" => self.0.message = Some(value.to_owned()),
            name if IDENTIFIERS_AND_STATES.contains(&name) => drop(self.0.tags.insert(name.into(), value.into())),
            _ => {}
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}
