//! Searches over a million invoices in SQLite, beside the same over ten thousand.

use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
use jiff::civil::date;
use sluza_domain::search::NumberSearch;
use sluza_domain::sync::{ArchiveFilter, InvoiceMetadata, Party, Role};
use sluza_domain::{ContextId, KsefNumber};
use sluza_invoice::{Amount, Hash};
use sluza_store::{Store, SystemClock};

const CONTEXTS: i64 = 20;
const CHUNK: i64 = 500;
const REPEATS: usize = 11;

fn context(serial: i64) -> ContextId {
    (5_265_000_000 + serial).to_string().as_str().into()
}

/// 20 contexts with 50,000 counterparties over 300 days. The documents have a table of their own, and are left empty.
async fn fill(store: &Store, count: i64) {
    let wanted = (0..CONTEXTS).flat_map(|serial| [Role::Seller, Role::Buyer].map(|role| (context(serial), role)));
    store.add_cursors(wanted.collect(), Timestamp::UNIX_EPOCH, false).await.unwrap();
    let cursors = store.cursors(None).await.unwrap();
    for chunk in 0..count / CHUNK {
        let cursor = &cursors[chunk as usize % cursors.len()];
        let import = |serial: i64| {
            let other = serial * 7_919 % 2_500 + 2_500 * (chunk % (2 * CONTEXTS) / 2);
            let metadata = InvoiceMetadata {
                ksef_number: KsefNumber(format!("{}-20260201-{serial:012X}-00", 1_130_000_000 + other)),
                number: Some(format!("FV/{serial}/2026")),
                kind: Some("Vat".into()),
                issued_on: date(2026, 2, 1) + jiff::Span::new().days(serial * 300 / count),
                accepted_at: None,
                seller: Party {
                    id: Some((1_130_000_000 + other).to_string()),
                    name: Some(format!("Firma {other} sp. z o.o.")),
                },
                buyer: Party { id: Some(cursor.context.to_string()), name: Some("Klient biura".into()) },
                currency: Some("PLN".into()),
                net: None,
                vat: None,
                gross: Some(Amount(serial * 104_729 % 2_000_000)),
                hash: Hash([0; 32]),
                ..InvoiceMetadata::default()
            };
            (metadata, Vec::new())
        };
        store.add_to_archive(cursor, (chunk * CHUNK..(chunk + 1) * CHUNK).map(import).collect()).await.unwrap();
    }
}

pub(crate) fn run() {
    println!("\nThe first 100 matches among 10,000 and 1,000,000 invoices; median of {REPEATS} runs");
    let (all, text) = (ArchiveFilter::default, |text: &str| Some(text.to_owned()));
    let number = |typed: &str| Some(NumberSearch::new(typed, false));
    let one = || ArchiveFilter { contexts: Some(vec![context(3)]), ..all() };
    let march = || ArchiveFilter { since: Some(date(2026, 3, 1)), before: Some(date(2026, 4, 1)), ..one() };
    let searches = [
        ("no filter", all()),
        ("a context's purchases of a month", ArchiveFilter { role: Some(Role::Buyer), ..march() }),
        ("a counterparty by NIP", ArchiveFilter { counterparty: text("1130000042"), ..all() }),
        ("a counterparty by a rare name", ArchiveFilter { counterparty: text("firma 4242 "), ..all() }),
        ("a counterparty by a common word", ArchiveFilter { counterparty: text("firma"), ..one() }),
        ("a whole number", ArchiveFilter { number: number("FV/4242/2026"), ..all() }),
        ("an amount", ArchiveFilter { min_amount: Some(Amount(104_729)), max_amount: Some(Amount(104_729)), ..all() }),
        ("a wide range of amounts", ArchiveFilter { min_amount: Some(Amount(1_500_000)), ..march() }),
        ("a rare part of a number", ArchiveFilter { number: number("/4242/"), ..all() }),
        ("a part of a KSeF number", ArchiveFilter { number: number("0001092-0"), ..all() }),
        ("a role that no invoice has", ArchiveFilter { role: Some(Role::Third), ..all() }),
    ];
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let mut stores = Vec::new();
        for count in [10_000, 1_000_000] {
            let place = folder.path().join(count.to_string());
            stores.push(Store::open(&place, "test", Arc::new(SystemClock::default())).await.unwrap());
            fill(&stores[stores.len() - 1], count).await;
            while stores[stores.len() - 1].index_numbers().await.unwrap() {}
        }
        for (name, filter) in searches {
            print!("  {name:<36}");
            for store in &stores {
                let (mut times, mut found) = (Vec::new(), 0);
                for _ in 0..REPEATS {
                    let began = Instant::now();
                    found = store.search_archive(&filter, None, 100).await.unwrap().len();
                    times.push(began.elapsed());
                }
                print!("{:>7.1} ms ({found:>3} found)", times.select_nth_unstable(REPEATS / 2).1.as_secs_f64() * 1e3);
            }
            println!();
        }
    });
}
