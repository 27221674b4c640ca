//! Every endpoint of the contract with its limit group, for calls that other programs make.

use crate::{Group, Operation};

/// Paths below the base URL, separated by white space. `*` is any one segment. No path's methods differ in their group.
const ENDPOINTS: [(Group, &str); 16] = [
    (Group::OnlineSession, "sessions/online"),
    (Group::OnlineSessionClose, "sessions/online/*/close"),
    (Group::BatchSession, "sessions/batch"),
    (Group::BatchSessionClose, "sessions/batch/*/close"),
    (Group::InvoiceSend, "sessions/online/*/invoices"),
    (Group::InvoiceStatus, "sessions/*/invoices/*"),
    (Group::SessionList, "sessions"),
    (Group::SessionInvoiceList, "sessions/*/invoices sessions/*/invoices/failed"),
    (Group::SessionMisc, "sessions/* sessions/*/upo/* sessions/*/invoices/*/upo sessions/*/invoices/ksef/*/upo"),
    (Group::InvoiceMetadata, "invoices/query/metadata"),
    (Group::InvoiceExport, "invoices/exports"),
    (Group::InvoiceExportStatus, "invoices/exports/*"),
    (Group::InvoiceDownload, "invoices/ksef/*"),
    (
        Group::CollectiveIdentifier,
        "collective-identifiers collective-identifiers/query collective-identifiers/invoices
         collective-identifiers/ksef/*",
    ),
    (
        Group::Anonymous,
        "security/public-key-certificates peppol/query
         auth/challenge auth/xades-signature auth/ksef-token auth/* auth/rev2/* auth/token/redeem auth/token/refresh
         testdata/subject testdata/subject/remove testdata/person testdata/person/remove
         testdata/permissions testdata/permissions/revoke testdata/attachment testdata/attachment/revoke",
    ),
    (
        Group::Other,
        "rate-limits limits/context limits/subject tokens tokens/* tokens/rev2 tokens/rev2/* tokens/*/approve
        auth/sessions/rev2 auth/sessions auth/sessions/current auth/sessions/*
         certificates/limits certificates/query certificates/retrieve certificates/*/revoke
         certificates/enrollments certificates/enrollments/data certificates/enrollments/*
         permissions/attachments/status permissions/operations/* permissions/common/grants/*
         permissions/authorizations/grants permissions/authorizations/grants/* permissions/entities/grants
         permissions/eu-entities/grants permissions/eu-entities/administration/grants permissions/indirect/grants
         permissions/persons/grants permissions/subunits/grants
         permissions/query/authorizations/grants permissions/query/entities/grants permissions/query/entities/roles
         permissions/query/eu-entities/grants permissions/query/personal/grants permissions/query/persons/grants
         permissions/query/subordinate-entities/roles permissions/query/subunits/grants
         testdata/certificates/* testdata/context/block testdata/context/unblock testdata/limits/context/session
         testdata/limits/subject/certificate testdata/rate-limits testdata/rate-limits/production",
    ),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Endpoint {
    pub group: Group,
    /// As in the table above, or `unknown`. In the group `other`, each has a counter of its own.
    pub path: &'static str,
}

impl Endpoint {
    /// The endpoint that fits with the fewest variables. Paths that none fits share one in `other`.
    pub fn find(segments: &[impl AsRef<str>]) -> Self {
        let fits = |endpoint: &Self| {
            let wanted = endpoint.path.split('/');
            wanted.clone().count() == segments.len()
                && wanted
                    .zip(segments)
                    .all(|(wanted, given)| wanted == "*" || wanted.eq_ignore_ascii_case(given.as_ref()))
        };
        let all = ENDPOINTS
            .iter()
            .flat_map(|(group, paths)| paths.split_ascii_whitespace().map(|path| Self { group: *group, path }));
        let found = all.filter(fits).min_by_key(|endpoint| endpoint.path.matches('*').count());
        found.unwrap_or(Self { group: Group::Other, path: "unknown" })
    }

    /// Sluza's own calls in the group `other`, which share their counters with everybody's.
    pub const RATE_LIMITS: Self = Self { group: Group::Other, path: "rate-limits" };
    pub const CONTEXT_LIMITS: Self = Self { group: Group::Other, path: "limits/context" };
}

impl From<Operation> for Endpoint {
    /// Outside the group `other` the path makes no difference, and is left empty.
    fn from(operation: Operation) -> Self {
        match operation {
            Operation::RateLimits => Self::RATE_LIMITS,
            Operation::ContextLimits => Self::CONTEXT_LIMITS,
            Operation::TokenStatus => Self { group: Group::Other, path: "tokens/rev2/*" },
            Operation::OwnGrants => Self { group: Group::Other, path: "permissions/query/personal/grants" },
            Operation::CertificateLimits => Self { group: Group::Other, path: "certificates/limits" },
            Operation::EnrolmentData => Self { group: Group::Other, path: "certificates/enrollments/data" },
            Operation::Enrol => Self { group: Group::Other, path: "certificates/enrollments" },
            Operation::EnrolmentStatus => Self { group: Group::Other, path: "certificates/enrollments/*" },
            Operation::RetrieveCertificate => Self { group: Group::Other, path: "certificates/retrieve" },
            Operation::ListCertificates => Self { group: Group::Other, path: "certificates/query" },
            Operation::RevokeCertificate => Self { group: Group::Other, path: "certificates/*/revoke" },
            _ => Self { group: operation.group(), path: "" },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_rev2_path_is_in_the_group_of_the_path_that_it_replaces() {
        for (path, group, counter) in [
            ("auth/rev2/20270104-AU-1", Group::Anonymous, "auth/rev2/*"),
            ("auth/sessions/rev2", Group::Other, "auth/sessions/rev2"),
            ("tokens/rev2", Group::Other, "tokens/rev2"),
            ("tokens/rev2/20270104-EC-1", Group::Other, "tokens/rev2/*"),
            ("tokens/20270104-EC-1/approve", Group::Other, "tokens/*/approve"),
        ] {
            assert_eq!(Endpoint::find(&path.split('/').collect::<Vec<_>>()), Endpoint { group, path: counter });
        }
    }
}
