//! Exchange rates that have been fetched. A published rate never changes.

use jiff::civil::Date;

use crate::Store;
use crate::db::locks::Lock;
use crate::error::Result;

impl Store {
    /// The decimal rate of the last business day before `day`.
    pub async fn exchange_rate(&self, currency: &str, day: Date) -> Result<Option<String>> {
        let (sql, currency) =
            ("SELECT rate FROM exchange_rates WHERE currency = ?1 AND before_day = ?2", currency.to_owned());
        self.read(move |db, _| db.scalar(sql, &[&currency, &day])).await
    }

    pub async fn cache_exchange_rate(&self, currency: &str, day: Date, rate: String) -> Result<()> {
        let sql = "INSERT INTO exchange_rates (currency, before_day, rate) VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING";
        let currency = currency.to_owned();
        self.write([Lock::HOUSEKEEPING], move |db, _| db.queue(sql, &[&currency, &day, &rate])).await
    }
}
