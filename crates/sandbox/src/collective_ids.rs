//! Collective identifiers: making one, and the three ways to read them.

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::auth::Login;
use crate::gate::Call;
use crate::holdings::Subject;
use crate::replies::{Answer, Problem, invalid, json_reply};
use crate::world::World;

const MAX_INVOICES: usize = 500;
const MAX_IDS_OF_AN_INVOICE: usize = 132;
const LONGEST_SPAN: SignedDuration = SignedDuration::from_hours(100 * 24);

#[derive(Clone, Debug, Serialize)]
pub struct CollectiveId {
    pub identifier: String,
    pub context: String,
    pub created_at: Timestamp,
    pub invoices: Vec<Member>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Member {
    pub ksef_number: String,
    payment: Option<Value>,
    description: Option<String>,
}

#[derive(Deserialize)]
struct Creation {
    invoices: Vec<Member>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Query {
    collective_identifier_number: Option<String>,
    date_created_from: Timestamp,
    date_created_to: Timestamp,
    invoice_count_from: Option<usize>,
    invoice_count_to: Option<usize>,
    created_in_current_context: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Named {
    collective_identifier_numbers: Vec<String>,
}

impl CollectiveId {
    fn has(&self, ksef_number: &str) -> bool {
        self.invoices.iter().any(|member| member.ksef_number == ksef_number)
    }

    fn row(&self, login: &Login) -> Value {
        json!({
            "collectiveIdentifierNumber": self.identifier, "dateCreated": self.created_at,
            "createdInCurrentContext": self.context == login.context,
        })
    }
}

fn page(call: &Call<'_>, name: &str, largest: usize, rows: Vec<Value>) -> Answer {
    let (size, token) = (call.page_size(largest)?, call.header("x-continuation-token"));
    let start: usize = token.map_or(Ok(0), str::parse).map_err(|_| Problem::BadRequest(21418, String::new()))?;
    let next = Some(start.saturating_add(size)).filter(|next| *next < rows.len()).map(|next| next.to_string());
    let rows: Vec<Value> = rows.into_iter().skip(start).take(size).collect();
    Ok(json_reply(200, &json!({ name: rows, "continuationToken": next })))
}

impl World {
    pub(crate) fn create_collective_id(&mut self, call: &Call<'_>, login: &Login) -> Answer {
        let Creation { invoices } = call.json()?;
        if !(2..=MAX_INVOICES).contains(&invoices.len()) {
            return Err(invalid(format!("there must be from 2 to {MAX_INVOICES} invoices")));
        }
        let (seller, mut seen) = (invoices[0].ksef_number.get(..10).unwrap_or_default().to_owned(), HashSet::new());
        let roles = [Subject::Seller, Subject::Buyer, Subject::Third, Subject::Authorized];
        for Member { ksef_number, .. } in &invoices {
            let is_party =
                self.held_as(ksef_number).is_some_and(|held| roles.iter().any(|role| held.has_role(login, *role)));
            let uses = self.collective_ids.iter().filter(|own| own.context == login.context && own.has(ksef_number));
            let code = match () {
                () if !seen.insert(ksef_number) => 71005,
                () if !is_party => 71001,
                () if !ksef_number.starts_with(&seller) => 71004,
                () if uses.count() >= MAX_IDS_OF_AN_INVOICE => 71002,
                () => continue,
            };
            return Err(Problem::BadRequest(code, ksef_number.clone()));
        }
        let identifier = self.new_collective_id(&seller);
        let reply = json_reply(201, &json!({ "collectiveIdentifierNumber": identifier }));
        self.collective_ids.push(CollectiveId {
            identifier,
            context: login.context.clone(),
            created_at: self.now,
            invoices,
        });
        Ok(reply)
    }

    /// Those that the context has made or is the seller of, the newest first.
    fn visible_collective_ids(&self, login: &Login) -> Vec<&CollectiveId> {
        let is_visible =
            |own: &&CollectiveId| own.context == login.context || own.identifier.starts_with(&login.context);
        let mut found: Vec<&CollectiveId> = self.collective_ids.iter().filter(is_visible).collect();
        found.sort_by_key(|own| std::cmp::Reverse((own.created_at, &own.identifier)));
        found
    }

    pub(crate) fn query_collective_ids(&self, call: &Call<'_>, login: &Login) -> Answer {
        let query: Query = call.json()?;
        if !(SignedDuration::ZERO..=LONGEST_SPAN)
            .contains(&query.date_created_to.duration_since(query.date_created_from))
        {
            return Err(invalid("the span must be from 0 to 100 days"));
        }
        let counts = query.invoice_count_from.unwrap_or(0)..=query.invoice_count_to.unwrap_or(usize::MAX);
        let matches = |own: &&CollectiveId| {
            (query.date_created_from..=query.date_created_to).contains(&own.created_at)
                && counts.contains(&own.invoices.len())
                && query.collective_identifier_number.as_ref().is_none_or(|wanted| *wanted == own.identifier)
                && query.created_in_current_context.is_none_or(|wanted| wanted == (own.context == login.context))
        };
        let row = |own: &CollectiveId| {
            let mut row = own.row(login);
            row["invoiceCount"] = own.invoices.len().into();
            row
        };
        page(
            call,
            "collectiveIdentifiers",
            200,
            self.visible_collective_ids(login).into_iter().filter(matches).map(row).collect(),
        )
    }

    pub(crate) fn collective_ids_of_invoice(&self, call: &Call<'_>, login: &Login) -> Answer {
        let found = self.visible_collective_ids(login).into_iter().filter(|own| own.has(call.route.first));
        page(call, "collectiveIdentifiers", 200, found.map(|own| own.row(login)).collect())
    }

    pub(crate) fn collective_id_invoices(&self, call: &Call<'_>, login: &Login) -> Answer {
        let Named { collective_identifier_numbers: named } = call.json()?;
        if named.len() > 10 {
            return Err(invalid("at most 10 identifiers may be named"));
        }
        let found = self.visible_collective_ids(login).into_iter().filter(|own| named.contains(&own.identifier));
        let mut members: Vec<(&Member, &str)> =
            found.flat_map(|own| own.invoices.iter().map(|member| (member, own.identifier.as_str()))).collect();
        members.sort_by_key(|(member, _)| std::cmp::Reverse(&member.ksef_number));
        let row = |(member, identifier): (&Member, &str)| {
            json!({
                "ksefNumber": member.ksef_number, "collectiveIdentifierNumber": identifier,
                "payment": member.payment, "description": member.description, "detailsHidden": false,
            })
        };
        page(call, "invoices", 500, members.into_iter().map(row).collect())
    }
}
