//! What every request goes through: faults, then the token, the quotas and the permission, then its handler.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response};
use rand::RngExt;
use serde::de::DeserializeOwned;

use crate::auth::Login;
use crate::config::Contract;
use crate::replies::{Answer, Problem, html_page, invalid, with_header};
use crate::routes::{Route, route};
use crate::world::{Event, World};
use crate::{CallRecord, Delivery, Effect, Fault, Operation};

const DEPRECATED_SINCE: &str = "@1794787200";
const SUNSET: &str = "Tue, 15 Jun 2027 00:00:00 GMT";

/// A request that has been routed.
pub(crate) struct Call<'a> {
    pub(crate) request: &'a Request<Bytes>,
    pub(crate) route: Route<'a>,
    pub(crate) ip: IpAddr,
    fault: Option<&'a Fault>,
}

impl Call<'_> {
    /// The fault that struck this call, if it has this effect.
    pub(crate) fn fault(&self, effect: Effect) -> Option<&Fault> {
        self.fault.filter(|fault| fault.effect == effect)
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.request.headers().get(name)?.to_str().ok()
    }

    pub(crate) fn bearer(&self) -> Option<&str> {
        self.header("authorization")?.strip_prefix("Bearer ")
    }

    pub(crate) fn query(&self, name: &str) -> Option<String> {
        let mut pairs = url::form_urlencoded::parse(self.request.uri().query()?.as_bytes());
        pairs.find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
    }

    pub(crate) fn page_size(&self, largest: usize) -> Result<usize, Problem> {
        let size = self.query("pageSize").map_or(Some(10), |size| size.parse().ok());
        size.filter(|size| (10..=largest).contains(size))
            .ok_or_else(|| invalid(format!("pageSize must be from 10 to {largest}")))
    }

    pub(crate) fn json<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        serde_json::from_slice(self.request.body()).map_err(|error| {
            if error.is_data() { invalid(error) } else { Problem::BadRequest(21001, error.to_string()) }
        })
    }
}

impl World {
    pub(crate) fn receive(&mut self, request: Request<Bytes>, ip: IpAddr) -> Delivery {
        let at_once = |reply: Option<Response<Bytes>>| Delivery { reply, delay: Duration::ZERO };
        let exists = |route: &Route<'_>| route.operation.is_in(self.config.contract);
        let Some(route) = route(request.method(), request.uri().path()).filter(exists) else {
            let answer = self.control(&request);
            return at_once(Some(self.render(answer, &request)));
        };
        let fault = self.draw_fault(Some(route.operation));
        let call = Call { request: &request, route, ip, fault: fault.as_ref() };
        let Some(fault) = &fault else { return at_once(Some(self.serve(&call, false))) };

        if matches!(fault.effect, Effect::LoseReply | Effect::BadGatewayAfter | Effect::ServerErrorAfter) {
            self.serve(&call, false);
        }
        at_once(match fault.effect {
            Effect::LoseRequest | Effect::LoseReply => None,
            Effect::LateRequest => {
                self.schedule(fault.duration(), Event::LateRequest(Box::new(request), ip));
                None
            }
            Effect::SlowReply => return Delivery { reply: Some(self.serve(&call, false)), delay: fault.duration() },
            Effect::BadGateway | Effect::BadGatewayAfter => Some(html_page(502, "502 Bad Gateway")),
            Effect::Unavailable => Some(html_page(503, "503 Service Unavailable")),
            Effect::FirewallPage => Some(html_page(200, "Request Rejected")),
            Effect::ServerError | Effect::ServerErrorAfter => Some(self.render(Err(Problem::Internal), &request)),
            Effect::Warning => {
                Some(with_header(self.serve(&call, false), "x-system-warning", "[sandbox]: a warning, as asked for"))
            }
            _ => Some(self.serve(&call, false)),
        })
    }

    pub(crate) fn serve_late(&mut self, request: &Request<Bytes>, ip: IpAddr) {
        if let Some(route) = route(request.method(), request.uri().path()) {
            self.serve(&Call { request, route, ip, fault: None }, true);
        }
    }

    fn serve(&mut self, call: &Call<'_>, is_late: bool) -> Response<Bytes> {
        let mut record = CallRecord {
            at: self.now,
            operation: call.route.operation,
            context: String::new(),
            counter: String::new(),
            status: 0,
            throttle: None,
            retry_after: None,
            is_late,
            request_id: call.header("x-request-id").map(str::to_owned),
        };
        let answer = self.admit(call, &mut record).and_then(|login| match login {
            Some(login) => self.dispatch(call, &login),
            None => self.dispatch_anonymous(call),
        });
        let mut reply = self.render(answer, call.request);
        if self.is_deprecated(call.route.operation) {
            reply = with_header(with_header(reply, "deprecation", DEPRECATED_SINCE), "sunset", SUNSET);
        }
        record.status = reply.status().as_u16();
        tracing::debug!(operation = %record.operation, context = record.context, status = record.status, "served");
        self.calls.push(record);
        reply
    }

