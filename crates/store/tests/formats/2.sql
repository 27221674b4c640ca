CREATE TABLE migrations (version INTEGER PRIMARY KEY);
CREATE TABLE installation (
    only_row    INTEGER PRIMARY KEY,
    environment TEXT NOT NULL,
    boot_id     TEXT NOT NULL,
    boot_origin INTEGER NOT NULL,   -- the steady time at which that boot began
    counted_changes INTEGER NOT NULL DEFAULT 0
, clock_correction INTEGER NOT NULL DEFAULT 0, last_steady INTEGER NOT NULL DEFAULT 0, move_id TEXT, move_state TEXT);
CREATE TABLE quotas (
    name TEXT PRIMARY KEY,
    log  BLOB NOT NULL
);
CREATE TABLE contexts (
    id            TEXT PRIMARY KEY,
    revision      INTEGER NOT NULL DEFAULT 0,   -- grows when work is added from outside
    has_work      INTEGER NOT NULL DEFAULT 0,
    lease_epoch   INTEGER NOT NULL DEFAULT 0,
    lease_until   INTEGER NOT NULL DEFAULT 0,   -- steady
    batch_pace    INTEGER NOT NULL DEFAULT 0,   -- steady; the planner's mark for spacing batches
    waiting_for   TEXT,
    waiting_code  TEXT,
    waiting_until INTEGER,                      -- steady
    limits        TEXT,                         -- JSON, as KSeF last reported them
    limits_at     INTEGER,                      -- steady
    egress_ip     TEXT
, damaged_packages INTEGER NOT NULL DEFAULT 0, due_at INTEGER NOT NULL DEFAULT 0, denied_credential TEXT);
CREATE INDEX contexts_with_work ON contexts (id) WHERE has_work = 1;
CREATE TABLE invoices (
    seq           INTEGER PRIMARY KEY,
    id            TEXT NOT NULL UNIQUE,
    context       TEXT NOT NULL,
    source_id     TEXT,
    file          TEXT,
    hash          BLOB NOT NULL,
    size          INTEGER NOT NULL,
    form          TEXT NOT NULL,
    seller        TEXT NOT NULL,
    issuer        TEXT NOT NULL,                -- the buyer, in self-billing
    kind          TEXT NOT NULL,
    number        TEXT NOT NULL,
    released      INTEGER NOT NULL DEFAULT 0,   -- 0 while the invoice holds its number, then its seq
    issued_on     INTEGER NOT NULL,
    is_correction INTEGER NOT NULL,
    online_only   INTEGER NOT NULL,
    batch_only    INTEGER NOT NULL,
    awaited       INTEGER NOT NULL,             -- online_only just because somebody stands by for it
    created_at    INTEGER NOT NULL,
    qr_invoice    TEXT NOT NULL,
    is_offline    INTEGER NOT NULL DEFAULT 0,   -- issued offline here, so a buyer may have its codes
    qr_certificate TEXT,
    deadline      INTEGER NOT NULL,             -- 99991231 if there is no duty to file
    replaces      TEXT,                         -- in a technical correction, the id of the first rejected invoice

    state         TEXT NOT NULL,
    ready_at      INTEGER NOT NULL,             -- steady
    attempts      INTEGER NOT NULL DEFAULT 0,   -- finished attempts that may have reached KSeF
    last_attempt  INTEGER NOT NULL,             -- the number of the last attempt that it is allowed
    throttled     INTEGER NOT NULL DEFAULT 0,   -- 429s on the current send
    waited        INTEGER NOT NULL DEFAULT 0,   -- back-off spent without reaching KSeF
    reason_code   TEXT,
    reason        TEXT,

    ksef_number   TEXT,
    ksef_session  TEXT,                         -- the reference of the session that it was accepted in
    accepted_at   INTEGER,
    filed_offline INTEGER,                      -- the mode that KSeF reported
    has_upo       INTEGER NOT NULL DEFAULT 0
, is_draft INTEGER NOT NULL DEFAULT 0, cancel_asked_by TEXT, json_hash BLOB, wants_offline INTEGER NOT NULL DEFAULT 0, waits_for INTEGER, number_key TEXT, successor TEXT, dismissed_by TEXT, dismissed_at INTEGER);
CREATE UNIQUE INDEX invoices_by_number ON invoices (number, seller, kind, issuer, released);
CREATE INDEX invoices_queued ON invoices (context, online_only, is_offline, form, ready_at, seq, is_correction)
    WHERE state = 'queued';
CREATE INDEX invoices_queued_offline ON invoices (context, online_only, is_offline, form, deadline, seq)
    WHERE is_offline = 1 AND state = 'queued';
