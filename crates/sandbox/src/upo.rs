//! Writing UPOs, for one invoice and for a session.

use std::fmt::Write;

use bytes::Bytes;
use quick_xml::escape::escape;

use crate::auth::{ContextKind, Login};
use crate::gate::Call;
use crate::replies::{Answer, Problem, xml_reply};
use crate::world::World;

pub(crate) const DOCUMENTS_PER_PAGE: usize = 10_000;

impl World {
    pub(crate) fn upo(&self, call: &Call<'_>, login: &Login) -> Answer {
        let session = self.find_session(call, login, None)?;
        self.named_upo(session, call.route.second)
            .map(xml_reply)
            .ok_or_else(|| Problem::BadRequest(21178, call.route.second.to_owned()))
    }

    pub(crate) fn has_own_upo(&self, index: usize) -> bool {
        let submission = &self.submissions[index];
        submission.status == 200
            && submission.finished_at.is_some_and(|at| self.now >= at + self.sessions[submission.session].upo_delay)
    }

    /// `name` is a page's reference, an invoice's reference or a KSeF number.
    pub(crate) fn named_upo(&self, session: usize, name: &str) -> Option<Bytes> {
        let pages = &self.sessions[session].upo_references;
        let Some(page) = pages.iter().position(|reference| reference == name) else {
            let is_named = |index: &usize| {
                self.submissions[*index].reference == name
                    || self.submissions[*index].ksef_number.as_deref() == Some(name)
            };
            let index = self.accepted_in(session).find(is_named).filter(|index| self.has_own_upo(*index))?;
            return Some(self.write_upo(session, "", &[index]));
        };
        let accepted: Vec<usize> = self.accepted_in(session).collect();
        let (documents, first) = (accepted.chunks(DOCUMENTS_PER_PAGE).nth(page)?, page * DOCUMENTS_PER_PAGE + 1);
        let paging = format!(
            "<OpisPotwierdzenia><Strona>{}</Strona><LiczbaStron>{}</LiczbaStron>\
             <ZakresDokumentowOd>{first}</ZakresDokumentowOd>\
             <ZakresDokumentowDo>{}</ZakresDokumentowDo>\
             <CalkowitaLiczbaDokumentow>{}</CalkowitaLiczbaDokumentow></OpisPotwierdzenia>\n",
            page + 1,
            pages.len(),
            first + documents.len() - 1,
            accepted.len(),
        );
        Some(self.write_upo(session, &paging, documents))
    }

    fn write_upo(&self, session: usize, paging: &str, documents: &[usize]) -> Bytes {
        let session = &self.sessions[session];
        let kind = match session.login.kind {
            ContextKind::Nip => "Nip",
            ContextKind::InternalId => "IdWewnetrzny",
            ContextKind::NipVatUe => "IdZlozonyVatUE",
            ContextKind::PeppolId => "IdDostawcyUslugPeppol",
        };
        let mut xml = format!(
            "<?xml version=\"1.0\" encoding=\"utf-8\"?>\n\
             <!-- Made by a Sluza sandbox. It proves nothing to the Ministry of Finance. -->\n\
             <Potwierdzenie xmlns=\"http://upo.schematy.mf.gov.pl/KSeF/v4-3\">\n\
             <NazwaPodmiotuPrzyjmujacego>Ministerstwo Finansów</NazwaPodmiotuPrzyjmujacego>\n\
             <NumerReferencyjnySesji>{}</NumerReferencyjnySesji>\n\
             <Uwierzytelnienie><IdKontekstu><{kind}>{}</{kind}></IdKontekstu>\
             <NumerReferencyjnyTokenaKSeF>{}</NumerReferencyjnyTokenaKSeF></Uwierzytelnienie>\n{paging}\
             <NazwaStrukturyLogicznej>{}</NazwaStrukturyLogicznej>\n<KodFormularza>{}</KodFormularza>\n",
            session.reference,
            escape(&session.login.context),
            session.login.reference,
            session.form.schema_file,
            session.form.system_code,
        );
        for submission in documents.iter().map(|index| &self.submissions[*index]) {
            let ksef_number = submission.ksef_number.as_deref().unwrap_or_default();
            let _ = writeln!(
                xml,
                "<Dokument>\n<NipSprzedawcy>{ksef_number:.10}</NipSprzedawcy>\n\
                 <NumerKSeFDokumentu>{ksef_number}</NumerKSeFDokumentu>\n\
                 <NumerFaktury>{}</NumerFaktury>\n<DataWystawieniaFaktury>{}</DataWystawieniaFaktury>\n\
                 <DataPrzeslaniaDokumentu>{:.3}</DataPrzeslaniaDokumentu>\n\
                 <DataNadaniaNumeruKSeF>{:.3}</DataNadaniaNumeruKSeF>\n\
                 <SkrotDokumentu>{}</SkrotDokumentu>\n<TrybWysylki>{}</TrybWysylki>\n</Dokument>",
                escape(submission.number.as_deref().unwrap_or_default()),
                submission.issued_on.unwrap_or_default(),
                submission.received_at,
                submission.finished_at.unwrap_or_default(),
                submission.hash,
                if submission.is_offline { "Offline" } else { "Online" },
            );
        }
        (xml + "</Potwierdzenie>\n").into()
    }
}
