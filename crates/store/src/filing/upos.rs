//! Stored UPOs. They are facts about KSeF rather than steps of filing, so they need no lease.

use sluza_domain::{ContextId, InvoiceChange, InvoiceKey, InvoiceRecord, SessionRef};

use crate::Store;
use crate::db::compression::{Compressed, Expanded};
use crate::db::locks::Lock;
use crate::error::Result;
use crate::filing::transitions::{StateChange, change_invoices};

impl Store {
    pub async fn save_invoice_upo(&self, context: &ContextId, invoice: InvoiceKey, xml: Vec<u8>) -> Result<()> {
        let (own, xml) = (context.clone(), Compressed::new(&xml));
        self.write([Lock::of(context)], move |db, now| {
            // The context may have been erased while the UPO was on its way.
            if !db.scalar::<bool>("SELECT count(*) FROM invoices WHERE seq = ?1 AND context = ?2", &[&invoice, &own])? {
                return Ok(());
            }
            let sql = "INSERT INTO invoice_upos (invoice, xml) VALUES (?1, ?2)
                ON CONFLICT (invoice) DO UPDATE SET xml = ?2";
            db.queue(sql, &[&invoice, &xml])?;
            db.queue("UPDATE attempts SET due_at = NULL WHERE invoice = ?1 AND outcome = 'accepted'", &[&invoice])?;
            let sql = "SELECT count(*) FROM invoices WHERE seq = ?1 AND state = 'accepted' AND has_upo = 0";
            let is_new: bool = db.scalar(sql, &[&invoice])?;
            change_invoices(db, now, is_new.then_some(StateChange::new(invoice, &InvoiceChange::StoreUpo)), None)
        })
        .await
    }

    pub async fn save_session_upo(
        &self,
        context: &ContextId,
        session: SessionRef,
        page: usize,
        xml: Vec<u8>,
    ) -> Result<()> {
        let sql = "INSERT INTO session_upos (session, page, xml) SELECT ?1, ?2, ?3 FROM contexts WHERE id = ?4
            ON CONFLICT DO NOTHING";
        let own = context.clone();
        self.write([Lock::of(context)], move |db, _| db.queue(sql, &[&session, &page, &Compressed::new(&xml), &own]))
            .await
    }

    pub async fn invoice_upo(&self, invoice: InvoiceKey) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT xml FROM invoice_upos WHERE invoice = ?1";
        let Expanded(xml) = self.read(move |db, _| db.scalar(sql, &[&invoice])).await?;
        Ok(Some(xml).filter(|xml| !xml.is_empty()))
    }

    /// The pages of a session's UPO, in order.
    pub async fn session_upo_pages(&self, session: &SessionRef) -> Result<Vec<Vec<u8>>> {
        let (sql, session) = ("SELECT xml FROM session_upos WHERE session = ?1 ORDER BY page", session.to_owned());
        let pages: Vec<Expanded> = self.read(move |db, _| db.column(sql, &[&session])).await?;
        Ok(pages.into_iter().map(|Expanded(xml)| xml).filter(|xml| !xml.is_empty()).collect())
    }

    /// The page of its session's UPO that names the invoice.
    pub async fn session_upo(&self, invoice: &InvoiceRecord) -> Result<Option<Vec<u8>>> {
        let (Some(session), Some(number)) = (&invoice.ksef_session, &invoice.ksef_number) else { return Ok(None) };
        let pages = self.session_upo_pages(session).await?;
        Ok(pages.into_iter().find(|page| String::from_utf8_lossy(page).contains(&**number)))
    }
}
