-- Format 1 on SQLite. Times and durations are in microseconds. Columns marked "steady" hold steady
-- time, and other times are Unix time. Dates are numbers such as 20261224.

CREATE TABLE installation (
    only_row    INTEGER PRIMARY KEY,
    environment TEXT NOT NULL,
    boot_id     TEXT NOT NULL,
    boot_origin INTEGER NOT NULL,   -- the steady time at which that boot began
    counted_changes INTEGER NOT NULL DEFAULT 0
);

-- The limiter's log for each key.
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
);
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
);
-- A buyer who self-bills cannot hold a seller's numbers here; between the two, KSeF decides.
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
-- For listings. Every row has a size; the condition keeps other queries from choosing these.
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

-- Apart from `invoices`, so that a change of state does not rewrite the document.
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

-- What an invoice is converted from.
CREATE TABLE sources (
    invoice   INTEGER PRIMARY KEY,
    context   TEXT NOT NULL,
    source_id TEXT NOT NULL,
    json      BLOB NOT NULL,
    due_at    INTEGER,                          -- steady; for the conversion, and then for the write-back
    waited    INTEGER NOT NULL DEFAULT 0,
    voided_at INTEGER
);
CREATE UNIQUE INDEX sources_by_id ON sources (context, source_id);
CREATE INDEX sources_due ON sources (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX sources_voided ON sources (voided_at) WHERE voided_at IS NOT NULL;

CREATE TABLE exchange_rates (
    currency   TEXT NOT NULL,
    before_day INTEGER NOT NULL,
    rate       TEXT NOT NULL,
    PRIMARY KEY (currency, before_day)
);

-- A row for each time an invoice is issued offline, reaches a final state, is resumed or gets its UPO.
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
);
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
);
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
    long_pauses INTEGER NOT NULL,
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

-- How far each context's copy has come in each role.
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
    export_is_ready   INTEGER,
    PRIMARY KEY (context, role)
);
CREATE INDEX cursors_due ON cursors (due_at);
CREATE INDEX cursors_exporting ON cursors (context) WHERE export IS NOT NULL;

CREATE TABLE abandoned_exports (
    context   TEXT NOT NULL,
    reference TEXT NOT NULL,
    PRIMARY KEY (context, reference)
);

-- Amounts are in hundredths.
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
);
CREATE UNIQUE INDEX archive_by_ksef_number ON archive (ksef_number, context);
-- Every row meets these conditions; archive/search.rs chooses an index by naming one. The first index
-- also holds each column that a search compares.
CREATE INDEX archive_by_date ON archive (issued_on, seq, roles, context, party, gross, number_key) WHERE roles > 0;
CREATE INDEX archive_by_number ON archive (number_key) WHERE synced_at > 0;
CREATE INDEX archive_by_party ON archive (party) WHERE synced_at > 0;
CREATE INDEX archive_by_gross ON archive (gross) WHERE synced_at > 0;
CREATE INDEX archive_flawed ON archive (flaw) WHERE synced_at > 0 AND flaw IS NOT NULL;

CREATE TABLE archive_documents (
    entry INTEGER PRIMARY KEY,
    xml   BLOB NOT NULL
);

-- Each context's counterparties, so that a search by name reads each name once.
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