    fn is_deprecated(&self, operation: Operation) -> bool {
        self.config.contract == Contract::V2_10 && operation == Operation::LoginStatus
    }

    fn admit(&mut self, call: &Call<'_>, record: &mut CallRecord) -> Result<Option<Arc<Login>>, Problem> {
        let operation = call.route.operation;
        if self.is_deprecated(operation) && self.config.is_after_sunset {
            return Err(Problem::Gone);
        }
        let login = if operation.needs_access_token() { Some(self.authenticate(call)?) } else { None };
        record.context = login.as_ref().map(|login| login.context.clone()).unwrap_or_default();
        if let Some(counter) = self.quotas.counter_of(operation) {
            let forced = call.fault(Effect::Throttle).map(Fault::duration);
            let verdict = self.quotas.admit(&record.context, call.ip, &counter, forced, self.now);
            record.counter = counter;
            if let Err((throttle, retry_after)) = verdict {
                (record.throttle, record.retry_after) = (Some(throttle), Some(retry_after));
                return Err(Problem::Throttled { retry_after });
            }
        }
        if let Some(refusal) = call.fault.and_then(|fault| fault.refusal(call.ip)) {
            return Err(refusal);
        }
        match (operation.permissions(), &login) {
            (needed @ [_, ..], Some(login)) if !needed.iter().any(|one| login.permissions.contains(one)) => {
                Err(Problem::MissingPermission(needed))
            }
            _ => Ok(login),
        }
    }

    fn dispatch_anonymous(&mut self, call: &Call<'_>) -> Answer {
        match call.route.operation {
            Operation::PublicKeys => Ok(self.public_keys()),
            Operation::Challenge => Ok(self.challenge(call)),
            Operation::TokenLogin => self.token_login(call),
            Operation::XadesLogin => self.xades_login(call),
            Operation::LoginStatus | Operation::LoginStatusRev2 => self.login_status(call),
            Operation::Redeem => self.redeem(call),
            Operation::Refresh => self.refresh(call),
            Operation::UploadPart => Ok(self.upload_part(call)),
            Operation::DownloadUpo => Ok(self.download_upo(call)),
            Operation::DownloadPart => Ok(self.download_part(call)),
            _ => Err(Problem::Unauthorized),
        }
    }

    fn dispatch(&mut self, call: &Call<'_>, login: &Arc<Login>) -> Answer {
        match call.route.operation {
            Operation::Logout => Ok(self.logout(login)),
            Operation::TokenStatusRev2 => self.token_status(call, login),
            Operation::OwnGrants => self.own_grants(call, login),
            Operation::CertificateLimits => self.certificate_limits(login),
            Operation::EnrolmentData => Self::enrolment_data(login),
            Operation::Enrol => self.enrol(call, login),
            Operation::EnrolmentStatus => self.enrolment_status(call, login),
            Operation::RetrieveCertificate => self.retrieve_certificates(call, login),
            Operation::ListCertificates => self.query_certificates(call, login),
            Operation::RevokeCertificate => self.revoke_certificate(call, login),
            Operation::RateLimits => Ok(self.rate_limits(login)),
            Operation::SetRateLimits | Operation::ResetRateLimits => self.change_rate_limits(call, login),
            Operation::ContextLimits => Ok(self.context_limits(login)),
            Operation::SetContextLimits | Operation::ResetContextLimits => self.change_context_limits(call, login),
            Operation::OpenOnline => self.open_online(call, login),
            Operation::Send => self.send(call, login),
            Operation::CloseOnline => self.close_online(call, login),
            Operation::OpenBatch => self.open_batch(call, login),
            Operation::CloseBatch => self.close_batch(call, login),
            Operation::ListSessions => self.list_sessions(call, login),
            Operation::SessionStatus => self.session_status(call, login),
            Operation::ListInvoices | Operation::ListFailed => self.list_invoices(call, login),
            Operation::InvoiceStatus => self.invoice_status(call, login),
            Operation::InvoiceUpo | Operation::SessionUpo => self.upo(call, login),
            Operation::QueryMetadata => self.query_metadata(call, login),
            Operation::DownloadInvoice => self.download_invoice(call, login),
            Operation::StartExport => self.start_export(call, login),
            Operation::ExportStatus => self.export_status(call, login),
            Operation::CreateCollectiveId => self.create_collective_id(call, login),
            Operation::QueryCollectiveIds => self.query_collective_ids(call, login),
            Operation::CollectiveIdInvoices => self.collective_id_invoices(call, login),
            Operation::CollectiveIdsOfInvoice => self.collective_ids_of_invoice(call, login),
            _ => self.dispatch_anonymous(call),
        }
    }

    fn render(&mut self, answer: Answer, request: &Request<Bytes>) -> Response<Bytes> {
        answer.unwrap_or_else(|problem| {
            problem.into_reply(request, self.now, &format!("{:032x}", self.rng.random::<u128>()))
        })
    }
}
