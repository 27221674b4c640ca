//! A SQLite store that lies beside settings which name a PostgreSQL database. Nothing works it.

use std::path::Path;

use sluza_domain::RequestMessage;
use sluza_store::Store;

pub struct UnusedStore {
    /// It has invoices that are not filed, or cannot be read.
    pub may_have_work: bool,
    pub message: RequestMessage,
}

impl UnusedStore {
    /// `folder` is the data folder, if the settings name a database instead.
    pub async fn find(folder: Option<&Path>) -> Option<Self> {
        let path = folder?.to_owned();
        let folder = path.display().to_string();
        let counted = tokio::task::spawn_blocking(move || Store::count_unfiled_in(&path)).await.ok()?.transpose()?;
        let may_have_work = counted != Ok(0);
        let message = match counted {
            Ok(0) => RequestMessage::UnusedStore { folder },
            Ok(unfiled) => RequestMessage::UnusedStoreHasWork { folder, unfiled },
            Err(error) => RequestMessage::UnusedStoreUnreadable { folder, cause: error.to_string() },
        };
        Some(Self { may_have_work, message })
    }
}
