//! Standard output: reports as lines of text, JSON or CSV, and a count of them by state.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, BufWriter, Stdout, Write};

use jiff::Timestamp;
use serde::Serialize;
use sluza_app::messages::archive::sum_headings;
use sluza_app::reports::{RefusalReport, Report};
use sluza_app::spreadsheet::{Cell, Spreadsheet};
use sluza_app::{Audience, Channel, Language, Wording};
use sluza_domain::{InvoiceRecord, Refusal, State};
use sluza_invoice::in_warsaw;

use crate::cli::WaitArgs;
use crate::exit::Exit;

const CSV_COLUMNS: [&str; 13] = [
    "id",
    "context",
    "source_id",
    "file",
    "number",
    "state",
    "ksef_number",
    "accepted_at",
    "reason_code",
    "reason",
    "deadline",
    "replaced_by",
    "jpk_marker",
];

pub(crate) struct Output {
    sink: Sink,
    totals: Totals,
}

/// How many reports had each state.
#[derive(Default)]
pub(crate) struct Totals(BTreeMap<&'static str, usize>);

impl Totals {
    /// Counts as rejected only what the overview does. The others were replaced or dismissed.
    pub(crate) fn with_resolved_apart(mut self, resolved: usize) -> Self {
        self.0.entry(State::Rejected.into()).and_modify(|count| *count -= resolved);
        self.0.insert("replaced or dismissed", resolved);
        self.0.retain(|_, count| *count > 0);
        self
    }

    pub(crate) fn exit(&self, wait: &WaitArgs) -> Exit {
        let has = |states: &[State]| states.iter().any(|state| self.0.contains_key(<&str>::from(state)));
        if has(&[State::Rejected, State::Blocked]) {
            Exit::Refused
        } else if has(&[State::Waiting, State::Queued, State::Submitting]) && !wait.no_wait {
            Exit::Pending
        } else {
            Exit::Done
        }
    }
}

/// Such as "12 accepted, 14 rejected".
impl fmt::Display for Totals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(|(state, count)| format!("{count} {state}")).collect::<Vec<_>>().join(", "))
    }
}

/// A reader that has gone, such as `head`, must not change the exit status.
fn unless_reader_left(written: io::Result<()>) -> io::Result<()> {
    written.or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}

enum Sink {
    Text(BufWriter<Stdout>),
    Json(BufWriter<Stdout>),
    Csv(Box<Spreadsheet<Stdout>>),
}

impl Output {
    pub(crate) fn new(json: bool) -> Self {
        let stdout = BufWriter::with_capacity(64 << 10, io::stdout());
        Self { sink: if json { Sink::Json(stdout) } else { Sink::Text(stdout) }, totals: Totals::default() }
    }

    pub(crate) fn csv() -> io::Result<Self> {
        Ok(Self {
            sink: Sink::Csv(Box::new(Spreadsheet::start(io::stdout(), &CSV_COLUMNS)?)),
            totals: Totals::default(),
        })
    }

    pub(crate) fn write(&mut self, report: &Report) -> io::Result<()> {
        *self.totals.0.entry(report.state).or_default() += 1;
        let written = match &mut self.sink {
            Sink::Text(out) if report.attempts.is_some() => write_details(out, report),
            Sink::Text(out) => write_line(out, report),
            Sink::Json(out) => write_json(out, report),
            Sink::Csv(out) => {
                let Report { id, context, source_id, file, number, ksef_number, reason_code, reason, .. } = report;
                let accepted_at = &report.accepted_at.map(|at| in_warsaw(at).strftime("%Y-%m-%d %H:%M:%S").to_string());
                let state = &Some(report.state.to_owned());
                let cells =
                    [id, context, source_id, file, number, state, ksef_number, accepted_at, reason_code, reason];
                let deadline = Cell::Plain(report.deadline.map(|day| day.to_string()).unwrap_or_default());
                let texts = cells.map(|cell| Cell::Text(cell.as_deref())).into_iter();
                out.write(texts.chain([
                    deadline,
                    Cell::Text(report.replaced_by.as_deref()),
                    Cell::Text(report.jpk_marker),
                ]))
            }
        };
        unless_reader_left(written)
    }

    pub(crate) fn write_invoice(&mut self, invoice: InvoiceRecord) -> io::Result<()> {
        self.write(&Report::new(invoice, Channel::CommandLine))
    }

    pub(crate) fn finish(mut self) -> io::Result<Totals> {
        let flushed = match &mut self.sink {
            Sink::Text(out) | Sink::Json(out) => out.flush(),
            Sink::Csv(out) => out.flush(),
        };
        unless_reader_left(flushed).map(|()| self.totals)
    }
}

pub(crate) fn print_refusals(refusals: Vec<Refusal>, as_json: bool) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout());
    let mut print = |report: RefusalReport| {
        if as_json {
            return write_json(&mut out, &report);
        }
        let RefusalReport { id, file, number, state, reason_code, reason, .. } = &report;
        writeln!(out, "{state:<10}  {:<20}  {id:<36}  {}", printable(number.as_deref()), printable(Some(file)))?;
        writeln!(out, "{:<10}  {reason_code}: {}", "", printable(Some(reason)))
    };
    let printed = refusals.into_iter().try_for_each(|refusal| print(RefusalReport::new(refusal, Channel::Inbox)));
    unless_reader_left(printed.and_then(|()| out.flush()))
}