CREATE INDEX invoices_rejected_offline ON invoices (context) WHERE is_offline = 1 AND state = 'rejected';
CREATE INDEX invoices_replacing ON invoices (replaces, seq) WHERE replaces IS NOT NULL;
CREATE INDEX invoices_blocked ON invoices (context, reason_code) WHERE state = 'blocked';
CREATE INDEX invoices_by_source_id ON invoices (source_id) WHERE source_id IS NOT NULL;
CREATE INDEX invoices_by_ksef_number ON invoices (ksef_number) WHERE ksef_number IS NOT NULL;
CREATE INDEX invoices_listed ON invoices (created_at, seq) WHERE size > 0;
CREATE INDEX invoices_listed_by_context ON invoices (context, created_at, seq) WHERE size > 0;
CREATE INDEX invoices_unfiled ON invoices (state, created_at, seq) WHERE state <> 'accepted';
CREATE INDEX invoices_unfiled_by_context ON invoices (state, context, created_at, seq) WHERE state <> 'accepted';
CREATE TABLE idempotency_keys (
    context TEXT NOT NULL,
    name    TEXT NOT NULL,
    invoice INTEGER NOT NULL,
    PRIMARY KEY (context, name)
) WITHOUT ROWID;
CREATE TABLE documents (
    invoice INTEGER PRIMARY KEY,
    xml     BLOB NOT NULL
);
CREATE TABLE corrections (
    invoice         INTEGER NOT NULL,
    original_number TEXT NOT NULL,
    PRIMARY KEY (invoice, original_number)
) WITHOUT ROWID;
CREATE INDEX corrections_by_original ON corrections (original_number);
CREATE TABLE outages (
    id        TEXT PRIMARY KEY,
    kind      TEXT NOT NULL,
    starts_at INTEGER NOT NULL,
    ends_at   INTEGER,
    seen_at   INTEGER                           -- in the ministry's feed; NULL for an operator's entry
);
CREATE TABLE sources (
    invoice   INTEGER PRIMARY KEY,
    context   TEXT NOT NULL,
    source_id TEXT NOT NULL,
    json      BLOB NOT NULL,
    due_at    INTEGER,                          -- steady; for the conversion, and then for the write-back
    waited    INTEGER NOT NULL DEFAULT 0,
    voided_at INTEGER
, credited TEXT, covered INTEGER NOT NULL DEFAULT 0, paid_at INTEGER, write_back_refusal TEXT, is_issued_elsewhere INTEGER NOT NULL DEFAULT 0, pdf_token TEXT);
CREATE UNIQUE INDEX sources_by_id ON sources (context, source_id);
CREATE INDEX sources_due ON sources (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX sources_voided ON sources (voided_at) WHERE voided_at IS NOT NULL;
CREATE TABLE exchange_rates (
    currency   TEXT NOT NULL,
    before_day INTEGER NOT NULL,
    rate       TEXT NOT NULL,
    PRIMARY KEY (currency, before_day)
);
CREATE TABLE changes (
    seq         INTEGER PRIMARY KEY,
    invoice     INTEGER NOT NULL,
    context     TEXT NOT NULL,
    kind        TEXT NOT NULL,
    at          INTEGER NOT NULL,
    actor       TEXT,
    reason_code TEXT,
    reason      TEXT
);
CREATE INDEX changes_by_invoice ON changes (invoice, seq);
CREATE INDEX changes_by_context ON changes (context, seq);
CREATE TABLE sessions (
    seq          INTEGER PRIMARY KEY,
    context      TEXT NOT NULL,
    kind         TEXT NOT NULL,
    form         TEXT NOT NULL,
    is_offline   INTEGER NOT NULL DEFAULT 0,    -- a batch declares it for all its invoices
    phase        TEXT NOT NULL,
    reference    TEXT,
    secret       BLOB,                          -- the session's AES key and IV, until it is done
    package_hash BLOB,
    uploads      TEXT,                          -- JSON: where to put each part, until it is done
    sent         INTEGER NOT NULL DEFAULT 0,
    opened_at    INTEGER NOT NULL,              -- steady
    expires_at   INTEGER,                       -- steady
    due_at       INTEGER NOT NULL,              -- steady
    waited       INTEGER NOT NULL DEFAULT 0
, opened_by TEXT, format TEXT NOT NULL DEFAULT 'TarGz');
CREATE INDEX sessions_unfinished ON sessions (context) WHERE phase <> 'done';
CREATE TABLE attempts (
    invoice          INTEGER NOT NULL,
    number           INTEGER NOT NULL,
    session          INTEGER NOT NULL,
    outcome          TEXT NOT NULL,
    reference        TEXT,
    status           INTEGER,
    detail           TEXT,
    trace_id         TEXT,
    throttled        INTEGER NOT NULL DEFAULT 0,
    original_number  TEXT,                      -- with status 440, what KSeF named
    original_session TEXT,
    started_at       INTEGER NOT NULL,
    updated_at       INTEGER NOT NULL,
    due_at           INTEGER,                   -- steady; NULL once nothing is left to do
    waited           INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (invoice, number)
) WITHOUT ROWID;
CREATE INDEX attempts_open ON attempts (session, outcome, due_at) WHERE due_at IS NOT NULL;
CREATE TABLE invoice_upos (
    invoice INTEGER PRIMARY KEY,
    xml     BLOB NOT NULL
);
CREATE TABLE session_upos (
    session TEXT NOT NULL,                      -- KSeF's reference
    page    INTEGER NOT NULL,
    xml     BLOB NOT NULL,
    PRIMARY KEY (session, page)
);
CREATE TABLE api_keys (
    digest     BLOB PRIMARY KEY,
    name       TEXT NOT NULL,
    contexts   TEXT,                            -- separated by spaces; NULL for all
    read_only  INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    revoked_at INTEGER
, is_admin INTEGER NOT NULL DEFAULT 0, manages_webhooks INTEGER NOT NULL DEFAULT 0, expires_at INTEGER);
CREATE UNIQUE INDEX api_keys_by_name ON api_keys (name) WHERE revoked_at IS NULL;
CREATE TABLE webhook_cursors (
    endpoint TEXT NOT NULL,
    feed     TEXT NOT NULL,
    place    INTEGER NOT NULL,
    PRIMARY KEY (endpoint, feed)
);
CREATE TABLE deliveries (
    seq      INTEGER PRIMARY KEY,
    endpoint TEXT NOT NULL,
    event_id TEXT NOT NULL,
    body     TEXT NOT NULL,
    tries    INTEGER NOT NULL DEFAULT 0,
    due_at   INTEGER NOT NULL                   -- steady
);
CREATE INDEX deliveries_by_event ON deliveries (endpoint, event_id);
CREATE INDEX deliveries_due ON deliveries (endpoint, due_at, seq);
CREATE TABLE logins (
    digest     BLOB PRIMARY KEY,
    key_digest BLOB NOT NULL,
    expires_at INTEGER NOT NULL                 -- steady
);
CREATE TABLE counters (
    measure TEXT NOT NULL,
    context TEXT NOT NULL,
    labels  TEXT NOT NULL,
    bound   INTEGER NOT NULL,
    amount  INTEGER NOT NULL,
    total   INTEGER NOT NULL,
    PRIMARY KEY (measure, context, labels, bound)
) WITHOUT ROWID;
CREATE TABLE traffic (
    at_minute   INTEGER NOT NULL,               -- steady, in minutes
    context     TEXT NOT NULL,
    limit_group TEXT NOT NULL,
    calls       INTEGER NOT NULL,
    throttled   INTEGER NOT NULL,
    long_pauses INTEGER NOT NULL, hour_load INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (at_minute, context, limit_group)
) WITHOUT ROWID;
CREATE INDEX traffic_by_context ON traffic (context, at_minute);
CREATE TABLE notices (
    context TEXT NOT NULL,
    notice  TEXT NOT NULL,
    seen_at INTEGER NOT NULL,                   -- steady
    PRIMARY KEY (context, notice)
);
CREATE TABLE alerts (
    id         TEXT PRIMARY KEY,
    kind       TEXT NOT NULL,
    cause      TEXT NOT NULL,
    subjects   TEXT NOT NULL,                   -- a line for each context: its id, a count and a time
    seen_at    INTEGER NOT NULL,                -- steady
    fired_at   INTEGER NOT NULL,
    cleared_at INTEGER
);
CREATE UNIQUE INDEX alerts_firing ON alerts (kind, cause) WHERE cleared_at IS NULL;
CREATE INDEX alerts_cleared ON alerts (cleared_at) WHERE cleared_at IS NOT NULL;
CREATE TABLE alert_events (
    seq         INTEGER PRIMARY KEY,
    alert       TEXT NOT NULL,
    is_clearing INTEGER NOT NULL
);
CREATE TABLE cursors (
    context           TEXT NOT NULL,
    role              TEXT NOT NULL,
    since             INTEGER NOT NULL,
    mark              INTEGER NOT NULL,
    wanted_at         INTEGER,
    synced_at         INTEGER,
    rescan_from       INTEGER,
    rescanned_on      INTEGER,
    due_at            INTEGER NOT NULL,             -- steady
    waited            INTEGER NOT NULL DEFAULT 0,
    trouble_code      TEXT,
    trouble           TEXT,
    epoch             INTEGER NOT NULL DEFAULT 0,
    lease_until       INTEGER NOT NULL DEFAULT 0,   -- steady
    export            TEXT,                         -- KSeF's reference
    export_secret     BLOB,
    export_from       INTEGER,
    export_to         INTEGER,
    export_started_at INTEGER,                      -- steady
    export_is_ready   INTEGER, repair_from INTEGER, wanted_since INTEGER NOT NULL DEFAULT 0, expects_invoices INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (context, role)
);
CREATE INDEX cursors_due ON cursors (due_at);
CREATE INDEX cursors_exporting ON cursors (context) WHERE export IS NOT NULL;
CREATE TABLE abandoned_exports (
    context   TEXT NOT NULL,
    reference TEXT NOT NULL,
    PRIMARY KEY (context, reference)
);
CREATE TABLE archive (
    seq         INTEGER PRIMARY KEY,
    context     TEXT NOT NULL,
    roles       INTEGER NOT NULL,                   -- a sum of seller 1, buyer 2, third 4 and authorized 8
    synced_at   INTEGER NOT NULL,
    ksef_number TEXT NOT NULL,
    number      TEXT,
    number_key  TEXT,                               -- folded for searching
    kind        TEXT,
    issued_on   INTEGER NOT NULL,
    accepted_at INTEGER,
    seller_id   TEXT,
    seller_name TEXT,
    buyer_id    TEXT,
    buyer_name  TEXT,
    party       INTEGER NOT NULL,
    currency    TEXT,
    net         INTEGER,
    vat         INTEGER,
    gross       INTEGER,
    hash        BLOB NOT NULL,
    flaw        TEXT
, needs_repair INTEGER NOT NULL DEFAULT 0, facts TEXT, due_on INTEGER, amount_due INTEGER, is_offline INTEGER, foreign_at INTEGER);
CREATE UNIQUE INDEX archive_by_ksef_number ON archive (ksef_number, context);
CREATE INDEX archive_by_date ON archive (issued_on, seq, roles, context, party, gross, number_key) WHERE roles > 0;
CREATE INDEX archive_by_number ON archive (number_key) WHERE synced_at > 0;
CREATE INDEX archive_by_party ON archive (party) WHERE synced_at > 0;
CREATE INDEX archive_by_gross ON archive (gross) WHERE synced_at > 0;
CREATE INDEX archive_flawed ON archive (flaw) WHERE synced_at > 0 AND flaw IS NOT NULL;
CREATE TABLE archive_documents (
    entry INTEGER PRIMARY KEY,
    xml   BLOB NOT NULL
);
CREATE TABLE parties (
    party   INTEGER PRIMARY KEY,                    -- the start of a hash of the other two columns
    context TEXT NOT NULL,
    words   TEXT NOT NULL
);
CREATE INDEX parties_by_context ON parties (context);
CREATE TABLE purchases (
    seq     INTEGER PRIMARY KEY,
    entry   INTEGER NOT NULL UNIQUE,
    context TEXT NOT NULL
);
CREATE INDEX purchases_by_context ON purchases (context, seq);
CREATE TABLE paced_tokens (
    digest     BLOB PRIMARY KEY,
    context    TEXT NOT NULL,
    expires_at INTEGER NOT NULL                     -- steady
);
CREATE INDEX paced_tokens_by_expiry ON paced_tokens (expires_at);
CREATE TABLE paced_callers (
    name        TEXT PRIMARY KEY,
    quota_key   TEXT,                               -- this and the next three only for eConnect
    quota_limit INTEGER,
    budget      INTEGER,
    period      INTEGER,
    seen_at     INTEGER NOT NULL                    -- steady
);
CREATE INDEX paced_callers_by_time ON paced_callers (seen_at);
CREATE TABLE token_expiries (
    credential TEXT PRIMARY KEY,
    expires_at INTEGER NOT NULL
);
CREATE TABLE incidents (
    context  TEXT NOT NULL,
    at       INTEGER NOT NULL,
    incident TEXT NOT NULL,
    PRIMARY KEY (context, at, incident)
);
CREATE INDEX archive_to_repair ON archive (context) WHERE needs_repair = 1;
CREATE INDEX invoices_to_cancel ON invoices (seq) WHERE cancel_asked_by IS NOT NULL;
CREATE TABLE nodes (
    id          TEXT PRIMARY KEY,
    alive_until INTEGER NOT NULL,               -- steady
    is_full     INTEGER NOT NULL
);
CREATE INDEX cursors_stalled ON cursors (due_at) WHERE trouble_code IS NOT NULL;
CREATE INDEX traffic_loaded ON traffic (at_minute) WHERE hour_load > 0;
CREATE TABLE number_signatures (
    source TEXT NOT NULL,
    block  INTEGER NOT NULL,
    bits   BLOB NOT NULL,
    PRIMARY KEY (source, block)
);
CREATE TABLE blocks_to_index (
    seq    INTEGER PRIMARY KEY,
    source TEXT NOT NULL,
    block  INTEGER NOT NULL
);
CREATE INDEX invoices_to_convert ON invoices (ready_at) WHERE state = 'waiting' AND json_hash IS NOT NULL;
CREATE INDEX archive_corrections ON archive (context, issued_on) WHERE kind IN ('Kor', 'KorZal', 'KorRoz');
CREATE TABLE pdf_links (
    digest     BLOB PRIMARY KEY,
    invoice    INTEGER NOT NULL,
    context    TEXT NOT NULL,
    created_at INTEGER NOT NULL
);
CREATE INDEX pdf_links_by_invoice ON pdf_links (invoice);
CREATE TABLE stored_contexts (
    id            TEXT PRIMARY KEY,
    revision      INTEGER NOT NULL,
    lifecycle     TEXT NOT NULL,
    settings      TEXT NOT NULL, -- JSON
    credential_of TEXT,
    updated_at    INTEGER NOT NULL,
    sweep_at      INTEGER, -- steady; when to erase what other nodes wrote during the erasure
    logo          BLOB
);
CREATE INDEX stored_contexts_by_revision ON stored_contexts (revision);
CREATE INDEX stored_contexts_by_credential ON stored_contexts (credential_of);
CREATE INDEX stored_contexts_to_sweep ON stored_contexts (sweep_at) WHERE sweep_at IS NOT NULL;
CREATE TABLE secrets (
    owner   TEXT NOT NULL,
    purpose TEXT NOT NULL,
    version INTEGER NOT NULL,
    key_id  TEXT NOT NULL,
    sealed  BLOB NOT NULL,
    PRIMARY KEY (owner, purpose, version)
);
CREATE TABLE enrolments (
    context          TEXT NOT NULL,
    kind             TEXT NOT NULL,
    name             TEXT NOT NULL,
    signing_request  BLOB NOT NULL,
    key_file         TEXT,
    replaces_version INTEGER NOT NULL,
    begun_at         INTEGER NOT NULL,
    sent_at          INTEGER, -- steady
    reference        TEXT,
    finished_at      INTEGER,
    PRIMARY KEY (context, kind)
);
CREATE TABLE webhooks (
    id                 TEXT PRIMARY KEY,
    url                TEXT NOT NULL,
    events             TEXT NOT NULL,
    owner              BLOB,
    expires_at         INTEGER,
    created_at         INTEGER NOT NULL,
    after_changes      INTEGER NOT NULL,
    after_purchases    INTEGER NOT NULL,
    after_alert_events INTEGER NOT NULL
);
CREATE INDEX webhooks_by_owner ON webhooks (owner);
CREATE TABLE webhook_contexts (
    context TEXT NOT NULL, -- '*' for all
    webhook TEXT NOT NULL,
    PRIMARY KEY (context, webhook)
);
CREATE INDEX webhook_contexts_by_webhook ON webhook_contexts (webhook);
CREATE TABLE delivery_failures (
    seq         INTEGER PRIMARY KEY,
    endpoint    TEXT NOT NULL,
    event_id    TEXT NOT NULL,
    at          INTEGER NOT NULL,
    tries       INTEGER NOT NULL,
    cause       TEXT NOT NULL,
    is_given_up INTEGER NOT NULL
);
CREATE INDEX delivery_failures_by_endpoint ON delivery_failures (endpoint, seq);
CREATE TABLE audit (
    seq     INTEGER PRIMARY KEY,
    at      INTEGER NOT NULL,
    actor   TEXT NOT NULL,
    channel TEXT NOT NULL,
    action  TEXT NOT NULL,
    context TEXT,
    invoice INTEGER,
    subject TEXT,
    detail  TEXT
);
CREATE INDEX audit_by_context ON audit (context, seq);
CREATE INDEX audit_by_invoice ON audit (invoice) WHERE invoice IS NOT NULL;
CREATE INDEX invoices_rejected ON invoices (context, reason_code, created_at)
    WHERE state = 'rejected' AND is_offline = 0 AND successor IS NULL AND dismissed_at IS NULL;
CREATE TABLE refusals (
    seq          INTEGER PRIMARY KEY,
    id           TEXT NOT NULL UNIQUE,
    context      TEXT NOT NULL, -- '' if it has none
    file         TEXT NOT NULL,
    hash         BLOB,
    issuer       TEXT,
    kind         TEXT,
    number       TEXT,
    words        TEXT NOT NULL, -- the file's name and the number, folded for searches
    reason_code  TEXT NOT NULL,
    reason       TEXT NOT NULL,
    holder       TEXT,
    refused_at   INTEGER NOT NULL,
    is_resolved  INTEGER NOT NULL DEFAULT 0,
    replaced_by  TEXT,
    dismissed_by TEXT,
    dismissed_at INTEGER
);
CREATE INDEX refusals_by_file ON refusals (file) WHERE is_resolved = 0;
CREATE INDEX refusals_by_number ON refusals (number) WHERE is_resolved = 0;
CREATE INDEX sources_by_credited ON sources (context, credited) WHERE credited IS NOT NULL;
CREATE INDEX sources_refused ON sources (context) WHERE write_back_refusal IS NOT NULL;
CREATE TABLE refunds (
    context     TEXT NOT NULL,
    charge      TEXT NOT NULL,
    source_id   TEXT NOT NULL, -- of the invoice that it paid
    currency    TEXT NOT NULL,
    amount      INTEGER NOT NULL,
    refunded_at INTEGER NOT NULL,
    PRIMARY KEY (context, source_id, charge)
);
CREATE INDEX refunds_by_time ON refunds (refunded_at);
CREATE INDEX archive_by_due_date ON archive (due_on) WHERE synced_at > 0 AND due_on IS NOT NULL;
CREATE INDEX archive_foreign ON archive (foreign_at) WHERE foreign_at IS NOT NULL;
CREATE TABLE upgrades (
    name  TEXT PRIMARY KEY,
    up_to INTEGER NOT NULL
);
CREATE TABLE collective_ids (
    seq           INTEGER PRIMARY KEY,
    id            TEXT NOT NULL UNIQUE,
    context       TEXT NOT NULL,
    digest        BLOB NOT NULL, -- of the next column
    ksef_numbers  TEXT NOT NULL, -- in ascending order, separated by spaces
    identifier    TEXT, -- NULL while the outcome is not known
    requested_at  INTEGER NOT NULL,
    sending_until INTEGER NOT NULL -- steady
);
CREATE UNIQUE INDEX collective_ids_by_content ON collective_ids (context, digest);
CREATE INDEX collective_ids_by_identifier ON collective_ids (identifier);
INSERT INTO migrations VALUES (1);
INSERT INTO migrations VALUES (2);
INSERT INTO installation VALUES (1, 'test', 'first', 0, 0, 0, 1000000, NULL, NULL);
INSERT INTO quotas VALUES ('test/5265877635/main/invoiceSend', X'40E6A2D60000000040E6A2D60000000040420F0000000000');
INSERT INTO contexts VALUES ('5265877635', 10, 1, 2, 0, 0, NULL, NULL, NULL, '{"rates":{"invoiceSend":{"perSecond":10,"perMinute":30,"perHour":180}},"sizes":{"online":9,"batch":9}}', 0, NULL, 0, 1000000, NULL);
INSERT INTO invoices VALUES (1, 'packed', '5265877635', NULL, NULL, X'9BDFBC6D445E06BD77D9A07D8954B1877C051ADED7EA8F6CCE7E0D5A5762B514', 1330, 'fa3', '5265877635', '5265877635', 'VAT', 'packed', 0, 20260202, 0, 0, 0, 0, 1000000, 'link', 0, NULL, 20260203, NULL, 'submitting', 1000000, 0, 5, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL);
INSERT INTO invoices VALUES (2, 'accepted', '5265877635', NULL, NULL, X'962995012297110B94FAF91C7A9A566F5BD26A0185CF8EA9DD6C7C165CA32500', 1332, 'fa3', '5265877635', '5265877635', 'VAT', 'accepted', 0, 20260202, 0, 0, 0, 0, 1000000, 'link', 0, NULL, 20260203, NULL, 'accepted', 1000000, 1, 5, 0, 0, NULL, NULL, 'KSEF-1', 'SO-1', 1000000, 0, 1, 0, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL);
INSERT INTO invoices VALUES (3, 'rejected', '5265877635', NULL, NULL, X'ECC4D0C6A6E84B4C17B545977538D730DDEC05001477E40B6B6E5296FB0A6129', 1332, 'fa3', '5265877635', '5265877635', 'VAT', 'rejected', 3, 20260202, 0, 0, 0, 0, 1000000, 'link', 1, 'code II', 20260203, NULL, 'rejected', 1000000, 1, 5, 0, 0, 'invalid_invoice', '{"text":"Zażółć ''gęślą''"}', NULL, NULL, NULL, NULL, 0, 0, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL);
INSERT INTO invoices VALUES (4, 'blocked', '5265877635', NULL, NULL, X'7C6D1ED585821065E7848A42E0258A0BD8EFB3FB6A5282D6AB4D82E2816EB5DB', 1331, 'fa3', '5265877635', '5265877635', 'VAT', 'blocked', 0, 20260202, 0, 0, 0, 0, 1000000, 'link', 0, NULL, 20260203, NULL, 'blocked', 1000000, 1, 5, 0, 0, 'no_result', '{"filing":"no_result"}', NULL, NULL, NULL, NULL, 0, 0, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL);
INSERT INTO invoices VALUES (5, 'unknown', '5265877635', NULL, NULL, X'DDC4378885BE507EB14D00E2AA7B67F10799E174781DD1A87FC27A1BB965FA2E', 1331, 'fa3', '5265877635', '5265877635', 'VAT', 'unknown', 0, 20260202, 0, 0, 0, 0, 1000000, 'link', 0, NULL, 20260203, NULL, 'submitting', 1000000, 0, 5, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL);
INSERT INTO invoices VALUES (6, 'pending', '5265877635', NULL, NULL, X'C1A354390F444462095EAD72F147F98DA8B6CF12E398B5013C93EF34FB90F2A6', 1331, 'fa3', '5265877635', '5265877635', 'VAT', 'pending', 0, 20260202, 0, 0, 0, 0, 1000000, 'link', 0, NULL, 20260203, NULL, 'submitting', 1000000, 0, 5, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL);
INSERT INTO invoices VALUES (7, 'duplicate', '5265877635', NULL, NULL, X'7C18F83189A81DBC6B6D217FE342B80EDA896A3A5DE337D1D66C56BCD4B625A7', 1333, 'fa3', '5265877635', '5265877635', 'VAT', 'duplicate', 0, 20260202, 0, 0, 0, 0, 1000000, 'link', 0, NULL, 20260203, NULL, 'submitting', 1000000, 0, 5, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL);
INSERT INTO invoices VALUES (8, 'cancelled', '5265877635', NULL, NULL, X'D41B274822DCB6AF74BD69D6A897FAADA7CDFE8D8A19FD82CB9C8DCA9AF13DCE', 1333, 'fa3', '5265877635', '5265877635', 'VAT', 'cancelled', 8, 20260202, 0, 0, 0, 0, 1000000, 'link', 0, NULL, 20260203, NULL, 'cancelled', 1000000, 0, 5, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL);
INSERT INTO invoices VALUES (9, 'replacement', '5265877635', NULL, NULL, X'17AFCA661F962C0E3A81FDF1FA42C62AD38835D42E63BFF38820457F2EC51F7C', 1333, 'fa3', '5265877635', '5265877635', 'VAT', 'rejected', 0, 20260202, 0, 0, 0, 0, 1000000, 'link', 1, NULL, 20260203, 'rejected', 'queued', 1000000, 0, 5, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL);
INSERT INTO invoices VALUES (10, 'correction', '5265877635', NULL, NULL, X'04FBFC2898CF4CF360E82A6AFE0C1799AFF846D642268FA35B81A4B5A8F05EAF', 1492, 'fa3', '5265877635', '5265877635', 'KOR', 'correction', 0, 20260202, 1, 0, 0, 0, 1000000, 'link', 0, NULL, 20260203, NULL, 'queued', 1000000, 0, 5, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL);
INSERT INTO invoices VALUES (11, 'waiting', '5265877635', 'in_waiting', NULL, X'44136FA355B3678A1146AD16F7E8649E94FB4FC21FE77E8310C060F61CAAFF8A', 1, 'fa3', '5265877635', '5265877635', 'draft', 'waiting', 11, 20260202, 0, 0, 0, 0, 1000000, '', 0, NULL, 20260203, NULL, 'waiting', 1000000, 0, 5, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, 0, 1, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL);
INSERT INTO invoices VALUES (12, 'skipped', '5265877635', 'in_skipped', NULL, X'44136FA355B3678A1146AD16F7E8649E94FB4FC21FE77E8310C060F61CAAFF8A', 1, 'fa3', '5265877635', '5265877635', 'draft', 'skipped', 12, 20260202, 0, 0, 0, 0, 1000000, '', 0, NULL, 20260203, NULL, 'skipped', 1000000, 0, 5, 0, 0, 'consumer', '{"stripe":"consumer"}', NULL, NULL, NULL, NULL, 0, 1, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL);
INSERT INTO idempotency_keys VALUES ('5265877635', 'key', 10);
INSERT INTO documents VALUES (1, X'00535A3128B52FFD6432043507001209212390B90DDBD3EAB73F60A5476962E5DF46D00A3533A6DE26F4C6955D6C328F5A99BA9903D464E9224227D9B07CDCDA3C7F0352B9D2FE4CEA4884E2DAA932DCED0C464E9AB394DE995F102806B6AA9AA026C392755D4260F1D6DDDEF09DA72AF45803F66EE6222780B711E356F591D7A52C211B41D371DDF2208CEE357778CDB466ADD90B1E00D49423D024405316B0A50400213153E69820B4ACA7A3ACE2E6BB8C720C77858B15659A51943BA828F3ED20323388120D413F196F6A28089BA36D934B9C13BEE01099E1C3C1DB2F19B5E1836CBEE558E7937C605492D10518CA35A13210A0D0FDC7');
INSERT INTO documents VALUES (2, X'00535A3128B52FFD6434044507003289212480356E03C00A132933F07EC06DA9CDE739B170CB31503CFC58F3B2BB4F76D21ED318011A93649F45C0234986E5E356E6F91B009527ED0DA512744EA9B856AA0B773B839191E62CA39FF40D83E4C05655A9892E1C59D72D08146FDDED0D7FFE549DC622B07733171909BC8518B7AA8DBCEEC3D2B190431DD7290FC2E85E7388D74B6BD69ABD1E00DC9423D024605316B0A50400215153E6A820B4ACE7A3ACE2E6BB8D720C79858B17659A5994BBA828F3ED20323388120D413F196F6A28089BA36D934B9C13BEE01099E1C3C1DB2F19B5E1836CBEE558E7937C605492D10518CA35A13210DEDA1CED');
INSERT INTO documents VALUES (3, X'00535A3128B52FFD6434044507003289212480356E03C00A132933F07EC06D69A3BD7562219167252C1D520745769FECA43DA631023453B5D02200AA9261F9B89479FE0640E549BB33A9662666555C5BE9C2DDCE6064A4394BE99BF986417260ABA2D4341796ACEB16048AB7EEF686DFFC441FC722B07733171909BC8D18B7A28EBC2EC4F2B1D1331DD7290FC2E85E7388D74B6BD69ABD1E00DC9423D024605316B0A50400215153E6A820B4ACE7A3ACE2E6BB8D720C79858B17659A5994BBA828F3ED20323388120D413F196F6A28089BA36D934B9C13BEE01099E1C3C1DB2F19B5E1836CBEE558E7937C605492D10518CA35A132104246435F');
INSERT INTO documents VALUES (4, X'00535A3128B52FFD6433043507002249212480356E03C00A132933F07EC06D02B34DAF27251CAD8DA543EAB045F6C94EDA631A234003D444E722604EB1D9F8A8DEFC7E03A0EA84FB91D3F1A851543A39B3CCCDE0B248EB8DD23BF20D83E4B056E5094A322B59572D08946ECCDC0CDF79CAA1C7226C3333B72C12781A316AE54FBCEADC08D108928EEA9407E1E25E7388C74C63D698BD1E00D89423D024505316B0A50400214153E6A020B4ACC7A3ACE2E63B8D720C78858B16659A816E2BCA3C3A880C0CA24441D04FC69B1A0AC2E668DBE412E7842F384466F870F0F64B466DF8209B6F39D6F9241F189564740186724DA80C0432DC1534');
INSERT INTO documents VALUES (5, X'00535A3128B52FFD6433043507002249212490B56DBBC3F3AFEACC4F0A54668DF91A41444D2C3F8887C0A9B0DDDD6F3B8F5A99BA99039354E522404A91E1F8B89479FE0680F5A47D5A3AE5AC8A5B25BA70B7AF071961CE717EF3BC61901C98B234313D0B4FAABA0581E2ACBBBDDF373F51C8A108ECDDAB4146025F23C6B5D489D5951CA11A418FE336C5BD079B630DE17A61BD582F171E00D89423D024505316B0A50400214153E6A020B4ACC7A3ACE2E63B8D720C78858B16659A816E2BCA3C3A880C0CA24441D04FC69B1A0AC2E668DBE412E7842F384466F870F0F64B466DF8209B6F39D6F9241F189564740186724DA80C0499E2F3FB');
INSERT INTO documents VALUES (6, X'00535A3128B52FFD643304350700E288202380C90D54B1502606EC80F1366F7022CF898544D6EA8C0B29A2C92E1299B4C7344680065655A54544AAA4B3F2F1D4F1F506E46A859B9A08C5D78A36CBDC2D329BB85E49F933BD20500C8B5D3461CD66292C7B426069C7CCCDD11FB7680461836DE6F6984D005E27C65F1492D94B2BA33A45D3F16F8131320FBA7780DC386E8E1B0C1F00D89423D024505316B0A50400214153E6A020B4ACC7A3ACE2E63B8D720C78858B16659A41DBD3B33515650E1D44060651A220E827E34D0D056173B46D728973C2171C22337C3878FB25A3367C90CDB71CEB7C920F8C4A32BA0043B926540602342B40DF');
INSERT INTO documents VALUES (7, X'00535A3128B52FFD643504450700F2C8202380C90D54B1502606EC80F1366F7022CFC9A5953134CB768A516417894CDA631A2340035655A54544AA66B3F3F1B4F1F506E46A857B42D447F1B5A2CC32778B7213D73B2977202F0814C362174D5810B314963D21B0B463E6E6E88E5B347AB0C136737B721380D789F1177D66F6D2CEA84E11E4F8B7C018E583EE1D20338E9BE306031F00E09423D024705316B0A50400216153E6B020B4AC07A4ACE2E63B8E720C7A858B18659A2FCA6DA30F5BAA2873E8203230881205413F196F6A28089BA36D934B9C13BEE01099E1C3C1DB2F19B5E1836CBEE558E7937C605492D10518CA35A13210C5F9B281');
INSERT INTO documents VALUES (8, X'00535A3128B52FFD6435044D07000209212480356E03C00A132933F07EC06D02D37D9E20251CAD8DA543EAB045F6C94EDA631A234003D454A3454034C566E3E369E3EB0D80AA13EE47CEE928BE4E9459E6667059A4F546C91DE986417258ABA2094A322B59D717044A37666E86EE3845A1C7226C3333B72C12F03A195FD1275E1F6D84EA84A4E39DF2205CDC6B0EF19869CC1AB3171F00E09423D024705316B0A50400216153E6B020B4AC07A4ACE2E63B8E720C7A858B18659A5D943B7BEA585C51E6D641646110250A827E32DED450103647DB269738277CC12132C38783B75F326AC307D97CCBB1CE27F9C0A824A30B30946B426520E5839952');
INSERT INTO documents VALUES (9, X'00535A3128B52FFD6435044507004289212380C90D54B1502606EC80F1366F1BEDCD91A584DBB2380D294512592432698F696C046080AA5A691191AA74583E2E759EBF01B95C6987A6F5CCC4AC8A6B2B6DB8DB5B643871CE92FA67BE61A01C18BBA855CD86292CBB05C1E2AEBBBDE33F5FD108C208ECDDED319C04DE4E8C7B514866576219D9299A8EFB161823F3A07B08D88DEBE6BAC11E00DC9423D024605316B0A50400215153E6A820B4ACE7A3ACE2E6BB8D720C79858B17659A5994BBA828F3ED20323388120D413F196F6A28089BA36D934B9C13BEE01099E1C3C1DB2F19B5E1836CBEE558E7937C605492D10518CA35A132105BF7EA1C');
INSERT INTO documents VALUES (10, X'00535A3128B52FFD64D404850800C289232480C90D54B1502606EC80B9DAD776B0BC9F2EB67F0C44C7332CB1E895459222E69983796915CE536332E109F98CEC0B69D70FC965B075E11C086E7967AFC2A215E34B193BE3FBF8BF6BB271E5399F56D3AA1DC18270ECBA56551FB758B60B01C6BDFF772F35D5D595226CE0EEBFC1C61580CE94635F379AD99E7C4A99922A6443264AD9C0F86022FEF3BEBD6F312A203082231043A6F55C27112801EBA0001524C02151DD1CB564D9DF8002AFD623AC1826DA426859309682416C08E8D43A58902440340E42962000197F484BE192EB084CD84B8619A11946745DD1F0E8300383C851107492F1A68382F047DBC612E7F48243C00C1FC1DB2FA3367CC8E65B5AE7930E8C4A065D18CA35A11610FBA1D641');
INSERT INTO corrections VALUES (10, 'pending');
INSERT INTO outages VALUES ('failure', 'failure', 1000000, NULL, NULL);
INSERT INTO sources VALUES (11, '5265877635', 'in_waiting', X'7B7D', 1000000, 0, NULL, NULL, 0, NULL, NULL, 0, NULL);
INSERT INTO sources VALUES (12, '5265877635', 'in_skipped', X'7B7D', NULL, 0, NULL, NULL, 0, NULL, NULL, 0, NULL);
INSERT INTO exchange_rates VALUES ('EUR', 20260202, '4.2131');
INSERT INTO changes VALUES (1, 2, '5265877635', 'accepted', 1000000, NULL, NULL, NULL);
INSERT INTO changes VALUES (2, 3, '5265877635', 'issued_offline', 1000000, NULL, NULL, NULL);
INSERT INTO changes VALUES (3, 3, '5265877635', 'rejected', 1000000, NULL, 'invalid_invoice', '{"text":"Zażółć ''gęślą''"}');
INSERT INTO changes VALUES (4, 4, '5265877635', 'blocked', 1000000, NULL, 'no_result', '{"filing":"no_result"}');
INSERT INTO changes VALUES (5, 2, '5265877635', 'upo_stored', 1000000, NULL, NULL, NULL);
INSERT INTO changes VALUES (6, 8, '5265877635', 'cancelled', 1000000, 'anna', NULL, NULL);
INSERT INTO changes VALUES (7, 9, '5265877635', 'issued_offline', 1000000, NULL, NULL, NULL);
INSERT INTO changes VALUES (8, 12, '5265877635', 'skipped', 1000000, NULL, 'consumer', '{"stripe":"consumer"}');
INSERT INTO sessions VALUES (1, '5265877635', 'batch', 'fa3', 0, 'open', 'SB-1', X'010101010101010101010101010101010101010101010101010101010101010101010101010101010101010101010101', X'9BDFBC6D445E06BD77D9A07D8954B1877C051ADED7EA8F6CCE7E0D5A5762B514', '[]', 0, 1000000, NULL, 1000000, 0, 'credential', 'TarGz');
INSERT INTO sessions VALUES (2, '5265877635', 'online', 'fa3', 0, 'open', 'SO-1', X'020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202', NULL, NULL, 6, 1000000, 3600000000, 1000000, 0, 'credential', 'TarGz');
INSERT INTO attempts VALUES (1, 1, 1, 'packed', NULL, NULL, NULL, NULL, 0, NULL, NULL, 1000000, 1000000, 1000000, 0);
INSERT INTO attempts VALUES (2, 1, 2, 'accepted', 'EE-accepted', NULL, NULL, NULL, 0, NULL, NULL, 1000000, 1000000, NULL, 0);
INSERT INTO attempts VALUES (3, 1, 2, 'rejected', 'EE-rejected', NULL, NULL, NULL, 0, NULL, NULL, 1000000, 1000000, NULL, 0);
INSERT INTO attempts VALUES (4, 1, 2, 'failed', 'EE-blocked', NULL, NULL, NULL, 0, NULL, NULL, 1000000, 1000000, NULL, 0);
INSERT INTO attempts VALUES (5, 1, 2, 'unknown', 'EE-unknown', NULL, NULL, NULL, 0, NULL, NULL, 1000000, 1000000, 9, 3600000000);
INSERT INTO attempts VALUES (6, 1, 2, 'pending', 'EE-pending', NULL, NULL, NULL, 0, NULL, NULL, 1000000, 1000000, 9, 3600000000);
INSERT INTO attempts VALUES (7, 1, 2, 'duplicate', 'EE-duplicate', NULL, NULL, NULL, 0, NULL, NULL, 1000000, 1000000, 9, 3600000000);
INSERT INTO invoice_upos VALUES (2, X'00535A3128B52FFD24063100003C6F776E2F3ECA23CAA8');
INSERT INTO session_upos VALUES ('SO-1', 1, X'00535A3128B52FFD24139900003C706167653E4B5345462D313C2F706167653E8326F60E');
INSERT INTO api_keys VALUES (X'8FA3AAB2FAA9B79E0A0398DA5B5ABD0780142442A5BE80B9A64608D718CB1FCD', 'erp', '5265877635', 1, 1000000, NULL, 0, 0, NULL);
INSERT INTO webhook_cursors VALUES ('erp', 'changes', 2);
INSERT INTO webhook_cursors VALUES ('	stored webhooks', 'changes', 8);
INSERT INTO webhook_cursors VALUES ('	stored webhooks', 'alert_events', 1);
INSERT INTO webhook_cursors VALUES ('	stored webhooks', 'purchases', 1);
INSERT INTO deliveries VALUES (1, 'erp', 'accepted_1', '{}', 0, 1000000);
INSERT INTO logins VALUES (X'ACD33F2619A89184005437A47415EC20C54ED36BB443411D9EADB91512DDFD27', X'8FA3AAB2FAA9B79E0A0398DA5B5ABD0780142442A5BE80B9A64608D718CB1FCD', 3601000000);
INSERT INTO counters VALUES ('retry_after', '*', 'invoiceSend', 60000, 1, 38000);
INSERT INTO counters VALUES ('retry_after', '5265877635', 'invoiceSend', 60000, 1, 38000);
INSERT INTO traffic VALUES (0, '5265877635', 'invoiceSend', 6, 0, 0, 0);
INSERT INTO notices VALUES ('5265877635', 'Sunset: soon', 1000000);
INSERT INTO alerts VALUES ('alert', 'invoice_blocked', 'why', '5265877635 1 1970-01-01T00:00:01Z
', 1000000, 1000000, NULL);
INSERT INTO alert_events VALUES (1, 'alert', 0);
INSERT INTO cursors VALUES ('5265877635', 'buyer', 0, 3600000000, NULL, NULL, NULL, NULL, 1000000, 0, NULL, NULL, 2, 0, 'EH-2', X'030303030303030303030303030303030303030303030303030303030303030303030303030303030303030303030303', 3600000000, 7200000000, 0, 0, NULL, 0, 0);
INSERT INTO abandoned_exports VALUES ('5265877635', 'EH-1');
INSERT INTO archive VALUES (1, '5265877635', 2, 1000000, 'KSEF-2', 'Z/1', 'z/1', 'Vat', 20260203, 1000000, '7010002139', 'Młyn', '5265877635', NULL, 8086936682545289290, 'PLN', 100, 23, 123, X'560DF5A0D11F9659422E419595CEDB89A97F613903B505AF48E979285D44AB56', 'malformed_xml', 0, '{}', NULL, NULL, NULL, NULL);
INSERT INTO archive_documents VALUES (1, X'00535A3128B52FFD24042100003C6375741A354FFF');
INSERT INTO parties VALUES (8086936682545289290, '5265877635', '7010002139
mlyn
');
INSERT INTO purchases VALUES (1, 1, '5265877635');
INSERT INTO paced_tokens VALUES (X'E3316E2BAFEBB6103A3418E8778C0ADC960D40213A03A7E7F4FCD3426ED807BF', '5265877635', 3600000000);
INSERT INTO paced_callers VALUES ('1', 'customer:1', 500, 450, 3600000000, 1000000);
INSERT INTO token_expiries VALUES ('credential', 1000000);
INSERT INTO incidents VALUES ('5265877635', 1000000, 'incident');
INSERT INTO nodes VALUES ('node', 3601000000, 0);
INSERT INTO number_signatures VALUES ('invoices', 0, X'00000044000000000000040000000000000800800000000000020000008000000000000000000800000080000000000002000800000000000A000804000000000000000000000100000000000010000000000000A02000000400000000000080040000000000100000000000900000000000000004010000000000000004020000000000004000000040000020000010040000004000000000400000000080000000000000000001000000000000001000050004000000000A000000000000000000000020200001000000000040000000000000010000000000000000000008060204000020000000020004000800000000000000040200000080002000400000000002000010000000004000210410000000000000200004000000100000000000008000000000008200000000000000000010000000000000000400400202400000008002200008004000000000000000000008000000040000001000000000000080000000000000000000400000200000008000000000000000000000000000400000001000000000100000000020080000000000000000110000000000040000010010000000040000000000000000010000420108000000800000001400100000000000000000000000000000000200000100000800000000000000000000000000000000100000000040080011000000000000000400000020000000');
INSERT INTO number_signatures VALUES ('archive', 0, X'0000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000400000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000002000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000004000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000400000000000000200000000000000000000000000000000000000000');
INSERT INTO blocks_to_index VALUES (1, 'invoices', 0);
INSERT INTO pdf_links VALUES (X'5A3464444D33A68463513F5DA667DA8E38AAAB130F7EEED4B4387644BCADA617', 2, '5265877635', 1000000);
INSERT INTO stored_contexts VALUES ('5265877635', 1, 'active', '{"name":null,"seller":null,"auto_offline":false,"is_renewal_off":false,"sync":{"scheduled":true,"since":null},"stripe":null}', '5265877635', 1000000, NULL, X'02');
INSERT INTO secrets VALUES ('5265877635', 'login', 1, 'key', X'01');
INSERT INTO secrets VALUES ('wh_1', 'webhook', 1, 'key', X'01');
INSERT INTO enrolments VALUES ('5265877635', 'offline', 'name', X'03', NULL, 0, 1000000, 1000000, NULL, NULL);
INSERT INTO webhooks VALUES ('wh_1', 'https://erp.example.com/', 'invoice.accepted', NULL, NULL, 1000000, 8, 1, 1);
INSERT INTO webhook_contexts VALUES ('5265877635', 'wh_1');
INSERT INTO delivery_failures VALUES (1, 'wh_1', '1', 1000000, 1, 'why', 0);
INSERT INTO audit VALUES (1, 1000000, 'Stripe', 'stripe', 'invoice.submitted', '5265877635', 11, 'waiting', 'waiting');
INSERT INTO audit VALUES (2, 1000000, 'Stripe', 'stripe', 'invoice.submitted', '5265877635', 12, 'skipped', 'skipped');
INSERT INTO audit VALUES (3, 1000000, 'admin', 'api', 'key.created', '5265877635', NULL, NULL, NULL);
INSERT INTO audit VALUES (4, 1000000, 'admin', 'api', 'collective_id.requested', '5265877635', NULL, 'request', NULL);
INSERT INTO audit VALUES (5, 1000000, 'admin', 'api', 'context.created', '5265877635', NULL, NULL, NULL);
INSERT INTO audit VALUES (6, 1000000, 'admin', 'api', 'certificate.requested', '5265877635', NULL, NULL, NULL);
INSERT INTO audit VALUES (7, 1000000, 'admin', 'api', 'webhook.created', '5265877635', NULL, NULL, NULL);
INSERT INTO refusals VALUES (1, 'refusal', '5265877635', 'a.xml', X'560DF5A0D11F9659422E419595CEDB89A97F613903B505AF48E979285D44AB56', NULL, NULL, NULL, 'a.xml
', 'no_context', '{"text":""}', NULL, 1000000, 0, NULL, NULL, NULL);
INSERT INTO refunds VALUES ('5265877635', 'ch_1', 'in_skipped', 'pln', 100, 1000000);
INSERT INTO upgrades VALUES ('sessions', 1);
INSERT INTO collective_ids VALUES (1, 'request', '5265877635', X'387DF8851988239A758C3FC6F118CD5D39532C41341395A98B68708F1659CD86', 'K-1 K-2', NULL, 1000000, 3601000000);
