//! The routes under `/sandbox/`, which KSeF does not have: the ledger and the switches.

use bytes::Bytes;
use http::Request;

use crate::Fault;
use crate::replies::{Answer, Problem, empty, invalid, json_reply, xml_reply};
use crate::world::World;

impl World {
    pub(crate) fn control(&mut self, request: &Request<Bytes>) -> Answer {
        let path = request.uri().path().strip_prefix("/sandbox/").ok_or(Problem::NotFound)?;
        match (request.method().as_str(), path.split_once('/').unwrap_or((path, ""))) {
            ("GET", ("ledger", "")) => return Ok(json_reply(200, &self.ledger())),
            ("GET", ("calls", "")) => return Ok(json_reply(200, &self.calls)),
            ("GET", ("faults", "")) => return Ok(json_reply(200, &self.faults)),
            ("GET", ("invoices", "")) => return Ok(json_reply(200, &self.holdings())),
            ("GET", ("invoices", number)) => {
                return Ok(xml_reply(self.held_as(number).ok_or(Problem::NotFound)?.bytes.clone()));
            }
            ("POST", ("invoices", "")) => {
                let planted = self.plant(request.body().clone(), request.uri().query() == Some("malformed"));
                let number = planted.ok_or_else(|| invalid("the body is not an invoice"))?;
                return Ok(json_reply(201, &serde_json::json!({ "ksef_number": number })));
            }
            ("POST", ("faults", "")) => {
                let fault: Fault = serde_json::from_slice(request.body()).map_err(invalid)?;
                self.faults.push(fault.checked().map_err(invalid)?);
            }
            ("POST", ("grants", "")) => return self.grant(request.body()),
            ("DELETE", ("faults", "")) => self.faults.clear(),
            ("POST", ("rotate-keys", "")) => self.key_generation += 1,
            _ => return Err(Problem::NotFound),
        }
        Ok(empty(204))
    }
}