pub(crate) fn write_json(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    out.write_all(b"\n")
}

/// Keeps users' text from controlling the terminal or breaking a line.
pub(crate) fn printable(text: Option<&str>) -> Cow<'_, str> {
    let show = |c: char| if c.is_control() { format!("U+{:04X}", u32::from(c)) } else { c.to_string() };
    match text {
        None => "-".into(),
        Some(text) if text.contains(char::is_control) => text.chars().map(show).collect::<String>().into(),
        Some(text) => text.into(),
    }
}

/// Its lines, with a heading unless it has no rows.
pub(crate) fn sums_table(rows: &[(&str, [String; 6])]) -> impl Iterator<Item = String> {
    let heading = ("", sum_headings(Language::English).map(str::to_owned));
    let all = Vec::from_iter(rows.first().map(|_| heading).into_iter().chain(rows.iter().cloned()));
    all.into_iter().map(|(name, [currency, count, net, vat, gross, due])| {
        format!("{name:<16} {:<8} {count:>8} {net:>16} {vat:>16} {gross:>16} {due:>16}", printable(Some(&currency)))
    })
}

pub(crate) fn english(message: &impl Wording) -> String {
    message.words(Audience::COMMAND_LINE)
}

pub(crate) fn warsaw_time(instant: Timestamp) -> String {
    in_warsaw(instant).strftime("%Y-%m-%d %H:%M:%S %Z").to_string()
}

fn write_line(out: &mut impl Write, report: &Report) -> io::Result<()> {
    let (number, file) =
        (printable(report.number.as_deref()), printable(report.file.as_deref().or(report.source_id.as_deref())));
    let handle = printable(report.ksef_number.as_deref().or(report.id.as_deref()));
    writeln!(out, "{:<10}  {number:<20}  {handle:<36}  {file}", report.state)?;
    if report.reason.is_some() {
        writeln!(
            out,
            "{:<10}  {}: {}",
            "",
            printable(report.reason_code.as_deref()),
            printable(report.reason.as_deref())
        )?;
    }
    for finding in report.findings.iter().skip(1) {
        writeln!(out, "{:<10}  {}: {}", "", finding.code, finding.message)?;
    }
    for warning in &report.warnings {
        writeln!(out, "{:<10}  warning: {}", "", warning.message)?;
    }
    if let Some(correction) = &report.replaced_by {
        writeln!(out, "{:<10}  replaced by: {correction}", "")?;
    } else if report.ksef_number.is_none() && report.state != <&str>::from(State::Cancelled) {
        let lines = [
            ("deadline", &report.deadline.map(|day| day.to_string())),
            ("code I", &report.qr_invoice),
            ("code II", &report.qr_certificate),
            ("next", &report.next_step),
            ("dismissed by", &report.dismissed_by),
        ];
        for (name, text) in lines.iter().filter_map(|(name, text)| Some((name, text.as_ref()?))) {
            writeln!(out, "{:<10}  {name}: {text}", "")?;
        }
    }
    if let Some(note) = &report.note {
        writeln!(out, "{:<10}  note: {note}", "")?;
    }
    Ok(())
}

fn write_details(out: &mut impl Write, report: &Report) -> io::Result<()> {
    let mut field = |name: &str, value: &Option<String>| match value {
        Some(_) => writeln!(out, "{name:<14} {}", printable(value.as_deref())),
        None => Ok(()),
    };
    field("Invoice", &report.number)?;
    field("Id", &report.id)?;
    field("Context", &report.context)?;
    field("File", &report.file)?;
    field("Source id", &report.source_id)?;
    field("Submitted by", &report.submitted_by)?;
    field("SHA-256", &report.hash)?;
    field("State", &Some(report.state.to_owned()))?;
    field("Reason", &report.reason)?;
    field("Next", &report.next_step)?;
    field("Waiting for", &report.waiting_for)?;
    field("Next try", &report.waiting_until.map(warsaw_time))?;
    field("KSeF number", &report.ksef_number)?;
    field("Accepted", &report.accepted_at.map(warsaw_time))?;
    field("UPO", &report.upo_stored.map(|stored| if stored { "stored" } else { "not stored yet" }.to_owned()))?;
    field("Invoicing mode", &report.invoicing_mode.map(str::to_owned))?;
    field("Deadline", &report.deadline.map(|day| day.to_string()))?;
    field("Code I", &report.qr_invoice)?;
    field("Code II", &report.qr_certificate)?;
    field("Replaces", &report.replaces)?;
    field("Replaced by", &report.replaced_by)?;
    field("Dismissed by", &report.dismissed_by)?;
    report.incident_ids.iter().try_for_each(|id| field("Incident id", &Some(id.clone())))?;
    for attempt in report.attempts.iter().flatten() {
        let status = attempt.status.map(|status| format!(" (status {status})")).unwrap_or_default();
        let headline =
            format!("{}{status}, {}, started {}", attempt.outcome, attempt.mode, warsaw_time(attempt.started_at));
        field(&format!("Attempt {}", attempt.number), &Some(headline))?;
        field("  Session", &attempt.session_reference)?;
        field("  Reference", &attempt.invoice_reference)?;
        field("  Note", &attempt.detail)?;
        field("  429s", &(attempt.throttled > 0).then(|| attempt.throttled.to_string()))?;
        field("  Trace id", &attempt.trace_id)?;
    }
    writeln!(out)
}
